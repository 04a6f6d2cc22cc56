"""Parquet and Arrow IPC files, scanned lazily."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from polars_binmetrics._cli.errors import InputError, explained
from polars_binmetrics._cli.reading.headers import positions
from polars_binmetrics._cli.reading.request import Reading

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def read_parquet(path: Path, reading: Reading, note: Callable[[str], None]) -> pl.LazyFrame:
    return _wanted(pl.scan_parquet(path, glob=False, hive_partitioning=False), path, reading)


def read_ipc(path: Path, reading: Reading, note: Callable[[str], None]) -> pl.LazyFrame:
    try:
        return _wanted(pl.scan_ipc(path, glob=False, hive_partitioning=False), path, reading)
    except pl.exceptions.ComputeError as error:
        raise InputError(
            f"it is not a whole Arrow IPC file ({explained(error)}); it may be cut off, or in the "
            "stream format, which must be saved again in the file format"
        ) from error


def _wanted(scan: pl.LazyFrame, path: Path, reading: Reading) -> pl.LazyFrame:
    stored = scan.collect_schema().names()
    keys = {name: value for name, value in hive_keys(path).items() if name not in stored}
    scan = scan.with_columns(pl.lit(value, pl.String).alias(name) for name, value in keys.items())
    found = positions(reading.columns.names, [*stored, *keys])
    return scan.select(pl.nth(position).alias(name) for name, position in found.items())


def hive_keys(path: Path) -> dict[str, str | None]:
    """The `name=value` folders above a file, as text: Polars would read `007` and `7` as one."""
    pairs = (folder.split("=", 1) for folder in path.parent.parts if "=" in folder)
    return {unquote(name): None if value == _HIVE_NULL else unquote(value) for name, value in pairs}
