"""`calibration`: can the scores be read as probabilities?"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from polars_binmetrics._audits.calibration.verdicts import (
    CalibrationQuestion,
    CalibrationRule,
    resolutions,
)
from polars_binmetrics._binning.edges import named
from polars_binmetrics._engines.opening import open_study
from polars_binmetrics._errors import InvalidInput, NotInPartitions
from polars_binmetrics._inference.multiplicity import Adjustment
from polars_binmetrics._metrics.calibration import RATIO, SLOPE
from polars_binmetrics._metrics.request import requests
from polars_binmetrics._reductions.bins import InnerEdges, checked_edges, fixed_edges
from polars_binmetrics._rows.weights import WeightKind
from polars_binmetrics._study.arguments import (
    Columns,
    IntoMetrics,
    IntoScores,
    IntoSlices,
    Settings,
)
from polars_binmetrics._study.inputs import Model
from polars_binmetrics._study.slicings import Key, Slicing, keys_in
from polars_binmetrics._study.study import Study
from polars_binmetrics._study.verdicts import warn_if_untested

BAND = "band"


def calibration(
    frame: Any,
    score: IntoScores,
    label: str | pl.Expr,
    *,
    bands: Iterable[float] | None = None,
    tolerance: float = 0.1,
    confidence: float = 0.95,
    adjust: Adjustment = "holm",
    memory_limit: int | str | None = None,
    client: Any = None,
    metrics: IntoMetrics = None,
    slices: IntoSlices = None,
    depth: int = 1,
    weight: str | pl.Expr | float | None = None,
    weight_kind: WeightKind | None = None,
    cluster_by: str | pl.Expr | None = None,
    pos_label: object = None,
    classes: Iterable[object] | None = None,
    min_per_class: int = 10,
    resamples: int = 1000,
    seed: int = 0,
    progress: bool | None = None,
) -> pl.DataFrame:
    """
    Test whether the scores can be read as probabilities, overall and on each slice.

    `observed_expected_ratio` and `calibration_slope` are each tested against 1. The ratio is
    tested at any size, even where `too_small`. Arguments that are not listed here are those of
    `evaluate`; nothing is resampled.

    The ratio's test bounds the tails of the Poisson binomial distribution. The slope's is a
    likelihood-ratio test in the logistic calibration model (Cox 1958).

    Parameters
    ----------
    bands
        Ascending inner edges. Adds the slicing `band` of each model's own score, with the ratio
        only. A band includes its upper edge.
    tolerance
        Values from `1 / (1 + tolerance)` to `1 + tolerance` are close enough to 1.
    confidence
        The level of the intervals. A finding needs `p_adjusted < 1 - confidence`.
    adjust
        `"holm"`, `"bh"` or None: the correction over one model's tests of both metrics.
    metrics
        Either of the two metrics; by default both. With `memory_limit` or `client`, name the
        ratio alone.

    Returns
    -------
    DataFrame
        `evaluate`'s columns up to `value`, then `ci_low` and `ci_high` (unadjusted), `p_value`,
        `p_adjusted` and `verdict`. A significant value outside the tolerated range is
        `underpredicts` or `overpredicts` for the ratio, and `overconfident` or `underconfident`
        for the slope. An interval inside it is `calibrated`. The rest are `inconclusive` or
        `too small`.

    Examples
    --------
    >>> found = binm.calibration(binm.demo_data(), "forest", "y")
    >>> found.select(pl.col("value").round(2), "verdict").rows()
    [(0.82, 'overpredicts'), (0.56, 'overconfident')]
    """
    rule = CalibrationRule(tolerance, confidence, adjust)
    edges = None if bands is None else checked_edges("bands", bands)
    wanted = [RATIO, SLOPE] if metrics is None else metrics
    settings = Settings(wanted, weight_kind, min_per_class, resamples, seed, progress)
    _check_metrics(settings, edges, in_partitions=memory_limit is not None or client is not None)
    columns = Columns(score, label, slices, depth, None, weight, pos_label, cluster_by)
    study = open_study(
        "calibration",
        frame,
        columns.multiclass(classes),
        settings,
        ["interval"],
        memory_limit,
        client,
    )
    questions = [
        [CalibrationQuestion(measure, confidence, resolution) for measure in study.measures(model)]
        for model, resolution in zip(study.models, resolutions(study.engine), strict=True)
    ]
    asked = [question for of_model in questions for question in of_model]
    table = study.table(study.ask(asked)) if edges is None else _with_bands(study, questions, edges)
    ratios = [q.measure.request.name for q in asked if _metric(q) == RATIO]
    table = rule.with_verdicts(table, pl.col("metric").is_in(ratios))
    return warn_if_untested(table, min_per_class)


def _metric(question: CalibrationQuestion) -> str:
    return question.measure.request.entry.name


def _check_metrics(settings: Settings, edges: InnerEdges | None, *, in_partitions: bool) -> None:
    names = [request.entry.name for request in requests(settings.named or ())]
    if others := [name for name in names if name not in (RATIO, SLOPE)]:
        raise InvalidInput(
            f"calibration tests {RATIO} and {SLOPE}, not {others[0]}", "use evaluate or gaps for it"
        )
    if edges is not None and RATIO not in names:
        raise InvalidInput(f"bands are tested by {RATIO} alone", "add it to metrics")
    if in_partitions and SLOPE in names:
        raise NotInPartitions(
            f"{SLOPE} needs a regression on all rows of each slice, which cannot run in pieces",
            f"pass metrics=[{RATIO!r}], with bands to see the slope's effect, or work in memory",
        )


def _with_bands(
    study: Study,
    questions: Sequence[Sequence[CalibrationQuestion]],
    edges: InnerEdges,
) -> pl.DataFrame:
    """Answer for each model's own bands too, after the shared slices."""
    if any(key.name == BAND for key in keys_in(study.slicings)):
        raise InvalidInput(f"bands adds a slicing called {BAND!r}, as one of slices is", "alias it")
    band, tables = pl.col("keys").struct.field(BAND), []
    for model, asked in zip(study.models, questions, strict=True):
        own = study.on([*study.slicings, _band_slicing(model, edges)])
        for answer, question in zip(own.ask(asked), asked, strict=True):
            table = own.table([answer]).with_row_index("position")
            has_band = band.is_not_null() & pl.lit(_metric(question) == RATIO)
            tables.append(table.filter((pl.col("slice_by") != BAND) | has_band))
    order = band.to_physical(), pl.when(band.is_null()).then("position")
    return pl.concat(tables).sort(order, maintain_order=True).drop("position")


def _band_slicing(model: Model, edges: InnerEdges) -> Slicing:
    """Slice by score in right-closed bands, like the calibration curve's. Null is in none."""
    score = model.rows.probability
    ends = [np.format_float_positional(edge, trim="-") for edge in (0.0, *edges, 1.0)]
    names = [f"{'(' if i else '['}{a}, {b}]" for i, (a, b) in enumerate(pairwise(ends))]
    bins = named(fixed_edges(edges, model.rows.score.dtype).number(score), names, pl.Enum(names))
    return Slicing((Key(BAND, score, f"{BAND} {model.position}", bins=bins),))
