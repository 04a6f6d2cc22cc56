"""Cutting parquet files into parts for workers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from polars_binmetrics._audit.parquet import scan_paths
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
        stored = scan_paths([path], hive_partitioning=False).collect_schema()
        scan = scan_paths([path], include_file_paths=_FILE)
        in_path = [n for n in scan.collect_schema() if n not in stored and n != _FILE]
        files = scan.group_by(_FILE, *in_path).len(_ROWS).sort(_FILE).collect()
        for file in files.iter_slices(1):
            partition = {column: file[column] for column in in_path}
            name, height = file.select(_FILE, _ROWS).row(0)
            parts += [
                Part(name, height, start, rows, partition) for start in range(0, height, rows)
            ]
    return parts
