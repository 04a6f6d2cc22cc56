"""Where to cut many series of estimates into level stretches. It proposes; tests decide."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from polars_binmetrics._kernel.arrays import Booleans, Floats, Integers
from polars_binmetrics._reductions.arithmetic import or_else

# Low, since the first cut of a dip in mid-series is weak until the second is made.
_LEAST_Z = 2.0


@dataclass(frozen=True, eq=False)
class Series:
    """Arrays are slices by periods. A cut is marked at the first period after it."""

    value: Floats
    weight: Floats
    """0 where there is no value."""
    noise: Floats
    """For each slice, the standard error of a value of weight 1."""
    least_weight: float
    """Of a stretch."""

    @property
    def splits(self) -> int:
        """How many places there are to cut."""
        return int(((self.weight > 0).sum(axis=1) - 1).clip(0)[self._is_searched].sum())

    def further_choices(self, cuts: Booleans) -> Floats:
        """A stretch between two cuts was picked among pairs of places, not among places."""
        return np.where(cuts.sum(axis=1) > 1, (self.weight > 0).sum(axis=1) / 2, 1.0)

    def steps(self, cuts: Booleans) -> Floats:
        """The step at each period between the cuts on either side of it, in standard errors."""
        (level, weight), (later_level, later_weight) = self._sides(cuts)
        spread = self.noise[:, None] * np.sqrt(1 / weight + 1 / later_weight)
        is_sizeable = np.minimum(weight, later_weight) >= self.least_weight
        z = or_else((later_level - level) / spread, 0.0)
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
            if not (weak := cuts & (strength < least_z[:, None])).any():
                return cuts
            cuts = cuts & ~weakest(cuts, weak, strength)

    def relocated(self, cuts: Booleans) -> Booleans:
        """Each cut at its best place between its neighbours. Every other one moves at a time."""
        for parity in (0, 1):
            moving = cuts & (cuts.cumsum(axis=1) % 2 == parity)
            fixed = cuts & ~moving
            stretch = _stretch_numbers(fixed)
            is_open = np.bincount(stretch[moving], minlength=cuts.size)[stretch] > 0
            cuts = fixed | (self._best_in_each_stretch(fixed, 0.0) & is_open)
        return cuts

    def blips(self, cuts: Booleans) -> Booleans:
        """The periods that are a stretch of their own, between steps in opposite directions."""
        rows, (_, after) = np.arange(len(cuts))[:, None], neighbours(cuts)
        seen = np.pad((self.weight > 0).cumsum(axis=1), ((0, 0), (1, 0)))
        z = np.pad(self.steps(cuts), ((0, 0), (0, 1)))
        is_alone = seen[rows, after] - seen[:, :-1] == 1
        found = cuts & is_alone & (z[:, :-1] * z[rows, after] < 0)
        # In a zigzag only the sharpest turns count, so that each has a level to return to.
        return weakest(cuts, found, -np.fmin(np.abs(z[:, :-1]), np.abs(z[rows, after])))

    def absorbing(self, blips: Booleans, cuts: Booleans) -> tuple[Series, Booleans]:
        """Each blip joins the nearer of the stretches beside it, and takes on its level."""
        (before, _), (after, _) = self._sides(cuts)
        row, period = np.nonzero(blips)
        end, own = neighbours(cuts)[1][blips], self.value[blips]
        is_back = np.abs(before[blips] - own) < np.abs(after[row, end] - own)
        value, cuts = self.value.copy(), cuts.copy()
        value[blips] = np.where(is_back, before[blips], after[row, end])
        cuts[row, np.where(is_back, period, end)] = False
        return replace(self, value=value), cuts

    def _sides(self, cuts: Booleans) -> list[tuple[Floats, Floats]]:
        """The level and weight from the cut before each period, and from it to the next cut."""
        rows, here = np.arange(len(cuts))[:, None], np.arange(cuts.shape[1])
        before, after = neighbours(cuts)
        sums = (
            self._running[:, rows, stop] - self._running[:, rows, start]
            for start, stop in ((before, here), (here, after))
        )
        return [(total / weight, weight) for total, weight in sums]

    def _best_in_each_stretch(self, cuts: Booleans, least_z: float) -> Booleans:
        strength = np.where(cuts, 0.0, np.abs(self.steps(cuts))).ravel()
        stretch = _stretch_numbers(cuts).ravel()
        highest = np.zeros(cuts.size)
        np.maximum.at(highest, stretch, strength)
        best = np.flatnonzero((strength == highest[stretch]) & (strength > least_z))
        found = np.zeros(cuts.size, np.bool_)
        found[best[np.unique(stretch[best], return_index=True)[1]]] = True
        return found.reshape(cuts.shape)

    @property
    def _is_searched(self) -> Booleans:
        return np.asarray(self.weight.sum(axis=1) >= 2 * self.least_weight)

    @cached_property
    def _running(self) -> Floats:
        terms = np.array([np.where(self.weight > 0, self.value * self.weight, 0.0), self.weight])
        return np.pad(terms.cumsum(axis=2), ((0, 0), (0, 0), (1, 0)))


def neighbours(cuts: Booleans) -> tuple[Integers, Integers]:
    """The nearest cut strictly before each period, and after it; else the series' ends."""
    count = cuts.shape[1]
    here = np.arange(count)
    before = np.maximum.accumulate(np.where(cuts, here, 0), axis=1)
    after = np.minimum.accumulate(np.where(cuts, here, count)[:, ::-1], axis=1)[:, ::-1]
    return (
        np.pad(before[:, :-1], ((0, 0), (1, 0))),
        np.pad(after[:, 1:], ((0, 0), (0, 1)), constant_values=count),
    )


def weakest(cuts: Booleans, failing: Booleans, strength: Floats) -> Booleans:
    """The failing cuts that have no weaker one next to them, whose removal might mend them."""
    rows, (before, after) = np.arange(len(cuts))[:, None], neighbours(cuts)
    own = np.where(failing, or_else(strength, 0.0), np.inf)
    padded = np.pad(own, ((0, 0), (0, 1)), constant_values=np.inf)
    return np.asarray(failing & (own <= padded[rows, before]) & (own < padded[rows, after]))


def _stretch_numbers(cuts: Booleans) -> Integers:
    return np.asarray(cuts.cumsum(axis=1) + np.arange(len(cuts))[:, None] * cuts.shape[1])
