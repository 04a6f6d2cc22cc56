"""The rows that each slice is held against: the rest, or a reference slice."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_binmetrics import _options
from polars_binmetrics._audit.slices import Key
from polars_binmetrics._audit.totals import Totals
from polars_binmetrics._errors import InvalidInput, WrongType
from polars_binmetrics._inference.replicates import Integers
from polars_binmetrics._inference.resampling import Floats
from polars_binmetrics._source import is_reference

Reference = Mapping[str, object] | None


@dataclass(frozen=True, eq=False)
class Others:
    count: int
    partners: Integers | None = None
    """Each slice's reference slice, or -1 if it has none. None stands for the rest."""

    @property
    def is_reference(self) -> pl.Series:
        if self.partners is None:
            return pl.repeat(False, self.count, eager=True)
        return pl.Series(self.partners == np.arange(self.count))

    def added(self, values: Floats) -> Floats:
        """The other side's sum of `values`, whose first axis is the slices."""
        nothing = np.zeros_like(values[:1])
        if self.partners is not None:
            return np.concatenate([values, nothing])[self.partners]
        # Not the total minus the slice: that would leave rounding where the rest has exactly 0.
        before = np.cumsum(np.concatenate([nothing, values[:-1]]), axis=0)
        after = np.cumsum(np.concatenate([nothing, values[:0:-1]]), axis=0)[::-1]
        return np.asarray(before + after)

    def added_columns(self, sums: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame({column.name: self.added(column.to_numpy()) for column in sums})


def check_reference(reference: Reference, keys: Sequence[Key]) -> None:
    if reference is not None and not isinstance(reference, Mapping):
        raise WrongType(f"reference must map slice columns to values, got {reference!r}")
    names = [key.name for key in keys]
    for name in reference or {}:
        if name not in names:
            hint = _options.did_you_mean(_options.near_matches(str(name), names))
            raise InvalidInput(f"reference column {name!r}{hint} is not in slices: {names}")


def others_of(totals: Totals, reference: Reference) -> Others:
    """In a cross, the columns without a reference value are held equal on the two sides."""
    keys = [key for key in totals.slicing.keys if key.name in (reference or {})]
    if not (reference and keys):
        return Others(totals.count)
    slices = totals.slices.with_row_index("slice")
    partners = slices.filter(
        pl.lit(is_reference(key.name, slices[key.column], reference[key.name])) for key in keys
    )
    if partners.is_empty():
        raise InvalidInput(f"no row has all the values of reference {dict(reference)!r}")
    held = [key.column for key in totals.slicing.keys if key not in keys]
    if not held:
        return Others(totals.count, np.full(totals.count, partners["slice"].item()))
    matched = slices.select(held).join(
        partners, on=held, how="left", nulls_equal=True, maintain_order="left"
    )
    return Others(totals.count, matched["slice"].cast(pl.Int64).fill_null(-1).to_numpy())
