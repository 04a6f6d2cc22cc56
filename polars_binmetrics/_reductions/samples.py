"""From Polars columns to the kernel's arrays, and back."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_binmetrics._errors import BadValues
from polars_binmetrics._kernel.arrays import Booleans, Integers, group_of, offsets_of
from polars_binmetrics._kernel.ranking import Sample
from polars_binmetrics._rows.columns import is_wide


def array_of(column: pl.Series) -> NDArray[Any]:
    """Return a column without nulls as an array. NumPy joins chunks faster, in huge pages."""
    if column.n_chunks() == 1:
        return column.to_numpy()
    return np.concatenate([chunk.to_numpy() for chunk in column.get_chunks()])


def sample_of(
    scores: pl.Series, positive: Booleans, weight: pl.Series | None, offsets: Integers | None = None
) -> Sample:
    """Return rows without nulls as a `Sample`; by default they are one group."""
    weights = None if weight is None else array_of(weight)
    offsets = np.array([0, len(scores)]) if offsets is None else offsets
    if not is_wide(scores.dtype):
        return Sample(array_of(scores), positive, weights, offsets)
    # NumPy has no 128-bit integers, and floats would tie distinct scores.
    stored = scores.to_physical()
    keys = stored.cast(pl.Int64, strict=False)
    keys = stored.rank("dense") if keys.has_nulls() else keys
    return Sample(keys.to_numpy(), positive, weights, offsets, scores.cast(pl.Float64).to_numpy())


def id_codes(ids: pl.Series) -> Integers:
    """Return small integers from 0 that are equal where the ids are, in any order of the rows."""
    if ids.dtype.is_float() and ids.is_nan().any():
        raise BadValues(
            "the ids of clusters or groups contain NaN", "filter those rows out, or give them ids"
        )
    ids = ids.cast(pl.String) if ids.dtype == pl.Categorical else ids.to_physical()
    if ids.dtype.is_integer() and not is_wide(ids.dtype) and not ids.is_empty():
        values = ids.fill_null(strategy="min").fill_null(0).to_numpy()
        if int(values.max()) - (lowest := int(values.min())) < 2 * len(values) and lowest < 2**62:
            return np.asarray(np.subtract(values, lowest, dtype=np.int64, casting="unsafe"))
    if ids.dtype == pl.String:
        known = ids.unique().sort()
        return ids.replace_strict(known, pl.int_range(len(known), eager=True)).to_numpy()
    return ids.rank("dense").fill_null(0).to_numpy()


def column_of(values: NDArray[Any] | pl.Series, dtype: Any = pl.Float64) -> pl.Series:
    """Return the values as a Series of `dtype`, with null for NaN."""
    series = values if isinstance(values, pl.Series) else pl.Series(values, nan_to_null=True)
    return series if series.dtype == dtype else series.cast(dtype)


def struct_of(fields: Mapping[str, NDArray[Any] | pl.Series], dtype: pl.Struct) -> pl.Series:
    columns = {f.name: column_of(fields[f.name], f.dtype) for f in dtype.fields}
    return pl.DataFrame(columns).to_struct()


def lists_of(values: pl.Series, lengths: Integers) -> pl.Series:
    """Cut `values` into lists, with null in place of an empty one."""
    filled = lengths > 0
    if len(lengths) == 1 and filled[0]:
        return values.implode()
    owners = pl.Series(group_of(offsets_of(lengths)).astype(np.uint32)).set_sorted()
    frame = pl.DataFrame({"owner": owners, "values": values})
    lists = frame.group_by("owner", maintain_order=True).agg("values")["values"]
    return spread_over(lists, filled)


def spread_over(values: pl.Series, filled: Booleans) -> pl.Series:
    """Return `values` where `filled`, in order, and null elsewhere."""
    if filled.all():
        return values
    return values.gather(pl.Series(filled.cumsum() - 1).set(pl.Series(~filled), None))
