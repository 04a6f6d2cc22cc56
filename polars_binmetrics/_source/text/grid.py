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
Row = Sequence[str | None]


class Cells(NamedTuple):
    header: Sequence[str]
    rows: pl.LazyFrame
    """A text column for each name of the header."""


@dataclass(frozen=True)
class Request:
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
        """The positions worth keeping, with their names as the user spells them."""
        spelt = enumerate(respelt(header, self.named))
        if self.reading.from_command:
            return {index: name for index, name in spelt if name in self.named}
        return {index: name for index, name in spelt if name.strip()}

    def missing(self, header: Sequence[str]) -> str:
        """Only the command's names are all columns; the library's may be patterns or aliases."""
        if not self.reading.from_command:
            return ""
        spelt = respelt(header, self.named)
        for name in set(self.named).intersection(spelt):
            position_of(name, spelt)
        return missing_among(self.named, [*spelt, *respelt(self.keys, self.named)])


def header_of(grid: pl.LazyFrame, request: Request) -> tuple[int, list[str]]:
    """The first row with most of the user's names. In `grid`, null is a cell that a row lacks."""
    top = grid.head(HEADER_WITHIN).collect().rows()
    filled = [index for index, row in enumerate(top) if any(cell and cell.strip() for cell in row)]
    if not filled:
        raise InvalidInput("it is empty")
    start = max(filled, key=lambda index: request.matches(top[index]))
    if titles := filled.index(start):
        request.note(f"skipped {titles:,} row(s) above the header")
    return start, [cell for cell in top[start] if cell is not None]


def under_header(grid: pl.LazyFrame, start: int, header: Sequence[str], request: Request) -> Cells:
    body = grid.slice(start + 1)
    is_empty = pl.all_horizontal(pl.all().fill_null("").str.strip_chars() == "")
    rows = body.filter(~is_empty)
    _refuse_ragged(rows, header)
    if empty := body.select(is_empty.sum()).collect(engine="streaming").item():
        request.note(f"skipped {empty:,} empty row(s)")
    columns = request.columns(header)
    return Cells(list(columns.values()), rows.select(map(pl.nth, columns)))


def _refuse_ragged(rows: pl.LazyFrame, header: Sequence[str]) -> None:
    """A row of the wrong length has its cells under the wrong names, or was cut off."""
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
