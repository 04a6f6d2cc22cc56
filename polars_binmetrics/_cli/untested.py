"""Count the slices that were too small to test, and the rows that they hold."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_binmetrics._kernel.arrays import group_sums, lengths_of
from polars_binmetrics._study.slices import Slices

_ROUNDING = 1e-12


@dataclass(frozen=True)
class Untested:
    """These are one slicing's counts, for the model and metric that leave most rows untested."""

    slicing: str
    slices: int
    all_slices: int
    rows: float
    all_rows: float

    @property
    def share(self) -> float:
        return self.rows / self.all_rows

    def exceeds(self, share: float) -> bool:
        return self.share > share * (1 + _ROUNDING)


def untested_in(slices: Slices, answers: Sequence[pl.DataFrame]) -> list[Untested]:
    """Return the counts of each slicing with a slice too small in any answer, least tested first.

    Rows without a score or label count too, or a segment that a model skips would weigh nothing.
    """
    found: dict[int, Untested] = {}
    offsets = slices.offsets
    for answer in answers:
        is_small = answer["too_small"].to_numpy()
        rows = (answer["n"] + answer["n_missing"]).cast(pl.Float64).to_numpy()
        small, small_rows, all_rows = (
            group_sums(values, offsets) for values in (is_small, rows * is_small, rows)
        )
        for index in np.flatnonzero(small).tolist():
            counts = int(small[index]), int(lengths_of(offsets)[index])
            own = Untested(slices.slicings[index].name, *counts, small_rows[index], all_rows[index])
            found[index] = max(found.get(index, own), own, key=lambda u: (u.rows, u.slices))
    return sorted(found.values(), key=lambda untested: -untested.rows)
