"""A plan's sums for every slice and replicate, from rows that were sorted once."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polars_binmetrics._inference.resampling import Floats
from polars_binmetrics._reductions.steps import Steps, Swept

Integers = NDArray[np.integer[Any]]


def _adder(targets: Integers, units: Integers, values: Floats, shape: tuple[int, int]) -> Any:
    """A sparse matrix that adds each unit's value, times its factor, to its target."""
    from scipy.sparse import csr_array

    adds = values != 0
    return csr_array((values[adds], (targets[adds], units[adds])), shape=shape)


class SumLayout:
    def __init__(self, slices: Integers, count: int, terms: Mapping[str, Floats]) -> None:
        units, shape = np.arange(len(slices)), (count, len(slices))
        self._adders = {name: _adder(slices, units, terms[name], shape) for name in terms}

    def sums(self, factors: Floats) -> dict[str, Floats]:
        return {name: adder @ factors for name, adder in self._adders.items()}


class SweepLayout:
    """The steps of all slices, end to end. A run of negatives is a single step."""

    def __init__(
        self,
        slices: Integers,
        count: int,
        ranked: Integers,
        level: Integers,
        masses: Mapping[str, Floats],
    ) -> None:
        """`ranked` lists the kept rows from the top score down; equal `level`s are one step."""
        order = np.argsort(slices[ranked], kind="stable")
        rows = ranked[order]
        in_slice = slices[rows]
        opens_slice = np.diff(in_slice, prepend=-1) != 0
        opens_tie = opens_slice | (np.diff(level[order], prepend=-1) != 0)
        tie = np.cumsum(opens_tie) - 1
        has_positive = np.bincount(tie, masses["tp"][rows]) > 0
        opens_step = has_positive | np.roll(has_positive, 1) | opens_slice[opens_tie]
        # Each slice leads with an empty step, so that none is without steps.
        step = np.cumsum(opens_step)[tie] + in_slice
        lengths = 1 + np.bincount(in_slice[opens_tie][opens_step], minlength=count)
        self.starts = np.cumsum(lengths) - lengths
        self.slice_of_step = np.repeat(np.arange(count), lengths)
        shape = (len(self.slice_of_step), len(slices))
        self.adders = {name: _adder(step, rows, mass[rows], shape) for name, mass in masses.items()}
        self.positive_steps = np.union1d(self.starts, step[masses["tp"][rows] > 0])
        self.positive_starts = np.searchsorted(self.positive_steps, self.starts)


class SweptReplicates:
    """A block of replicates of a layout. Arrays are replicates by steps, for fast running sums."""

    def __init__(self, layout: SweepLayout, factors: Floats) -> None:
        self.layout = layout
        self.running: dict[str, Floats] = {}
        self.totals: dict[str, Floats] = {}
        ends = np.append(layout.starts[1:], len(layout.slice_of_step)) - 1
        for name, adder in layout.adders.items():
            running = np.cumsum(np.ascontiguousarray((adder @ factors).T), axis=1)
            if len(ends) > 1:
                running -= running.take(layout.starts[layout.slice_of_step], axis=1)
            self.running[name], self.totals[name] = running, running.take(ends, axis=1)

    def sums(self, plan: Swept) -> dict[str, Floats]:
        layout = self.layout
        if plan.over_positives:
            chosen, starts = layout.positive_steps, layout.positive_starts
        else:
            chosen, starts = np.arange(len(layout.slice_of_step)), layout.starts
        steps = _ReplicateSteps(self, chosen, starts)
        combine = np.add if plan.combine == "sum" else np.maximum
        sums = {n: combine.reduceat(term(steps), starts, axis=1) for n, term in plan.terms.items()}
        sums |= {"positives": self.totals["tp"], "negatives": self.totals["fp"]}
        return {name: values.T for name, values in sums.items()}


class _ReplicateSteps(Steps):
    def __init__(self, block: SweptReplicates, chosen: Integers, starts: Integers) -> None:
        self._block = block
        previous = chosen - 1
        previous[starts] = chosen[starts]
        self._positions = {"through": chosen, "above": previous}
        self._taken: dict[tuple[str, str], Floats] = {}

    def through(self, mass: str) -> Floats:
        return self._take(mass, "through")

    def above(self, mass: str) -> Floats:
        return self._take(mass, "above")

    def total(self, mass: str) -> Floats:
        totals: Floats = self._block.totals[mass]
        if totals.shape[1] == 1:
            return totals
        return totals[:, self._block.layout.slice_of_step[self._positions["through"]]]

    def _take(self, mass: str, where: str) -> Floats:
        if (mass, where) not in self._taken:
            self._taken[mass, where] = self._block.running[mass].take(
                self._positions[where], axis=1
            )
        return self._taken[mass, where]
