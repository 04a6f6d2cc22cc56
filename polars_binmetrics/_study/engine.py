"""Define what a study asks of the engine that holds or reads its rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, TypeVar

import polars as pl

from polars_binmetrics._inference.evidence import Advance, SlicedRows
from polars_binmetrics._inference.placements import PairedSweep
from polars_binmetrics._reductions.aggregation import Plan, checked_for, terms_of
from polars_binmetrics._reductions.arithmetic import Sums
from polars_binmetrics._reductions.fitted import Fitted, fits_among
from polars_binmetrics._reductions.nested import Nested
from polars_binmetrics._reductions.sums import Term
from polars_binmetrics._reductions.swept import Sweep, Swept
from polars_binmetrics._rows.binary import Rows
from polars_binmetrics._study.inputs import Inputs
from polars_binmetrics._study.slices import Slices
from polars_binmetrics._study.slicings import Slicing
from polars_binmetrics._study.staged import Staged

Found = TypeVar("Found")
Step = Callable[[pl.LazyFrame], pl.LazyFrame]
"""A step turns projected rows into others, each row on its own."""


@dataclass(frozen=True, eq=False)
class Job:
    """A job lists the plans whose sums are wanted of one model's rows."""

    rows: Rows
    plans: Sequence[Plan | PairedSweep]

    @property
    def checked_rows(self) -> Rows:
        return checked_for(self.rows, (p for p in self.plans if isinstance(p, Plan)))

    @cached_property
    def terms(self) -> dict[str, Term]:
        return terms_of(self.rows, self.plans)

    @cached_property
    def sweep(self) -> Sweep | None:
        plans = [plan for plan in self.plans if isinstance(plan, Swept)]
        return Sweep(plans, self.rows.score.dtype) if plans else None

    @property
    def nested(self) -> list[Nested]:
        return list({p.key: p for p in self.plans if isinstance(p, Nested)}.values())

    @property
    def fits(self) -> list[Fitted]:
        return fits_among(self.plans)

    @property
    def paired(self) -> PairedSweep | None:
        """Return the paired test, if any. Its baseline has a job too, and both have a sweep."""
        return next((plan for plan in self.plans if isinstance(plan, PairedSweep)), None)


@dataclass(frozen=True, eq=False)
class Work:
    """An engine runs each of these jobs on every slice of these slicings."""

    slicings: Sequence[Slicing]
    jobs: Sequence[Job]
    most_slices: int


@dataclass(frozen=True, eq=False)
class Totals:
    slices: Slices
    sums: Sequence[Sums]
    """Each job has one set of sums, whose arrays have shape (n_slices,)."""
    in_memory: Sequence[SlicedRows] | None = None
    """Each slicing has one entry."""


class Engine(Protocol):
    holds_rows: bool
    """This says whether its totals come with the rows themselves."""

    @property
    def inputs(self) -> Inputs: ...

    def gather(
        self,
        read: Callable[[pl.DataFrame], Found],
        merge: Callable[[Sequence[Found]], Found],
        columns: Sequence[str],
    ) -> Found:
        """Map `read` over batches of some projected columns, and reduce the results by `merge`."""

    def stage(self, read: Callable[[pl.DataFrame], Found], columns: Sequence[str]) -> Staged[Found]:
        """Map `read` over batches of some projected columns, and keep the results to read again."""

    def derived(self, inputs: Inputs, step: Step) -> Engine:
        """Return an engine of the same kind on the rows that `step` makes of these."""

    def totals(self, work: Work, advance: Advance) -> Totals:
        """Compute every job's sums on every slice, and advance the progress by 1 in all.

        Bad values are refused, and so are more slices than `work.most_slices`.
        """
