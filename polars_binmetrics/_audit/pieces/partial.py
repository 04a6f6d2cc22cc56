"""The swept terms of some neighbouring score ranges, and how they merge."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_binmetrics._audit.pieces.steps import (
    SLICE,
    UNIT,
    StepColumns,
    above,
    through,
    total,
)
from polars_binmetrics._audit.pieces.tally import Floats, Tallies, Tally
from polars_binmetrics._audit.pieces.work import Ranking
from polars_binmetrics._reductions.steps import Swept

_BIN = "bin"
# Like Polars' own, the maximum skips NaN and the sum does not.
_COMBINE: dict[str, np.ufunc] = {"sum": np.add, "max": np.fmax}
_OF_NO_STEPS = {"sum": 0.0, "max": np.nan}


@dataclass(frozen=True, eq=False)
class Partial:
    """Of one slicing."""

    terms: Mapping[str, Floats]
    """Combined over the steps, and over the bins known to be whole: an entry per slice."""
    open_bins: Mapping[str, pl.DataFrame]
    """Per binning: each slice's first and last bin, which other ranges may continue."""


def partial_of(ranking: Ranking, steps: pl.DataFrame, whole: Tally) -> Partial:
    """`steps` come by slice, then from the highest score down."""
    columns = StepColumns(ranking.rows.score.dtype)
    terms = _combined(ranking, _plans(ranking, None), steps, whole)
    open_bins = {}
    for key, binning in {p.binning.key: p.binning for p in ranking.plans if p.binning}.items():
        index = binning.index(columns).alias(_BIN)
        indexed = _with_totals(steps, whole).select(
            pl.col(SLICE).cast(pl.Int64), index, *_running_columns(ranking)
        )
        closed, open_bins[key] = _inner_and_outer_bins(ranking, indexed)
        terms |= _combined(ranking, _plans(ranking, key), closed, whole)
    return Partial(terms, open_bins)


def joined(
    ranking: Ranking, higher: Sequence[Partial], lower: Sequence[Partial], whole: Tallies
) -> Sequence[Partial]:
    """Per slicing, the partial of two runs of ranges that meet."""

    def join(first: Partial, second: Partial, tally: Tally) -> Partial:
        terms, open_bins = _merged(ranking, first.terms, second.terms), {}
        for key, bins in first.open_bins.items():
            both = pl.concat([bins, second.open_bins[key]]).sort(SLICE, maintain_order=True)
            closed, open_bins[key] = _inner_and_outer_bins(ranking, both)
            terms = _merged(ranking, terms, _combined(ranking, _plans(ranking, key), closed, tally))
        return Partial(terms, open_bins)

    return [join(*parts) for parts in zip(higher, lower, whole, strict=True)]


def finished(ranking: Ranking, partial: Partial, whole: Tally) -> pl.DataFrame:
    """What the plans' formulas read, from the partial of all ranges."""
    terms = partial.terms
    for key, bins in partial.open_bins.items():
        terms = _merged(ranking, terms, _combined(ranking, _plans(ranking, key), bins, whole))
    classes = {"positives": whole.masses["tp"], "negatives": whole.masses["fp"]}
    # A slice without rows has no sums, as in memory.
    has_rows = pl.Series(whole.rows > 0)
    return pl.DataFrame({**classes, **terms}).select(pl.when(has_rows).then(pl.all()).name.keep())


def _plans(ranking: Ranking, binning: str | None) -> list[Swept]:
    return [p for p in ranking.plans if (p.binning.key if p.binning else None) == binning]


def _running_columns(ranking: Ranking) -> list[str]:
    return [name(mass) for mass in ranking.masses for name in (above, through)]


def _with_totals(steps: pl.DataFrame, whole: Tally) -> pl.DataFrame:
    slices = steps[SLICE].to_numpy()
    per_slice = {UNIT: whole.unit, **{total(name): mass for name, mass in whole.masses.items()}}
    return steps.with_columns(pl.Series(name, values[slices]) for name, values in per_slice.items())


def _inner_and_outer_bins(
    ranking: Ranking, steps: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    def differs(name: str, offset: int) -> pl.Expr:
        return pl.col(name).ne_missing(pl.col(name).shift(offset))

    starts, ends = (differs(SLICE, offset) | differs(_BIN, offset) for offset in (1, -1))
    bins = steps.select(
        pl.col(SLICE, _BIN, *map(through, ranking.masses)).filter(ends),
        pl.col(*map(above, ranking.masses)).filter(starts),
    )
    is_outer = differs(SLICE, 1) | differs(SLICE, -1)
    return bins.filter(~is_outer), bins.filter(is_outer)


def _combined(
    ranking: Ranking, plans: Sequence[Swept], steps: pl.DataFrame, whole: Tally
) -> dict[str, Floats]:
    if not plans:
        return {}
    columns = StepColumns(ranking.rows.score.dtype)
    steps = _with_totals(steps, whole)
    slices = steps[SLICE].to_numpy().astype(np.intp)
    starts = np.flatnonzero(np.diff(slices, prepend=-1))
    found = {}
    for plan in plans:
        for name, term in plan.terms.items():
            if name not in found:
                values = steps.select(term(columns)).to_series().to_numpy()
                found[name] = np.full(len(whole.rows), _OF_NO_STEPS[plan.combine])
                found[name][slices[starts]] = _COMBINE[plan.combine].reduceat(values, starts)
    return found


def _merged(
    ranking: Ranking, terms: Mapping[str, Floats], further: Mapping[str, Floats]
) -> dict[str, Floats]:
    combine = {name: _COMBINE[plan.combine] for plan in ranking.plans for name in plan.terms}
    return {**terms, **{name: combine[name](terms[name], new) for name, new in further.items()}}
