"""`--scheduler`: parquet files that a Dask cluster's workers read for themselves."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from polars_binmetrics._cli.errors import InputError, blaming
from polars_binmetrics._cli.reading.columnar import hive_keys
from polars_binmetrics._cli.reading.files import expanded, format_of
from polars_binmetrics._cli.reading.request import Reading
from polars_binmetrics._cli.reading.table import Table
from polars_binmetrics._extras import require

_CONNECT_SECONDS = 10


def remote_table(arguments: Sequence[str], files: Sequence[Path], reading: Reading) -> Table:
    """Only a schema is read here, so names and labels must be spelt as they are stored."""
    if others := [path for path in files if format_of(path) != "parquet"]:
        raise InputError(f"{others[0]}: --scheduler reads parquet files only")
    with blaming(str(files[0])):
        dtype = pl.read_parquet_schema(files[0]).get(reading.columns.label)
    if sum(len(expanded(argument)) for argument in arguments) > len(files):
        raise InputError("a file is named twice; with --scheduler, name each once")
    _refuse_padded_codes(files, reading.columns.slices)
    # A folder is passed on whole, so that its hive keys are read.
    paths = [
        str(path.absolute())
        for argument in arguments
        for path in ([Path(argument)] if Path(argument).is_dir() else expanded(argument))
    ]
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


def _refuse_padded_codes(files: Sequence[Path], slices: Sequence[str]) -> None:
    for path in files:
        for name, value in hive_keys(path).items():
            padded = name in slices and re.fullmatch(r"0\d+", value or "")
            if padded and name not in pl.read_parquet_schema(path):
                raise InputError(
                    f"{path}: a cluster would read the folder code {value!r} as a number; store "
                    f"column {name!r} in the files, or use --memory-limit without --scheduler"
                )


def _typed_label(text: str, dtype: pl.DataType) -> object:
    """Text that the label's dtype cannot hold stays text, for the audit to refuse."""
    if dtype == pl.Boolean:
        return {"true": True, "1": True, "false": False, "0": False}.get(text.lower(), text)
    value = pl.Series([text]).cast(dtype, strict=False).item() if dtype.is_numeric() else None
    return text if value is None else value
