"""The wanted columns of a grid of text cells, as a CSV file or a worksheet holds them."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import polars as pl

from polars_binmetrics._cli.errors import InputError
from polars_binmetrics._cli.reading.headers import folded, positions

_HEADER_WITHIN = 100


def under_header(
    grid: pl.LazyFrame, wanted: Sequence[str], note: Callable[[str], None], hint: str
) -> pl.LazyFrame:
    """The rows under the one that names `wanted`. In `grid`, null is a cell that a row lacks."""
    top = grid.head(_HEADER_WITHIN).collect().rows()
    filled = [index for index, row in enumerate(top) if any(cell and cell.strip() for cell in row)]
    if not filled:
        raise InputError("it is empty")
    names = set(map(folded, wanted))
    start = max(filled, key=lambda index: len(names & {folded(c) for c in top[index] if c}))
    header = [cell for cell in top[start] if cell is not None]
    found = positions(wanted, header, hint)

    body = grid.slice(start + 1)
    is_empty = pl.all_horizontal(pl.all().fill_null("").str.strip_chars() == "")
    rows = body.filter(~is_empty)
    _refuse_ragged(rows, header)
    if titles := filled.index(start):
        note(f"skipped {titles:,} row(s) above the header")
    if empty := body.select(is_empty.sum()).collect(engine="streaming").item():
        note(f"skipped {empty:,} empty row(s)")
    return rows.select(pl.nth(position).alias(name) for name, position in found.items())


def _refuse_ragged(rows: pl.LazyFrame, header: Sequence[str]) -> None:
    """A row of the wrong length has its cells under the wrong names, or was cut off."""
    last_named = max(index for index, cell in enumerate(header) if cell.strip())
    beyond = range(len(header), rows.collect_schema().len())
    ragged = pl.any_horizontal(
        pl.nth(last_named).is_null(), *(pl.nth(i).str.strip_chars() != "" for i in beyond)
    )
    found = rows.select(ragged=ragged, cells=pl.concat_list(pl.all()).list.drop_nulls())
    first = found.with_row_index(offset=1).filter("ragged").head(1).collect(engine="streaming")
    for number, _, cells in first.rows():
        raise InputError(
            f"data row {number:,}, which starts with {cells[0][:40]!r}, has {len(cells)} cell(s) "
            f"but the header has {len(header)}; mend or remove that row, or check --separator"
        )
