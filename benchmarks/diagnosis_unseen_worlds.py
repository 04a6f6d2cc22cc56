"""Kinds of fault and of healthy model that were written after the diagnosis' constants were fixed.

Their results are published as they came. A kind that is used to change the method moves to
`diagnosis_worlds`.
"""

from __future__ import annotations

import numpy as np
import polars as pl
from scipy.special import expit, logit, ndtr

from benchmarks.diagnosis_worlds import World, from_some_week, pick_range


def two_ranges_crossed(world: World) -> None:
    first, second = (world.columns[name] for name in ("x7", "x9"))
    rows = (first > np.quantile(first, 0.6)) & (second < np.quantile(second, 0.5))
    world.spoil(world.plant("calibration", "x7, x9", rows), lambda score: score - 1.2)


def too_low_where_missing(world: World) -> None:
    rows = world.plant("calibration", "x4=null", world.random.random(world.rows) < 0.12)
    world.columns["x4"] = np.where(rows, np.nan, world.columns["x4"])
    world.spoil(rows, lambda score: score - 1.0)


def one_shop_of_fifty(world: World) -> None:
    world.columns["shop"] = world.random.integers(50, size=world.rows).astype(str)
    world.options["features"] = [*world.options["features"], "shop"]
    world.spoil(world.plant("calibration", "shop=7", world.columns["shop"] == "7"), lambda s: s + 2)


def inverted_range(world: World) -> None:
    world.spoil(pick_range(world, "ranking", 0.15), lambda score: 2 * score.mean() - score)


def range_drifts(world: World) -> None:
    rows = pick_range(world, "change", 0.35)
    rows &= from_some_week(world, 0, kind="")
    world.spoil(rows, lambda score: score + 1.2)


def two_unrelated_ranges(world: World) -> None:
    for name, shift in (("x10", 1.0), ("x15", -1.0)):
        rows = world.columns[name] > np.quantile(world.columns[name], 0.8)
        world.score += shift * world.plant("calibration", name, rows)


def underconfident_segment(world: World) -> None:
    world.spoil(world.pick("calibration", 1), lambda score: 0.55 * score)


def trained_on_downsampled_negatives(world: World) -> None:
    world.spoil(world.pick("calibration", 0), lambda score: score + np.log(5))


def rows_misaligned_from_some_week(world: World) -> None:
    world.spoil(from_some_week(world, 0), lambda score: np.roll(score, 1))


def labels_lost_in_a_segment(world: World) -> None:
    rows = from_some_week(world, 1)
    world.columns["y"] &= ~rows | (world.random.random(world.rows) < 0.5)


def logits_served_in_a_segment(world: World) -> None:
    rows = pl.Series(world.pick("data", 1))
    world.served.append(pl.when(rows).then(pl.Series(world.score)).otherwise("p").alias("p"))


def heavy_tailed_risks(world: World) -> None:
    world.with_truth((world.base + world.random.standard_t(3, world.rows)).clip(-20, 20))


def seasonal_base_rate(world: World) -> None:
    world.with_truth(world.score + 0.8 * np.sin(world.columns["week"] / 3))


def probit_model(world: World) -> None:
    """The true model has another link, and one feature decides most of its risk."""

    chance = ndtr(0.9 * world.columns["x0"] + 0.4 * world.noise() - 1)
    world.with_truth(logit(chance.clip(1e-9, 1 - 1e-9)))


def ten_grades(world: World) -> None:
    """Each row gets the mean true probability of its decile."""
    grade = world.score.argsort().argsort() * 10 // world.rows
    world.score = logit(np.bincount(grade, expit(world.score)) / np.bincount(grade))[grade]
