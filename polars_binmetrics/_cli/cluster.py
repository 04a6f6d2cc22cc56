"""`--scheduler`: parquet files that a Dask cluster's workers read for themselves."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from polars_binmetrics._cli.errors import InputError, blaming
from polars_binmetrics._cli.reading.files import format_of
from polars_binmetrics._cli.reading.request import Reading
from polars_binmetrics._cli.reading.table import Table
from polars_binmetrics._extras import require

_CONNECT_SECONDS = 10


def remote_table(files: Sequence[Path], reading: Reading) -> Table:
    """Only a schema is read here, so names and labels must be spelt as they are stored."""
    if others := [path for path in files if format_of(path) != "parquet"]:
        raise InputError(f"{others[0]}: --scheduler reads parquet files only")
    with blaming(str(files[0])):
        dtype = pl.read_parquet_schema(files[0]).get(reading.columns.label)
    paths = [str(path.absolute()) for path in files]
    if reading.pos_label is None or dtype is None:
        return Table(paths, reading.pos_label)
    return Table(paths, _typed_label(reading.pos_label, dtype))


@contextmanager
def connected(address: str) -> Iterator[Any]:
    distributed = require("distributed", "dask")
    with blaming(f"--scheduler {address}"):
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    with client:
        yield client


def _typed_label(text: str, dtype: pl.DataType) -> object:
    """Text that the label's dtype cannot hold stays text, for the audit to refuse."""
    if dtype == pl.Boolean:
        return {"true": True, "1": True, "false": False, "0": False}.get(text.lower(), text)
    value = pl.Series([text]).cast(dtype, strict=False).item() if dtype.is_numeric() else None
    return text if value is None else value
