"""Tables whose log, and not their folder, says which files are live."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from polars_binmetrics._errors import InvalidInput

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


def refuse_table(folder: Path) -> None:
    stale = "whose files also hold overwritten and deleted rows"
    if is_delta(folder):
        raise InvalidInput(f"{folder} is a Delta table, {stale}", "give the table's own folder")
    for name, marker in _MARKERS.items():
        if any(folder.glob(marker)):
            raise InvalidInput(
                f"{folder} is a table in the {name} format, {stale}",
                f"read it with a reader for {name}, or export its live rows to parquet",
            )
