"""Histograms over a grid's thresholds and its calibration bins, filled in one pass."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_binmetrics._binning.edges import Edges
from polars_binmetrics._binning.histogram import Histogram
from polars_binmetrics._kernel.arrays import Booleans, Floats, Integers
from polars_binmetrics._reductions.bins import fixed_edges
from polars_binmetrics._report.grids import Grid
from polars_binmetrics._rows.binary import Rows
from polars_binmetrics._rows.thresholds import comparable
from polars_binmetrics._study.inputs import Model
from polars_binmetrics._study.slices import Slices
from polars_binmetrics._study.study import Study


class Subset(NamedTuple):
    """The rows of a model for which `holds` is true."""

    model: Model
    holds: pl.Expr


Histograms = Sequence[Histogram]
"""The histogram of the thresholds and, for probabilities, that of the calibration bins.

Both have shape (groups, bins, classes) and sum `weight`. Bin k of the first holds the scores that
meet k thresholds. The second also sums the weighted scores as `expected`, and sampling weights
squared as `squares`.
"""


def histograms(
    study: Study,
    grids: Sequence[Grid],
    slices: Integers,
    subsets: Sequence[Subset],
    *,
    coarse: bool,
) -> tuple[list[Histograms], list[Histograms]]:
    """Return each model's histograms with a group for each of `slices`, and each subset's.

    `slices` are positions among the study's. With `coarse`, they get the coarse cuts alone.
    """
    group_of_slice = np.full(len(study.slices), len(slices))
    group_of_slice[slices] = np.arange(len(slices))
    reader = _BatchReader(
        study.models,
        grids,
        study.slices,
        group_of_slice,
        len(slices),
        subsets,
        coarse,
        study.sampling.has_unequal_observations,
    )
    found = study.engine.gather(reader.read, _merged, list(study.inputs.sources))
    return found[: len(grids)], found[len(grids) :]


class _BinnedRows(NamedTuple):
    """A model's rows in one batch, binned for one histogram. Those not kept weigh nothing."""

    cell: Integers
    """Twice the bin, plus one for a positive. Every slicing shares this part of the index."""
    n_bins: int
    terms: Mapping[str, Floats]

    def where(self, holds: Booleans) -> _BinnedRows:
        terms = {name: term[holds] for name, term in self.terms.items()}
        return _BinnedRows(self.cell[holds], self.n_bins, terms)

    def coarsened(self, kept_edges: Integers) -> _BinnedRows:
        number, positive = np.divmod(np.arange(2 * self.n_bins), 2)
        merged = (2 * kept_edges.searchsorted(number) + positive).astype(np.uint16)
        return _BinnedRows(merged[self.cell], len(kept_edges) + 1, self.terms)

    def zeros(self, groups: int) -> Histogram:
        return Histogram.zeros(self.terms, (groups, self.n_bins, 2))

    def add_to(self, histogram: Histogram, group: Integers | int) -> Histogram:
        histogram.map(lambda sums: sums.reshape(len(sums), -1)).add((group, self.cell), self.terms)
        return histogram


def _binned(
    batch: pl.DataFrame, rows: Rows, grid: Grid, *, with_squares: bool
) -> list[_BinnedRows]:
    score, cuts = comparable(rows.score, grid.cuts)
    found = batch.select(
        comparable=score,
        positive=rows.positive.fill_null(False),
        weight=pl.when(rows.kept).then(1.0 if rows.weight is None else rows.weight),
        score=pl.when(rows.kept).then(rows.probability),
    ).with_columns(pl.col("weight", "score").fill_null(0.0))
    met = Edges.closed("left", cuts.drop_nulls()).number(found["comparable"], null=0)
    positive, weight, scores = (column.to_numpy() for column in found.drop("comparable"))
    terms = {"weight": weight}
    binned = [_BinnedRows(2 * met.cast(pl.UInt16).to_numpy() + positive, len(cuts) + 1, terms)]
    if grid.edges is not None:
        edges = fixed_edges(grid.edges, rows.score.dtype)
        cell = 2 * edges.number(scores).astype(np.uint8) + positive
        squares = {"squares": weight**2} if with_squares else {}
        terms = {**terms, "expected": weight * scores, **squares}
        binned.append(_BinnedRows(cell, edges.n_bins, terms))
    return binned


@dataclass(frozen=True, eq=False)
class _BatchReader:
    """This reduces a batch to histograms. It holds no rows, so that it can be sent to a worker."""

    models: Sequence[Model]
    grids: Sequence[Grid]
    slices: Slices
    group_of_slice: Integers
    """Slices that were not asked for share one further group, which is dropped."""
    groups: int
    subsets: Sequence[Subset]
    coarse: bool
    with_squares: bool

    def read(self, batch: pl.DataFrame) -> list[Histograms]:
        """Return the histograms of each model, then those of each subset."""
        sliced = []
        for frame, positions in self.slices.of_rows(batch):
            groups = [self.group_of_slice[of_row] for of_row in positions]
            sliced.append((frame, [group for group in groups if (group < self.groups).any()]))
        by_slice: list[Histograms] = []
        by_subset = {}
        for model, grid in zip(self.models, self.grids, strict=True):
            binned = _binned(batch, model.rows, grid, with_squares=self.with_squares)
            for index, subset in enumerate(self.subsets):
                if subset.model.position == model.position:
                    holds = batch.with_columns(holds=subset.holds.fill_null(False))["holds"]
                    inside = binned if holds.all() else [b.where(holds.to_numpy()) for b in binned]
                    by_subset[index] = [rows.add_to(rows.zeros(1), 0) for rows in inside]
            totals: list[Histogram] = []
            for frame, groups in sliced:
                # Slices of tags come with rows of their own, one for each tag.
                own = (
                    binned
                    if frame is batch
                    else _binned(frame, model.rows, grid, with_squares=self.with_squares)
                )
                if self.coarse:
                    own = [own[0].coarsened(grid.coarse), *own[1:]]
                totals = totals or [rows.zeros(self.groups + 1) for rows in own]
                for of_row in groups:
                    for rows, total in zip(own, totals, strict=True):
                        rows.add_to(total, of_row)
            by_slice.append([total[: self.groups] for total in totals])
        return [*by_slice, *(by_subset[index] for index in range(len(self.subsets)))]


def _merged(batches: Sequence[list[Histograms]]) -> list[Histograms]:
    return [
        [Histogram.merged(parts) for parts in zip(*of_batches, strict=True)]
        for of_batches in zip(*batches, strict=True)
    ]
