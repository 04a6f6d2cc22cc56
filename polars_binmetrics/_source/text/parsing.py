"""Text is parsed once, into a temporary parquet file of its cells."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from polars_binmetrics._source.files.finding import DataFile
from polars_binmetrics._source.files.stored import Parsed
from polars_binmetrics._source.reading import Reading
from polars_binmetrics._source.temporary import Scratch, writing_temporary
from polars_binmetrics._source.text.delimited import read_delimited
from polars_binmetrics._source.text.grid import ParseRequest
from polars_binmetrics._source.text.ndjson import read_ndjson
from polars_binmetrics._source.text.workbook import read_workbook

_READERS = {"delimited": read_delimited, "ndjson": read_ndjson, "workbook": read_workbook}


def parse(
    file: DataFile, named: Sequence[str], keys: Sequence[str], reading: Reading, scratch: Scratch
) -> Parsed:
    """Parse a text file or a worksheet. `keys` are the columns that its folders supply."""
    target = scratch.file(".parquet")
    # What the reader needs on the way goes with this request.
    request = ParseRequest(file, named, keys, reading, Scratch())
    cells = _READERS[file.format](request)
    with writing_temporary():
        by_position = (pl.nth(i).alias(str(i)) for i in range(len(cells.header)))
        cells.rows.select(by_position).sink_parquet(target, compression="lz4")
    return Parsed(file, str(target), cells.header, [pl.String()] * len(cells.header))
