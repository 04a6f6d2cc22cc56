"""Parsing the columns of times that files hold as text or as integers."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta

import polars as pl

from polars_binmetrics._source.files.scans import Scan, concat_scans
from polars_binmetrics._source.naming import TEXT
from polars_binmetrics._source.offsets import as_text_at
from polars_binmetrics._source.text.times import ParsedTimes, TimeColumn
from polars_binmetrics._source.uses import TIME_ROLES, Roles, column_of

# fastexcel writes a worksheet's date cell like this.
_DATE_CELL = r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?$"


def with_parsed_times(
    scans: Sequence[Scan], roles: Roles, time_format: str | None
) -> tuple[list[Scan], dict[str, timedelta | None]]:
    """Return the scans with their times parsed, and the UTC offset of each parsed column."""
    times = {name: role == "date" for name, role in roles.items() if role in TIME_ROLES}
    offsets = {}
    for name, needs_dates in times.items():
        dtype = scans[0].rows().collect_schema()[name]
        if dtype in TEXT or (dtype.is_integer() and (needs_dates or time_format is not None)):
            scans, offsets[name] = _parse_column(
                scans, name, time_format, needs_dates=needs_dates, has_others=len(times) > 1
            )
    return list(scans), offsets


def _parse_column(
    scans: Sequence[Scan],
    name: str,
    time_format: str | None,
    *,
    needs_dates: bool,
    has_others: bool,
) -> tuple[list[Scan], timedelta | None]:
    def parse(among: Sequence[Scan], *, is_iso: bool = False) -> ParsedTimes:
        def by_file() -> dict[str, pl.LazyFrame]:
            alone = (scan.alone(index) for scan in among for index in range(len(scan.files)))
            return {scan.files[0].file.name: scan.rows() for scan in alone}

        column = TimeColumn(name, concat_scans(among), by_file, time_format)
        if is_iso:
            return column.parse_iso()
        return column.parse(needs_dates=needs_dates, has_others=has_others)

    typed = [] if time_format is None else [scan for scan in scans if _stores_times(scan, name)]
    # The format describes only the other files, whose text is rewritten as the typed ones print.
    if typed and (others := [scan for scan in scans if scan not in typed]):
        values, offset = parse(others)
        iso = (values.cast(pl.String) if offset is None else as_text_at(values, offset)).alias(name)
        scans = [scan if scan in typed else scan.then([iso]) for scan in scans]
    values, offset = parse(scans, is_iso=bool(typed))
    return [scan.then([values.alias(name)]) for scan in scans], offset


def _stores_times(scan: Scan, name: str) -> bool:
    """Return whether the files hold the column as dates or timestamps, not as text.

    A sheet with both does not count: Excel may have swapped day and month in those it converted.
    """
    stored, column = scan.files[0], scan.columns[name]
    if not isinstance(column, int):
        return column.dtype.is_temporal()
    if stored.file.format != "workbook":
        return stored.dtypes[column].is_temporal()
    rows = scan.rows()
    text = column_of(rows, name)
    is_date = text.str.contains(_DATE_CELL)
    are_dates = is_date.any() & (is_date | ~text.str.contains(r"\d")).all()
    return bool(rows.select(are_dates).collect(engine="streaming").item())
