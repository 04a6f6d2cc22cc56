"""Intervals by test inversion, for an operating point whose threshold came from the same rows.

A value is in the interval if the counts at some threshold are within z standard errors of counts
that would both meet the limit and give that value. Twice the root of a Poisson count has unit
variance (the variance-stabilising transform), and a bound on a proportion is a plane among those
roots, so that distance has a closed form. A bootstrap fails here when a handful of rows decide the
threshold.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_binmetrics._inference.bootstrap import Bootstrap
from polars_binmetrics._inference.critical_values import ConfidenceLevel
from polars_binmetrics._inference.estimate import Interval, undefined
from polars_binmetrics._inference.evidence import Evidence
from polars_binmetrics._inference.method import Purpose
from polars_binmetrics._kernel import arrays
from polars_binmetrics._kernel.arrays import Booleans, Floats
from polars_binmetrics._kernel.cumulative import CumulativeCounts
from polars_binmetrics._kernel.sweep import Needs, sweep
from polars_binmetrics._metrics import threshold
from polars_binmetrics._metrics.entry import Proportion
from polars_binmetrics._metrics.operating import OperatingPoint
from polars_binmetrics._reductions.arithmetic import mask_unless
from polars_binmetrics._reductions.counts import Counts

# This offset stabilises the variance of a small count's root.
_OFFSET = 0.5
# The true threshold lies between two rows, and either bound would claim the more favourable one.
# Moving these parts of a row across the limit and the value brings coverage from 98% to 96%.
_LIMIT_SHIFT, _VALUE_SHIFT = 0.6, 0.3
_BISECTIONS = 24


class _StepCounts(NamedTuple):
    """The confusion matrix at some steps, and the weight of one observation in each cell."""

    counts: Counts
    units: Counts

    def at(self, wanted: Booleans) -> _StepCounts:
        return _StepCounts(*(Counts(*(cell[wanted] for cell in part)) for part in self))


@dataclass(frozen=True)
class _Inequality:
    """The hypothesis that a proportion of two cells is at least `bound`."""

    share: Proportion
    bound: Floats | float
    shift: float

    @property
    def opposite(self) -> _Inequality:
        return _Inequality(self.share.complement, 1 - self.bound, self.shift)

    def normal(self, cells: _StepCounts) -> dict[str, Floats]:
        """Return the unit normal of the boundary plane among the counts' roots, by cell."""
        (hit,), (miss,) = self.share.hits, self.share.misses
        up = getattr(cells.units, hit) * (1 - self.bound)
        down = getattr(cells.units, miss) * self.bound
        return {hit: np.sqrt(up / (up + down)), miss: -np.sqrt(down / (up + down))}

    def violation(self, cells: _StepCounts) -> Floats:
        """Return the signed distance to the boundary in standard errors; negative if it holds."""
        normal = self.normal(cells)
        hits, misses = (getattr(cells.counts, cell) / getattr(cells.units, cell) for cell in normal)
        up, down = normal.values()
        hits, misses = hits + _OFFSET, misses + _OFFSET
        # An empty cell has nothing to give up, and none to hand over.
        shift = self.shift * (np.minimum(hits, misses) >= 1)
        return np.asarray(-2 * (up * np.sqrt(hits - shift) + down * np.sqrt(misses + shift)))


class InvertedTest(Bootstrap):
    """Intervals by test inversion. Gap tests and paired tests are the bootstrap's."""

    name = "inversion"
    rows_needed_for = "all rows of each slice at once"

    def resamples(self, purpose: Purpose) -> bool:
        return purpose != "interval" and super().resamples(purpose)

    def interval(self, evidence: Evidence, level: ConfidenceLevel) -> Interval:
        """Return the range of values that the test does not reject. It has no standard error."""
        point, threads = self.request.plan, pl.thread_pool_size()
        assert isinstance(point, OperatingPoint)
        squares = self.sampling.has_unequal_observations
        read = partial(_bounds, point=point, z=float(level.normal), squares=squares)
        found = []
        for slicing, _ in evidence.slicings():
            sliced = evidence.sliced(slicing)
            slices, count = sliced.slice_of_rows(), sliced.count
            ranked = sliced.held.ranked(evidence.rows, slices, count, numbered=False)
            found += [b.results[0] for b in sweep(ranked, read, Needs(whole_groups=True), threads)]
        low, high = np.concatenate(found, axis=1)
        if point.goal.objective == threshold.fpr:
            low, high = 1 - high, 1 - low
        value = self.request.value(evidence.sums)
        bounds = (
            mask_unless(~np.isnan(value), b) for b in (np.fmin(low, value), np.fmax(high, value))
        )
        return Interval(value, undefined(value), *bounds)


def _bounds(steps: CumulativeCounts, point: OperatingPoint, z: float, squares: bool) -> Floats:
    """Invert the test at the critical value `z`, giving bounds of shape (2, n_groups).

    A false-positive rate's bounds are those of specificity.
    """
    objective, limited, limit = point.goal
    constraint = _Inequality(limited, limit, _LIMIT_SHIFT)
    constraint = constraint.opposite if limited == threshold.fpr else constraint
    share = objective.complement if objective == threshold.fpr else objective
    inclusive, exclusive = _step_counts(steps, squares)
    merit = point.goal.merit(inclusive.counts)
    is_best = np.zeros(len(merit), np.bool_)
    best = steps.first(merit == steps.per_step(steps.max(merit)))
    is_best[best[best >= 0]] = True

    def highest(
        share: Proportion,
        cells: _StepCounts,
        constraint: _Inequality,
        violation: Floats,
        among: Booleans,
    ) -> Floats:
        reached = np.full(len(among), np.nan)
        reached[among] = _highest_feasible(share, cells.at(among), constraint, violation[among], z)
        return steps.max(reached)

    meets, fails = constraint.violation(inclusive), constraint.opposite.violation(inclusive)
    is_unsure = (meets <= z) & (fails <= z)
    high = highest(share, inclusive, constraint, meets, is_unsure | is_best)
    # The value is low only if, beside the threshold that gives it, the next one breaks the limit.
    if limited == threshold.recall:
        kept, fails = inclusive, constraint.opposite.violation(exclusive)
        is_edge = (meets <= z) & (fails <= z)
    else:
        position = np.arange(len(merit))
        last_sure = arrays.per_group(
            np.maximum, np.where(fails > z, position, -1), steps.offsets, -1
        )
        kept = exclusive
        is_edge = (constraint.violation(exclusive) <= z) & (position > steps.per_step(last_sure))
    worst = np.fmax(
        highest(share.complement, kept, constraint.opposite, fails, is_edge),
        highest(
            share.complement, inclusive, constraint.opposite, np.full(len(merit), -np.inf), is_best
        ),
    )
    return np.array([1 - worst, high])


def _step_counts(steps: CumulativeCounts, squares: bool) -> tuple[_StepCounts, _StepCounts]:
    """Return the confusion matrices that select each step, and that stop just above it."""
    hit, miss = (
        np.nan_to_num(steps.total(f"{label}^2") / steps.total(label), nan=1.0) if squares else 1.0
        for label in ("tp", "fp")
    )
    units = Counts(*(np.broadcast_to(unit, steps.group.shape) for unit in (hit, miss, hit, miss)))
    tp, fp = steps.exclusive("tp"), steps.exclusive("fp")
    exclusive = Counts(tp, fp, steps.total("tp") - tp, steps.total("fp") - fp)
    return _StepCounts(Counts.at(steps), units), _StepCounts(exclusive, units)


def _highest_feasible(
    share: Proportion, cells: _StepCounts, constraint: _Inequality, violation: Floats, z: float
) -> Floats:
    """Bisect for the highest `share` of any counts within `z` that also meet the constraint."""
    low, high, other = np.zeros(len(violation)), np.ones(len(violation)), constraint.normal(cells)
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        wanted = _Inequality(share, middle, _VALUE_SHIFT)
        own = wanted.violation(cells)
        correlation = sum(
            slope * other.get(cell, 0.0) for cell, slope in wanted.normal(cells).items()
        )
        is_near = _distance(own, violation, np.asarray(correlation)) <= z
        low, high = np.where(is_near, middle, low), np.where(is_near, high, middle)
    return np.where(high == 1, high, low)


def _distance(first: Floats, second: Floats, correlation: Floats) -> Floats:
    """Return the Euclidean distance to the intersection of two half-spaces.

    The arguments are the signed distance to each, and the dot product of their unit normals.
    """
    larger, smaller = np.maximum(first, second), np.minimum(first, second)
    corner = np.sqrt(
        (first**2 - 2 * correlation * first * second + second**2) / (1 - correlation**2)
    )
    return np.where((larger <= 0) | (smaller <= correlation * larger), larger, corner)
