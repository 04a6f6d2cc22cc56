"""Cutting a search's numbers and times into bins, whose names say exactly which rows they hold."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from decimal import ROUND_CEILING, Context, Decimal
from math import inf, isinf
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_binmetrics._kernel.arrays import Integers
from polars_binmetrics._source import MOST_UNCUT_VALUES, readable
from polars_binmetrics._study.engine import Engine
from polars_binmetrics._study.quantiles import Distribution, Ranked, at_ranks, distributions
from polars_binmetrics._study.slicings import Slicing, keys_in

_BINS = 4
_SHORT_DIGITS, _ALL_DIGITS = 6, 17
# A bin that the coarse cut has already tested keeps its own rows in the fine one, under this
# prefix: pooling such bins would add easy pairs to the rest.
_FILLER = "again "


class _Edge(NamedTuple):
    value: pl.Series
    name: str
    through: int
    """The number of rows up to and including those of `value`."""
    has_own_bin: bool = False


def with_features_cut(engine: Engine) -> list[Slicing]:
    """The inputs' slicings, with each many-valued feature cut at its quartiles.

    A value that fills a quartile leaves the other rows with few cuts or none. They are cut at
    their own quartiles as well, in further slicings, since a fault may cover all of them or few.
    """
    inputs = engine.inputs
    keys = {key.column: key for key in keys_in(inputs.slicings)}
    dtypes = {column: inputs.dtypes[column] for column, key in keys.items() if key.is_feature}
    scales = [column for column, d in dtypes.items() if d.is_numeric() or d.is_temporal()]
    found = distributions(engine, scales, MOST_UNCUT_VALUES)
    ranks = {column: (_coarse_ranks(d), _fine_ranks(d)) for column, d in found.items()}
    wanted = {column: (found[column], [*coarse, *fine]) for column, (coarse, fine) in ranks.items()}
    finer = {}
    for column, cuts in at_ranks(engine, wanted).items():
        feature, key, count = pl.col(column), keys[column], len(ranks[column][0])
        coarse, fine = (_Bins(found[column], part) for part in (cuts[:count], cuts))
        names = [_FILLER * (name in coarse.names) + name for name in fine.names]
        is_finer, null = not set(fine.names) <= set(coarse.names), _FILLER + "null"
        dtype = pl.Enum(coarse.names + [*names, null] * is_finer)
        keys[column] = replace(key, bins=coarse.of(feature, coarse.names, dtype))
        if is_finer:
            bins = fine.of(feature, names, dtype).fill_null(pl.lit(null, dtype))
            finer[column] = replace(key, column=f"finer {column}", bins=bins, filler=_FILLER)
    slicings = [[keys[column] for column in slicing.columns] for slicing in inputs.slicings]
    refined = [[finer.get(key.column, key) for key in crossed] for crossed in slicings]
    return list(map(Slicing, dict.fromkeys(map(tuple, slicings + refined))))


def _common_marks(distribution: Distribution) -> Integers:
    return np.flatnonzero(distribution.at * _BINS > distribution.through[-1])


def _coarse_ranks(distribution: Distribution) -> list[int]:
    last = int(distribution.through[-1]) - 1
    return _below_maximum(distribution, [last * cut // _BINS for cut in range(1, _BINS)])


def _fine_ranks(distribution: Distribution) -> list[int]:
    """Four bins, shared by size among the stretches between common values, if those hold most."""
    common = _common_marks(distribution)
    through, at = distribution.through[common], distribution.at[common]
    starts = np.concatenate([[0], through])
    sizes = np.concatenate([through - at, distribution.through[-1:]]) - starts
    if sizes.sum() > at.sum():
        return []
    ranks = [
        start + (size - 1) * cut // bins
        for start, size in zip(starts.tolist(), sizes.tolist(), strict=True)
        for bins in [round(_BINS * size / sizes.sum())]
        for cut in range(1, bins)
    ]
    return _below_maximum(distribution, ranks)


def _below_maximum(distribution: Distribution, ranks: Sequence[int]) -> list[int]:
    """A cut at the maximum would cut nothing off, so it moves to the value below."""
    highest = int(distribution.through[-1] - distribution.at[-1]) - 1
    return [min(rank, highest) for rank in ranks]


class _Bins:
    """Closed on the right, except that a common value between the extremes has its own."""

    def __init__(self, distribution: Distribution, cuts: Sequence[Ranked]) -> None:
        marks, through, at = distribution.marks, distribution.through, distribution.at
        edges = {n: _Edge(value, _name(value, following), n) for value, following, n in cuts}
        for mark in _common_marks(distribution).tolist():
            if 0 < mark < len(marks) - 1:
                value = marks.slice(mark, 1)
                edges[through[mark]] = _Edge(value, _name(value), through[mark], has_own_bin=True)
                below = through[mark] - at[mark]
                if below in edges and not edges[below].has_own_bin:
                    del edges[below]
        self._edges = [edges[rows] for rows in sorted(edges)]
        self._is_float = marks.dtype.is_float()
        opening = "[-inf" if self._is_float and marks[0] == -inf else "(-inf"
        self.names: list[str] = []
        for _, name, _, has_own_bin in self._edges:
            self.names += [f"{opening}, {name})", name] if has_own_bin else [f"{opening}, {name}]"]
            opening = f"({name}"
        self.names.append(f"{opening}, inf{']' if self._is_float and marks[-1] == inf else ')'}")
        self.names += ["NaN"] * self._is_float

    def of(self, feature: pl.Expr, names: Sequence[str], dtype: pl.Enum) -> pl.Expr:
        passed = []
        for value, _, _, has_own_bin in self._edges:
            edge = pl.lit(value).first()
            passed += [feature >= edge, feature > edge] if has_own_bin else [feature > edge]
        index = pl.sum_horizontal(passed, ignore_nulls=False).cast(pl.UInt8)
        if self._is_float:
            index = pl.when(feature.is_nan()).then(len(names) - 1).otherwise(index)
        return index.replace_strict(dict(enumerate(names)), return_dtype=dtype)


def _name(value: pl.Series, following: pl.Series | None = None) -> str:
    """For a float, a short number from `value` up to, but not including, the `following` one."""
    exact = _in_full(value)
    if not value.dtype.is_float() or isinf(value[0]):
        return exact
    for digits in range(_SHORT_DIGITS, _ALL_DIGITS):
        rounded = float(Context(digits, ROUND_CEILING).create_decimal(Decimal(exact)))
        stored = pl.Series([rounded]).cast(value.dtype)[0]
        if stored == value[0] or (following is not None and stored < following[0]):
            return f"{rounded:.{digits}g}"
    return exact


def _in_full(value: pl.Series) -> str:
    """`readable` drops a time's fraction of a second, and a duration's nanoseconds."""
    if value.dtype == pl.Time:
        return str(value.dt.to_string("%T%.f")[0])
    if value.dtype == pl.Duration("ns"):
        microseconds, nanoseconds = divmod(value.to_physical()[0], 1000)
        if nanoseconds:
            seconds, fraction = divmod(microseconds, 10**6)
            return f"{timedelta(seconds=seconds)}.{fraction:06}{nanoseconds:03}"
    return str(readable(value)[0])
