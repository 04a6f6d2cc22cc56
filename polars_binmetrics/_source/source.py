"""The base class of all sources, and the source of a Polars frame."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from functools import cached_property, partial
from typing import NoReturn

import polars as pl
import polars.selectors as cs

from polars_binmetrics._errors import InputNote, RepeatedColumn, WrongType
from polars_binmetrics._source.categories import (
    as_category,
    plain_dtype,
    uuid_text,
    without_extension,
)
from polars_binmetrics._source.columns import position_of, refuse_missing
from polars_binmetrics._source.failures import naming_read_failures
from polars_binmetrics._source.objects import as_text
from polars_binmetrics._source.uses import (
    KEY_ROLES,
    Role,
    Roles,
    Uses,
    column_name,
    column_of,
    combined_role,
    input_role,
)


class Source(ABC):
    @cached_property
    def schema(self) -> pl.Schema:
        """Return every column, to expand selectors on. Exact dtypes are those of `read`'s frame.

        A column that cannot be read, or whose name repeats, has the dtype Object.
        """
        with naming_read_failures():
            dtypes, schema = self._dtypes(), pl.Schema()
            for position, name in enumerate(self._names()):
                # Each repeat keeps its place, so that `pl.nth` counts as the user does.
                key = f"{name} (column {position})" if name in schema else name
                schema[key] = plain_dtype(dtypes[name])
            return schema

    def read(self, uses: Uses) -> pl.LazyFrame:
        """Return the typed columns that `uses` reads. The frame keeps its temporary file, if any.

        If an expression holds a selector or a position, all columns are there, in their order.
        """
        with naming_read_failures():
            rows = self._rows(self._roles(uses), uses.pos_label)
            rows = rows.select(self._selection(rows, uses))
            for ids in uses.ids:
                if isinstance(ids, pl.Expr) and column_name(ids) is None:
                    _note_incomplete_ids(rows, ids)
            return rows

    def utc_offset(self, name: str) -> timedelta | None:
        """Return the one offset from which `read` has moved a column's times to UTC, if any."""
        return None

    @abstractmethod
    def _dtypes(self) -> dict[str, pl.DataType]: ...

    @abstractmethod
    def _rows(self, roles: Roles, pos_label: object) -> pl.LazyFrame: ...

    @abstractmethod
    def _names(self) -> Sequence[str]:
        """Return the columns' names in their order. Some may repeat."""

    def _categories(self, name: str) -> pl.Series | None:
        """Return the values of a pandas or Arrow category in their own order, or else None."""
        return None

    def _is_uuid(self, name: str) -> bool:
        """Return whether a Binary column holds UUIDs, of which Polars keeps only the bytes."""
        return False

    def _roles(self, uses: Uses) -> Roles:
        found: dict[str, list[Role]] = defaultdict(list)
        for item, role in uses.items():
            if (name := column_name(item)) is not None:
                found[name].append(role)
            elif isinstance(item, pl.Expr) and item.meta.undo_aliases().meta.is_column_selection():
                for name in cs.expand_selector(self.schema, item.meta.undo_aliases(), strict=False):
                    found[name].append(role)
            elif isinstance(item, pl.Expr):
                for name in item.meta.root_names():
                    # An expression that deals with missing ids must see NaN as null too.
                    is_id = role == "id" and _tests_for_null(item, name)
                    found[name].append("id" if is_id else input_role(role))
        refuse_missing(found, self._names())
        roles = {name: combined_role(own) for name, own in found.items()}
        if _selects(uses):
            readable = [name for name, dtype in self.schema.items() if dtype != pl.Object]
            roles = {**dict.fromkeys(readable, "input"), **roles}
        return {name: roles[name] for name in self._names() if name in roles}

    def _selection(self, rows: pl.LazyFrame, uses: Uses) -> list[pl.Expr]:
        """Select the columns. An unreadable one holds its position, and fails only if read."""
        present = rows.collect_schema()
        return [
            column_of(rows, name)
            if name in present
            else pl.nth(0).map_batches(partial(_refuse, name), pl.Null).alias(name)
            for name in (self.schema if _selects(uses) else present)
        ]

    def _dtype_steps(self, rows: pl.LazyFrame, roles: Roles) -> list[pl.Expr]:
        steps = []
        for name, dtype in rows.collect_schema().items():
            role, column = roles[name], column_of(rows, name)
            if dtype.is_extension():
                steps.append(without_extension(rows, column, dtype).alias(name))
            elif role in KEY_ROLES and dtype == pl.Object:
                steps.append(
                    column.map_batches(as_text, pl.String, is_elementwise=True).alias(name)
                )
            elif role in KEY_ROLES and dtype == pl.Binary and self._is_uuid(name):
                steps.append(uuid_text(column).alias(name))
            elif role == "id" and dtype.is_float():
                steps.append(column.fill_nan(None).alias(name))
            elif role in ("slice", "feature") and (order := self._categories(name)) is not None:
                ordered = as_category(rows, column, dtype, order, may_be_cut=role == "feature")
                steps.append(ordered.alias(name))
        return steps


class PolarsFrame(Source):
    def __init__(self, frame: pl.LazyFrame) -> None:
        self._frame = frame

    def _names(self) -> Sequence[str]:
        return self._frame.collect_schema().names()

    def _dtypes(self) -> dict[str, pl.DataType]:
        return dict(self._frame.collect_schema())

    def _rows(self, roles: Roles, pos_label: object) -> pl.LazyFrame:
        rows = self._frame.select(column_of(self._frame, name) for name in roles)
        return rows.with_columns(self._dtype_steps(rows, roles))


class ColumnwiseSource(Source):
    """This source converts each column of another library's table only when it is used."""

    def __init__(self, names: Sequence[str]) -> None:
        self._header = names

    @abstractmethod
    def _series(self, position: int, *, empty: bool) -> pl.Series:
        """Convert a column, or with `empty` only its dtype. Raise WrongType if Polars cannot."""

    def _names(self) -> Sequence[str]:
        return self._header

    def _dtypes(self) -> dict[str, pl.DataType]:
        dtypes: dict[str, pl.DataType] = dict.fromkeys(self._header, pl.Object())
        for name in dtypes:
            with suppress(RepeatedColumn, WrongType):
                dtypes[name] = self._series(position_of(name, self._header), empty=True).dtype
        return dtypes

    def _rows(self, roles: Roles, pos_label: object) -> pl.LazyFrame:
        columns = [self._series(position_of(n, self._header), empty=False).alias(n) for n in roles]
        rows = pl.LazyFrame(columns)
        return rows.with_columns(self._dtype_steps(rows, roles))


def _note_incomplete_ids(rows: pl.LazyFrame, ids: pl.Expr) -> None:
    """Warn of rows that share a struct id in which a column is missing: that id is not null."""
    values = rows.select(ids)
    dtype = values.collect_schema().dtypes()[0]
    for index, field in enumerate(dtype.fields if isinstance(dtype, pl.Struct) else ()):
        if field.name not in ids.meta.root_names():
            continue
        part = pl.nth(0).struct[index]
        is_missing = (part.fill_nan(None) if field.dtype.is_float() else part).is_null()
        shared = values.filter(is_missing).select(pl.nth(0).is_duplicated().sum())
        if count := shared.collect(engine="streaming").item():
            InputNote(
                f"{count:,} rows have no {field.name!r}, so those that agree on the rest of the "
                "struct count as one id",
                "if they do not belong together, filter them out or give each an id of its own",
            ).warn()


def _tests_for_null(expr: pl.Expr, name: str) -> bool:
    is_test = expr.meta.eq(pl.col(name).is_null())
    return is_test or any(_tests_for_null(inner, name) for inner in expr.meta.pop())


def _selects(uses: Uses) -> bool:
    """Return whether an expression picks columns by selector or by position."""
    exprs = (item for item, _ in uses.items() if isinstance(item, pl.Expr))
    return any(expr.meta.has_multiple_outputs() for expr in exprs)


def _refuse(name: str, _: pl.Series) -> NoReturn:
    raise WrongType(f"column {name!r} cannot be read", "leave it out of the selector")
