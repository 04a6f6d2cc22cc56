"""Exact order statistics of columns that may not fit in memory, in three passes.

The first takes marks from each batch, the second counts the rows between marks, and the third
reads only the stretches that hold a wanted rank.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl

from polars_binmetrics._kernel.arrays import Integers
from polars_binmetrics._study.engine import Engine

Found = TypeVar("Found")

_MARKS_PER_BATCH = 1024


class Ranked(NamedTuple):
    """Series of one value, in the column's dtype."""

    value: pl.Series
    following: pl.Series
    """The next distinct value; empty if there is none."""
    through: int
    """The number of rows up to and including all those of `value`."""


@dataclass(frozen=True, eq=False)
class Distribution:
    """Of a column's values other than null and NaN."""

    marks: pl.Series
    """Ascending. They hold both extremes, and every value of over a thousandth of the rows."""
    through: Integers
    """The number of rows up to each mark."""
    at: Integers


def distributions(
    engine: Engine, columns: Sequence[str], more_than: int
) -> dict[str, Distribution]:
    """Of those columns that have `more_than` this many distinct values."""
    marks = _gathered(
        engine, dict.fromkeys(columns, partial(_marks, at_least=more_than + 1)), _distinct
    )
    marks = {column: found for column, found in marks.items() if len(found) > more_than}
    counts = _gathered(engine, {c: partial(_counts, marks=m) for c, m in marks.items()}, _summed)
    return {c: Distribution(m, counts[c][0].cumsum(), counts[c][1]) for c, m in marks.items()}


def at_ranks(
    engine: Engine, wanted: Mapping[str, tuple[Distribution, Sequence[int]]]
) -> dict[str, list[Ranked]]:
    """The value at each rank, counted from 0."""
    stretches = {c: d.through.searchsorted(ranks, "right") for c, (d, ranks) in wanted.items()}
    readers = {
        c: partial(_within, marks=wanted[c][0].marks, stretches=np.union1d(s, s + 1))
        for c, s in stretches.items()
    }
    found = {}
    for column, table in _gathered(engine, readers, _added).items():
        distribution, ranks = wanted[column]
        stretch, through = table["stretch"].to_numpy(), table["count"].cum_sum().to_numpy()
        last_in_stretch = stretch.searchsorted(stretch, "right") - 1
        through = distribution.through[stretch] - (through[last_in_stretch] - through)
        found[column] = [
            Ranked(
                table["value"].slice(row, 1), table["value"].slice(row + 1, 1), int(through[row])
            )
            for row in through.searchsorted(ranks, "right").tolist()
        ]
    return found


def _gathered(
    engine: Engine,
    readers: Mapping[str, Callable[[pl.Series], Found]],
    merge: Callable[[list[Found]], Found],
) -> dict[str, Found]:
    def read(batch: pl.DataFrame) -> dict[str, Found]:
        return {
            column: reader(_ordered_values(batch[column])) for column, reader in readers.items()
        }

    def merge_each(parts: Sequence[dict[str, Found]]) -> dict[str, Found]:
        return {column: merge([part[column] for part in parts]) for column in readers}

    return engine.gather(read, merge_each, list(readers)) if readers else {}


def _ordered_values(column: pl.Series) -> pl.Series:
    return column.drop_nulls().drop_nans() if column.dtype.is_float() else column.drop_nulls()


def _marks(values: pl.Series, at_least: int) -> pl.Series:
    values = values.sort()
    spaced = np.linspace(0, len(values) - 1, min(len(values), _MARKS_PER_BATCH)).astype(np.int64)
    marks = values[spaced].unique()
    return _distinct([marks] if len(marks) >= at_least else [marks, values.unique().head(at_least)])


def _distinct(parts: list[pl.Series]) -> pl.Series:
    return pl.concat(parts).unique().sort()


def _stretch_of(values: pl.Series, marks: pl.Series) -> pl.Series:
    """The first mark at or above each value."""
    return marks.search_sorted(values, side="left").clip(upper_bound=len(marks) - 1)


def _counts(values: pl.Series, marks: pl.Series) -> Integers:
    stretch = _stretch_of(values, marks)
    on_mark = stretch.filter(values == marks[stretch])
    return np.array([np.bincount(s.to_numpy(), minlength=len(marks)) for s in (stretch, on_mark)])


def _summed(parts: list[Integers]) -> Integers:
    return np.asarray(np.sum(parts, axis=0))


def _within(values: pl.Series, marks: pl.Series, stretches: Integers) -> pl.DataFrame:
    rows = pl.DataFrame({"value": values, "stretch": _stretch_of(values, marks)})
    kept = rows.filter(pl.col("stretch").is_in(stretches.tolist()))
    return _added([kept.with_columns(count=pl.lit(1, pl.Int64))])


def _added(tables: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(tables).group_by("value", "stretch").sum().sort("value")
