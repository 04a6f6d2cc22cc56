"""One score range's steps, continuing each slice's running totals from the ranges above."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_binmetrics._audit.pieces.partial import Partial, partial_of
from polars_binmetrics._audit.pieces.ranges import rank_key
from polars_binmetrics._audit.pieces.scatter import POSITIVE, WEIGHT, slice_column
from polars_binmetrics._audit.pieces.steps import SCORE, SLICE, above, through
from polars_binmetrics._audit.pieces.tally import Tallies, Tally, row_masses
from polars_binmetrics._audit.pieces.work import Ranking


def swept_piece(
    ranking: Ranking, piece: pl.DataFrame, before: Tallies, after: Tallies, whole: Tallies
) -> Sequence[Partial]:
    """One per slicing. `before` and `after` tally the ranges above, without and with this one."""
    if piece.is_empty():
        no_score = pl.Series([None], dtype=ranking.rows.score.dtype)
        return swept_tie(ranking, no_score, before, after, whole)
    ranked = piece.with_columns(key=rank_key(piece[SCORE])).sort(
        "key", descending=True, maintain_order=True
    )
    ranks = ranked["key"].rle_id().to_numpy()
    rows = ranked.select(name for name in (SCORE, POSITIVE, WEIGHT) if name in ranked)
    partials = []
    for slicing, (start, end, total) in enumerate(zip(before, after, whole, strict=True)):
        slices = ranked[slice_column(slicing)].to_numpy()
        steps = _steps(ranking, rows, ranks, slices, start, end)
        partials.append(partial_of(ranking, steps, total))
        del steps  # Or two slicings' steps would be held at once.
    return partials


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
    ranks: NDArray[Any],
    slices: NDArray[Any],
    start: Tally,
    end: Tally,
) -> pl.DataFrame:
    """By slice, then from the highest score down, as `rows` already are."""
    if len(start.rows) > 1:
        order = np.argsort(slices, kind="stable")
        rows, ranks, slices = rows[order], ranks[order], slices[order]
    ends_slice = np.append(slices[1:] != slices[:-1], True)
    step_ends = np.flatnonzero(ends_slice | np.append(ranks[1:] != ranks[:-1], True))
    lasts = np.flatnonzero(ends_slice[step_ends])
    lengths = np.diff(lasts, prepend=-1)
    present = slices[ends_slice]

    running = _running_totals(row_masses(ranking, rows), slices, len(present))
    columns = {SLICE: slices[step_ends], SCORE: rows[SCORE].gather(step_ends)}
    for mass in ranking.masses:
        within = running.drop_in_place(mass).to_numpy()[step_ends]
        carried, final = start.masses[mass][present], end.masses[mass][present]
        reached = within + np.repeat(carried, lengths)
        if WEIGHT in rows:
            # The tally added the weights in another order. End on its very bits, so that a rate
            # reaches exactly 1 and a perfect ranking keeps a standard error of exactly 0.
            finals = np.repeat(final, lengths)
            is_complete = within == np.repeat(within[lasts], lengths)
            reached = np.where(is_complete, finals, np.minimum(reached, finals))
        previous = np.roll(reached, 1)
        previous[lasts - lengths + 1] = carried
        columns |= {above(mass): previous, through(mass): reached}
    return pl.DataFrame(columns)


def _running_totals(masses: pl.DataFrame, slices: NDArray[Any], count: int) -> pl.DataFrame:
    running = pl.exclude(SLICE).cum_sum()
    if count == 1:
        return masses.select(running)
    by_slice = masses.with_columns(pl.Series(SLICE, slices).set_sorted())
    return by_slice.select(running.over(SLICE))
