"""One sheet of an Excel workbook, with every cell as text."""

from __future__ import annotations

from typing import Any

import polars as pl

from polars_binmetrics._errors import (
    InvalidInput,
    MissingColumns,
    SeveralSheets,
    UnreadableFile,
    listed,
)
from polars_binmetrics._extras import require
from polars_binmetrics._source.failures import first_line
from polars_binmetrics._source.reading import READ_IT_YOURSELF
from polars_binmetrics._source.text.cells import ERRORS
from polars_binmetrics._source.text.grid import (
    HEADER_WITHIN,
    ParseRequest,
    TextTable,
    header_of,
    under_header,
)


def read_workbook(request: ParseRequest) -> TextTable:
    fastexcel = require("fastexcel", "cli")
    require("pyarrow", "cli")
    try:
        book = fastexcel.read_excel(request.file.location)
        sheet = _chosen_sheet(book, request)
        texts = _with_errors(book.load_sheet(sheet, header_row=None, dtypes="string"))
        numbers = book.load_sheet(sheet, header_row=None, dtypes="float").to_polars()
    except fastexcel.FastExcelError as error:
        raise UnreadableFile(f"it cannot be read as a workbook: {first_line(error)}") from error
    if not texts:
        others = [name for name in book.sheet_names if name != sheet]
        remedy = f"its other sheets are {listed(others)}" if others else ""
        raise InvalidInput(f"sheet {sheet!r} has no cells, so it is a chart or is empty", remedy)
    grid = pl.LazyFrame(list(map(_in_full, texts, numbers)))
    header = header_of(grid, request)
    if cause := request.missing(header.names):
        raise MissingColumns(f"sheet {sheet!r}: {cause}")
    return under_header(grid, header, request)


def _chosen_sheet(book: Any, request: ParseRequest) -> str:
    """Return the sheet that was named, or the first visible one with most of the user's names."""
    sheets: list[str] = book.sheet_names
    if (named := request.reading.sheet) is not None:
        if named not in sheets:
            raise InvalidInput(f"no sheet {named!r}; its sheets are {listed(sheets)}")
        return named
    matches: dict[str, int] = {}
    for name in sheets:
        top = book.load_sheet(name, header_row=None, n_rows=HEADER_WITHIN, dtypes="string")
        if top.visible == "visible" and top.width:  # A chart has no cells.
            matches[name] = max(map(request.matches, top.to_polars().rows()), default=0)
            if matches[name] == request.matches(request.named):
                break
    sheet = max(matches, key=matches.__getitem__, default=sheets[0])
    if len(sheets) > 1:
        remedy = f"for another, {READ_IT_YOURSELF}"
        request.note(f"read sheet {sheet!r} of {listed(sheets)}", remedy, SeveralSheets)
    return sheet


def _with_errors(sheet: Any) -> list[pl.Series]:
    """Return the columns as text, errors too: read as empty, their rows would be left out."""
    if not sheet.width:
        return []
    batch, failures = sheet.to_arrow_with_errors()
    texts = pl.DataFrame(batch).get_columns()
    found: dict[int, dict[int, str]] = {}
    for failure in failures.errors if failures else ():
        row, column = failure.offset_position
        shown = (text for name, text in ERRORS.items() if f"Error({name})" in failure.detail)
        found.setdefault(column, {})[row] = next(shown, "#ERROR!")
    for column, errors in found.items():
        texts[column] = texts[column].scatter(list(errors), list(errors.values()))
    return texts


def _in_full(text: pl.Series, number: pl.Series) -> pl.Series:
    """Restore the digits of numbers, whose text has nine decimals and would tie scores."""
    rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
    return text.zip_with(~rounded, number.cast(pl.String)).fill_null("")
