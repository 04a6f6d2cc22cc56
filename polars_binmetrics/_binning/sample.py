"""A sample of rows that is the same in any row order, and however the rows come in batches."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from polars_binmetrics._binning.quantiles import Batches

MULTIPLICITY = "multiplicity"
_HASH = "row hash"


def distinct_sample(
    batches: Batches, columns: Sequence[str], weight: pl.Expr | None, size: int
) -> pl.DataFrame:
    """Sample the distinct rows whose hashes are lowest (bottom-k sampling, Cohen and Kaplan 2007).

    Equal rows are one row, whose `MULTIPLICITY` is their total weight. So a frequency weight gives
    the same sample as that many copies.
    """
    total = pl.lit(1.0) if weight is None else weight.cast(pl.Float64).fill_null(0)

    def read(batch: pl.DataFrame) -> pl.DataFrame:
        rows = batch.select(columns)
        hashes = (
            rows.select(as_hashable(*column) for column in rows.schema.items())
            .hash_rows()
            .alias(_HASH)
        )
        weights = batch.with_columns(total.alias(MULTIPLICITY))[MULTIPLICITY]
        return _lowest(rows.hstack([hashes, weights]), size)

    def merge(parts: Sequence[pl.DataFrame]) -> pl.DataFrame:
        return _lowest(pl.concat(parts), size)

    needed = list(dict.fromkeys([*columns, *total.meta.root_names()]))
    return batches.gather(read, merge, needed).drop(_HASH)


def as_hashable(name: str, dtype: pl.DataType) -> pl.Expr:
    """Return a column with categories as text, since their codes differ between processes."""
    if dtype == pl.List(pl.Categorical):
        return pl.col(name).cast(pl.List(pl.String))
    return pl.col(name).cast(pl.String) if dtype == pl.Categorical else pl.col(name)


def _lowest(rows: pl.DataFrame, size: int) -> pl.DataFrame:
    if rows.is_empty():
        return rows
    hashes = rows[_HASH].to_numpy()
    ascending = np.sort(hashes)
    distinct = ascending[np.append(True, ascending[1:] != ascending[:-1])]
    kept = np.flatnonzero(hashes <= distinct[:size][-1])
    kept = kept[hashes[kept].argsort()]
    starts = np.flatnonzero(np.append(True, np.diff(hashes[kept]) != 0))
    weights = np.add.reduceat(rows[MULTIPLICITY].to_numpy()[kept], starts)
    return rows[kept[starts]].with_columns(pl.Series(MULTIPLICITY, weights))
