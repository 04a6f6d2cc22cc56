"""Resolve the caller's slice arguments into slicings, the sets of columns to group by."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import comb

import polars as pl

from polars_binmetrics import _options
from polars_binmetrics._errors import InputNote, InvalidInput, TooManyCrosses, WrongType
from polars_binmetrics._source import Tags, refuse_values_as_columns
from polars_binmetrics._study.arguments import Columns, IntoSlice, IntoSlices
from polars_binmetrics._study.selection import expand

MAX_CROSSES = 10_000


@dataclass(frozen=True, eq=False)
class Key:
    """A key is a column to slice by."""

    name: str
    source: pl.Expr
    column: str
    """This is its private name in the study's frame, so that `name` can be anything."""
    is_feature: bool = False
    bins: pl.Expr | None = None
    """If the column is cut into bins, this expression takes its place."""
    filler: str | None = None
    """Bins with this prefix only make up the rest of the rows, and are not tested themselves."""
    is_tags: bool = False
    """The column holds lists, and a row lies in the slice of each of their values."""
    is_flag: bool = False
    """This key only says whether a row has one tag."""

    @property
    def value(self) -> pl.Expr:
        return pl.col(self.column) if self.bins is None else self.bins.alias(self.column)


@dataclass(frozen=True, eq=False)
class Slicing:
    """A slicing groups the rows by one key or by several crossed. With none, it is the overall."""

    keys: tuple[Key, ...] = ()

    @property
    def name(self) -> str:
        return ", ".join(key.name for key in self.keys) if self.keys else "overall"

    @property
    def columns(self) -> list[str]:
        return [key.column for key in self.keys]

    @property
    def tags(self) -> list[Key]:
        return [key for key in self.keys if key.is_tags]


def by_tags(slicings: Sequence[Slicing]) -> dict[frozenset[str], list[int]]:
    """Group the slicings' positions by their columns of tags, which may be none."""
    groups: dict[frozenset[str], list[int]] = {}
    for index, slicing in enumerate(slicings):
        groups.setdefault(frozenset(key.column for key in slicing.tags), []).append(index)
    return groups


def exploded(rows: pl.LazyFrame, columns: Iterable[str]) -> pl.LazyFrame:
    """Repeat each row for each of its distinct tags, which takes the place of its list."""
    for column in sorted(columns):
        rows = rows.with_columns(pl.col(column).list.unique()).explode(column).drop_nulls(column)
    return rows


def has_tag(lists: pl.Expr, tag: pl.Series) -> pl.Expr:
    return lists.list.contains(pl.lit(tag).first()).fill_null(False)


def slicings_of(
    columns: Columns, schema: pl.Schema, inputs: Sequence[str]
) -> tuple[list[Slicing], list[Slicing]]:
    """Return the ordinary slicings and the protected ones.

    The ordinary ones are those listed, then every cross of up to `depth` single items. A selector
    of features leaves out the columns in `inputs`.
    """
    _options.whole_number("depth", columns.depth, 1)
    keys: dict[str, Key] = {}

    def keys_of(item: object, is_feature: bool) -> list[Key]:
        role, skip = ("a feature", inputs) if is_feature else ("a slice", ())
        found = []
        for expr in expand(_column_of(item), role, schema, skip):
            name, is_tags = expr.meta.output_name(), isinstance(item, Tags)
            new = Key(name, expr, f"key {len(keys)}", is_feature and not is_tags, is_tags=is_tags)
            key = keys.setdefault(name, new)
            if not key.source.meta.eq(expr) or key.is_tags != is_tags:
                raise InvalidInput(f"two different slices are called {name!r}", "alias one")
            found.append(key)
        return found

    def named(option: str, given: IntoSlices) -> Iterator[tuple[tuple[Key, ...], bool]]:
        """Yield each slicing's keys, and whether it is a single item."""
        refuse_values_as_columns(option, given)
        for item in _items(option, given):
            parts = item if isinstance(item, tuple | list) else [item]
            found = [key for part in parts for key in keys_of(part, option == "features")]
            if parts is item:
                yield tuple(dict.fromkeys(found)), False
            else:
                yield from (((key,), True) for key in found)

    items = [*named("features", columns.features), *named("slices", columns.slices)]
    singles = list(dict.fromkeys(crossed[0] for crossed, is_single in items if is_single))
    sizes = range(2, min(columns.depth, len(singles)) + 1)
    if (count := sum(comb(len(singles), size) for size in sizes)) > MAX_CROSSES:
        raise TooManyCrosses(
            f"{len(singles)} columns at depth {columns.depth} give {count:,} crosses, over the "
            f"limit of {MAX_CROSSES:,}",
            "lower depth or use fewer columns",
        )
    crosses = (cross for size in sizes for cross in combinations(singles, size))
    return (
        distinct_slicings([*(crossed for crossed, _ in items), *crosses]),
        distinct_slicings(crossed for crossed, _ in named("protected", columns.protected)),
    )


def searched_keys(given: IntoSlices, schema: pl.Schema, skip: Sequence[str]) -> list[Key]:
    """Return the features that the residual model searches. A selector leaves out `skip`."""
    refuse_values_as_columns("features", given)
    keys: dict[str, Key] = {}
    for item in _items("features", given):
        for expr in expand(_column_of(item), "a feature", schema, skip):
            name, is_tags = expr.meta.output_name(), isinstance(item, Tags)
            new = Key(name, expr, f"feature {len(keys)}", is_feature=True, is_tags=is_tags)
            key = keys.setdefault(name, new)
            if not key.source.meta.eq(expr):
                raise InvalidInput(f"two different features are called {name!r}", "alias one")
    return list(keys.values())


def _column_of(item: object) -> object:
    return item._column if isinstance(item, Tags) else item


def distinct_slicings(listed: Iterable[tuple[Key, ...]]) -> list[Slicing]:
    distinct: dict[frozenset[Key], Slicing] = {}
    for crossed in listed:
        distinct.setdefault(frozenset(crossed), Slicing(crossed))
    return [slicing for slicing in distinct.values() if slicing.keys]


class BareList(InputNote):
    pass


def warn_of_bare_lists(slicings: Sequence[Slicing], dtypes: pl.Schema) -> None:
    for key in keys_in(slicings):
        if not key.is_tags and key.bins is None and dtypes[key.column] in (pl.List, pl.Array):
            BareList(
                f"{key.name!r} holds lists, and each whole list is one slice",
                f"for a slice of each value in them, pass binm.tags({key.name!r})",
            ).warn()


def keys_in(slicings: Iterable[Slicing]) -> list[Key]:
    return list(dict.fromkeys(key for slicing in slicings for key in slicing.keys))


def _items(option: str, given: IntoSlices) -> list[IntoSlice]:
    if given is None:
        return []
    if isinstance(given, str | pl.Expr | Tags):
        return [given]
    if not isinstance(given, Iterable):
        raise WrongType(f"{option} must be a list of columns, got {given!r}")
    return list(given)
