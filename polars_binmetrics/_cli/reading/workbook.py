"""One sheet of an Excel workbook, with every cell as text."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import fastexcel
import polars as pl

from polars_binmetrics._cli.errors import InputError, explained, listed
from polars_binmetrics._cli.reading.grid import under_header
from polars_binmetrics._cli.reading.request import Reading


def read_workbook(path: Path, reading: Reading, note: Callable[[str], None]) -> pl.LazyFrame:
    try:
        book = fastexcel.read_excel(path)
        sheets = book.sheet_names
        sheet = sheets[0] if reading.sheet is None else reading.sheet
        if sheet not in sheets:
            raise InputError(f"no sheet {sheet!r}; its sheets are {listed(sheets)}")
        texts = book.load_sheet(sheet, header_row=None, dtypes="string").to_polars()
        numbers = book.load_sheet(sheet, header_row=None, dtypes="float").to_polars()
    except fastexcel.FastExcelError as error:
        raise InputError(f"it cannot be read as a workbook: {explained(error)}") from error
    hint = ""
    if reading.sheet is None and len(sheets) > 1:
        choice = f"read sheet {sheet!r}; --sheet picks another of {listed(sheets)}"
        note(choice)
        hint = f"; {choice}"
    grid = pl.LazyFrame(list(map(_in_full, texts, numbers)))
    return under_header(grid, reading.columns.names, note, hint)


def _in_full(text: pl.Series, number: pl.Series) -> pl.Series:
    """Read as text, numbers are rounded to nine decimals, which would tie distinct scores."""
    rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
    return text.zip_with(~rounded, number.cast(pl.String)).fill_null("")
