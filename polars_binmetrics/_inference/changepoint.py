"""Where to cut many series of estimates into level stretches. It proposes; tests decide."""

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

# Low, since the first cut of a dip in mid-series is weak until the second is made.
_LEAST_Z = 2.0


@dataclass(frozen=True, eq=False)
class Series:
    """Each slice's periods that hold rows, end to end. A cut is marked at the period after it."""

    value: Floats
    weight: Floats
    """0 where there is no value."""
    offsets: Integers
    """Where each slice's periods begin. Every slice has some."""
    noise: Floats
    """For each slice, the standard error of a value of weight 1."""
    least_weight: float
    """Of a stretch."""

    @property
    def splits(self) -> int:
        """How many places there are to cut."""
        is_searched = group_sums(self.weight, self.offsets) >= 2 * self.least_weight
        return int((self._valued_periods - 1).clip(0)[is_searched].sum())

    def further_choices(self, cuts: Booleans) -> Floats:
        """A stretch between two cuts was picked among pairs of places, not among places."""
        return np.where(group_sums(cuts, self.offsets) > 1, self._valued_periods / 2, 1.0)

    def cuts_so_far(self, cuts: Booleans) -> Integers:
        """Count the cuts of each period's slice, up to and including its own."""
        counted = offsets_of(cuts)
        return np.asarray(counted[1:] - counted[self.offsets[self._slice]])

    def steps(self, cuts: Booleans) -> Floats:
        """The step at each period between the cuts on either side of it, in standard errors."""
        (level, weight), (later_level, later_weight) = self._sides(cuts)
        spread = self.noise[self._slice] * np.sqrt(1 / weight + 1 / later_weight)
        is_sizeable = np.minimum(weight, later_weight) >= self.least_weight
        z = fill_nan((later_level - level) / spread, 0.0)
        return np.where(is_sizeable & (self.weight > 0), z, 0.0)

    def proposed(self) -> Booleans:
        """By binary segmentation."""
        cuts = np.zeros(self.value.shape, np.bool_)
        while (further := self._best_in_each_stretch(cuts, _LEAST_Z)).any():
            cuts |= further
        return cuts

    def pruned(self, cuts: Booleans, least_z: Floats) -> Booleans:
        """Those that stay as strong as their slice's `least_z`, each at its best place."""
        while True:
            cuts = self.relocated(cuts)
            strength = np.abs(self.steps(cuts))
            if not (weak := cuts & (strength < least_z[self._slice])).any():
                return cuts
            cuts = cuts & ~self.weakest(cuts, weak, strength)

    def relocated(self, cuts: Booleans) -> Booleans:
        """Each cut at its best place between its neighbours. Every other one moves at a time."""
        for parity in (0, 1):
            moving = cuts & (self.cuts_so_far(cuts) % 2 == parity)
            fixed = cuts & ~moving
            stretch = self._stretch_numbers(fixed)
            is_open = np.bincount(stretch[moving], minlength=cuts.size)[stretch] > 0
            cuts = fixed | (self._best_in_each_stretch(fixed, 0.0) & is_open)
        return cuts

    def blips(self, cuts: Booleans) -> Booleans:
        """The periods that are a stretch of their own, between steps in opposite directions."""
        (_, after), seen = self._neighbours(cuts), offsets_of(self.weight > 0)
        z = np.append(self.steps(cuts), 0.0)
        found = cuts & (seen[after] - seen[:-1] == 1) & (z[:-1] * z[after] < 0)
        # In a zigzag only the sharpest turns count, so that each has a level to return to.
        return self.weakest(cuts, found, -np.fmin(np.abs(z[:-1]), np.abs(z[after])))

    def absorbing(self, blips: Booleans, cuts: Booleans) -> tuple[Series, Booleans]:
        """Each blip joins the nearer of the stretches beside it, and takes on its level."""
        (before, _), (after, _) = self._sides(cuts)
        end, own = self._neighbours(cuts)[1][blips], self.value[blips]
        is_back = np.abs(before[blips] - own) < np.abs(after[end] - own)
        value, cuts = self.value.copy(), cuts.copy()
        value[blips] = np.where(is_back, before[blips], after[end])
        cuts[np.where(is_back, np.flatnonzero(blips), end)] = False
        return replace(self, value=value), cuts

    def weakest(self, cuts: Booleans, failing: Booleans, strength: Floats) -> Booleans:
        """The failing cuts that have no weaker one next to them, whose removal might mend them."""
        before, after = self._neighbours(cuts)
        own = np.where(failing, fill_nan(strength, 0.0), np.inf)
        padded = np.append(own, np.inf)
        return np.asarray(failing & (own <= padded[before]) & (own < padded[after]))

    def _sides(self, cuts: Booleans) -> list[tuple[Floats, Floats]]:
        """The level and weight from the cut before each period, and from it to the next cut."""
        before, after = self._neighbours(cuts)
        first, here, last = (
            self._running[:, running_position(period, self._slice)]
            for period in (before, np.arange(len(cuts)), after)
        )
        return [(total / weight, weight) for total, weight in (here - first, last - here)]

    def _best_in_each_stretch(self, cuts: Booleans, least_z: float) -> Booleans:
        strength = np.where(cuts, 0.0, np.abs(self.steps(cuts)))
        stretch, highest = self._stretch_numbers(cuts), np.zeros(len(cuts))
        np.maximum.at(highest, stretch, strength)
        best = np.flatnonzero((strength == highest[stretch]) & (strength > least_z))
        found = np.zeros(len(cuts), np.bool_)
        found[best[np.unique(stretch[best], return_index=True)[1]]] = True
        return found

    def _neighbours(self, cuts: Booleans) -> tuple[Integers, Integers]:
        """The nearest cut strictly before each period, and after it; else its slice's ends."""
        edges = np.append(np.flatnonzero(cuts | self._is_first), len(cuts))
        stretch = self._stretch_numbers(cuts)
        return edges[stretch - cuts], edges[stretch + 1]

    def _stretch_numbers(self, cuts: Booleans) -> Integers:
        return np.asarray((cuts | self._is_first).cumsum() - 1)

    @cached_property
    def _slice(self) -> Integers:
        return group_of(self.offsets)

    @cached_property
    def _is_first(self) -> Booleans:
        return np.asarray(self.offsets[self._slice] == np.arange(len(self.value)))

    @cached_property
    def _valued_periods(self) -> Floats:
        return group_sums(self.weight > 0, self.offsets)

    @cached_property
    def _running(self) -> Floats:
        terms = np.array([np.where(self.weight > 0, self.value * self.weight, 0.0), self.weight])
        return running_sums(terms, self.offsets)
