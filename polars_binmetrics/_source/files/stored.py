"""One opened file: parquet, Arrow IPC, or text that was parsed into parquet."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from importlib.util import find_spec
from typing import Any

import polars as pl
from polars.io.plugins import register_io_source

from polars_binmetrics._errors import UnreadableFile, WrongType
from polars_binmetrics._extras import require
from polars_binmetrics._source.arrow_tables import dictionary_of, from_arrow, is_uuid, odd_offset
from polars_binmetrics._source.files.finding import DataFile, is_url

PATH = "binm file"
# Polars opens no file that has a repeated name or a type it lacks, even in an unused column.
_BEYOND_POLARS = (pl.exceptions.PanicException, pl.exceptions.DuplicateError)


@dataclass(frozen=True, eq=False)
class Stored(ABC):
    file: DataFile
    location: str
    header: Sequence[str]
    """The columns' names, which may repeat."""
    dtypes: Sequence[pl.DataType]

    @abstractmethod
    def scan(self, positions: Sequence[int]) -> pl.LazyFrame:
        """Return the columns at `positions`, in that order, under any names."""

    def by_file(self) -> Sequence[Stored]:
        """Return the same rows, with each of a table's data files on its own."""
        return [self]

    def stored_as(self, position: int) -> tuple[str, pl.DataType]:
        return self.header[position], self.dtypes[position]

    def categories(self, position: int) -> pl.Series | None:
        return None

    def offset(self, position: int) -> timedelta | None:
        return None

    def is_uuid(self, position: int) -> bool:
        """Return whether a column holds UUIDs, which only pyarrow can tell."""
        if self.file.format not in ("parquet", "ipc") or is_url(self.location):
            return False
        first = next(_batches(self, [position]), None) if find_spec("pyarrow") else None
        return first is not None and is_uuid(first.schema.field(0))


class Parquet(Stored):
    def scan(self, positions: Sequence[int]) -> pl.LazyFrame:
        return self.scan_with([], positions)

    def scan_with(
        self, others: Sequence[Stored], positions: Sequence[int], path_column: str | None = None
    ) -> pl.LazyFrame:
        """Scan files that agree on these columns as one: a union would open all at once."""
        rows = pl.scan_parquet(
            [stored.location for stored in (self, *others)],
            glob=False,
            hive_partitioning=False,
            extra_columns="ignore",
            missing_columns="insert" if others and not is_url(self.location) else "raise",
            include_file_paths=path_column,
        )
        return rows.select(*map(pl.nth, positions), *([path_column] if path_column else []))

    def categories(self, position: int) -> pl.Series | None:
        return None if is_url(self.location) else _parquet_categories(self, position)


class Parsed(Parquet):
    """This parquet file holds the cells of a text file or a worksheet, as they were typed."""

    def stored_as(self, position: int) -> tuple[str, pl.DataType]:
        return str(position), self.dtypes[position]

    def categories(self, position: int) -> pl.Series | None:
        return None


class Ipc(Stored):
    def scan(self, positions: Sequence[int]) -> pl.LazyFrame:
        rows = pl.scan_ipc(self.location, glob=False, hive_partitioning=False)
        return rows.select(map(pl.nth, positions))

    def categories(self, position: int) -> pl.Series | None:
        first = next(_batches(self, [position]), None)
        return None if first is None else dictionary_of(first)


@dataclass(frozen=True, eq=False)
class ThroughArrow(Ipc):
    """pyarrow reads this parquet or IPC file, and hands Polars only the columns in use."""

    offsets: Sequence[timedelta | None]

    def offset(self, position: int) -> timedelta | None:
        return self.offsets[position]

    def scan(self, positions: Sequence[int]) -> pl.LazyFrame:
        schema = {str(position): self.dtypes[position] for position in positions}

        def frames(
            names: list[str] | None, predicate: pl.Expr | None, _rows: int | None, _size: int | None
        ) -> Iterator[pl.DataFrame]:
            for batch in _batches(self, positions):
                columns = {name: from_arrow(batch.select([i])) for i, name in enumerate(schema)}
                rows = pl.DataFrame(columns).select(names or list(schema))
                yield rows if predicate is None else rows.filter(predicate)

        return register_io_source(frames, schema=schema)


def value_by_file(locations: Sequence[str], values: pl.Series) -> pl.Expr:
    """Give each row the value of its file, whose path is in the column `PATH`."""
    if values.n_unique() == 1:
        return pl.lit(values[0], values.dtype)
    # On Windows, Polars reports a path with forward slashes and without the long-path prefix.
    index_of = {p.removeprefix("\\\\?\\").replace("\\", "/"): i for i, p in enumerate(locations)}
    index_of |= {path: index for index, path in enumerate(locations)}
    return pl.col(PATH).replace_strict(list(index_of), values.gather(list(index_of.values())))


def open_parquet(file: DataFile) -> Stored:
    scan = pl.scan_parquet(file.location, glob=False, hive_partitioning=False)
    try:
        schema = scan.collect_schema()
    except _BEYOND_POLARS:
        require("pyarrow", "pandas")
        from pyarrow import parquet

        return _through_arrow(file, parquet.read_schema(file.location))
    except pl.exceptions.ComputeError as error:
        raise UnreadableFile.of(
            file.name, "is truncated, corrupt or not a parquet file", "write it again"
        ) from error
    return Parquet(file, file.location, schema.names(), schema.dtypes())


def open_ipc(file: DataFile) -> Stored:
    pyarrow = require("pyarrow", "cli")
    try:
        with pyarrow.memory_map(file.location) as mapped:
            fields = pyarrow.ipc.open_file(mapped).schema
    except pyarrow.ArrowInvalid as error:
        raise UnreadableFile.of(
            file.name,
            "is not a whole Arrow IPC file",
            "it may be cut off, or in the stream format, which must be saved again in the file "
            "format",
        ) from error
    with suppress(*_BEYOND_POLARS):
        schema = pl.scan_ipc(file.location, glob=False, hive_partitioning=False).collect_schema()
        if len(schema) == len(fields):
            return Ipc(file, file.location, schema.names(), schema.dtypes())
    return _through_arrow(file, fields)


def _through_arrow(file: DataFile, fields: Any) -> Stored:
    empty = fields.empty_table()
    dtypes: list[pl.DataType] = [pl.Object()] * len(fields)
    for position in range(len(fields)):
        with suppress(WrongType):
            dtypes[position] = from_arrow(empty.select([position])).dtype
    return ThroughArrow(file, file.location, fields.names, dtypes, [*map(odd_offset, fields.types)])


def _batches(stored: Stored, positions: Sequence[int]) -> Iterator[Any]:
    import pyarrow as pa
    from pyarrow import parquet

    with pa.OSFile(stored.location) as opened:
        if stored.file.format == "ipc":
            reader = pa.ipc.open_file(opened)
            for index in range(reader.num_record_batches):
                yield reader.get_batch(index).select(positions)
        else:
            reader = parquet.ParquetFile(opened)
            names = [reader.schema_arrow.names[position] for position in positions]
            yield from (batch.select(names) for batch in reader.iter_batches(columns=names))


def _parquet_categories(stored: Stored, position: int) -> pl.Series | None:
    """Return a column's categories. Parquet keeps their order for text only, for pyarrow."""
    if stored.dtypes[position] == pl.Categorical:
        first = next(_batches(stored, [position]), None) if find_spec("pyarrow") else None
        return None if first is None else dictionary_of(first)
    described = json.loads(pl.read_parquet_metadata(stored.location).get("pandas", "{}"))
    kinds = {c.get("field_name"): c.get("pandas_type") for c in described.get("columns", [])}
    is_category = kinds.get(stored.header[position]) == "categorical"
    return pl.Series(dtype=stored.dtypes[position]) if is_category else None
