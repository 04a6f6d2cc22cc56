"""Handing parcels to Dask's shuffle, which moves them from worker to worker.

A parcel crosses as one opaque value of a pandas frame, so no dtype is converted on the way.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from polars_binmetrics._engines.scatter import unpacked
from polars_binmetrics._extras import require


def shuffle_block_table(part: int, shuffle_blocks: Iterable[tuple[int, bytes]]) -> Any:
    rows = [
        (partition, part, order, shuffle_block)
        for order, (partition, shuffle_block) in enumerate(shuffle_blocks)
    ]
    schema = {
        "partition": pl.Int64,
        "part": pl.Int64,
        "order": pl.Int64,
        "shuffle_block": pl.Binary,
    }
    table = pl.DataFrame(rows, schema=pl.Schema(schema), orient="row")
    # Left as Python objects, the bytes would be decoded as text by Dask.
    shuffle_block = table["shuffle_block"].to_pandas(use_pyarrow_extension_array=True)
    return table.drop("shuffle_block").to_pandas().assign(shuffle_block=shuffle_block)


def shuffled(tables: Sequence[Any], partitions: int) -> list[Any]:
    """From delayed `shuffle_block_table`s, a delayed table for each piece."""
    frame = require("dask.dataframe", "dask").from_delayed(tables, meta=shuffle_block_table(0, []))
    # The last partition takes both of its divisions.
    by_partition = frame.set_index(
        "partition", divisions=list(range(partitions + 1)), shuffle_method="p2p"
    )
    return list(by_partition.to_delayed())


def partition_rows(table: Any) -> pl.DataFrame:
    """In the source's order, whichever parcel came first, so that rounding is always the same."""
    return unpacked(table.sort_values(["part", "order"])["shuffle_block"])
