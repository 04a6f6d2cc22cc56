"""One score range's steps, continuing each slice's running totals from the ranges above."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_binmetrics._audit.pieces.order import descending
from polars_binmetrics._audit.pieces.partial import Partial, partial_of
from polars_binmetrics._audit.pieces.scatter import POSITIVE, WEIGHT, slice_column
from polars_binmetrics._audit.pieces.steps import SCORE, SLICE, above, through
from polars_binmetrics._audit.pieces.tally import Floats, Tallies, Tally, row_masses
from polars_binmetrics._audit.pieces.work import Ranking


def swept_piece(
    ranking: Ranking, piece: pl.DataFrame, before: Tallies, after: Tallies, whole: Tallies
) -> Sequence[Partial]:
    """One per slicing. `before` and `after` tally the ranges above, without and with this one."""
    if piece.is_empty():
        no_score = pl.Series([None], dtype=ranking.rows.score.dtype)
        return swept_tie(ranking, no_score, before, after, whole)
    order, keys = descending(piece[SCORE])
    ranked = {name: piece[name].to_numpy()[order] for name in (POSITIVE, WEIGHT) if name in piece}

    def steps(slicing: int) -> pl.DataFrame:
        slices = piece[slice_column(slicing)].to_numpy()[order]
        by_slice = np.argsort(slices, kind="stable") if slices.any() else slice(None)
        rows = pl.DataFrame({name: values[by_slice] for name, values in ranked.items()})
        if ranking.reads_scores:
            rows = rows.with_columns(piece[SCORE].gather(order[by_slice]))
        return _steps(
            ranking, rows, keys[by_slice], slices[by_slice], before[slicing], after[slicing]
        )

    return [partial_of(ranking, steps(slicing), total) for slicing, total in enumerate(whole)]


def swept_tie(
    ranking: Ranking, score: pl.Series, before: Tallies, after: Tallies, whole: Tallies
) -> Sequence[Partial]:
    """A range of one score is one step in each slice that has it, and needs no rows."""

    def steps(start: Tally, end: Tally) -> pl.DataFrame:
        slices = np.flatnonzero(end.rows > start.rows)
        columns = {SLICE: slices, SCORE: score.new_from_index(0, len(slices))}
        for mass in ranking.masses:
            columns[above(mass)] = start.masses[mass][slices]
            columns[through(mass)] = end.masses[mass][slices]
        return pl.DataFrame(columns)

    return [
        partial_of(ranking, steps(start, end), total)
        for start, end, total in zip(before, after, whole, strict=True)
    ]


def _steps(
    ranking: Ranking,
    rows: pl.DataFrame,
    keys: NDArray[Any],
    slices: NDArray[Any],
    start: Tally,
    end: Tally,
) -> pl.DataFrame:
    """Rows, and so steps, come by slice, then from the highest score down."""
    # Entry i stands between rows i - 1 and i.
    is_slice_edge = _edges(slices)
    step_edges = np.flatnonzero(is_slice_edge | _edges(keys))
    firsts, lasts = step_edges[:-1], step_edges[1:] - 1
    if ranking.over_positives:
        has_positive = rows[POSITIVE].to_numpy()
        if len(firsts) < len(rows):
            has_positive = np.logical_or.reduceat(has_positive, firsts)
        kept = np.flatnonzero(has_positive)
        firsts, lasts = firsts[kept], lasts[kept]
    owners = slices[firsts].astype(np.intp)
    opens_slice = is_slice_edge[firsts]
    slice_lasts = np.flatnonzero(is_slice_edge[1:])

    columns: dict[str, Any] = {SLICE: owners}
    if SCORE in rows:
        columns[SCORE] = rows[SCORE].gather(firsts)
    for mass, running in _running_totals(ranking, rows, slices, slice_lasts).items():
        carried = start.masses[mass][owners]
        here = {above: np.where(opens_slice, 0.0, running[firsts - 1]), through: running[lasts]}
        reached = {side: carried + values for side, values in here.items()}
        if WEIGHT in rows:
            # The tally added the weights in another order. End on its very bits, so that a rate
            # reaches exactly 1 and a perfect ranking keeps a standard error of exactly 0.
            in_piece = np.zeros(len(end.rows))
            in_piece[slices[slice_lasts]] = running[slice_lasts]
            complete, final = in_piece[owners], end.masses[mass][owners]
            for side, values in here.items():
                reached[side] = np.where(
                    values == complete, final, np.minimum(reached[side], final)
                )
        columns |= {side(mass): values for side, values in reached.items()}
    return pl.DataFrame(columns)


def _edges(values: NDArray[Any]) -> NDArray[np.bool_]:
    return np.concatenate([[True], values[1:] != values[:-1], [True]])


def _running_totals(
    ranking: Ranking, rows: pl.DataFrame, slices: NDArray[Any], slice_lasts: NDArray[Any]
) -> dict[str, Floats]:
    """Each mass added up from its slice's first row."""
    masses = row_masses(ranking, rows)
    if WEIGHT in rows or SCORE in rows:
        by_slice = masses.with_columns(pl.Series(SLICE, slices).set_sorted())
        running = by_slice.select(pl.exclude(SLICE).cum_sum().over(SLICE))
        return {mass.name: mass.to_numpy() for mass in running}
    # Counts are exact, so one faster sum can run on through all the slices.
    totals = {mass.name: mass.cum_sum().to_numpy() for mass in masses}
    lengths = np.diff(slice_lasts, prepend=-1)
    return {
        name: total - np.repeat(np.append(0.0, total[slice_lasts[:-1]]), lengths)
        for name, total in totals.items()
    }
