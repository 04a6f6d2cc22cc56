"""The reference that periods are held against: a window of time, or a frame of its own."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from numbers import Number
from pathlib import PurePath
from typing import Any

import numpy as np
import polars as pl

from polars_binmetrics._errors import InputNote, InvalidInput, TooManySlices, WrongType
from polars_binmetrics._inference.contrasts import NOBODY, ReferenceGroups
from polars_binmetrics._inference.heterogeneity import Pooled
from polars_binmetrics._kernel.arrays import Booleans, Floats, Integers
from polars_binmetrics._study.engine import Engine
from polars_binmetrics._study.inputs import IN_REFERENCE
from polars_binmetrics._study.parts import Parts
from polars_binmetrics._study.periods import Every, Periods, optional_time
from polars_binmetrics._study.slices import Slices
from polars_binmetrics._study.slicings import Key
from polars_binmetrics._study.study import Study

# In place of a period's start. No time is stored as this.
_REFERENCE = -(2**63)
# Every slice gets a row in every period, for each model and metric. Empty rows are refused once
# they are past both a number, which takes about 250 MB, and a multiple of the others.
_MOST_EMPTY, _MOST_EMPTY_PER_FILLED = 500_000, 10
# Empty periods get a note in the same way. Nights and weekends alone stay below this multiple.
_NOTED_EMPTY, _NOTED_EMPTY_PER_OBSERVED = 100, 4


@dataclass(frozen=True, eq=False)
class Timing:
    """The caller's `reference`, `time` and `every`."""

    reference: Any
    time: str | pl.Expr | None
    every: Every | None

    def __post_init__(self) -> None:
        given = self.reference
        is_bounds = _is_bounds(given)
        is_scalar = given is None or isinstance(given, Number | date)
        if is_scalar or (is_bounds and len(given) != 2):
            raise WrongType(
                f"reference must be a pair (start, end), a frame or a path, got {given!r}"
            )
        if is_bounds and not self.carried:
            raise InvalidInput(
                "a reference of (start, end) needs time and every",
                "pass them, or pass the reference as a frame or path of its own",
            )

    @property
    def carried(self) -> dict[str, pl.Expr]:
        return optional_time(self.time, self.every)

    @property
    def frame(self) -> Any:
        """Return the reference if it is a frame or path, and else None."""
        return None if _is_bounds(self.reference) else self.reference

    def window(self, engine: Engine) -> Window:
        if self.every is None:
            return Window(None, None, pl.Series([0]))
        periods = Periods.of(engine, self.every)
        if self.frame is not None:
            return Window(periods, None, periods.with_empty_ones())
        start, end = map(periods.stored, self.reference)
        if start >= end:
            raise InvalidInput(
                f"reference {self.reference!r} is empty",
                "its end is not part of it, so must be later",
            )
        return Window(periods, (start, end), periods.with_empty_ones())


def _is_bounds(reference: object) -> bool:
    return isinstance(reference, tuple | list) and not _are_paths(reference)


def _are_paths(items: Sequence[object]) -> bool:
    """Tell a list of files from bounds in text, which have no suffix of letters."""
    return bool(items) and all(
        isinstance(item, os.PathLike)
        or (isinstance(item, str) and PurePath(item).suffix[1:].isalpha())
        for item in items
    )


@dataclass(frozen=True, eq=False)
class Window:
    periods: Periods | None
    """Without any, all rows outside the reference are one period, which starts at 0."""
    span: tuple[int, int] | None
    """The reference's start and end, or None if it is a frame of its own."""
    starts: pl.Series
    """The start of every period that is monitored, empty ones too."""

    @property
    def holds(self) -> pl.Expr:
        """Return whether each row lies in the reference."""
        if self.periods is None or self.span is None:
            return pl.col(IN_REFERENCE)
        return self.periods.time.is_between(*self.span, closed="left")

    @cached_property
    def key(self) -> Key:
        """The period, except that all rows of the reference share one value."""
        shared = pl.when(self.holds).then(pl.lit(_REFERENCE, pl.Int64))
        start = pl.lit(0, pl.Int64) if self.periods is None else self.periods.start
        name = "period" if self.periods is None else self.periods.name
        return Key(name, self.holds, "period or reference", bins=shared.otherwise(start))

    @property
    def period_key(self) -> Key:
        """The period. A reference that is a frame of its own counts as one, before the others."""
        return self.key if self.periods is None or self.span is None else self.periods.key

    def rows_of(self, study: Study) -> Study:
        """Return a study of the reference's rows alone."""
        holds = self.holds
        found = study.derived(study.inputs, lambda rows: rows.filter(holds))
        if found.engine.gather(pl.DataFrame.is_empty, all, ["label"]):
            raise self.refusal("rows")
        return found

    @cached_property
    def overlaps(self) -> Booleans:
        """Whether each of `starts` is of a period that overlaps the reference."""
        if self.periods is None or self.span is None:
            return np.zeros(len(self.starts), np.bool_)
        first = self.periods.start_at(max(self.span[0], self.starts[0]))
        return self.starts.is_between(first, self.span[1], closed="left").to_numpy()

    @property
    def settled(self) -> pl.Series:
        """Return the values of `period_key` that the reference's rows have."""
        return pl.Series([_REFERENCE]) if self.span is None else self.starts.filter(self.overlaps)

    def is_period(self, parts: Parts) -> Booleans:
        """Mark the parts that are neither undated nor the whole reference."""
        return (parts.value != _REFERENCE).fill_null(False).to_numpy()

    def is_settled(self, parts: Parts) -> Booleans:
        """Mark the parts by `period_key` that hold rows of the reference."""
        return parts.value.is_in(self.settled.implode()).fill_null(False).to_numpy()

    def sides(self, parts: Parts, weight: Floats) -> tuple[Pooled, Pooled]:
        """Return each part by `period_key`, and its slice's reference, as the sides of a test.

        A frame of its own is taken to span as many periods as its weight would fill.
        """
        count, is_period = len(parts.wholes), self.is_period(parts)
        reference = Pooled.of(weight * self.is_settled(parts), parts.whole, count)
        if self.span is None:
            periods = Pooled.of(weight * is_period, parts.whole, count)
            typical = np.fmin(periods.squares / periods.weight, reference.weight)
            reference = reference._replace(squares=typical * reference.weight)
        return Pooled(weight, weight**2), reference.take(parts.whole)

    def parts_in(self, parts: Parts) -> Integers:
        """Return the position of each slice's reference among the parts, or `NOBODY`."""
        found = parts.grid(pl.Series([_REFERENCE]))[:, 0]
        if found[0] == NOBODY:
            raise self.refusal("rows")
        return found

    def against(self, slices: Slices) -> ReferenceGroups:
        """Pair each period with its slice's reference, for slices whose last key is `key`."""
        parts = Parts.of(slices)
        return ReferenceGroups(parts.whole, self.parts_in(parts)[parts.whole])

    def period_column(self, positions: Integers) -> list[pl.Series]:
        """Return the column `period` for these positions among `starts`, if there is a time."""
        return [] if self.periods is None else [self.periods.shown(self.starts)[positions]]

    def refusal(self, lack: str) -> InvalidInput:
        if (periods := self.periods) is None or self.span is None:
            return InvalidInput(f"the reference holds no {lack}")
        return InvalidInput(
            f"the reference holds no {lack}", f"check it against {periods.name!r}: {periods.extent}"
        )

    def check_sparsity(self, parts: Parts, rows_per_part: int) -> None:
        """Refuse a large result that would be mostly empty rows, and note mostly empty periods."""
        if (periods := self.periods) is None:
            return
        slices, filled, count = parts.wholes, len(parts.whole), len(self.starts)
        empty = len(slices) * count - filled
        if empty * rows_per_part > _MOST_EMPTY and empty > _MOST_EMPTY_PER_FILLED * filled:
            widest = slices.slicings[int(np.argmax(list(map(len, slices.codes))))]
            crossed = f" in {len(slices):,} slices, most of them of {widest.name!r},"
            raise TooManySlices(
                f"{count:,} periods of {periods.name!r}{crossed * bool(widest.keys)} would give "
                f"{empty * rows_per_part:,} empty rows, over the limit of {_MOST_EMPTY:,}: "
                f"{periods.extent}",
                "choose longer periods or fewer slices, or filter out stray times",
                column=periods.name,
            )
        observed = len(periods.starts)
        if count - observed > max(_NOTED_EMPTY, _NOTED_EMPTY_PER_OBSERVED * observed):
            InputNote(
                f"only {observed:,} of {count:,} periods of {periods.name!r} hold rows: "
                f"{periods.longest_gap}",
                "choose longer periods, or filter out stray times",
            ).warn()
