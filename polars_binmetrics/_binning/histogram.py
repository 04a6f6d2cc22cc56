"""A weighted histogram that can be filled in batches and merged."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from polars_binmetrics._kernel.arrays import Floats, Integers


@dataclass(frozen=True, eq=False)
class Histogram:
    """Named sums over the rows in each cell of a grid, such as slices by score bins by classes."""

    sums: Mapping[str, Floats]
    """All arrays have the grid's shape."""

    @classmethod
    def zeros(cls, names: Iterable[str], shape: tuple[int, ...]) -> Self:
        return cls({name: np.zeros(shape) for name in names})

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        """Return the histogram of the rows of all parts, which share one grid."""
        return cls({name: np.sum([p.sums[name] for p in parts], 0) for name in parts[0].sums})

    def add(self, index: Sequence[Integers | int], terms: Mapping[str, Floats]) -> Self:
        """Add rows, given each one's position along every axis and its term of every sum.

        It works in place, so that a large and sparse histogram is never copied. Adding to
        `histogram[start:stop]` adds to `histogram`. Positions are not checked axis by axis.
        """
        shape = next(iter(self.sums.values())).shape
        cell = np.asarray(index[0], np.intp)
        for length, position in zip(shape[1:], index[1:], strict=True):
            cell = cell * length + position
        for name, sums in self.sums.items():
            np.add.at(sums.reshape(-1), cell, terms[name])
        return self

    def map(self, function: Callable[[Floats], Floats]) -> Self:
        return type(self)({name: function(sums) for name, sums in self.sums.items()})

    def __getitem__(self, index: Any) -> Self:
        return self.map(lambda sums: sums[index])
