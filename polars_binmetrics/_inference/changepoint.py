"""Binary segmentation of many series of estimates. It proposes change points; tests decide."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from polars_binmetrics._kernel.arrays import (
    Booleans,
    Floats,
    Integers,
    group_of,
    group_sums,
    offsets_of,
    running_position,
    running_sums,
)
from polars_binmetrics._reductions.arithmetic import fill_nan

# Low, since the first change point of a dip in mid-series is weak until the second is found.
_MIN_Z = 2.0


@dataclass(frozen=True, eq=False)
class Series:
    """This concatenates each slice's periods that hold rows, in arrays of shape (n_periods,).

    A mask of `changes` marks the first period after each change point.
    """

    value: Floats
    weight: Floats
    """The weight is 0 where there is no value."""
    offsets: Integers
    """Where each slice's periods begin. Every slice has some."""
    noise: Floats
    """The standard error of a value of weight 1, of shape (n_slices,)."""
    min_weight: float
    """The least sum of weights that a segment may have."""

    @property
    def splits(self) -> int:
        """Count the candidate change points in all slices."""
        return int((self._valued_periods - 1).clip(0)[self._is_searched].sum())

    def splits_up_to(self, horizon: int) -> int:
        """Count the candidates of all runs, one a period, on series that grow to `horizon`."""
        periods = np.maximum(self._valued_periods[self._is_searched], horizon)
        return int((periods * (periods - 1) / 2).sum())

    def n_tests_factor(self, changes: Booleans) -> Floats:
        """Return each slice's further factor on the number of tests, of shape (n_slices,).

        A segment between two change points was picked among pairs of periods, not among periods.
        """
        return np.where(group_sums(changes, self.offsets) > 1, self._valued_periods / 2, 1.0)

    def changes_so_far(self, changes: Booleans) -> Integers:
        """Count the change points of each period's slice, up to and including its own."""
        counted = offsets_of(changes)
        return np.asarray(counted[1:] - counted[self.offsets[self._slice]])

    def step_z(self, changes: Booleans) -> Floats:
        """Return the CUSUM statistic at each period, between the change points on either side.

        That is the z statistic of the difference between the weighted means after and before it.
        """
        (mean, weight), (later_mean, later_weight) = self._sides(changes)
        se = self.noise[self._slice] * np.sqrt(1 / weight + 1 / later_weight)
        is_sizeable = np.minimum(weight, later_weight) >= self.min_weight
        z = fill_nan((later_mean - mean) / se, 0.0)
        return np.where(is_sizeable & (self.weight > 0), z, 0.0)

    def proposed(self) -> Booleans:
        """Propose change points by binary segmentation (Scott and Knott 1974)."""
        changes = np.zeros(self.value.shape, np.bool_)
        while (further := self._best_in_each_segment(changes, _MIN_Z)).any():
            changes |= further
        return changes

    def pruned(self, changes: Booleans, min_z: Floats) -> Booleans:
        """Remove change points by backward elimination, until all reach their slice's `min_z`.

        The others are relocated after each removal.
        """
        while True:
            changes = self.relocated(changes)
            strength = np.abs(self.step_z(changes))
            if not (weak := changes & (strength < min_z[self._slice])).any():
                return changes
            changes = changes & ~self.weakest(changes, weak, strength)

    def relocated(self, changes: Booleans) -> Booleans:
        """Move each change point to its best period between its neighbours.

        Every other one moves at a time.
        """
        for parity in (0, 1):
            moving = changes & (self.changes_so_far(changes) % 2 == parity)
            fixed = changes & ~moving
            segment = self.segment_numbers(fixed)
            is_open = np.bincount(segment[moving], minlength=changes.size)[segment] > 0
            changes = fixed | (self._best_in_each_segment(fixed, 0.0) & is_open)
        return changes

    def outliers(self, changes: Booleans) -> Booleans:
        """Mark the outliers: segments of one period, between steps in opposite directions."""
        (_, after), seen = self._neighbours(changes), offsets_of(self.weight > 0)
        z = np.append(self.step_z(changes), 0.0)
        found = changes & (seen[after] - seen[:-1] == 1) & (z[:-1] * z[after] < 0)
        # In a zigzag only the sharpest turns count, so that each has a level to return to.
        return self.weakest(changes, found, -np.fmin(np.abs(z[:-1]), np.abs(z[after])))

    def absorb_outliers(self, outliers: Booleans, changes: Booleans) -> tuple[Series, Booleans]:
        """Merge each outlier into the adjacent segment of the nearer mean, which it takes on."""
        (before, _), (after, _) = self._sides(changes)
        end, own = self._neighbours(changes)[1][outliers], self.value[outliers]
        is_back = np.abs(before[outliers] - own) < np.abs(after[end] - own)
        value, changes = self.value.copy(), changes.copy()
        value[outliers] = np.where(is_back, before[outliers], after[end])
        changes[np.where(is_back, np.flatnonzero(outliers), end)] = False
        return replace(self, value=value), changes

    def weakest(self, changes: Booleans, failing: Booleans, strength: Floats) -> Booleans:
        """Mark the failing change points that have no weaker failing neighbour.

        Removing a weaker neighbour might yet make a change point pass.
        """
        before, after = self._neighbours(changes)
        own = np.where(failing, fill_nan(strength, 0.0), np.inf)
        padded = np.append(own, np.inf)
        return np.asarray(failing & (own <= padded[before]) & (own < padded[after]))

    def _sides(self, changes: Booleans) -> list[tuple[Floats, Floats]]:
        """Return the mean and weight of each period's segment before it, and from it on."""
        before, after = self._neighbours(changes)
        first, here, last = (
            self._running[:, running_position(period, self._slice)]
            for period in (before, np.arange(len(changes)), after)
        )
        return [(total / weight, weight) for total, weight in (here - first, last - here)]

    def _best_in_each_segment(self, changes: Booleans, min_z: float) -> Booleans:
        """Mark each segment's period of the largest CUSUM statistic, if that exceeds `min_z`."""
        strength = np.where(changes, 0.0, np.abs(self.step_z(changes)))
        segment, highest = self.segment_numbers(changes), np.zeros(len(changes))
        np.maximum.at(highest, segment, strength)
        best = np.flatnonzero((strength == highest[segment]) & (strength > min_z))
        found = np.zeros(len(changes), np.bool_)
        found[best[np.unique(segment[best], return_index=True)[1]]] = True
        return found

    def _neighbours(self, changes: Booleans) -> tuple[Integers, Integers]:
        """Return the change points strictly before and after each period, or its slice's ends."""
        edges = np.append(np.flatnonzero(changes | self._is_first), len(changes))
        segment = self.segment_numbers(changes)
        return edges[segment - changes], edges[segment + 1]

    def segment_numbers(self, changes: Booleans) -> Integers:
        """Number each period's segment, through all slices."""
        return np.asarray((changes | self._is_first).cumsum() - 1)

    @cached_property
    def _slice(self) -> Integers:
        return group_of(self.offsets)

    @cached_property
    def _is_first(self) -> Booleans:
        return np.asarray(self.offsets[self._slice] == np.arange(len(self.value)))

    @cached_property
    def _is_searched(self) -> Booleans:
        return group_sums(self.weight, self.offsets) >= 2 * self.min_weight

    @cached_property
    def _valued_periods(self) -> Floats:
        return group_sums(self.weight > 0, self.offsets)

    @cached_property
    def _running(self) -> Floats:
        """Return the cumulative sums of weighted values and of weights, within each slice."""
        terms = np.array([np.where(self.weight > 0, self.value * self.weight, 0.0), self.weight])
        return running_sums(terms, self.offsets)
