"""Turning a sweep's steps into the points of a curve."""

from __future__ import annotations

import polars as pl

from polars_binmetrics import _options
from polars_binmetrics._reductions.arithmetic import share_or_zero
from polars_binmetrics._reductions.binding import let
from polars_binmetrics._reductions.steps import Steps
from polars_binmetrics._reductions.sweep import Sweep


def checked_max_points(max_points: object) -> int | None:
    return None if max_points is None else _options.whole_number("max_points", max_points, 2)


def curve(
    sweep: Sweep, point: pl.Expr, max_points: int | None = None, origin: pl.Expr | None = None
) -> pl.Expr:
    """A list of `point` at each step, after `origin`; null for an empty group."""
    if max_points is not None:
        point = point.filter(_spread_along_curve(sweep, max_points, has_origin=origin is not None))
    if origin is not None:
        point = origin.append(point)
    points = sweep.steps().list.eval(point)
    found = pl.element()
    return sweep.rows.checked(
        let(points, pl.when(found.list.len() > int(origin is not None)).then(found))
    )


def _spread_along_curve(sweep: Sweep, max_points: int, *, has_origin: bool) -> pl.Expr:
    """Marks at most `max_points` points, both ends among them.

    They are spaced by distance along the ROC curve. Spacing by rank would skip its steep start,
    where a rare class has all its rows.
    """
    distance = pl.sum_horizontal(
        share_or_zero(sweep.through(mass), sweep.total(mass)) for mass in ("tp", "fp")
    )
    (travelled,) = sweep.bind(travelled=distance)
    stretch = (travelled / travelled.last() * (max_points - 1)).floor().clip(0, max_points - 2)
    (stretch,) = sweep.bind(stretch=stretch)
    opens_stretch = stretch != stretch.shift(fill_value=0.0 if has_origin else -1.0)
    is_last = stretch.shift(-1).is_null()
    return opens_stretch | is_last | (pl.len() <= max_points - has_origin)


class Picked(Steps):
    """Some of a sweep's steps, by position. A null position stands above every step."""

    def __init__(self, sweep: Sweep, positions: pl.Expr) -> None:
        self._sweep = sweep
        self._positions = pl.when(positions < pl.len()).then(positions)

    def pick(self, value: pl.Expr) -> pl.Expr:
        return value.gather(self._positions)

    def through(self, mass: str) -> pl.Expr:
        return self.pick(self._sweep.through(mass)).fill_null(0.0)

    def above(self, mass: str) -> pl.Expr:
        return self.pick(self._sweep.above(mass)).fill_null(0.0)

    def total(self, mass: str) -> pl.Expr:
        return self._sweep.total(mass)


def unless_empty(sweep: Sweep, point: pl.Expr) -> pl.Expr:
    """`point` for a table whose length does not depend on the steps, emptied if there are none."""
    return point.head(pl.when(sweep.score.len() > 0).then(2**31 - 1).otherwise(0))
