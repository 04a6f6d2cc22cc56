"""The confusion matrix at many thresholds."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np
import polars as pl

from polars_binmetrics._binning.edges import Edges
from polars_binmetrics._binning.histogram import Histogram
from polars_binmetrics._curves.points import Points, at_steps, curve, float_fields
from polars_binmetrics._errors import InvalidInput, WrongType
from polars_binmetrics._kernel.arrays import Floats, group_of
from polars_binmetrics._kernel.cumulative import ScoredCounts
from polars_binmetrics._kernel.ranking import Sample
from polars_binmetrics._kernel.sweep import blocks
from polars_binmetrics._metrics.request import Request
from polars_binmetrics._reductions.aggregation import streamed
from polars_binmetrics._reductions.arithmetic import Sums
from polars_binmetrics._reductions.counts import Counts, cell_dtypes
from polars_binmetrics._reductions.listing import listed
from polars_binmetrics._reductions.sums import Term
from polars_binmetrics._rows.binary import Rows
from polars_binmetrics._rows.thresholds import Number, Threshold, comparable, threshold_number

TABLE_FIELDS = ("threshold", *Counts._fields)
# Each streamed threshold is two more sums; past this many, counting listed rows is cheaper.
MAX_STREAMED_THRESHOLDS = 32
_COUNTED_AT_ONCE = 1 << 16


def descending_thresholds(thresholds: object, max_points: int | None) -> list[Number] | None:
    """Check a `thresholds` argument, and thin it evenly to at most `max_points`."""
    if thresholds is None:
        return None
    if isinstance(thresholds, str) or not isinstance(thresholds, Iterable):
        raise WrongType(f"thresholds must be a list of numbers, got {thresholds!r}")
    listed = sorted(set(map(threshold_number, thresholds)), reverse=True)
    if not listed:
        raise InvalidInput("thresholds is empty", "pass None for every distinct score")
    if max_points is None or len(listed) <= max_points:
        return listed
    return [listed[round(i * (len(listed) - 1) / (max_points - 1))] for i in range(max_points)]


def threshold_table(
    rows: Rows,
    metrics: Sequence[Request],
    thresholds: Sequence[Number] | None,
    max_points: int | None,
) -> pl.Expr:
    """Return the confusion matrix and `metrics` at each threshold, or at every distinct score."""
    dtypes = (
        float_fields("threshold") | cell_dtypes(rows) | float_fields(*(m.name for m in metrics))
    )

    def fields(cuts: Floats, counts: Counts) -> dict[str, Floats]:
        cuts = cuts.astype(np.float64, copy=False)
        values = {metric.name: metric.value_of_counts(counts, cuts) for metric in metrics}
        return {"threshold": cuts, **counts._asdict(), **values}

    def at_every_score(scored: ScoredCounts) -> Points:
        return at_steps(scored, fields(scored.score, Counts.at(scored)), max_points)

    if thresholds is None:
        return curve(rows, dtypes, at_every_score)
    given, point = np.array([float(value) for value in thresholds]), pl.Struct(dtypes)

    def from_bands(weight_sums: Floats) -> pl.Series:
        """Build the table from weights of shape (groups, bands, classes), highest band first."""
        filled = np.asarray(weight_sums.any(axis=(1, 2)))
        selected = weight_sums[filled].cumsum(axis=1)[:, :-1].reshape(-1, 2)
        rejected = weight_sums[filled, ::-1].cumsum(axis=1)[:, -2::-1].reshape(-1, 2)
        counts = Counts(selected[:, 1], selected[:, 0], rejected[:, 1], rejected[:, 0])
        cuts = np.tile(given, filled.sum())
        return Points(len(given) * filled, fields(cuts, counts)).as_column(point)

    count = _streamed if len(thresholds) <= MAX_STREAMED_THRESHOLDS else _listed
    return count(rows, thresholds, from_bands, pl.List(point))


def _streamed(
    rows: Rows,
    thresholds: Sequence[Number],
    finish: Callable[[Floats], pl.Series],
    dtype: pl.DataType,
) -> pl.Expr:
    selects = [pl.lit(False), *(Threshold(t).selects(rows) for t in thresholds), pl.lit(True)]

    def in_band(rows: Rows, band: int, positive: bool) -> pl.Expr:
        return (rows.positive if positive else ~rows.positive) & selects[band + 1] & ~selects[band]

    terms = {
        f"{band} {positive}": Term(partial(in_band, band=band, positive=positive), is_boolean=True)
        for band in range(len(thresholds) + 1)
        for positive in (False, True)
    }

    def from_sums(sums: Sums) -> pl.Series:
        weight_sums = np.stack(list(sums.values()), axis=1)
        return finish(weight_sums.reshape(-1, len(thresholds) + 1, 2))

    return streamed(rows, {n: t.total(rows) for n, t in terms.items()}, from_sums, dtype)


def _listed(
    rows: Rows,
    thresholds: Sequence[Number],
    finish: Callable[[Floats], pl.Series],
    dtype: pl.DataType,
) -> pl.Expr:
    score, cuts = comparable(rows.score, thresholds)
    edges, bands = Edges.closed("left", cuts.drop_nulls().reverse()), len(thresholds) + 1
    narrow = pl.UInt16() if bands <= 2**16 else pl.UInt32()

    def band_of(scores: pl.Series) -> pl.Series:
        met: pl.Series = edges.number(scores, null=0)
        return (len(thresholds) - met).cast(narrow)

    # As an expression the search is not elementwise: it runs per group, and fails on a literal.
    band = score.map_batches(band_of, narrow, is_elementwise=True)
    return listed(
        rows, [band], lambda groups: finish(_band_weight_sums(groups.samples[0], bands)), dtype
    )


def _band_weight_sums(sample: Sample, bands: int) -> Floats:
    """Return weights of shape (groups, bands, classes), for a sample whose scores are bands."""
    histogram = Histogram.zeros(["weight"], (len(sample.offsets) - 1, bands, 2))
    for groups in blocks(sample.offsets):
        offsets = sample.offsets[groups.start : groups.stop + 1]
        for start in range(offsets[0], offsets[-1], _COUNTED_AT_ONCE):
            part = slice(start, min(start + _COUNTED_AT_ONCE, offsets[-1]))
            group = group_of(offsets.clip(part.start, part.stop))
            weight = np.ones(len(group)) if sample.weight is None else sample.weight[part]
            index = group, sample.scores[part], sample.positive[part]
            histogram[groups.start : groups.stop].add(index, {"weight": weight})
    return histogram.sums["weight"]
