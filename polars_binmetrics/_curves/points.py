"""Turning a sweep's steps into the points of a curve."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_binmetrics import _options
from polars_binmetrics._kernel.arrays import Booleans, Integers, group_sums, lengths_of
from polars_binmetrics._kernel.cumulative import CumulativeCounts
from polars_binmetrics._kernel.sweep import Needs, SweptCounts, sweep
from polars_binmetrics._reductions.arithmetic import share_or_zero
from polars_binmetrics._reductions.listing import Groups, listed
from polars_binmetrics._reductions.samples import lists_of, struct_of
from polars_binmetrics._reductions.swept import concat_sums
from polars_binmetrics._rows.binary import Rows

_EVERY_SCORE = Needs(numbered=True, whole_groups=True)


class Points(NamedTuple):
    """The points of several groups' curves, end to end."""

    lengths: Integers
    fields: Mapping[str, NDArray[Any]]

    def as_column(self, dtype: pl.Struct) -> pl.Series:
        """Return a list for each group; null for one without points."""
        return lists_of(struct_of(self.fields, dtype), self.lengths)


def checked_max_points(max_points: object) -> int | None:
    return None if max_points is None else _options.whole_number("max_points", max_points, 2)


def float_fields(*names: str) -> dict[str, pl.DataType]:
    return dict.fromkeys(names, pl.Float64())


def points_of(groups: Groups, read: Callable[[SweptCounts], Points]) -> Points:
    blocks = sweep(groups.samples[0], read, _EVERY_SCORE, pl.thread_pool_size())
    found = [block.results[0] for block in blocks]
    lengths = np.concatenate([points.lengths for points in found])
    return Points(lengths, concat_sums(points.fields for points in found))


def curve(
    rows: Rows, fields: Mapping[str, pl.DataType], read: Callable[[SweptCounts], Points]
) -> pl.Expr:
    """Return an aggregation that gives a list of the points that `read` finds."""
    point = pl.Struct(fields)

    def finish(groups: Groups) -> pl.Series:
        return points_of(groups, read).as_column(point)

    return listed(rows, [rows.score.expr], finish, pl.List(point))


def at_steps(
    steps: CumulativeCounts,
    fields: Mapping[str, NDArray[Any]],
    max_points: int | None,
    origin: Mapping[str, float] | None = None,
) -> Points:
    """Return a point at each step, after `origin`."""
    lengths = lengths_of(steps.offsets)
    if max_points is not None:
        kept = _spread_along_curve(steps, max_points, has_origin=origin is not None)
        lengths = group_sums(kept, steps.offsets).astype(np.int64)
        fields = {name: values[kept] for name, values in fields.items()}
    if origin is None:
        return Points(lengths, fields)
    starts = (lengths.cumsum() - lengths)[lengths > 0]
    led = {name: np.insert(values, starts, origin[name]) for name, values in fields.items()}
    return Points(lengths + (lengths > 0), led)


def _spread_along_curve(steps: CumulativeCounts, max_points: int, *, has_origin: bool) -> Booleans:
    """Mark at most `max_points` points, both ends among them.

    They are spaced by distance along the ROC curve. Spacing by rank would skip its steep start,
    where a rare class has all its rows.
    """
    lengths = lengths_of(steps.offsets)
    firsts, lasts = steps.offsets[:-1][lengths > 0], steps.offsets[1:][lengths > 0] - 1
    tp, fp = (
        share_or_zero(steps.inclusive(quantity), steps.total(quantity)) for quantity in ("tp", "fp")
    )
    travelled = (tp + fp) / steps.per_step(steps.max(tp + fp))
    segment = np.floor(travelled * (max_points - 1)).clip(0, max_points - 2)
    previous = np.roll(segment, 1)
    previous[firsts] = 0.0 if has_origin else -1.0
    kept: Booleans = (segment != previous) | steps.per_step(lengths <= max_points - has_origin)
    kept[lasts] = True
    return kept
