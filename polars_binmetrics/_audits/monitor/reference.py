"""The window of time that `monitor` holds every period against."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from polars_binmetrics._errors import InvalidInput, WrongType
from polars_binmetrics._inference.contrasts import ReferenceGroups
from polars_binmetrics._kernel.arrays import Integers
from polars_binmetrics._study.parts import Parts
from polars_binmetrics._study.periods import Periods
from polars_binmetrics._study.slices import Slices
from polars_binmetrics._study.slicings import Key

# In place of a period's start. No time is stored as this.
_REFERENCE = -(2**63)


@dataclass(frozen=True, eq=False)
class Window:
    periods: Periods
    start: int
    end: int
    starts: pl.Series
    """The start of every period that is monitored, empty ones too."""

    @classmethod
    def of(cls, periods: Periods, reference: object) -> Window:
        if not (isinstance(reference, tuple | list) and len(reference) == 2):
            raise WrongType(f"reference must be a pair (start, end), got {reference!r}")
        start, end = map(periods.stored, reference)
        if start >= end:
            raise InvalidInput(
                f"reference {reference!r} is empty", "its end is not part of it, so must be later"
            )
        return cls(periods, start, end, periods.with_empty_ones())

    @property
    def holds(self) -> pl.Expr:
        return self.periods.time.is_between(self.start, self.end, closed="left")

    @cached_property
    def key(self) -> Key:
        """The period, except that all rows of the reference share one value."""
        shared = pl.when(self.holds).then(pl.lit(_REFERENCE, pl.Int64))
        return self.periods.key_of("period or reference", shared.otherwise(self.periods.start))

    @property
    def overlaps(self) -> pl.Series:
        """Whether each of `starts` is of a period that overlaps the reference."""
        first = self.periods.start_at(max(self.start, self.starts[0]))
        return self.starts.is_between(first, self.end, closed="left")

    def parts_in(self, parts: Parts) -> Integers:
        """Return the position of each slice's reference among the parts, or `NOBODY`."""
        return parts.grid(pl.Series([_REFERENCE]))[:, 0]

    def against(self, slices: Slices) -> ReferenceGroups:
        """Pair each period with its slice's reference, for slices whose last key is `key`."""
        parts = Parts.of(slices)
        return ReferenceGroups(parts.whole, self.parts_in(parts)[parts.whole])

    def refusal(self, lack: str) -> InvalidInput:
        periods = self.periods
        return InvalidInput(
            f"the reference holds no {lack}", f"check it against {periods.name!r}: {periods.extent}"
        )
