"""Regions of rows, and the space of them that is searched."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import comb
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_binmetrics._kernel.arrays import Booleans, Floats, Integers, offsets_of
from polars_binmetrics._residuals.columns import (
    Feature,
    Ordered,
    PeriodColumn,
    RangeColumn,
    SearchColumn,
    SliceColumn,
)
from polars_binmetrics._study.slices import Slices


class Condition(NamedTuple):
    """A run of one column's bins, [low, high), numbered on from the columns before it."""

    column: int
    low: int
    high: int


Region = tuple[Condition, ...]
"""Conditions on different columns, in the columns' order."""
OVERALL: Region = ()


def region_of(conditions: Iterable[Condition]) -> Region:
    return tuple(sorted(conditions))


def parents_of(region: Region) -> list[Region]:
    return [region[:at] + region[at + 1 :] for at in range(len(region))]


def rows_in(region: Region, codes: Integers) -> Booleans:
    """Mark a region's rows, given their bins with shape (rows, columns)."""
    found = np.ones(len(codes), np.bool_)
    for column, low, high in region:
        # Unsigned bins below `low` wrap round to the top.
        found &= codes[:, column] - codes.dtype.type(low) < high - low
    return found


class Tried(NamedTuple):
    """Every condition that a scan tries, in arrays of shape (conditions,)."""

    column: Integers
    low: Integers
    high: Integers
    log_tests: Floats


@dataclass(frozen=True, eq=False)
class SearchSpace:
    """The regions of up to `depth` features and slice keys, each also within a range of periods.

    A slicing of several keys is one column, so that every listed cross is tried. A region has at
    most one slicing.
    """

    columns: Sequence[SearchColumn]
    """The features come first, then the slicings, then the periods."""
    depth: int
    slices: Slices
    _known: dict[Condition, float] = field(default_factory=dict, init=False)

    @cached_property
    def offsets(self) -> Integers:
        return offsets_of(np.array([column.n_bins for column in self.columns], np.int64))

    @cached_property
    def is_slicing(self) -> Booleans:
        return np.array([isinstance(column, SliceColumn) for column in self.columns], np.bool_)

    @cached_property
    def is_feature(self) -> Booleans:
        return np.asarray(~self.is_slicing & (self._depths > 0))

    @cached_property
    def is_given_as_feature(self) -> Booleans:
        """Mark the features that are not tags among the slices, whose faults count at any size."""
        each = (isinstance(column, Feature) and column.key.is_feature for column in self.columns)
        return np.fromiter(each, np.bool_)

    @cached_property
    def tried(self) -> Tried:
        parts = [
            (np.full(len(low), index), low + first, high + first, column.log_tests(low, high))
            for index, (column, first) in enumerate(zip(self.columns, self.offsets, strict=False))
            for low, high in [column.runs]
        ]
        nothing = (*[np.zeros(0, np.int64)] * 3, np.zeros(0))
        return Tried(*map(np.concatenate, zip(nothing, *parts, strict=True)))

    def code(self, batch: pl.DataFrame) -> Integers:
        """Return each row's bin in each column, with shape (rows, columns)."""
        dtype = np.uint16 if self.offsets[-1] < 2**16 else np.uint32
        codes = np.empty((len(self.columns), batch.height), dtype)
        if self.is_slicing.any():
            numbering, positions = self.slices.numbering(batch)
        for row, column, first in zip(codes, self.columns, self.offsets, strict=False):
            if isinstance(column, SliceColumn):
                own = positions[column.slicing] - self.slices.offsets[column.slicing] + first
                own.astype(dtype).take(numbering.slice_of_rows(column.slicing), out=row)
            else:
                np.add(column.code(batch), dtype(first), out=row, casting="unsafe")
        return np.ascontiguousarray(codes.T)

    def local(self, condition: Condition) -> tuple[int, int]:
        """Return a condition's run among its own column's bins."""
        first = int(self.offsets[condition.column])
        return condition.low - first, condition.high - first

    def uses_features(self, region: Region) -> bool:
        return any(self.is_given_as_feature[condition.column] for condition in region)

    def is_searched(self, region: Region) -> bool:
        n_slicings = sum(self.is_slicing[condition.column] for condition in region)
        return self._depth(region) <= self.depth and n_slicings <= 1

    def complement(self, region: Region) -> Region | None:
        """Return the other values of a single condition's column, if they are one run."""
        if len(region) != 1:
            return None
        ((index, low, high),), first = region, int(self.offsets[region[0].column])
        column = self.columns[index]
        end = first + (column.top if isinstance(column, Ordered) else column.n_tried)
        if (low == first) == (high == end) or not (isinstance(column, Ordered) or end - first == 2):
            return None
        return (Condition(index, high, end) if low == first else Condition(index, first, low),)

    def has_range(self, region: Region) -> bool:
        return any(isinstance(self.columns[condition.column], RangeColumn) for condition in region)

    @property
    def has_periods(self) -> bool:
        return not self._depths.all()

    def period_of(self, region: Region) -> Condition | None:
        return region[-1] if region and not self._depths[region[-1].column] else None

    def without_period(self, region: Region) -> Region:
        return region[:-1] if self.period_of(region) else region

    def log_tests(self, region: Region) -> float:
        """Return the log of the factor by which Bonferroni's correction counts a region."""
        return self._of_conditions(region) + float(self._log_choices[self._depth(region)])

    def log_tests_within(self, parent: Region) -> Floats:
        """Return what each column adds to a run's `log_tests` inside `parent`; inf if it cannot."""
        depths = self._depth(parent) + self._depths
        found = self._of_conditions(parent) + self._log_choices[depths.clip(0, self.depth)]
        used = [condition.column for condition in parent]
        found[(depths > self.depth) | (self.is_slicing & self.is_slicing[used].any())] = np.inf
        found[used] = np.inf
        return np.asarray(found)

    def _of_conditions(self, region: Region) -> float:
        for new in (condition for condition in region if condition not in self._known):
            self._known[new] = (
                self.columns[new.column].log_tests(*np.array([self.local(new)]).T).item()
            )
        return sum(self._known[condition] for condition in region)

    def _depth(self, region: Region) -> int:
        return sum(int(self._depths[condition.column]) for condition in region)

    @cached_property
    def _depths(self) -> Integers:
        def depth(column: SearchColumn) -> int:
            if isinstance(column, SliceColumn):
                return min(column.n_keys, self.depth)
            return 0 if isinstance(column, PeriodColumn) else 1

        return np.array(list(map(depth, self.columns)), np.int64)

    @cached_property
    def _log_choices(self) -> Floats:
        """Count, for each depth, its sets of columns times the classes that share the error rate.

        A class is a depth, with or without periods.
        """
        features, slicings = int(self.is_feature.sum()), self._depths[self.is_slicing].tolist()
        sets = [
            sum(comb(features, depth - used) for used in [0, *slicings] if used <= depth)
            for depth in range(self.depth + 1)
        ]
        classes = np.count_nonzero(sets) * (1 + self.has_periods)
        return np.asarray(np.log(np.array(sets, np.float64).clip(1) * classes))
