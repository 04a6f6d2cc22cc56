"""Scanning parquet paths, and checking that their files are all there, whole and alike."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl


def scan_paths(paths: Sequence[str], **options: Any) -> pl.LazyFrame:
    """A path that exists means itself, even if its name reads as a glob: `run[1].parquet`."""
    exists = [os.path.exists(os.path.expanduser(path)) for path in paths]
    if not all(exists):
        paths = [glob.escape(p) if found else p for p, found in zip(paths, exists, strict=True)]
    source = paths[0] if len(paths) == 1 else list(paths)
    return pl.scan_parquet(source, glob=not all(exists), **options)


def check_files(paths: Sequence[str]) -> None:
    """Polars passes over empty files and idle globs, and names no file that it cannot read."""
    first: tuple[str, pl.Schema] | None = None
    for file in (file for path in paths if "://" not in path for file in _files_at(path)):
        schema = _schema_of(file)
        first = first or (file, schema)
        if dict(schema) != dict(first[1]):
            raise pl.exceptions.SchemaError(_difference(*first, file, schema))


def _files_at(path: str) -> Iterator[str]:
    pattern = os.path.expanduser(path)
    if os.path.isfile(pattern):
        yield pattern
        return
    if os.path.isdir(pattern):
        pattern = os.path.join(glob.escape(pattern), "**")
    files = sorted(filter(os.path.isfile, glob.glob(pattern, recursive=True)))
    if not files:
        raise FileNotFoundError(f"binm: no such file: nothing is found at {path!r}")
    # Writers leave empty markers such as _SUCCESS beside the data.
    yield from (f for f in files if os.path.getsize(f) or not os.path.basename(f).startswith("_"))


def _schema_of(file: str) -> pl.Schema:
    try:
        return pl.scan_parquet(file, glob=False, hive_partitioning=False).collect_schema()
    except pl.exceptions.ComputeError as error:
        raise pl.exceptions.ComputeError(
            f"binm: {file!r} is truncated, corrupt or not a parquet file; write it again"
        ) from error


def _difference(file: str, schema: pl.Schema, other_file: str, other: pl.Schema) -> str:
    name = next(name for name in (*schema, *other) if schema.get(name) != other.get(name))
    return (
        f"binm: the source files' schemas differ: column {name!r} is {schema.get(name, 'missing')} "
        f"in {file!r} but {other.get(name, 'missing')} in {other_file!r}; write them alike"
    )
