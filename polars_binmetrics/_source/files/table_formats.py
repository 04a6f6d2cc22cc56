"""Tables whose log, and not their folder, says which files are live."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from polars_binmetrics._errors import InvalidInput

WEB = ("http://", "https://")
"""A web server lists no folder."""
_STALE = "whose files also hold overwritten and deleted rows"
_MARKERS = {
    "Iceberg": "metadata/[v0-9]*.metadata.json*",
    "Hudi": ".hoodie/",
    "Paimon": "manifest/manifest-list-*",
    "Lance": "_versions/*.manifest",
}


def is_delta(folder: Path) -> bool:
    return os.path.isdir(folder / "_delta_log")


def refuse_parts_of_tables(files: Iterable[Path]) -> None:
    for folder in sorted({folder for file in files for folder in file.resolve().parents}):
        refuse_table(folder)


def refuse_table_at_url(url: str) -> None:
    """Refuse a Delta table at `url`. No other place is tried, since each look is a request."""
    if url.startswith(WEB):
        return
    try:
        log = pl.scan_lines(f"{url.rstrip('/')}/_delta_log/*.json").head(1).collect()
    except (OSError, pl.exceptions.PolarsError):
        return
    if log.height:
        remedy = "give the path of a local or mounted table, or else pass pl.scan_delta(url)"
        raise InvalidInput(f"{url} is a Delta table, {_STALE}", remedy)


def refuse_table(folder: Path) -> None:
    if is_delta(folder):
        raise InvalidInput(f"{folder} is a Delta table, {_STALE}", "give the table's own folder")
    for name, marker in _MARKERS.items():
        if any(folder.glob(marker)):
            raise InvalidInput(
                f"{folder} is a table in the {name} format, {_STALE}",
                f"read it with a reader for {name}, or export its live rows to parquet",
            )
