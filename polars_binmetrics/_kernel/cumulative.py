"""What a ranking formula sees: each group's running totals at its distinct scores."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from polars_binmetrics._kernel import arrays
from polars_binmetrics._kernel.arrays import Floats, Integers


class Running(NamedTuple):
    exclusive: Floats
    inclusive: Floats
    total: Floats
    """One for each group."""


class CumulativeCounts(ABC):
    """These are each class's cumulative weights at a group's distinct scores, highest first.

    These are the steps of its ROC curve. Arrays hold the steps of several groups end to end along
    the last axis. The quantities `tp` and `fp` are the weight of each class. `tp^2` adds up squared
    weights, `tp^0` counts rows, and `tp*score` adds up weights times scores.
    """

    def __init__(self, offsets: Integers) -> None:
        self.offsets = offsets
        self._found: dict[str, Running] = {}
        self._totals: dict[str, Floats] = {}

    @abstractmethod
    def _running(self, quantity: str) -> Running: ...

    def running(self, quantity: str) -> Running:
        if quantity not in self._found:
            self._found[quantity] = self._running(quantity)
        return self._found[quantity]

    def inclusive(self, quantity: str) -> Floats:
        """Return the cumulative sum down to each step, with the step's own rows."""
        return self.running(quantity).inclusive

    def exclusive(self, quantity: str) -> Floats:
        """Return the cumulative sum down to each step, without the step's own rows."""
        return self.running(quantity).exclusive

    def at(self, quantity: str) -> Floats:
        """Return the sum over each step's own rows."""
        return self.inclusive(quantity) - self.exclusive(quantity)

    def group_total(self, quantity: str) -> Floats:
        """Return the sum over all rows, once for each group."""
        return self.running(quantity).total

    def total(self, quantity: str) -> Floats:
        """Return the sum over all rows of each step's group."""
        if quantity not in self._totals:
            self._totals[quantity] = self.per_step(self.group_total(quantity))
        return self._totals[quantity]

    def rate(self, quantity: str) -> Floats:
        """Return the true-positive rate (`tp`) or false-positive rate (`fp`) at each step."""
        return self.inclusive(quantity) / self.total(quantity)

    def exclusive_rate(self, quantity: str) -> Floats:
        """Return the same rate as `rate` at the step before, and 0 at a group's first."""
        return self.exclusive(quantity) / self.total(quantity)

    @property
    def selected(self) -> Floats:
        return self.inclusive("tp") + self.inclusive("fp")

    @property
    def exclusive_selected(self) -> Floats:
        return self.exclusive("tp") + self.exclusive("fp")

    @property
    def size(self) -> Floats:
        return self.total("tp") + self.total("fp")

    @cached_property
    def group(self) -> Integers:
        return arrays.group_of(self.offsets)

    def per_step(self, values: NDArray[Any]) -> NDArray[Any]:
        return arrays.per_element(values, self.offsets)

    def sum(self, values: Floats) -> Floats:
        return arrays.group_sums(values, self.offsets)

    def max(self, values: Floats) -> Floats:
        """Return each group's maximum, passing over NaN."""
        return arrays.per_group(np.fmax, values, self.offsets, np.nan)

    def first(self, holds: NDArray[np.bool_]) -> Integers:
        """Return each group's first step at which `holds`, or -1."""
        found = np.append(np.flatnonzero(holds), len(holds))
        firsts = found[found.searchsorted(self.offsets[:-1])]
        return np.where(firsts < self.offsets[1:], firsts, -1)

    def search(self, rising: Floats, groups: Integers, values: Floats) -> Integers:
        """Return each group's first step where `rising` exceeds its value, else its last."""
        low, high = self.offsets[groups], self.offsets[groups + 1] - 1
        while (searching := low < high).any():
            middle = (low + high) // 2
            exceeds = rising[middle] > values
            low = np.where(searching & ~exceeds, middle + 1, low)
            high = np.where(exceeds, middle, high)
        return low

    def spans(self, firsts: Integers, lasts: Integers) -> CumulativeCounts:
        """Merge each span of steps into one. The spans must ascend, and stay within a group."""
        return _Spans(self, firsts, lasts)

    def merged(self, bins: Integers) -> tuple[CumulativeCounts, Integers]:
        """Merge each run of a group's steps in the same bin into one, and return their bins too."""
        opens = arrays.differs_from_previous(bins) | arrays.differs_from_previous(self.group)
        edges = np.append(np.flatnonzero(opens), len(bins))
        return self.spans(edges[:-1], edges[1:] - 1), bins[edges[:-1]]


class ScoredCounts(CumulativeCounts):
    """Steps that know their scores, which takes numbered rows."""

    @property
    @abstractmethod
    def score(self) -> NDArray[Any]: ...

    @property
    @abstractmethod
    def units(self) -> Floats:
        """Return the weight of one observation in each group: its smallest, and at most 1."""


class _Spans(CumulativeCounts):
    def __init__(self, steps: CumulativeCounts, firsts: Integers, lasts: Integers) -> None:
        super().__init__(firsts.searchsorted(steps.offsets))
        self._steps, self._firsts, self._lasts = steps, firsts, lasts

    def _running(self, quantity: str) -> Running:
        exclusive, inclusive, total = self._steps.running(quantity)
        return Running(exclusive.take(self._firsts, -1), inclusive.take(self._lasts, -1), total)


class ListedCounts(ScoredCounts):
    """Steps whose running totals are given."""

    def __init__(
        self,
        offsets: Integers,
        weight_sums: Mapping[str, Running],
        score: NDArray[Any],
        units: Floats,
    ) -> None:
        super().__init__(offsets)
        self._weight_sums, self._score, self._units = weight_sums, score, units

    def _running(self, quantity: str) -> Running:
        return self._weight_sums[quantity]

    @property
    def score(self) -> NDArray[Any]:
        return self._score

    @property
    def units(self) -> Floats:
        return self._units
