"""Each slice's masses in some pieces: what one score range carries down to the next."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_binmetrics._audit.pieces.scatter import POSITIVE, WEIGHT, slice_column
from polars_binmetrics._audit.pieces.steps import SCORE
from polars_binmetrics._audit.pieces.work import Ranking
from polars_binmetrics._reductions.steps import row_mass

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Tally:
    """Of one slicing: an entry per slice."""

    rows: NDArray[np.int64]
    masses: Mapping[str, Floats]
    unit: Floats
    """The smallest weight, and at most 1."""

    def __add__(self, other: Tally) -> Tally:
        masses = {name: mass + other.masses[name] for name, mass in self.masses.items()}
        return Tally(self.rows + other.rows, masses, np.minimum(self.unit, other.unit))


Tallies = Sequence[Tally]
"""One per slicing."""


def nothing(ranking: Ranking, counts: Sequence[int]) -> Tallies:
    return [
        Tally(np.zeros(n, np.int64), {mass: np.zeros(n) for mass in ranking.masses}, np.ones(n))
        for n in counts
    ]


def tallies_of(ranking: Ranking, counts: Sequence[int], piece: pl.DataFrame) -> Tallies:
    """The same to the last bit each time, so that they can be computed again, not kept."""
    if piece.is_empty():
        return nothing(ranking, counts)
    masses = {name: mass.to_numpy() for name, mass in row_masses(ranking, piece).to_dict().items()}
    weights = piece[WEIGHT].to_numpy() if WEIGHT in piece else None

    def tally(slicing: int, count: int) -> Tally:
        unit = np.ones(count)
        if count == 1:
            sums = {name: mass.sum(keepdims=True) for name, mass in masses.items()}
            lightest = unit if weights is None else np.minimum(unit, weights.min())
            return Tally(np.array([piece.height]), sums, lightest)
        slices = piece[slice_column(slicing)].to_numpy().astype(np.intp)
        if weights is not None:
            np.minimum.at(unit, slices, weights)
        sums = {name: np.bincount(slices, mass, count) for name, mass in masses.items()}
        return Tally(np.bincount(slices, minlength=count), sums, unit)

    return [tally(slicing, count) for slicing, count in enumerate(counts)]


def added(first: Tallies, second: Tallies) -> Tallies:
    return [mine + theirs for mine, theirs in zip(first, second, strict=True)]


def row_masses(ranking: Ranking, rows: pl.DataFrame) -> pl.DataFrame:
    weight = pl.col(WEIGHT) if WEIGHT in rows else None
    return rows.select(
        row_mass(mass, pl.col(SCORE), pl.col(POSITIVE), weight).alias(mass)
        for mass in ranking.masses
    )
