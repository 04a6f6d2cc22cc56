"""The bootstrap's Poisson counts, for single rows and for runs of rows that rank alike.

Counts come from a table of quantiles, which is far faster than NumPy's Poisson generator.

A run is a set of rows that a ranking metric cannot tell apart, such as the negatives between two
positives. A sum of Poisson counts is one too, so a bootstrap may draw one count for a run and give
it to one of its rows. With rare events, a replicate then costs about as much as its positives. Two
models must see the same counts, so those are drawn for the rows that share a run in both rankings.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from polars_binmetrics._inference.sampling import Sampling
from polars_binmetrics._kernel.arrays import Booleans, Floats, Integers
from polars_binmetrics._kernel.cells import Cells
from polars_binmetrics._kernel.ranking import Ranked
from polars_binmetrics._kernel.totals import StepRows
from polars_binmetrics._reductions.aggregation import Plan
from polars_binmetrics._reductions.arithmetic import effective_size
from polars_binmetrics._reductions.held import HeldRows
from polars_binmetrics._reductions.swept import Swept
from polars_binmetrics._rows.binary import Rows

_QUANTILES = 2**16
_LARGEST_TABLED_MEAN = 16
# NumPy refuses far larger means, and at this one a count varies by a part in thirty million.
_LARGEST_MEAN = 1e15
# A run costs more to find and to draw than a row, so shorter ones save little time.
_SHORTEST_MEAN_LENGTH = 4

Factors = NDArray[Any]
"""The factor on each unit's weight, of shape (n_replicates, n_units)."""
Draw = Callable[[np.random.Generator, tuple[int, int]], Factors]


def effective_counts(weight_sums: Floats, squares: Floats) -> Floats:
    """Return Kish's effective sample size as the mean of a Poisson count; 0 if undefined."""
    means = effective_size(weight_sums, squares)
    return np.nan_to_num(means, nan=0.0, posinf=0.0).clip(0, _LARGEST_MEAN)


def draw_single_counts(random: np.random.Generator, shape: tuple[int, int]) -> Factors:
    """Draw Poisson(1) counts by inverse transform sampling."""
    return np.take(_table()[0], _uniform_indices(random, shape), mode="wrap")


def mean_count_sampler(counts: Floats) -> Draw:
    """Return a sampler of Poisson bootstrap weights for units of n observations: Poisson(n) / n.

    `counts` holds each n, with shape (n_units,). A count that the table lacks takes the next lower
    one's shape, with its own mean and variance.
    """
    if counts.min(initial=1) < 1:
        return lambda random, shape: random.poisson(counts, shape) / counts
    column = counts[:, np.newaxis]
    tabled = np.floor(column.clip(None, _LARGEST_TABLED_MEAN))
    starts = (tabled.astype(np.intp) - 1) * _QUANTILES
    slope, intercept = 1 / np.sqrt(tabled * column), 1 - np.sqrt(tabled / column)

    def draw(random: np.random.Generator, shape: tuple[int, int]) -> Factors:
        # A unit's replicates lie together, so that they read one row of the table.
        found = _table().take(starts + _uniform_indices(random, shape[::-1]), mode="wrap") * slope
        return np.asarray(np.add(found, intercept, out=found).T)

    return draw


def _uniform_indices(random: np.random.Generator, shape: tuple[int, int]) -> NDArray[np.uint16]:
    """Draw uniform 16-bit integers, which index a row of the table of Poisson quantiles."""
    size = shape[0] * shape[1]
    return random.bit_generator.random_raw(-(-size // 4)).view(np.uint16)[:size].reshape(shape)


@cache
def _table() -> NDArray[np.uint8]:
    """Return evenly spaced Poisson quantiles, in a row for each whole mean from 1 up."""
    from scipy.special import pdtr

    counts, levels = np.arange(4 * _LARGEST_TABLED_MEAN), (np.arange(_QUANTILES) + 0.5) / _QUANTILES
    means = range(1, _LARGEST_TABLED_MEAN + 1)
    return np.array([pdtr(counts, mean).searchsorted(levels) for mean in means], np.uint8)


class OwnRuns(NamedTuple):
    """This holds one ranking's runs, in the order of the rows that represent them."""

    is_representative: Booleans
    """Whether each row of the frame represents its run."""
    of_shared: Integers
    """The run that each shared run is part of."""
    shares: Floats
    """Each shared run's sum of weights, over the weight of the row that represents it."""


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
    """Find the runs that all rankings share in the groups below `count`; None if they are short."""
    rows, plan = sides[0]
    if rows.cluster is not None or not _reads_only_totals_at_positives(plan):
        return None
    drawn = np.flatnonzero(groups < count)
    run, runs, run_ids = np.zeros(len(drawn), np.int64), 1, []
    for scored, _ in sides:
        run_ids.append(_run_ids(held.ranked(scored, groups, count, numbered=True), len(groups)))
        cells = Cells.of(run, runs, run_ids[-1].take(drawn))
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

    def own_runs(run_id: Integers) -> OwnRuns:
        _, first, own = np.unique(run_id[members], return_index=True, return_inverse=True)
        representative = members[first][own]
        is_representative = np.zeros(len(groups), np.bool_)
        is_representative[representative] = True
        numbers = np.sort(members[first]).searchsorted(representative)
        return OwnRuns(is_representative, numbers, weight_sums / weight[representative])

    return Runs(counts, list(map(own_runs, run_ids)))


def _reads_only_totals_at_positives(plan: Plan) -> bool:
    return isinstance(plan, Swept) and plan.over_positives and not (plan.binning or plan.quantities)


def _run_ids(ranked: Ranked, height: int) -> Integers:
    """Number the rows so that those of a class at one step, or between two, share a number."""
    layout = StepRows(ranked, only_positives=True)
    steps, groups = int(layout.offsets[-1]), len(layout.offsets) - 1
    positives, tied, below = np.arange(3.0 * steps).reshape(3, steps)
    above_all = np.arange(3.0 * steps, 3 * steps + groups)
    run_ids = np.zeros(height, np.int64)
    run_ids[ranked.rows] = layout.per_row(positives, (above_all, tied, below))
    return run_ids
