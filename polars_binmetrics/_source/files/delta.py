"""Delta tables: deltalake reads the log, and Polars the parquet files that it lists.

`pl.scan_delta` would bring deleted rows back under a path with a space or an accent. Before
Polars 2.2 it also takes partition values from folder names, and reads mapped columns as nulls.
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

import polars as pl

from polars_binmetrics._errors import UnreadableFile
from polars_binmetrics._extras import require
from polars_binmetrics._source.failures import first_line
from polars_binmetrics._source.files.finding import DataFile, is_url
from polars_binmetrics._source.files.stored import PATH, Stored, value_by_file
from polars_binmetrics._source.uses import column_of

_NEWEST_READER = 3
_KNOWN_FEATURES = {
    "columnMapping",  # Its mode says whether it is in use.
    "deletionVectors",
    "timestampNtz",
    "vacuumProtocolCheck",
    "variantType",
    "variantType-preview",
}
_ROW = "binm row"


@dataclass(frozen=True, eq=False)
class Delta(Stored):
    paths: Sequence[str]
    partitions: pl.DataFrame
    """The partition columns, with a row for each path."""
    deleted: Mapping[str, pl.Series]
    """By path, the positions of the rows that a deletion vector removes."""

    def scan(self, positions: Sequence[int]) -> pl.LazyFrame:
        schema = {self.header[position]: self.dtypes[position] for position in positions}
        intact = [index for index, path in enumerate(self.paths) if path not in self.deleted]
        with_deletions = [[index] for index, path in enumerate(self.paths) if path in self.deleted]
        scans = [self._only(group)._rows(schema) for group in (intact, *with_deletions) if group]
        return pl.concat(scans, parallel=False) if scans else pl.LazyFrame(schema=schema)

    def by_file(self) -> Sequence[Stored]:
        return [self._only([index]) for index in range(len(self.paths))]

    def _only(self, indices: list[int]) -> Delta:
        paths = [self.paths[index] for index in indices]
        deleted = {path: self.deleted[path] for path in paths if path in self.deleted}
        partitions = self.partitions[indices] if self.partitions.width else self.partitions
        return replace(self, paths=paths, partitions=partitions, deleted=deleted)

    def _rows(self, schema: Mapping[str, pl.DataType]) -> pl.LazyFrame:
        """Scan the files, which must be intact ones or a single one with deleted rows."""
        keys = [name for name in schema if name in self.partitions]
        columns = zip(self.header, self.dtypes, strict=True)
        rows = pl.scan_parquet(
            list(self.paths),
            glob=False,
            hive_partitioning=False,
            schema={name: dtype for name, dtype in columns if name not in self.partitions},
            # Files are older than the table's schema, and Spark stores times as nanoseconds.
            missing_columns="insert",
            extra_columns="ignore",
            cast_options=pl.ScanCastOptions(
                integer_cast="upcast",
                float_cast=("upcast", "downcast"),
                datetime_cast=("nanosecond-downcast", "convert-timezone"),
                missing_struct_fields="insert",
                extra_struct_fields="ignore",
                categorical_to_string="allow",
            ),
            include_file_paths=PATH if keys else None,
        )
        for deleted in self.deleted.values():
            rows = rows.with_row_index(_ROW).filter(~pl.col(_ROW).is_in(deleted.implode()))
        rows = rows.with_columns(
            value_by_file(self.paths, self.partitions[k]).alias(k) for k in keys
        )
        return rows.select(column_of(rows, name) for name in schema)


def open_delta(file: DataFile) -> Stored:
    deltalake = require("deltalake", "delta")
    # deltalake decodes the path twice, and so would read another folder's log.
    if unquote(real := os.path.realpath(file.location)) != real:
        complaint = (
            "is a Delta table whose path holds an escape such as %20, which deltalake misreads"
        )
        raise UnreadableFile.of(file.name, complaint, "rename that folder")
    try:
        table = deltalake.DeltaTable(file.location)
        _refuse_unsupported(table, file)
        schema = pl.Schema(table.schema())
        paths, partitions = _live_files(table, schema, file)
        deleted = _deleted(table, set(paths), file)
    except (deltalake.exceptions.DeltaError, OSError) as error:
        raise _unreadable(file, first_line(error)) from error
    return Delta(file, file.location, schema.names(), schema.dtypes(), paths, partitions, deleted)


def _refuse_unsupported(table: Any, file: DataFile) -> None:
    protocol = table.protocol()
    needs = sorted(set(protocol.reader_features or ()) - _KNOWN_FEATURES)
    if table.metadata().configuration.get("delta.columnMapping.mode", "none").lower() != "none":
        needs.append("column mapping")
    if protocol.min_reader_version > _NEWEST_READER:
        needs.append(f"reader version {protocol.min_reader_version}")
    if needs:
        raise _unreadable(file, f"it uses {', '.join(needs)}")


def _live_files(table: Any, schema: pl.Schema, file: DataFile) -> tuple[list[str], pl.DataFrame]:
    """Return the paths of the table's live files, and their partition values."""
    if not table.file_uris():
        return [], pl.DataFrame()
    added = pl.DataFrame(table.get_add_actions())
    names = table.metadata().partition_columns
    values = [added["partition"].struct[name].cast(schema[name]) for name in names]
    return [_located(url, table, file) for url in added["path"]], pl.DataFrame(values)


def _deleted(table: Any, paths: set[str], file: DataFile) -> dict[str, pl.Series]:
    if "deletionVectors" not in (table.protocol().reader_features or ()):
        return {}
    deleted = {}
    for batch in table.deletion_vectors():
        vectors = pl.DataFrame(batch)
        for url, is_kept in zip(vectors["filepath"], vectors["selection_vector"], strict=True):
            if (path := _located(url, table, file)) not in paths:
                raise _unreadable(file, f"the rows deleted from {url} cannot be found")
            deleted[path] = (~is_kept).arg_true()
    return deleted


def _located(url: str, table: Any, file: DataFile) -> str:
    """Return the path for a URL in the log, which is relative except in a shallow clone."""
    url = url.removeprefix(table.table_uri.rstrip("/") + "/")
    if url.startswith("file:"):
        return url2pathname(urlsplit(url).path)
    return url if is_url(url) else str(Path(file.location, unquote(url)))


def _unreadable(file: DataFile, reason: str) -> UnreadableFile:
    complaint = f"cannot be read as a Delta table: {reason}"
    return UnreadableFile.of(file.name, complaint, "export its live rows to parquet")
