"""The rows as the model reads them, and their pooling into cells."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_binmetrics._kernel.arrays import Booleans, Floats, Integers
from polars_binmetrics._residuals.regions import Region, rows_in
from polars_binmetrics._study.slices import Encoded, numbered
from polars_binmetrics._study.staged import InMemory, Staged

MOST_CELLS = 100_000
_MOST_STEPS = 1024
# The smoothed score only ever has a small share of the variance, so coarser steps do for it.
_SMOOTHED_STEPS = 3


@dataclass(frozen=True, eq=False)
class RowBlock:
    """Some rows, or cells of pooled rows. Arrays have shape (rows,) unless stated."""

    codes: Integers
    """The bin in each search column, with shape (rows, columns)."""
    x: Floats
    """The score's log odds."""
    sums: Mapping[str, Floats]
    """The weights of the positives and the negatives, `tp` and `fp`. Sampling weights also have
    their counts, `tp^0` and `fp^0`, and their squares, `tp^2` and `fp^2`."""
    smoothed: Floats | None = None
    """What the search columns predict of `x`."""
    cluster: Integers | None = None

    @classmethod
    def concat(cls, parts: Sequence[RowBlock]) -> RowBlock:
        def joined(name: str) -> Floats:
            return np.concatenate([getattr(part, name) for part in parts])

        first = parts[0]
        sums = {name: np.concatenate([part.sums[name] for part in parts]) for name in first.sums}
        names = [n for n in ("codes", "x", "smoothed", "cluster") if getattr(first, n) is not None]
        return replace(first, sums=sums, **{name: joined(name) for name in names})

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: slice | Integers) -> RowBlock:
        smoothed, cluster = (None if v is None else v[rows] for v in (self.smoothed, self.cluster))
        sums = {name: values[rows] for name, values in self.sums.items()}
        return RowBlock(self.codes[rows], self.x[rows], sums, smoothed, cluster)

    @property
    def weight(self) -> Floats:
        return self.sums["tp"] + self.sums["fp"]

    def power(self, label: str, order: int) -> Floats:
        """Return a class's observations for order 0, or their squared weights for order 2."""
        return self.sums.get(f"{label}^{order}", self.sums[label])

    def holds(self, region: Region) -> Booleans:
        return rows_in(region, self.codes)

    def outside(self, regions: Sequence[Region]) -> RowBlock:
        is_inside = np.any([np.zeros(len(self), np.bool_), *map(self.holds, regions)], axis=0)
        return self[np.flatnonzero(~is_inside)]

    def pooled(self, keys: Sequence[Integers]) -> RowBlock:
        """Add up the rows that agree in all `keys`, which are small integers from 0.

        A cell has its rows' mean log odds, and the bins of one of them.
        """
        if not (has_weight := self.weight > 0).all():
            kept = np.flatnonzero(has_weight)
            return self[kept].pooled([key[kept] for key in keys])
        if not len(self):
            return self
        cell, combinations = numbered([_encoded(key) for key in keys], len(self))
        cell, weight = cell.astype(np.intp), self.weight
        member = np.empty(len(combinations), np.intp)
        member[cell] = np.arange(len(self))
        sums = {name: sums_by(cell, values) for name, values in self.sums.items()}

        def mean(values: Floats) -> Floats:
            return sums_by(cell, weight * values) / (sums["tp"] + sums["fp"])

        smoothed = None if self.smoothed is None else mean(self.smoothed)
        return RowBlock(self.codes[member], mean(self.x), sums, smoothed)


class ScoreGrid(NamedTuple):
    """Steps of log odds, short enough that a cell's mean can stand for its rows'."""

    centre: float
    step: float

    def number(self, x: Floats, steps: int = 1) -> Integers:
        # The half keeps a common value at the centre, and so its mean, away from an edge.
        found = np.floor((x - self.centre) / (self.step * steps) + 0.5)
        found = found.clip(-_MOST_STEPS, _MOST_STEPS).astype(np.int16)
        return np.asarray(found - found.min(initial=0))


def pooled_by_regions(
    rows: Staged[RowBlock], regions: Sequence[Region], grid: ScoreGrid
) -> Staged[RowBlock]:
    """Pool the rows that lie in the same regions and steps.

    The cells' bins tell which of these regions hold them, and nothing else.
    """
    distinct = [region for region in dict.fromkeys(regions) if region]

    def keys(block: RowBlock) -> list[Integers]:
        found = [block.holds(region).view(np.uint8) for region in distinct]
        found.append(grid.number(block.x))
        if block.smoothed is not None:
            found.append(grid.number(block.smoothed, _SMOOTHED_STEPS))
        return found

    return pooled(rows, keys)


def pooled(
    rows: Staged[RowBlock], keys: Callable[[RowBlock], Sequence[Integers]]
) -> Staged[RowBlock]:
    """Pool all batches by `keys` into cells in memory, or return them if the cells are too many."""

    def read(block: RowBlock) -> RowBlock | None:
        cells = block.pooled(keys(block))
        return cells if len(cells) <= MOST_CELLS else None

    def merge(parts: Sequence[RowBlock | None]) -> RowBlock | None:
        found = [part for part in parts if part is not None]
        return read(RowBlock.concat(found)) if len(found) == len(parts) else None

    cells = rows.gather(read, merge)
    return rows if cells is None else InMemory([cells])


def sums_by(index: Integers, values: Floats, length: int = 0) -> Floats:
    return np.asarray(np.bincount(index, values, length), np.float64)


def added(parts: Sequence[Floats]) -> Floats:
    return np.asarray(np.sum(parts, axis=0))


def _encoded(key: Integers) -> Encoded:
    return Encoded(pl.Series(np.empty(int(key.max()) + 1, np.uint8)), key)
