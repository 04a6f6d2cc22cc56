"""What every source does, and the simplest one."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from functools import cached_property, partial
from typing import NoReturn, get_args

import polars as pl
import polars.selectors as cs

from polars_binmetrics._errors import RepeatedColumn, WrongType
from polars_binmetrics._source.categories import (
    as_category,
    plain_dtype,
    uuid_text,
    without_extension,
)
from polars_binmetrics._source.columns import position_of, refuse_missing
from polars_binmetrics._source.failures import naming_read_failures
from polars_binmetrics._source.objects import as_text
from polars_binmetrics._source.offsets import at_offset
from polars_binmetrics._source.uses import KEY_ROLES, TIME_ROLES, Role, Roles, Uses, column_of


class Source(ABC):
    @cached_property
    def schema(self) -> pl.Schema:
        """Every column, to expand selectors on. Take exact dtypes from `read`'s frame instead.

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
        """The typed columns that `uses` reads. The frame keeps its own temporary file, if any.

        If an expression holds a selector or a position, all columns are there, in their order.
        """
        with naming_read_failures():
            rows = self._rows(self._roles(uses), uses.pos_label)
            return rows.select(self._in_place(rows, uses))

    @abstractmethod
    def _dtypes(self) -> dict[str, pl.DataType]: ...

    @abstractmethod
    def _rows(self, roles: Roles, pos_label: object) -> pl.LazyFrame: ...

    @abstractmethod
    def _names(self) -> Sequence[str]:
        """In their order. Some may repeat."""

    def _categories(self, name: str) -> pl.Series | None:
        """If the column is a category of pandas or Arrow: its values, in their own order."""
        return None

    def _offset(self, name: str) -> timedelta | None:
        """If the column's times were moved to UTC from an offset that is no whole hour: that."""
        return None

    def _is_uuid(self, name: str) -> bool:
        """Of a Binary column: Polars keeps only a UUID's bytes."""
        return False

    def _roles(self, uses: Uses) -> Roles:
        found: list[tuple[str, Role]] = []
        for item, role in uses.items():
            if isinstance(item, str):
                found.append((item, role))
            elif (bare := item.meta.undo_aliases()).meta.is_column():
                found.append((bare.meta.output_name(), role))
            elif bare.meta.is_column_selection():
                found += [(n, role) for n in cs.expand_selector(self.schema, bare, strict=False)]
            else:
                # An expression that deals with missing ids must see `NA` and NaN as null too.
                found += [
                    (name, role if role == "id" and _tests_for_null(item, name) else "input")
                    for name in item.meta.root_names()
                ]
        refuse_missing([name for name, _ in found], self._names())
        roles = dict(sorted(found, key=lambda pair: get_args(Role).index(pair[1])))
        if _selects(uses):
            readable = [name for name, dtype in self.schema.items() if dtype != pl.Object]
            roles = {**dict.fromkeys(readable, "input"), **roles}
        return {name: roles[name] for name in self._names() if name in roles}

    def _in_place(self, rows: pl.LazyFrame, uses: Uses) -> list[pl.Expr]:
        """A column that cannot be read holds its position, and fails only a query that reads it."""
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
            elif role in TIME_ROLES and dtype == pl.Datetime and (offset := self._offset(name)):
                steps.append(at_offset(column, offset).alias(name))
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


class Columnwise(Source):
    """Another library's table, of which each column is converted only when it is used."""

    def __init__(self, names: Sequence[str]) -> None:
        self._header = names

    @abstractmethod
    def _series(self, position: int, *, empty: bool) -> pl.Series:
        """With `empty`, only the dtype matters. Raises WrongType if Polars cannot hold it."""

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


def _tests_for_null(expr: pl.Expr, name: str) -> bool:
    is_test = expr.meta.eq(pl.col(name).is_null())
    return is_test or any(_tests_for_null(inner, name) for inner in expr.meta.pop())


def _selects(uses: Uses) -> bool:
    """Whether an expression picks columns by selector or by position."""
    exprs = (item for item, _ in uses.items() if isinstance(item, pl.Expr))
    return any(expr.meta.has_multiple_outputs() for expr in exprs)


def _refuse(name: str, _: pl.Series) -> NoReturn:
    raise WrongType(f"column {name!r} cannot be read", "leave it out of the selector")
