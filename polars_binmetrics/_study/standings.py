"""Ranking models in each slice, and saying which are behind. Arrays are models by slices."""

from __future__ import annotations

from collections.abc import Sequence
from math import comb

import numpy as np
import polars as pl

from polars_binmetrics._errors import InvalidInput, NullIds
from polars_binmetrics._inference.folds import corrected_test, fold_mean
from polars_binmetrics._inference.level import Level
from polars_binmetrics._kernel.arrays import Booleans, Floats
from polars_binmetrics._metrics.request import MetricLike
from polars_binmetrics._reductions.arithmetic import only_if
from polars_binmetrics._source import naming_read_failures
from polars_binmetrics._study.leaders import against_leaders
from polars_binmetrics._study.parts import Parts
from polars_binmetrics._study.questions import FromSums, Measure, Values
from polars_binmetrics._study.slicings import Key
from polars_binmetrics._study.study import Study

FOLD = "fold"
"""The fold column's private name."""
# Values that are equal on paper tie, whatever order their sums were taken in.
_DECIMALS = 12


def _value(measure: Measure) -> FromSums:
    """Without the counts of rows, which all models share."""
    request = measure.request
    return FromSums(measure, [request.plan], lambda sums: {"value": request.value(sums)})


def standings(study: Study, metrics: Sequence[MetricLike], level: Level) -> pl.DataFrame:
    """Rows by slice, then by metric, then best first."""
    if len(study.models) < 2:
        raise InvalidInput(
            f"a leaderboard needs two models or more, but there is only {study.models[0].name!r}",
            "pass several score columns, or model and row_id for a long table",
        )
    scored = _scored_by_all(study)
    rows = [model.rows.where(scored) for model in study.models]
    tables = []
    for metric in metrics:
        each = (study.measures(model, [metric])[0] for model in study.models)
        tables.append(_ranked(study, list(map(Measure.on, each, rows)), level))
    table = pl.concat(tables).sort("whole", maintain_order=True)
    return study.slices.described[table["whole"]].hstack(table.drop("whole"))


def _scored_by_all(study: Study) -> pl.Expr:
    """Names only the scores that have nulls, since every model's sums repeat it."""
    columns = [f"score {model.position}" for model in study.models]
    with naming_read_failures():
        nulls = study.engine.gather(
            lambda batch: batch.select(columns).null_count(),
            lambda parts: pl.concat(parts).max(),
            columns,
        )
    return pl.all_horizontal(True, *(pl.col(c).is_not_null() for c in columns if nulls[c][0]))


def _ranked(study: Study, measures: Sequence[Measure], level: Level) -> pl.DataFrame:
    described, *answers = study.ask([Values(measures[0]), *map(_value, measures)])
    entry, has_folds = measures[0].request.entry, FOLD in study.inputs.sources
    is_small: Booleans = described["too_small"].to_numpy(writable=True)
    value = np.array([answer["value"].to_numpy() for answer in answers])
    with np.errstate(all="ignore"):
        if has_folds:
            by_fold, counts = _by_fold(study, measures)
            value = fold_mean(by_fold, counts)
            is_small |= counts.sum(axis=-1) < 2
        lag = (-value if entry.direction == "higher" else value).round(_DECIMALS)
        order = np.argsort(lag, axis=0, kind="stable")
        leader, slices = order[0], np.arange(value.shape[1])
        difference = value - value[leader, slices]
        if has_folds:
            test = corrected_test(by_fold - by_fold[leader, slices], counts, level)
        else:
            test = against_leaders(study, measures, leader, difference, level)

    is_leader = np.arange(len(measures))[:, None] == leader
    # Any model could have come out on top, so every pair is a chance of a false finding.
    chances = comb(len(measures), 2) * np.count_nonzero(~is_small)
    p_adjusted = only_if(~is_leader & ~is_small, np.minimum(test.p_value * chances, 1.0))
    is_worse = (p_adjusted < 1 - level.confidence) & (lag > lag[leader, slices])
    is_best = is_leader & (is_worse | is_leader).all(axis=0)
    is_unplaced = is_small | np.isnan(value)
    verdict = np.select(
        [is_unplaced, is_best, is_worse], ["too small", "best", "worse"], "contender"
    )
    width = entry.high - entry.low
    low, high = (only_if(~is_leader, b.clip(-width, width)) for b in (test.ci_low, test.ci_high))
    columns = {
        "rank": lag,
        "value": value,
        "difference": difference,
        "ci_low": low,
        "ci_high": high,
        "p_adjusted": p_adjusted,
        "verdict": verdict,
        "whole": np.broadcast_to(slices, value.shape),
    }
    found = [pl.Series(name, c.ravel(), nan_to_null=True) for name, c in columns.items()]
    table = pl.concat(
        described.drop("value").with_columns(model=pl.lit(m.model)) for m in measures
    ).hstack(found)
    table = table.with_columns(pl.col("rank").rank("min").over("whole").cast(pl.Int64))
    return table[(order * len(slices) + slices).T.ravel()]


def _by_fold(study: Study, measures: Sequence[Measure]) -> tuple[Floats, Booleans]:
    """Models by slices by folds, and the folds of each slice in which all models have a value."""
    name = study.inputs.column(FOLD).name
    folded = study.within(Key(name, pl.col(FOLD), FOLD))
    answers = folded.ask([Values(measures[0]), *map(_value, measures[1:])])
    folds = folded.slices.values[FOLD]
    if folds.has_nulls():
        raise NullIds(f"fold {name!r} has nulls", "filter those rows out")
    if len(folds) < 2:
        raise InvalidInput(f"fold {name!r} has only one value", "leave fold out")
    grid = Parts.of(folded.slices).grid(folds)
    values = np.array([np.append(a["value"].to_numpy(), np.nan)[grid] for a in answers])
    return values, ~np.isnan(values).any(axis=0)
