"""CSV, TSV and NDJSON files, with every cell as the text that was typed."""

from __future__ import annotations

import gzip
import shutil
from collections.abc import Callable
from pathlib import Path

import duckdb
import polars as pl

from polars_binmetrics._cli.errors import InputError, explained
from polars_binmetrics._cli.reading.grid import under_header
from polars_binmetrics._cli.reading.headers import positions
from polars_binmetrics._cli.reading.request import Reading

# Only the separator is left to DuckDB's detection. Left to guess the rest, it takes rows that
# start with `#N/A` for comments, and pairs of apostrophes for quotes, and drops rows unreported.
# A null marker that never occurs keeps an empty cell apart from one that a short row lacks.
_READ_CELLS = """
    FROM read_csv(
        $path, all_varchar = true, header = false, comment = '', quote = '"',
        escape = '"', null_padding = true, nullstr = chr(1), parallel = false {options}
    )
"""


def read_delimited(path: Path, reading: Reading, note: Callable[[str], None]) -> pl.LazyFrame:
    text, cells = _as_utf8(path, reading), reading.scratch_file(".parquet")
    parameters = {"path": str(text), "cells": str(cells)}
    # Allowed a title row, DuckDB takes the header for one and splits on the decimal commas.
    options = ", skip = 0" if reading.decimal_comma else ""
    if reading.separator is not None:
        parameters["separator"] = reading.separator
        options = ", sep = $separator"
    query = _READ_CELLS.format(options=options)
    try:
        with duckdb.connect(config={"temp_directory": str(reading.scratch)}) as connection:
            connection.execute("SET enable_progress_bar = false")
            connection.execute(f"COPY ({query}) TO $cells (FORMAT parquet)", parameters)
    except duckdb.InvalidInputException as error:
        cause = explained(error).removeprefix("Invalid Input Error: ").replace(str(text), path.name)
        raise InputError(
            f"it cannot be split into columns ({cause}); look for a row with extra cells or a "
            "stray quote, or pass --separator or --encoding"
        ) from error
    except duckdb.Error as error:
        raise InputError(explained(error)) from error
    text.unlink()
    hint = "; if they look wrong, pass --separator or --encoding, or look for a stray quote"
    grid = pl.scan_parquet(cells, glob=False)
    _note_joined_lines(grid, note)
    return under_header(grid, reading.columns.names, note, hint)


def _note_joined_lines(grid: pl.LazyFrame, note: Callable[[str], None]) -> None:
    """Two stray quotes make one cell of all the rows between them, and the file stays valid."""
    breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True).cast(pl.Int64))
    joined = grid.select(breaks=breaks).with_row_index(offset=1).filter(pl.col("breaks") > 0)
    found = joined.select(pl.sum("breaks"), pl.min("index")).collect(engine="streaming")
    lines, first = found.row(0)
    if lines:
        note(
            f"{lines:,} line(s) continue a quoted cell, first in the file's row {first:,}, and are "
            "not rows of their own; if they should be, remove the stray quotes"
        )


def read_ndjson(path: Path, reading: Reading, note: Callable[[str], None]) -> pl.LazyFrame:
    text = _as_utf8(path, reading)
    try:
        keys = pl.scan_ndjson(text, infer_schema_length=None).collect_schema().names()
    except pl.exceptions.PolarsError as error:
        raise InputError(
            "it is not NDJSON, which has one JSON object on each line and null in place of NaN "
            f"({explained(error)})"
        ) from error
    found = positions(reading.columns.names, keys)
    # As text, a key may hold a number in one line and "NA" or true in the next.
    rows = pl.scan_ndjson(text, schema={keys[index]: pl.String for index in found.values()})
    return rows.select(pl.nth(index).alias(name) for index, name in enumerate(found))


def _as_utf8(path: Path, reading: Reading) -> Path:
    """A copy in UTF-8 with plain line ends."""
    copy = reading.scratch_file(".txt")
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with (
            opener(path, "rt", encoding=reading.encoding or "utf-8-sig") as source,
            copy.open("w", encoding="utf-8", newline="\n") as target,
        ):
            shutil.copyfileobj(source, target)
    except UnicodeError as error:
        raise InputError(
            f"it is not {reading.encoding or 'UTF-8'} text; name its encoding with --encoding, "
            "such as cp1252 (Excel on Windows) or utf-16"
        ) from error
    return copy
