"""Count the rows of each slice and period in the bins of every input."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from polars_binmetrics._audits.drift.bins import Bins
from polars_binmetrics._binning.histogram import Histogram
from polars_binmetrics._errors import TooManySlices
from polars_binmetrics._kernel.arrays import Floats, Integers, offsets_of
from polars_binmetrics._kernel.threads import in_parallel, threads_calling_polars
from polars_binmetrics._reductions.arithmetic import effective_size, fill_nan
from polars_binmetrics._source import names_in
from polars_binmetrics._study.slices import Slices
from polars_binmetrics._study.slicings import keys_in
from polars_binmetrics._study.study import Study

MOST_CELLS = 20_000_000


@dataclass(frozen=True, eq=False)
class InputCounts:
    """Sums of weights, in arrays whose first axis is a study's slices."""

    by_bin: list[Floats]
    """Each input's have shape (n_slices, n_bins)."""
    unseen: Floats
    """Those of each input's values that the reference lacks, then of rows with any such value."""
    weight: Floats
    observations: Floats
    squares: Floats
    """The squared weights of observations."""

    @classmethod
    def of(cls, study: Study, inputs: Sequence[Bins], kept: pl.Expr | None = None) -> InputCounts:
        """Count all rows of the study's slices, or those that are `kept`."""
        slices, rows, sampling = study.slices, study.models[0].rows, study.sampling
        offsets = offsets_of(np.array([bins.n_bins for bins in inputs], np.int64))
        if len(slices) * offsets[-1] > MOST_CELLS:
            raise TooManySlices(
                f"{len(slices):,} slices and periods times {offsets[-1]:,} bins of the inputs are "
                f"over the limit of {MOST_CELLS:,}",
                "choose longer periods, or fewer slices or features",
                column=keys_in(study.slicings)[0].name,
            )
        exprs = [key.value for key in keys_in(study.slicings)]
        exprs += [pl.col(bins.key.column) for bins in inputs]
        exprs += [expr for expr in (rows.weight, kept) if expr is not None]
        needed = names_in(exprs)
        read = partial(_counted, slices, inputs, rows.weight, kept)
        sums = study.engine.gather(read, Histogram.merged, needed).sums
        count, weight, squares = sums["totals"].T
        return cls(
            np.split(sums["bins"], offsets[1:-1], axis=1)[: len(inputs)],
            sums["unseen"],
            weight,
            weight if sampling.repeats_rows else count,
            squares if sampling.has_unequal_observations else weight,
        )

    @property
    def effective(self) -> Floats:
        """Return Kish's (1965) effective sample size."""
        return fill_nan(effective_size(self.weight, self.squares), 0.0)


def _counted(
    slices: Slices,
    inputs: Sequence[Bins],
    weight: pl.Expr | None,
    kept: pl.Expr | None,
    batch: pl.DataFrame,
) -> Histogram:
    each = slices.of_rows(batch if kept is None else batch.filter(kept))
    return Histogram.merged([_histogram(inputs, weight, len(slices), *own) for own in each])


def _histogram(
    inputs: Sequence[Bins],
    weight: pl.Expr | None,
    count: int,
    batch: pl.DataFrame,
    numbers: Sequence[Integers],
) -> Histogram:
    weights = None if weight is None else batch.select(weight.fill_null(0)).to_series().to_numpy()

    def added(values: Floats | None, at: Integers | slice = slice(None)) -> Floats:
        own = None if values is None else values[at]
        return np.asarray(sum(np.bincount(n[at], own, count) for n in numbers), np.float64)

    def of_input(bins: Bins) -> tuple[Floats, Integers]:
        codes, is_unseen = bins.code(batch)
        each = (np.bincount(n * bins.n_bins + codes, weights, count * bins.n_bins) for n in numbers)
        return np.sum(list(each), 0, np.float64).reshape(count, -1), np.flatnonzero(is_unseen)

    found = in_parallel(of_input, inputs, threads_calling_polars())
    unseen, is_any = [rows for _, rows in found], np.zeros(batch.height, np.bool_)
    for rows in unseen:
        is_any[rows] = True
    powers = [None] * 3 if weights is None else [1.0 * (weights > 0), weights, weights**2]
    return Histogram(
        {
            "bins": np.concatenate([np.zeros((count, 0)), *(own for own, _ in found)], axis=1),
            "unseen": np.array([added(weights, at) for at in (*unseen, np.flatnonzero(is_any))]).T,
            "totals": np.array(list(map(added, powers))).T,
        }
    )


def squared_cluster_weights(study: Study, *, whole: bool = True) -> Floats:
    """Add up each slice's squared weights of whole clusters, whose rows are all in memory.

    In place of `InputCounts.squares` they take a cluster's rows to be alike, as a user's age is.
    Unless `whole`, each observation is a cluster.
    """
    slices, ids, weight = study.slices, study.models[0].rows.cluster, study.models[0].rows.weight
    own = pl.lit(1.0) if weight is None else weight

    def read(batch: pl.DataFrame) -> pl.DataFrame:
        return pl.concat(
            rows.select(id=ids, weight=own, slice=numbers)
            for rows, each in slices.of_rows(batch)
            for numbers in each
        )

    clusters = study.engine.gather(read, pl.concat, [])
    clusters = clusters.group_by("slice", "id").sum() if whole else clusters
    squares = clusters["weight"].fill_null(0).to_numpy() ** (
        2 if whole else study.sampling.power(2)
    )
    return np.asarray(np.bincount(clusters["slice"].to_numpy(), squares, len(slices)), np.float64)
