"""Arrow's tables and columns, some of whose types Polars does not take as they are."""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import Any

import polars as pl

from polars_binmetrics._errors import WrongType
from polars_binmetrics._source.source import ColumnwiseSource


class ArrowTable(ColumnwiseSource):
    def __init__(self, table: Any) -> None:
        super().__init__(table.schema.names)
        self._table = table

    def _series(self, position: int, *, empty: bool) -> pl.Series:
        column = self._table.select([position])
        return from_arrow(column.slice(0, 0) if empty else column)

    def _categories(self, name: str) -> pl.Series | None:
        return dictionary_of(self._table.select([name]))

    def utc_offset(self, name: str) -> timedelta | None:
        return odd_offset(self._table.schema.field(name).type)

    def _is_uuid(self, name: str) -> bool:
        return is_uuid(self._table.schema.field(name))


def is_uuid(field: Any) -> bool:
    """Return whether a field holds UUIDs. Before pyarrow 18, only its metadata says so."""
    named = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    return str(getattr(field.type, "extension_name", named)) == "arrow.uuid"


def odd_offset(kind: Any) -> timedelta | None:
    """Return an Arrow type's UTC offset if it is no whole hour: Polars has no zone for those."""
    zone = getattr(kind, "tz", None) or ""
    is_odd = zone.startswith(("+", "-")) and not zone.endswith(":00")
    return datetime.strptime(zone, "%z").utcoffset() if is_odd else None


def from_arrow(column: Any) -> pl.Series:
    """Return a table's one column. Its field's metadata tells an Enum from a Categorical."""
    import pyarrow as pa

    field = column.schema.field(0)
    if odd_offset(field.type):
        column = column.cast(pa.schema([field.with_type(pa.timestamp(field.type.unit, "UTC"))]))
    try:
        return pl.DataFrame(column).to_series()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, pa.ArrowException) as error:
        raise WrongType(
            f"column {field.name!r} has type {field.type}, which Polars cannot hold"
        ) from error


def dictionary_of(column: Any) -> pl.Series | None:
    """Return the categories of a table's one column, sorted unless ordered on purpose."""
    import pyarrow as pa

    kind = column.schema.field(0).type
    if not pa.types.is_dictionary(kind):
        return None
    values = pl.Series(pa.table(column).column(0).combine_chunks().dictionary)
    # Other writers list the values as they met them.
    return values if kind.ordered or column.schema.pandas_metadata else values.sort()
