"""From ranked rows to their steps."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from polars_binmetrics._kernel import arrays
from polars_binmetrics._kernel.arrays import Booleans, Floats, Integers
from polars_binmetrics._kernel.cumulative import Running, ScoredCounts
from polars_binmetrics._kernel.ranking import Ranked, Sample

# With this many rows to a step, searching for each step beats counting along the rows.
_LONG_STEP = 16


def row_quantities(quantity: str, sample: Sample, rows: Integers) -> Floats | None:
    """Return what `rows` add to a quantity of their own class; None if each adds 1."""
    kind = quantity[2:]
    weight = None if sample.weight is None or kind == "^0" else sample.weight.take(rows)
    if kind == "*score":
        scores = sample.numbers(rows).astype(np.float64)
        return scores if weight is None else scores * weight
    return weight * weight if weight is not None and kind == "^2" else weight


@dataclass(frozen=True, eq=False)
class GroupWeightSums:
    """This holds each group's sums of weights over some rows."""

    weight_sums: Mapping[str, Floats]
    units: Floats

    @classmethod
    def none(cls, quantities: Sequence[str], groups: int) -> GroupWeightSums:
        return cls({quantity: np.zeros(groups) for quantity in quantities}, np.ones(groups))

    @classmethod
    def of(
        cls, sample: Sample, group_of_row: Integers, groups: int, quantities: Sequence[str]
    ) -> GroupWeightSums:
        """Add up rows in any order; the sample's own offsets are not read."""
        members = {"tp": np.flatnonzero(sample.positive), "fp": np.flatnonzero(~sample.positive)}
        sums = {
            quantity: np.bincount(
                group_of_row[rows], row_quantities(quantity, sample, rows), groups
            )
            for quantity in quantities
            for rows in [members[quantity[:2]]]
        }
        units = np.ones(groups)
        if sample.weight is not None:
            np.minimum.at(units, group_of_row, sample.weight)
        return cls({quantity: total.astype(np.float64) for quantity, total in sums.items()}, units)

    def __add__(self, other: GroupWeightSums) -> GroupWeightSums:
        weight_sums = {
            name: quantity + other.weight_sums[name] for name, quantity in self.weight_sums.items()
        }
        return GroupWeightSums(weight_sums, np.minimum(self.units, other.units))


class Carry(NamedTuple):
    """The sums of weights above a range of scores, down to its end, and over all ranges."""

    before: GroupWeightSums
    after: GroupWeightSums
    whole: GroupWeightSums


class _Class(NamedTuple):
    """Positions among the rows of one class."""

    offsets: Integers
    before: Integers
    after: Integers


class StepRows:
    """The rows of each step. Replicates, which only reweight rows, share it."""

    def __init__(self, ranked: Ranked, *, only_positives: bool) -> None:
        """Find the steps. With `only_positives`, those without a positive are left out."""
        self.ranked = ranked
        positives = self._positives = ranked.positive.nonzero()[0]
        groups = positives.searchsorted(ranked.offsets)
        if only_positives and ranked.tied is None:
            self.starts, self.offsets = positives, groups
            before = np.arange(len(positives))
            after = before + 1
            negatives_before = negatives_after = positives - before
        else:
            edges = self._edges(len(ranked.positive), ranked.tied)
            if len(edges) * _LONG_STEP < len(ranked.positive):
                counts = positives.searchsorted(edges)
            else:
                counts = arrays.offsets_of(ranked.positive)
                counts = counts if ranked.tied is None else counts.take(edges)
            columns = [edges[:-1], edges[1:], counts[:-1], counts[1:]]
            if only_positives:
                kept = np.flatnonzero(counts[1:] > counts[:-1])
                columns = [column.take(kept) for column in columns]
            self.starts, ends, before, after = columns
            self.offsets = self.starts.searchsorted(ranked.offsets)
            negatives_before, negatives_after = self.starts - before, ends - after
        self.classes = {
            "tp": _Class(groups, before, after),
            "fp": _Class(ranked.offsets - groups, negatives_before, negatives_after),
        }
        self._members: dict[str, Integers] = {}
        self._positions: dict[str, tuple[Integers, Integers, Integers]] = {}

    @staticmethod
    def _edges(rows: int, tied: Booleans | None) -> Integers:
        if tied is None:
            return np.arange(rows + 1)
        is_edge = np.ones(rows + 1, np.bool_)
        np.logical_not(tied, out=is_edge[1:-1])
        return is_edge.nonzero()[0]

    @property
    def first_rows(self) -> Integers:
        """Return where each step's first row stands in the sample."""
        return self.ranked.rows.take(self.starts)

    def per_row(self, of_positives: Floats, of_negatives: Sequence[Floats]) -> Floats:
        """Spread the values of each step's positives and negatives over the ranked rows.

        These have three: above a group's first step, at each step, and below each step.
        """
        (first, at, below), ranked, positives = of_negatives, self.ranked, self.classes["tp"]
        counts = positives.after - positives.before
        sizes = counts + (self.classes["fp"].after - self.classes["fp"].before)
        groups = np.arange(len(first))
        of_groups = 2 * self.offsets[:-1] + groups
        of_steps = np.arange(1, 2 * len(at), 2) + arrays.per_element(groups, self.offsets)
        values = np.empty(len(first) + 2 * len(at))
        edges = np.full(len(values) + 1, len(ranked.positive))
        values[of_groups], values[of_steps], values[of_steps + 1] = first, at, below
        edges[of_groups], edges[of_steps] = ranked.offsets[:-1], self.starts
        edges[of_steps + 1] = self.starts + sizes
        found = values.repeat(arrays.lengths_of(edges))
        found[self._positives] = of_positives.repeat(counts)
        return found

    def members(self, label: str) -> Integers:
        """Return where the rows of a class stand in the sample."""
        if label not in self._members:
            found = self._positives if label == "tp" else np.flatnonzero(~self.ranked.positive)
            self._members[label] = self.ranked.rows.take(found)
        return self._members[label]

    def positions(self, label: str) -> tuple[Integers, Integers, Integers]:
        """Return where a class's `running_sums` hold the fields of `Running`."""
        if label not in self._positions:
            offsets, before, after = self.classes[label]
            groups = np.arange(len(offsets) - 1)
            of_step = arrays.per_element(groups, self.offsets)
            exclusive = arrays.running_position(before, of_step)
            inclusive = exclusive if after is before else arrays.running_position(after, of_step)
            self._positions[label] = (
                exclusive,
                inclusive,
                arrays.running_position(offsets[1:], groups),
            )
        return self._positions[label]


class RankedCounts(ScoredCounts):
    def __init__(self, rows: StepRows, factors: Mapping[str, NDArray[Any]] | None = None) -> None:
        """Count the rows, weighted by `factors`: for each class, replicates by `members`."""
        super().__init__(rows.offsets)
        self.rows, self._factors = rows, factors

    def carried(self, quantity: str) -> Floats:
        """Return each group's sum over the scores above these rows."""
        return np.zeros(len(self.offsets) - 1)

    def counts_rows(self, quantity: str) -> bool:
        """Tell whether each row adds 1, so that positions give the sums without adding up."""
        is_weighted = self._factors is not None or self.rows.ranked.sample.weight is not None
        return not is_weighted and not quantity.endswith("score")

    def at(self, quantity: str) -> Floats:
        if not self.counts_rows(quantity):
            return super().at(quantity)
        _, before, after = self.rows.classes[quantity[:2]]
        return (after - before).astype(np.float64)

    def group_total(self, quantity: str) -> Floats:
        if not self.counts_rows(quantity):
            return super().group_total(quantity)
        return arrays.lengths_of(self.rows.classes[quantity[:2]].offsets).astype(np.float64)

    def _running(self, quantity: str) -> Running:
        label, sample = quantity[:2], self.rows.ranked.sample
        offsets, before, after = self.rows.classes[label]
        values = None
        if sample.weight is not None or quantity.endswith("score"):
            values = row_quantities(quantity, sample, self.rows.members(label))
        if self._factors is not None:
            values = self._factors[label] if values is None else self._factors[label] * values
        if values is None:
            first = self.per_step(offsets[:-1].astype(np.float64))
            exclusive = before - first
            inclusive = exclusive if after is before else after - first
            return Running(exclusive, inclusive, arrays.lengths_of(offsets).astype(np.float64))
        running = arrays.running_sums(values, offsets)
        at_start, at_end, at_total = self.rows.positions(label)
        exclusive = running.take(at_start, -1)
        inclusive = exclusive if at_end is at_start else running.take(at_end, -1)
        return Running(exclusive, inclusive, running.take(at_total, -1))

    @cached_property
    def score(self) -> NDArray[Any]:
        return self.rows.ranked.sample.numbers(self.rows.first_rows)

    @cached_property
    def units(self) -> Floats:
        ranked = self.rows.ranked
        if ranked.sample.weight is None:
            return np.ones(len(self.offsets) - 1)
        weights = ranked.sample.weight.take(ranked.rows)
        return np.minimum(arrays.per_group(np.minimum, weights, ranked.offsets, 1.0), 1.0)


class ContinuedCounts(ScoredCounts):
    """The steps of one range of scores, with the running totals of all ranges."""

    def __init__(self, steps: RankedCounts, carry: Carry) -> None:
        super().__init__(steps.offsets)
        self.rows, self._steps, self._carry = steps.rows, steps, carry

    def carried(self, quantity: str) -> Floats:
        return self._carry.before.weight_sums[quantity]

    def at(self, quantity: str) -> Floats:
        is_count = self._steps.counts_rows(quantity)
        return self._steps.at(quantity) if is_count else super().at(quantity)

    def group_total(self, quantity: str) -> Floats:
        return self._carry.whole.weight_sums[quantity]

    def _running(self, quantity: str) -> Running:
        own = self._steps.running(quantity)
        before, after, whole = (part.weight_sums[quantity] for part in self._carry)
        start = self.per_step(before)

        def continued(values: Floats) -> Floats:
            if self.rows.ranked.sample.weight is None:
                return np.asarray(start + values)
            # The carry may have added the weights in another order. End on its very bits, so that
            # a rate reaches exactly 1 and a perfect ranking keeps a standard error of exactly 0.
            end, is_complete = self.per_step(after), values == self._steps.total(quantity)
            return np.where(is_complete, end, np.minimum(start + values, end))

        exclusive = continued(own.exclusive)
        return Running(
            exclusive,
            exclusive if own.inclusive is own.exclusive else continued(own.inclusive),
            whole,
        )

    @property
    def score(self) -> NDArray[Any]:
        return self._steps.score

    @property
    def units(self) -> Floats:
        return self._carry.whole.units
