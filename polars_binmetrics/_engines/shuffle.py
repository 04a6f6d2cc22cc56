"""Hand blocks of rows to Dask's shuffle, which moves them from worker to worker.

A block crosses as one opaque value of a pandas frame, so no dtype is converted on the way.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from polars_binmetrics._engines.scatter import read_blocks
from polars_binmetrics._extras import require


def block_table(part: int, blocks: Iterable[tuple[int, bytes]]) -> Any:
    rows = [(partition, part, order, block) for order, (partition, block) in enumerate(blocks)]
    schema = {"partition": pl.Int64, "part": pl.Int64, "order": pl.Int64, "block": pl.Binary}
    table = pl.DataFrame(rows, schema=pl.Schema(schema), orient="row")
    # Left as Python objects, the bytes would be decoded as text by Dask.
    block = table["block"].to_pandas(use_pyarrow_extension_array=True)
    return table.drop("block").to_pandas().assign(block=block)


def shuffled(tables: Sequence[Any], partitions: int) -> list[Any]:
    """Return a delayed table for each partition, given delayed results of `block_table`."""
    frame = require("dask.dataframe", "dask").from_delayed(tables, meta=block_table(0, []))
    # The last partition takes both of its divisions.
    by_partition = frame.set_index(
        "partition", divisions=list(range(partitions + 1)), shuffle_method="p2p"
    )
    return list(by_partition.to_delayed())


def partition_rows(table: Any) -> pl.DataFrame:
    """Return a partition's rows in the source's order, so that rounding is always the same."""
    return read_blocks(table.sort_values(["part", "order"])["block"])
