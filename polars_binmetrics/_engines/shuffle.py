"""Handing parcels to Dask's shuffle, which moves them from worker to worker.

A parcel crosses as one opaque value of a pandas frame, so no dtype is converted on the way.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from polars_binmetrics._engines.scatter import unpacked
from polars_binmetrics._extras import require


def parcel_table(part: int, parcels: Iterable[tuple[int, bytes]]) -> Any:
    rows = [(piece, part, order, parcel) for order, (piece, parcel) in enumerate(parcels)]
    schema = {"piece": pl.Int64, "part": pl.Int64, "order": pl.Int64, "parcel": pl.Binary}
    table = pl.DataFrame(rows, schema=pl.Schema(schema), orient="row")
    # Left as Python objects, the bytes would be decoded as text by Dask.
    parcel = table["parcel"].to_pandas(use_pyarrow_extension_array=True)
    return table.drop("parcel").to_pandas().assign(parcel=parcel)


def shuffled(tables: Sequence[Any], pieces: int) -> list[Any]:
    """From delayed `parcel_table`s, a delayed table for each piece."""
    frame = require("dask.dataframe", "dask").from_delayed(tables, meta=parcel_table(0, []))
    # The last partition takes both of its divisions.
    by_piece = frame.set_index("piece", divisions=list(range(pieces + 1)), shuffle_method="p2p")
    return list(by_piece.to_delayed())


def piece_rows(table: Any) -> pl.DataFrame:
    """In the source's order, whichever parcel came first, so that rounding is always the same."""
    return unpacked(table.sort_values(["part", "order"])["parcel"])
