"""Runs of rows that a ranking metric cannot tell apart, such as the negatives between positives.

A sum of Poisson counts is one too, so a bootstrap may draw one count for a run and give it to one
of its rows. With rare events, a replicate then costs about as much as its positives. Two models
must see the same counts, so those are drawn for the rows that share a run in both rankings.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from polars_binmetrics._inference.poisson import effective_counts
from polars_binmetrics._inference.sampling import Sampling
from polars_binmetrics._kernel.arrays import Booleans, Floats, Integers
from polars_binmetrics._kernel.cells import Cells
from polars_binmetrics._kernel.ranking import Ranked
from polars_binmetrics._kernel.totals import StepRows
from polars_binmetrics._reductions.aggregation import Plan
from polars_binmetrics._reductions.held import HeldRows
from polars_binmetrics._reductions.swept import Swept
from polars_binmetrics._rows.binary import Rows

# A run costs more to find and to draw than a row, so shorter ones save little time.
_SHORTEST_MEAN_LENGTH = 4


class OwnRuns(NamedTuple):
    """Of one ranking, in the order of the rows that stand for them."""

    stands_for_run: Booleans
    """For each row of the frame."""
    of_shared: Integers
    """The run that each shared run is part of."""
    shares: Floats
    """Each shared run's mass, over that of the row which stands for it."""


class Runs(NamedTuple):
    counts: Floats
    """The effective number of observations in each run that all rankings share."""
    sides: Sequence[OwnRuns]


def long_runs(
    held: HeldRows,
    sides: Sequence[tuple[Rows, Plan]],
    groups: Integers,
    count: int,
    sampling: Sampling,
) -> Runs | None:
    """The runs that all sides' rankings share in the groups below `count`, if they save time."""
    rows, plan = sides[0]
    if rows.cluster is not None or not _reads_only_totals_at_positives(plan):
        return None
    drawn = np.flatnonzero(groups < count)
    run, runs, places = np.zeros(len(drawn), np.int64), 1, []
    for scored, _ in sides:
        places.append(_places(held.ranked(scored, groups, count, numbered=True), len(groups)))
        cells = Cells.of(run, runs, places[-1].take(drawn))
        run, runs = cells.of_row, len(cells)
        lengths = cells.of_rows(None)
        if np.count_nonzero(lengths) * _SHORTEST_MEAN_LENGTH > len(drawn):
            return None
    members = np.zeros(runs, np.int64)
    members[run] = drawn
    members = members[lengths > 0]
    weight = np.ones(len(groups)) if rows.weight is None else held.array(rows.weight)
    if sampling.has_unequal_observations:
        weight = weight / weight[drawn].max()  # Their scale is arbitrary, and they will be squared.
    weight_sums, squares = (
        cells.of_rows(weight[drawn] ** power)[lengths > 0] for power in (1, sampling.power(2))
    )
    counts = effective_counts(weight_sums, squares)
    if sampling.has_unequal_observations:
        counts = np.maximum(counts.round(9), 1.0)  # A lone row is exactly one, and may be left out.

    def own_runs(place: Integers) -> OwnRuns:
        _, first, own = np.unique(place[members], return_index=True, return_inverse=True)
        standing = members[first][own]
        stands_for_run = np.zeros(len(groups), np.bool_)
        stands_for_run[standing] = True
        numbers = np.sort(members[first]).searchsorted(standing)
        return OwnRuns(stands_for_run, numbers, weight_sums / weight[standing])

    return Runs(counts, list(map(own_runs, places)))


def _reads_only_totals_at_positives(plan: Plan) -> bool:
    return (
        isinstance(plan, Swept) and plan.over_positives and not (plan.binning or plan.weight_sums)
    )


def _places(ranked: Ranked, height: int) -> Integers:
    """A number for each row: the same for the rows of a class at one step, or between two."""
    layout = StepRows(ranked, only_positives=True)
    steps, groups = int(layout.offsets[-1]), len(layout.offsets) - 1
    positives, tied, below = np.arange(3.0 * steps).reshape(3, steps)
    above_all = np.arange(3.0 * steps, 3 * steps + groups)
    places = np.zeros(height, np.int64)
    places[ranked.rows] = layout.per_row(positives, (above_all, tied, below))
    return places
