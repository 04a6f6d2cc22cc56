"""CSV and TSV files, with every cell as the text that was typed."""

from __future__ import annotations

import csv
import glob
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl

from polars_binmetrics._errors import InvalidInput, MissingHeaderNames, UnsplittableText
from polars_binmetrics._source.reading import READ_IT_YOURSELF
from polars_binmetrics._source.temporary import writing_temporary
from polars_binmetrics._source.text import duck
from polars_binmetrics._source.text.decoding import as_utf8
from polars_binmetrics._source.text.grid import (
    HEADER_WITHIN,
    ParseRequest,
    TextTable,
    header_of,
    refuse_ragged,
    under_header,
)

_SEPARATORS = ",\t;| "
# Nothing is left to DuckDB's detection. It takes rows that start with `#N/A` for comments, pairs
# of apostrophes for quotes and commas in a cell for separators, and drops rows unreported.
# A null marker that never occurs keeps an empty cell apart from one that a short row lacks.
_COPY_CELLS = """
    COPY (FROM read_csv(
        $path, auto_detect = false, columns = $columns, sep = $separator, escape = $escape,
        header = false, comment = '', quote = '"', new_line = '\\n', null_padding = true,
        nullstr = chr(1), parallel = false, hive_partitioning = false
    )) TO $cells (FORMAT parquet, ROW_GROUP_SIZE {rows})
"""
_CELLS_PER_GROUP = 400_000
# A last line of our own. DuckDB drops it, with all that follows a quote that is never closed.
_END = "\x02"


class _Dialect(NamedTuple):
    separator: str
    widest: int
    """The most cells in one of the top rows."""


def read_delimited(request: ParseRequest) -> TextTable:
    text = as_utf8(request)
    dialect = _dialect(text, request)
    with writing_temporary(), text.open("a", encoding="utf-8", newline="\n") as file:
        file.write(f"\n{_END}\n")
    grid = _grid(text, dialect, _escape(text, dialect, request), request)
    text.unlink()
    _note_joined_lines(grid, request)
    header = header_of(grid, request)
    if cause := request.missing(header.names):
        raise MissingHeaderNames(cause)
    return under_header(grid, header, request)


def _escape(text: Path, dialect: _Dialect, request: ParseRequest) -> str:
    """Return the escape of a quote: Spark's backslash only if the file is not valid CSV."""
    if not _holds(text, b'\\"'):
        return '"'
    failures = []
    for escape in ('"', "\\"):
        try:
            grid = _grid(text, dialect, escape, request)
            refuse_ragged(grid, header_of(grid, request))
        except InvalidInput as error:
            failures.append(error)
        else:
            return escape
    cause = f"{failures[0].cause}; nor does it fit with a backslash as the escape of a quote"
    raise type(failures[0])(cause, failures[0].remedy)


def _dialect(text: Path, request: ParseRequest) -> _Dialect:
    """Choose the separator under which a row holds most of the user's names."""
    with text.open(encoding="utf-8") as file:
        lines = list(islice(file, HEADER_WITHIN))
    if not any(map(str.strip, lines)):
        raise InvalidInput("it is empty")
    splits: dict[str, list[list[str]]] = {}
    for separator in request.reading.separator or _SEPARATORS:
        splits[separator] = []
        with suppress(csv.Error):  # A stray quote, which DuckDB will locate.
            splits[separator].extend(filter(None, csv.reader(lines, delimiter=separator)))

    def rank(separator: str) -> tuple[int, int]:
        rows = splits[separator] or [[]]
        return max(map(request.matches, rows)), 0 if separator == " " else len(rows[0])

    separator = max(splits, key=rank)
    return _Dialect(separator, max(map(len, splits[separator]), default=1))


def _grid(text: Path, dialect: _Dialect, escape: str, request: ParseRequest) -> pl.LazyFrame:
    cells = request.scratch.file(".parquet")
    # Spare columns take the cells of a later row that is too long, so that it can be described.
    width = dialect.widest + 2
    query = _COPY_CELLS.format(rows=max(2048, _CELLS_PER_GROUP // width))
    parameters = {
        "path": glob.escape(str(text)),
        "cells": str(cells),
        "columns": {str(index): "VARCHAR" for index in range(width)},
        "separator": dialect.separator,
        "escape": escape,
    }
    try:
        duck.run(query, parameters, request)
    except duck.Malformed as error:
        raise UnsplittableText(
            f"it cannot be split into columns ({error}); look for a row with extra cells, a "
            "stray quote or a line of over 2 MB",
            READ_IT_YOURSELF,
        ) from error
    grid = pl.scan_parquet(cells, glob=False, hive_partitioning=False)
    height = grid.select(pl.len()).collect().item()
    if not height or grid.slice(height - 1).collect().item(0, 0) != _END:
        raise UnsplittableText(
            f"a quote opens in or just after the file's row {max(height, 1):,} and never closes; "
            "remove it",
            READ_IT_YOURSELF,
        )
    return grid.head(height - 1)


def _holds(text: Path, wanted: bytes) -> bool:
    with text.open("rb") as file:
        return any(wanted in b"".join(lines) for lines in iter(lambda: file.readlines(2**20), []))


def _note_joined_lines(grid: pl.LazyFrame, request: ParseRequest) -> None:
    """Warn of cells over several lines: two stray quotes join rows, and the file stays valid."""
    breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True).cast(pl.Int64))
    joined = grid.select(breaks=breaks).with_row_index(offset=1).filter(pl.col("breaks") > 0)
    found = joined.select(pl.sum("breaks"), pl.min("index")).collect(engine="streaming")
    lines, first = found.row(0)
    if lines:
        request.note(
            f"{lines:,} line(s) continue a quoted cell, first in the file's row {first:,}, and are "
            "not rows of their own",
            "if they should be, remove the stray quotes",
        )
