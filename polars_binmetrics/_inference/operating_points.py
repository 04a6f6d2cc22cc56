"""Intervals for an operating point, whose threshold was chosen from the same rows.

A value is in the interval if the counts at some threshold are within the margin of counts that
would both meet the limit and give that value. Twice the root of a count has unit variance, and a
bound on a share is a plane among those roots, so that distance has a closed form. A bootstrap
fails here when a handful of rows decide the threshold.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_binmetrics._inference.bootstrap import Bootstrap
from polars_binmetrics._inference.estimate import Interval, undefined
from polars_binmetrics._inference.evidence import Evidence
from polars_binmetrics._inference.level import ConfidenceLevel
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

# Steadies the variance of a small count's root.
_OFFSET = 0.5
# The true threshold lies between two rows, and either bound would claim the more favourable one.
# Moving these parts of a row across the limit and the value brings coverage from 98% to 96%.
_LIMIT_SHIFT, _VALUE_SHIFT = 0.6, 0.3
_BISECTIONS = 24


class _Cells(NamedTuple):
    """At some steps: the counts, and the weight of one observation in each cell."""

    counts: Counts
    units: Counts

    def at(self, wanted: Booleans) -> _Cells:
        return _Cells(*(Counts(*(cell[wanted] for cell in part)) for part in self))


@dataclass(frozen=True)
class _AtLeast:
    """The claim that a share of two cells is at least `bound`."""

    share: Proportion
    bound: Floats | float
    shift: float

    @property
    def opposite(self) -> _AtLeast:
        return _AtLeast(self.share.complement, 1 - self.bound, self.shift)

    def normal(self, cells: _Cells) -> dict[str, Floats]:
        (hit,), (miss,) = self.share.hits, self.share.misses
        up = getattr(cells.units, hit) * (1 - self.bound)
        down = getattr(cells.units, miss) * self.bound
        return {hit: np.sqrt(up / (up + down)), miss: -np.sqrt(down / (up + down))}

    def deficit(self, cells: _Cells) -> Floats:
        """In standard errors; negative where the counts bear the claim out."""
        normal = self.normal(cells)
        hits, misses = (getattr(cells.counts, cell) / getattr(cells.units, cell) for cell in normal)
        up, down = normal.values()
        hits, misses = hits + _OFFSET, misses + _OFFSET
        # An empty cell has nothing to give up, and none to hand over.
        shift = self.shift * (np.minimum(hits, misses) >= 1)
        return np.asarray(-2 * (up * np.sqrt(hits - shift) + down * np.sqrt(misses + shift)))


class Inversion(Bootstrap):
    """Gaps and paired tests are the bootstrap's."""

    name = "inversion"
    rows_needed_for = "all rows of each slice at once"

    def resamples(self, purpose: Purpose) -> bool:
        return purpose != "interval" and super().resamples(purpose)

    def interval(self, evidence: Evidence, level: ConfidenceLevel) -> Interval:
        point, sliced, threads = self.request.plan, evidence.sliced, pl.thread_pool_size()
        assert isinstance(point, OperatingPoint)
        squares = self.sampling.has_unequal_observations
        read = partial(_bounds, point=point, margin=float(level.normal), squares=squares)
        found = []
        for slicing, span in evidence.slicings():
            slices, count = sliced.slice_of_rows(slicing), span.stop - span.start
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


def _bounds(steps: CumulativeCounts, point: OperatingPoint, margin: float, squares: bool) -> Floats:
    """Of each group, with specificity in place of the false-positive rate."""
    objective, limited, limit = point.goal
    claim = _AtLeast(limited, limit, _LIMIT_SHIFT)
    claim = claim.opposite if limited == threshold.fpr else claim
    share = objective.complement if objective == threshold.fpr else objective
    through, above = _cells(steps, squares)
    merit = point.goal.merit(through.counts)
    is_best = np.zeros(len(merit), np.bool_)
    best = steps.first(merit == steps.per_step(steps.max(merit)))
    is_best[best[best >= 0]] = True

    def highest(
        share: Proportion, cells: _Cells, claim: _AtLeast, deficit: Floats, among: Booleans
    ) -> Floats:
        reached = np.full(len(among), np.nan)
        reached[among] = _reach(share, cells.at(among), claim, deficit[among], margin)
        return steps.max(reached)

    meets, fails = claim.deficit(through), claim.opposite.deficit(through)
    is_unsure = (meets <= margin) & (fails <= margin)
    high = highest(share, through, claim, meets, is_unsure | is_best)
    # The value is low only if, beside the threshold that gives it, the next one breaks the limit.
    if limited == threshold.recall:
        kept, fails = through, claim.opposite.deficit(above)
        is_edge = (meets <= margin) & (fails <= margin)
    else:
        position = np.arange(len(merit))
        last_sure = arrays.per_group(
            np.maximum, np.where(fails > margin, position, -1), steps.offsets, -1
        )
        kept = above
        is_edge = (claim.deficit(above) <= margin) & (position > steps.per_step(last_sure))
    worst = np.fmax(
        highest(share.complement, kept, claim.opposite, fails, is_edge),
        highest(share.complement, through, claim.opposite, np.full(len(merit), -np.inf), is_best),
    )
    return np.array([1 - worst, high])


def _cells(steps: CumulativeCounts, squares: bool) -> tuple[_Cells, _Cells]:
    """With each step selected, and without it."""
    hit, miss = (
        np.nan_to_num(steps.total(f"{weight_sum}^2") / steps.total(weight_sum), nan=1.0)
        if squares
        else 1.0
        for weight_sum in ("tp", "fp")
    )
    units = Counts(*(np.broadcast_to(unit, steps.group.shape) for unit in (hit, miss, hit, miss)))
    tp, fp = steps.exclusive("tp"), steps.exclusive("fp")
    above = Counts(tp, fp, steps.total("tp") - tp, steps.total("fp") - fp)
    return _Cells(Counts.at(steps), units), _Cells(above, units)


def _reach(
    share: Proportion, cells: _Cells, claim: _AtLeast, deficit: Floats, margin: float
) -> Floats:
    """The highest `share` of any counts within the margin that also bear the claim out."""
    low, high, other = np.zeros(len(deficit)), np.ones(len(deficit)), claim.normal(cells)
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        wanted = _AtLeast(share, middle, _VALUE_SHIFT)
        own = wanted.deficit(cells)
        correlation = sum(
            slope * other.get(cell, 0.0) for cell, slope in wanted.normal(cells).items()
        )
        is_near = _distance(own, deficit, np.asarray(correlation)) <= margin
        low, high = np.where(is_near, middle, low), np.where(is_near, high, middle)
    return np.where(high == 1, high, low)


def _distance(first: Floats, second: Floats, correlation: Floats) -> Floats:
    """To the wedge beyond two planes, given the distance to each and their normals' product."""
    larger, smaller = np.maximum(first, second), np.minimum(first, second)
    corner = np.sqrt(
        (first**2 - 2 * correlation * first * second + second**2) / (1 - correlation**2)
    )
    return np.where((larger <= 0) | (smaller <= correlation * larger), larger, corner)
