"""The header and the rows of a grid of text cells, as a CSV file or a worksheet holds them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from polars_binmetrics._errors import InputNote, InvalidInput, RaggedRow
from polars_binmetrics._source.columns import folded, missing_among, position_of, respelt
from polars_binmetrics._source.files.finding import DataFile
from polars_binmetrics._source.reading import Reading
from polars_binmetrics._source.temporary import Scratch

HEADER_WITHIN = 100
_IS_EMPTY = pl.all_horizontal(pl.all().fill_null("").str.strip_chars() == "")
Row = Sequence[str | None]


class TextTable(NamedTuple):
    header: Sequence[str]
    rows: pl.LazyFrame
    """A text column for each name of the header."""


@dataclass(frozen=True)
class ParseRequest:
    file: DataFile
    named: Sequence[str]
    keys: Sequence[str]
    reading: Reading
    scratch: Scratch

    def note(self, cause: str, remedy: str = "", kind: type[InputNote] = InputNote) -> None:
        kind(f"{self.file.name}: {cause}", remedy).warn()

    def matches(self, row: Row) -> int:
        return len(set(map(folded, self.named)) & {folded(cell) for cell in row if cell})

    def columns(self, header: Sequence[str]) -> dict[int, str]:
        """Return the positions worth keeping, with their names as the user spells them."""
        spelt = enumerate(respelt(header, self.named))
        if self.reading.from_command and not self.reading.every_column:
            return {index: name for index, name in spelt if name in self.named}
        return dict(spelt)

    def missing(self, header: Sequence[str]) -> str:
        """Name the command's missing columns. The library's names may be patterns or aliases."""
        if not self.reading.from_command:
            return ""
        spelt = respelt(header, self.named)
        for name in set(self.named).intersection(spelt):
            position_of(name, spelt)
        return missing_among(self.named, [*spelt, *respelt(self.keys, self.named)])


class Header(NamedTuple):
    names: Sequence[str]
    row: int
    titles: int
    """How many rows above it have cells."""


def header_of(grid: pl.LazyFrame, request: ParseRequest) -> Header:
    """Find the first row with most of the user's names. Null is a cell that a row lacks."""
    top = grid.head(HEADER_WITHIN).collect().rows()
    filled = [index for index, row in enumerate(top) if any(cell and cell.strip() for cell in row)]
    if not filled:
        raise InvalidInput("it is empty")
    start = max(filled, key=lambda index: request.matches(top[index]))
    return Header([cell for cell in top[start] if cell is not None], start, filled.index(start))


def under_header(grid: pl.LazyFrame, header: Header, request: ParseRequest) -> TextTable:
    refuse_ragged(grid, header)
    body = grid.slice(header.row + 1)
    if header.titles:
        request.note(f"skipped {header.titles:,} row(s) above the header")
    if empty := body.select(_IS_EMPTY.sum()).collect(engine="streaming").item():
        request.note(f"skipped {empty:,} empty row(s)")
    columns = request.columns(header.names)
    return TextTable(list(columns.values()), body.filter(~_IS_EMPTY).select(map(pl.nth, columns)))


def refuse_ragged(grid: pl.LazyFrame, under: Header) -> None:
    """Refuse a row of the wrong length: its cells are under the wrong names, or it is cut off."""
    rows, header = grid.slice(under.row + 1).filter(~_IS_EMPTY), under.names
    last_named = max(index for index, cell in enumerate(header) if cell.strip())
    beyond = range(len(header), rows.collect_schema().len())
    ragged = pl.any_horizontal(
        pl.nth(last_named).is_null(), *(pl.nth(i).str.strip_chars() != "" for i in beyond)
    )
    found = rows.select(
        ragged=ragged, first=pl.nth(0), cells=pl.sum_horizontal(pl.all().is_not_null())
    )
    earliest = found.with_row_index(offset=1).filter("ragged").head(1).collect(engine="streaming")
    for number, _, first, cells in earliest.rows():
        one_more = (pl.col("cells") == len(header) + 1).all() & (pl.len() > 1)
        if found.select(one_more).collect(engine="streaming").item():
            raise InvalidInput(
                f"every row has one cell more than the header's {len(header)}, as when R writes "
                "row names or a decimal comma splits a number",
                "name every column; in R's write.table, pass row.names = FALSE",
            )
        raise RaggedRow(
            f"data row {number:,}, which starts with {first[:40]!r}, has {cells} cell(s) "
            f"but the header has {len(header)}",
            "mend or remove that row",
        )
