"""Cutting slice columns by the caller's rules, in the same way on every engine."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from functools import partial
from math import floor

import polars as pl

from polars_binmetrics._binning.calendar import is_whole_days
from polars_binmetrics._binning.intervals import CutPoint, Intervals, quantile_cuts
from polars_binmetrics._binning.quantiles import Variable, distributions
from polars_binmetrics._binning.rules import AtEdges, AtQuantiles, BinRule, ByPeriod
from polars_binmetrics._errors import InvalidInput
from polars_binmetrics._study.engine import Engine
from polars_binmetrics._study.inputs import Inputs
from polars_binmetrics._study.periods import MAX_PERIODS, Periods, TooManyPeriods
from polars_binmetrics._study.slicings import Key, Slicing, keys_in

# Periods that have a name of their own; any other is named by its two ends.
_CALENDAR_NAMES = {"1d": "%Y-%m-%d", "1mo": "%Y-%m", "1q": "%Y-Q%q", "1y": "%Y"}
_LARGEST = 2**127 - 1


class UnsuitedRule(InvalidInput):
    @classmethod
    def of(cls, key: Key, reason: str, remedy: str = "") -> UnsuitedRule:
        return cls(f"cannot cut {key.name!r} by this rule: {reason}", remedy)


def with_bins_cut(engine: Engine) -> Inputs:
    """Return the engine's inputs, with each key that has a rule cut wherever it is used."""
    inputs, rules = engine.inputs, engine.inputs.columns.bins
    cut = {
        key: replace(key, bins=_bins(engine, key, rules[key.name]))
        for key in keys_in([*inputs.slicings, *inputs.protected])
        if key.name in rules
    }

    def with_cut_keys(slicings: Sequence[Slicing]) -> list[Slicing]:
        return [Slicing(tuple(cut.get(key, key) for key in s.keys)) for s in slicings]

    slicings, protected = with_cut_keys(inputs.slicings), with_cut_keys(inputs.protected)
    return replace(inputs, slicings=slicings, protected=protected)


def _bins(engine: Engine, key: Key, rule: BinRule) -> pl.Expr | None:
    dtype = engine.inputs.dtypes[key.column]
    is_time = dtype in (pl.Date, pl.Datetime)
    match rule:
        case ByPeriod(every) if is_time:
            return _cut_into_periods(engine, key, every)
        case AtEdges(edges) if dtype.is_numeric():
            return _cut_at_edges(engine, key.column, edges)
        case AtQuantiles(bins) if dtype.is_numeric() or dtype.is_temporal():
            return _cut_at_quantiles(engine, key.column, bins)
    if is_time:
        raise UnsuitedRule.of(key, "it holds times", "use a duration such as 1mo, or q4")
    if dtype.is_numeric():
        raise UnsuitedRule.of(key, "it holds numbers", "use edges such as 30,45,60, or q4")
    raise UnsuitedRule.of(key, f"it has dtype {dtype}")


def _cut_at_edges(engine: Engine, column: str, edges: Sequence[Decimal]) -> pl.Expr:
    """Compare floats in their own dtype, as a threshold does, and other numbers exactly."""
    number, dtype = pl.col(column), engine.inputs.dtypes[column]
    if dtype.is_float():
        values = pl.Series(map(float, edges)).cast(dtype)
        extremes = engine.gather(
            lambda batch: batch.select(number.filter(number.is_infinite()).unique()).to_series(),
            lambda parts: pl.concat(parts).unique(),
            [column],
        )
    else:
        unit = 10 ** getattr(dtype, "scale", 0)
        stored = (floor(Fraction(edge) * unit) for edge in edges)
        values = pl.Series([min(max(n, -_LARGEST), _LARGEST) for n in stored], dtype=pl.Int128)
        number, extremes = number.to_physical(), values.clear()
    cuts = [CutPoint(values.slice(index, 1), f"{edge:f}") for index, edge in enumerate(edges)]
    return _named(Intervals(cuts, extremes), number)


def _cut_at_quantiles(engine: Engine, column: str, bins: int) -> pl.Expr | None:
    """Return None for a column of one value, which is its own best name."""
    cuts = partial(quantile_cuts, bins=bins)
    found = distributions(engine, {column: Variable.of_column(column)}, cuts, more_than=1)
    if not found:
        return None
    return _named(Intervals.at(found[column], cuts(found[column]), bins), pl.col(column))


def _named(intervals: Intervals, column: pl.Expr) -> pl.Expr:
    return intervals.label(column, intervals.names, pl.Enum(intervals.names))


def _cut_into_periods(engine: Engine, key: Key, every: str) -> pl.Expr:
    periods = Periods(engine, every, key.column)
    if periods.dtype == pl.Date and not is_whole_days(every):
        raise UnsuitedRule.of(key, "it holds dates without times", "use days or longer periods")
    try:
        starts = periods.starts
    except TooManyPeriods:
        reason = f"it makes over {MAX_PERIODS:,} periods"
        raise UnsuitedRule.of(key, reason, "use longer ones") from None
    names = _period_names(periods.shown(starts), every)
    enum = pl.Enum(names)
    return periods.start.replace_strict(starts, names.cast(enum), default=None, return_dtype=enum)


def _period_names(starts: pl.Series, every: str) -> pl.Series:
    """Name periods by the wall clock, and by their offset too where that clock repeats."""
    clock = starts
    if starts.dtype == pl.Datetime:
        clock = starts.dt.replace_time_zone(None).dt.cast_time_unit("us").dt.truncate(every)
    if every in _CALENDAR_NAMES:
        return clock.dt.to_string(_CALENDAR_NAMES[every])
    form = "%Y-%m-%d" if is_whole_days(every) else "%Y-%m-%d %H:%M:%S"
    ends = clock.dt.offset_by(every)
    names = "[" + clock.dt.to_string(form) + ", " + ends.dt.to_string(form) + ")"
    if (is_repeated := names.is_duplicated()).any():
        return (names + starts.dt.to_string(" %:z")).zip_with(is_repeated, names)
    return names
