"""The reference group that each slice is tested against: the rest of its family, or a partner."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polars_binmetrics._kernel import arrays
from polars_binmetrics._kernel.arrays import Booleans, Floats, Integers

NOBODY, THE_REST = -1, -2


@dataclass(frozen=True, eq=False)
class ReferenceGroups:
    """Each slice's reference group."""

    families: Integers
    """The number of each slice's family. A family lies within one slicing."""
    partners: Integers
    """Each slice's partner in its family, or `NOBODY`, or `THE_REST`."""

    @classmethod
    def the_rest(cls, families: Integers) -> ReferenceGroups:
        return cls(families, np.full(len(families), THE_REST))

    @property
    def is_rest(self) -> Booleans:
        return np.asarray(self.partners == THE_REST)

    @property
    def is_own_partner(self) -> Booleans:
        return np.asarray(self.partners == np.arange(len(self.partners)))

    def within(self, slices: slice) -> ReferenceGroups:
        """Return the reference groups of one slicing, with its slices numbered from 0."""
        partners = self.partners[slices]
        return ReferenceGroups(self.families[slices], partners - slices.start * (partners >= 0))

    def added(self, values: Floats) -> Floats:
        """Sum `values`, of shape (..., n_slices), over each slice's reference group."""
        partners = np.where(self.partners >= 0, values.take(self.partners.clip(0), -1), 0.0)
        return np.where(self.is_rest, self.rest(values), partners)

    def rest(self, values: Floats) -> Floats:
        """Sum `values`, of shape (..., n_slices), over the other slices of each one's family."""
        # Not the total minus the slice: that would leave rounding where the rest has exactly 0.
        order, offsets = self._by_family
        found = np.zeros(values.shape)
        for slices, edges in ((order, offsets), (order[::-1], len(order) - offsets[::-1])):
            ahead = arrays.running_position(np.arange(len(order)), arrays.group_of(edges))
            found[..., slices] += arrays.running_sums(values.take(slices, -1), edges).take(
                ahead, -1
            )
        return found

    @cached_property
    def _by_family(self) -> tuple[Integers, Integers]:
        order = np.argsort(self.families, kind="stable")
        opens = arrays.differs_from_previous(self.families[order])
        return order, np.append(np.flatnonzero(opens), len(order))
