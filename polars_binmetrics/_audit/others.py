"""The rows that each slice is held against: the rest, or a reference slice."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_binmetrics import _options
from polars_binmetrics._audit.slices import Key, readable
from polars_binmetrics._audit.totals import Totals
from polars_binmetrics._errors import InvalidInput, WrongType
from polars_binmetrics._inference.replicates import Integers
from polars_binmetrics._inference.resampling import Floats
from polars_binmetrics._rows.columns import Column
from polars_binmetrics._rows.labels import label_literal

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
    partners = slices.filter(_equals(totals.slices, key, reference[key.name]) for key in keys)
    if partners.is_empty():
        raise InvalidInput(f"no row has all the values of reference {dict(reference)!r}")
    held = [key.column for key in totals.slicing.keys if key not in keys]
    if not held:
        return Others(totals.count, np.full(totals.count, partners["slice"].item()))
    matched = slices.select(held).join(
        partners, on=held, how="left", nulls_equal=True, maintain_order="left"
    )
    return Others(totals.count, matched["slice"].cast(pl.Int64).fill_null(-1).to_numpy())


def _equals(slices: pl.DataFrame, key: Key, value: object) -> pl.Expr:
    values = slices[key.column]
    column = Column(pl.col(key.column).alias(key.name), values.dtype)
    try:
        is_missing = value is None or (values.dtype.is_float() and value != value)
        if values.dtype.is_nested():
            literal = pl.lit(pl.Series([value], dtype=values.dtype)).first()
        else:
            literal = pl.lit(value) if is_missing else label_literal(column, value, "reference")
        equals = column.expr.eq_missing(literal)
    except (TypeError, ValueError, pl.exceptions.PolarsError):
        equals = pl.lit(False)
    if not slices.select(equals.any()).item():
        found = readable(values).unique(maintain_order=True)
        shown = ", ".join(found.head(20)) + (", ..." if len(found) > 20 else "")
        raise InvalidInput(
            f"reference {value!r} never occurs in {key.name!r} ({values.dtype}); "
            f"its values are {shown}"
        )
    return equals
