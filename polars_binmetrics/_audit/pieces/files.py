"""Parquet files: checking that each is whole, and cutting them into parts for workers."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from polars_binmetrics._audit.pieces.failures import source_changed

_FILE, _ROWS = "binm file", "binm rows"


@dataclass(frozen=True, eq=False)
class Part:
    """Consecutive rows of one file."""

    file: str
    file_rows: int
    offset: int
    length: int
    partition: Mapping[str, pl.Series]
    """The values that a hive-partitioned folder keeps in the file's path."""

    def scan(self, schema: pl.Schema) -> pl.LazyFrame:
        stored = {name: dtype for name, dtype in schema.items() if name not in self.partition}
        rows = pl.scan_parquet(self.file, glob=False, hive_partitioning=False, schema=stored)
        if rows.select(pl.len()).collect().item() != self.file_rows:
            raise source_changed()
        values = {name: pl.lit(value).first() for name, value in self.partition.items()}
        return rows.slice(self.offset, self.length).with_columns(**values).select(schema.names())


def parts_of(paths: Sequence[str], rows: int) -> list[Part]:
    """The files that Polars finds at `paths`, in parts of at most `rows` rows."""
    parts = []
    for path in paths:
        stored = pl.scan_parquet(path, hive_partitioning=False).collect_schema()
        scan = pl.scan_parquet(path, include_file_paths=_FILE)
        in_path = [n for n in scan.collect_schema() if n not in stored and n != _FILE]
        files = scan.group_by(_FILE, *in_path).len(_ROWS).sort(_FILE).collect()
        for file in files.iter_slices(1):
            partition = {column: file[column] for column in in_path}
            name, height = file.select(_FILE, _ROWS).row(0)
            parts += [
                Part(name, height, start, rows, partition) for start in range(0, height, rows)
            ]
    return parts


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
