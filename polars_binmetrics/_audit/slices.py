"""Slicings: which columns to group by, how a slice is named, and how many there may be."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import comb, prod

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_binmetrics import _options
from polars_binmetrics._audit.source import Collect, expand
from polars_binmetrics._errors import InvalidInput, TooManyCrosses, TooManySlices, WrongType
from polars_binmetrics._source import readable as readable
from polars_binmetrics._source import refuse_values_as_columns

IntoSlice = str | pl.Expr | tuple[str | pl.Expr, ...]
IntoSlices = Sequence[IntoSlice] | str | pl.Expr | None

MAX_SLICES_TESTED = 100_000
MAX_SLICES_EVALUATED = 5_000_000
MAX_SLICINGS = 10_000


@dataclass(frozen=True, eq=False)
class Key:
    """A column to slice by."""

    name: str
    source: pl.Expr
    column: str
    """Its private name in the audit's frame, so that `name` can be anything."""

    def values(self, schema: pl.Schema) -> pl.Expr:
        """-0.0 groups with 0.0, and whichever a thread met first would name the slice."""
        (dtype,) = pl.LazyFrame(schema=schema).select(self.source).collect_schema().dtypes()
        if not dtype.is_float():
            return self.source
        return pl.when(self.source == 0).then(self.source.abs()).otherwise(self.source)


@dataclass(frozen=True, eq=False)
class Slicing:
    """The slices of one column, or of several crossed. With no keys, the whole frame."""

    keys: tuple[Key, ...] = ()

    @property
    def name(self) -> str:
        return ", ".join(key.name for key in self.keys) if self.keys else "overall"

    @property
    def columns(self) -> list[str]:
        return [key.column for key in self.keys]

    def aggregate(self, frame: pl.LazyFrame, aggregations: Iterable[pl.Expr]) -> pl.LazyFrame:
        """One row per slice, always in the same order, so that results line up without joins."""
        if not self.keys:
            return frame.select(aggregations)
        return frame.group_by(self.columns).agg(aggregations).sort(self.columns, nulls_last=True)

    def slice_of_rows(self, frame: pl.DataFrame) -> NDArray[np.int32]:
        """Each row's position in the result of `aggregate`."""
        indexed = frame.lazy().with_row_index("row")
        members = self.aggregate(indexed, [pl.col("row").implode()]).collect()["row"]
        slices = np.empty(frame.height, dtype=np.int32)
        sizes = members.list.len().to_numpy()
        slices[members.explode().to_numpy()] = np.repeat(np.arange(len(members)), sizes)
        return slices

    def values(self, slices: pl.DataFrame) -> dict[str, pl.Series]:
        return {key.name: slices[key.column] for key in self.keys}


def slice_items(slices: IntoSlices) -> list[IntoSlice]:
    if slices is None:
        return []
    if isinstance(slices, str | pl.Expr):
        return [slices]
    if not isinstance(slices, Iterable):
        raise WrongType(f"slices must be a list of columns, got {slices!r}")
    refuse_values_as_columns("a list of slices or features", slices)
    return list(slices)


def slicings_of(slices: IntoSlices, depth: int, schema: pl.Schema) -> list[Slicing]:
    """The slicings as listed, then every cross of up to `depth` single items."""
    _options.whole_number("depth", depth, 1)
    keys: dict[str, Key] = {}

    def keys_of(item: object) -> list[Key]:
        found = []
        for expr in expand(item, "a slice", schema):
            name = expr.meta.output_name()
            key = keys.setdefault(name, Key(name, expr, f"key {len(keys)}"))
            if not key.source.meta.eq(expr):
                raise InvalidInput(f"two different slices are called {name!r}; alias one")
            found.append(key)
        return found

    listed: list[tuple[Key, ...]] = []
    singles: list[Key] = []
    for item in slice_items(slices):
        if isinstance(item, tuple | list):
            listed.append(tuple(dict.fromkeys(key for part in item for key in keys_of(part))))
        else:
            found = keys_of(item)
            singles += [key for key in found if key not in singles]
            listed += [(key,) for key in found]
    sizes = range(2, min(depth, len(singles)) + 1)
    if (count := sum(comb(len(singles), size) for size in sizes)) > MAX_SLICINGS:
        raise TooManyCrosses(
            f"{len(singles)} columns at depth {depth} give {count:,} crosses, over the limit "
            f"of {MAX_SLICINGS:,}",
            "lower depth or use fewer columns",
        )
    distinct: dict[frozenset[Key], Slicing] = {}
    for crossed in (*listed, *(cross for size in sizes for cross in combinations(singles, size))):
        distinct.setdefault(frozenset(crossed), Slicing(crossed))
    return [slicing for slicing in distinct.values() if slicing.keys]


def keys_in(slicings: Iterable[Slicing]) -> list[Key]:
    return list(dict.fromkeys(key for slicing in slicings for key in slicing.keys))


def refuse_too_many(
    frame: pl.LazyFrame, rows: int, slicings: Sequence[Slicing], limit: int, collect: Collect
) -> None:
    """Estimates settle nearly every case in one pass; only a close call is counted."""
    if rows * len(slicings) <= limit:
        return

    def estimates(groups: Sequence[Sequence[Key]]) -> tuple[int, ...]:
        hashes = (pl.struct(key.column for key in keys).hash() for keys in groups)
        counts = (hashed.approx_n_unique().alias(str(i)) for i, hashed in enumerate(hashes))
        return collect(frame.select(counts)).row(0)

    margin = 1.2
    keys = keys_in(slicings)
    distinct = dict(zip(keys, estimates([[key] for key in keys]), strict=True))
    if sum(min(rows, prod(distinct[key] * margin for key in s.keys)) for s in slicings) <= limit:
        return
    widest = max(keys, key=distinct.__getitem__)
    total = distinct[widest]
    if total <= limit * margin:
        total = sum(estimates([slicing.keys for slicing in slicings]))
    if limit / margin < total <= limit * margin:
        total = sum(collect(frame.unique(s.columns).select(pl.len())).item() for s in slicings)
    if total > limit:
        raise TooManySlices(
            f"this asks for about {total:,} slices or more, over the limit of {limit:,}. "
            f"{widest.name!r} has about {distinct[widest]:,} values",
            "bin it, for example with "
            f"pl.col({widest.name!r}).bin_quantiles(10, labels=False) for numbers, leave it out, "
            "or cross fewer columns",
            column=widest.name,
        )
