"""The places where a fault can lie: a slice, or a slice from some period on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl

from polars_binmetrics._binning.edges import Edges
from polars_binmetrics._inference.contrasts import NOBODY, ReferenceGroups
from polars_binmetrics._kernel.arrays import Booleans, Integers
from polars_binmetrics._study.parts import Parts, looked_up, rows_at
from polars_binmetrics._study.periods import Periods
from polars_binmetrics._study.questions import Comparison, Measure, Question
from polars_binmetrics._study.references import the_rest
from polars_binmetrics._study.slices import Slices
from polars_binmetrics._study.slicings import Key, Slicing, keys_in
from polars_binmetrics._study.study import Study

Against = Callable[[Slices], ReferenceGroups]
Asked = TypeVar("Asked", Measure, Comparison)


class Region(NamedTuple):
    slice: int
    start: int | None = None
    """A position among the observed periods."""


@dataclass(frozen=True, eq=False)
class Regions:
    study: Study
    slices: Slices
    periods: Periods | None

    @cached_property
    def keys(self) -> list[Key]:
        return keys_in(self.slices.slicings)

    @cached_property
    def depths(self) -> Integers:
        """Each slice's number of keys."""
        return np.array([len(s.keys) for s in self.slices.slicings])[self.slices.slicing_of]

    @cached_property
    def period_count(self) -> int:
        return 0 if self.periods is None else len(self.periods.observed)

    @property
    def period_number(self) -> pl.Expr:
        """Each row's position among the observed periods, or `period_count` without a time."""
        if self.periods is None:
            return pl.lit(0)
        edges = Edges.closed("left", self.periods.observed[1:])
        return edges.number_by_search(self.periods.start, null=self.period_count)

    def most_segments(self, parts: int = 1) -> int:
        """How many groups the rows can form by all slice keys, if each is cut into `parts`."""
        return min(parts * prod(map(len, self.slices.values.values())), self.study.height)

    def holds(self, region: Region) -> pl.Expr:
        # The overall slice is a bare `True`, which would be one value and not one for each row.
        inside = self.slices.holds(region.slice) & pl.col("label").eq_missing(pl.col("label"))
        if region.start is None or self.periods is None:
            return inside
        return inside & self.side(region).fill_null(False)

    def side(self, region: Region) -> pl.Expr:
        """True in the region, false in what it is held against, and null elsewhere."""
        if region.start is None or self.periods is None:
            return self.holds(region)
        is_later = self.periods.start >= self.periods.observed[region.start]
        return pl.when(self.slices.holds(region.slice)).then(is_later)

    def without(self, asked: Asked, aside: Sequence[Region]) -> Asked:
        return asked.where(~pl.any_horizontal(map(self.holds, aside))) if aside else asked

    def inside(self, outer: int) -> Booleans:
        """The slices that have all of a slice's conditions, itself among them."""
        wanted = self.slices.conditions(outer)
        return np.concatenate(
            [
                meeting(wanted, slicing, codes)
                for slicing, codes in zip(self.slices.slicings, self.slices.codes, strict=True)
            ]
        )

    def span(self, slicing: int) -> slice:
        return slice(*self.slices.offsets[slicing : slicing + 2].tolist())

    def contrasted(
        self, slicing: int, starts: Integers | None, ask: Callable[[Against], Sequence[Question]]
    ) -> list[pl.DataFrame]:
        """Answers with a row for each of a slicing's slices.

        Each is held against the rest or, from its period in `starts` on, against its earlier rows.
        """
        own = self.slices.slicings[slicing]
        if starts is None or self.periods is None:
            return self.study.on([own]).ask(ask(the_rest))
        first = self.periods.observed.to_numpy()[starts]
        is_later = self.periods.start >= looked_up(self.slices.keys_of(slicing), first)
        study = self.study.on([Slicing((*own.keys, self.periods.key_of("is later", is_later)))])
        answers = study.ask(ask(_the_earlier_part))
        return [rows_at(answer, _halves(Parts.of(study.slices))[:, 1]) for answer in answers]

    def contrast(self, region: Region, ask: Callable[[Against], Question]) -> pl.DataFrame:
        """Return the answer's row for one region."""
        slicing = int(self.slices.slicing_of[region.slice])
        span = self.span(slicing)
        starts = None if region.start is None else np.full(span.stop - span.start, region.start)
        (answer,) = self.contrasted(slicing, starts, lambda against: [ask(against)])
        return answer.slice(region.slice - span.start, 1)


def computed_key(name: str, value: pl.Expr) -> Key:
    """Make a key from an expression on the study's frame."""
    return Key(name, value, name, bins=value)


def meeting(conditions: dict[Key, int], slicing: Slicing, codes: Integers) -> Booleans:
    """Which of a slicing's slices meet all the conditions. None, if it lacks one of their keys."""
    found = np.full(len(codes), conditions.keys() <= set(slicing.keys))
    for key, column in zip(slicing.keys, codes.T, strict=True):
        if key in conditions:
            found &= column == conditions[key]
    return found


def _halves(parts: Parts) -> Integers:
    return parts.grid(pl.Series([False, True]))


def _the_earlier_part(slices: Slices) -> ReferenceGroups:
    parts = Parts.of(slices)
    is_later = parts.value.fill_null(False).to_numpy()
    return ReferenceGroups(parts.whole, np.where(is_later, _halves(parts)[parts.whole, 0], NOBODY))
