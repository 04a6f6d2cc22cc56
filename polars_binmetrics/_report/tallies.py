"""Counting rows between a grid's thresholds and in its calibration bins, in one pass."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_binmetrics._kernel.arrays import Booleans, Floats, Integers
from polars_binmetrics._reductions.bins import inner_edges
from polars_binmetrics._report.grids import CALIBRATION_BINS, Grid
from polars_binmetrics._rows.binary import Rows
from polars_binmetrics._rows.thresholds import comparable
from polars_binmetrics._study.inputs import Model
from polars_binmetrics._study.slices import Slices
from polars_binmetrics._study.study import Study


class Region(NamedTuple):
    """Those of a model's rows for which `holds`."""

    model: Model
    holds: pl.Expr


class Tally(NamedTuple):
    """Sums by group of rows, by range of scores, and by negative and positive."""

    bands: Floats
    """The weights. Band k holds the scores that meet k cuts."""
    bins: Floats
    """The weights in the calibration bins, of which there may be none."""
    expected: Floats
    """The weighted scores in those bins."""
    squares: Floats
    """The squared weights in those bins, if they are sampling weights."""


class Tallies(NamedTuple):
    slices: Sequence[Tally]
    """For each model, a group for each slice that was asked for."""
    regions: Sequence[Tally]
    """For each region, one group."""


def tallied(
    study: Study,
    grids: Sequence[Grid],
    slices: Integers,
    regions: Sequence[Region],
    *,
    coarse: bool,
) -> Tallies:
    """`slices` are positions among the study's. With `coarse`, they get the coarse cuts alone."""
    group_of_slice = np.full(len(study.slices), len(slices))
    group_of_slice[slices] = np.arange(len(slices))
    counter = _Counter(
        study.models,
        grids,
        study.slices,
        group_of_slice,
        len(slices),
        regions,
        coarse,
        study.sampling.has_unequal_observations,
    )
    found = study.engine.gather(counter.read, _merged, list(study.inputs.sources))
    return Tallies(found[: len(grids)], found[len(grids) :])


class _Placed(NamedTuple):
    """A model's rows in one batch. Those that are not kept weigh nothing."""

    band_cell: Integers
    """Twice the band, plus one for a positive."""
    weight: Floats
    bin_cell: Integers | None
    expected: Floats | None
    square: Floats | None

    @classmethod
    def of(cls, batch: pl.DataFrame, rows: Rows, grid: Grid, *, with_squares: bool) -> _Placed:
        score, cuts = comparable(rows.score, grid.cuts)
        found = batch.select(
            comparable=score.fill_null(strategy="zero"),
            positive=rows.positive.fill_null(False),
            weight=pl.when(rows.kept).then(1.0 if rows.weight is None else rows.weight),
            score=pl.when(rows.kept).then(rows.probability),
        ).with_columns(pl.col("weight", "score").fill_null(0.0))
        band = cuts.drop_nulls().search_sorted(found["comparable"], side="right").cast(pl.UInt16)
        positive, weight, scores = (column.to_numpy() for column in found.drop("comparable"))
        band_cell = 2 * band.to_numpy() + positive
        if grid.edges is None:
            return cls(band_cell, weight, None, None, None)
        bins = inner_edges(grid.edges, rows.score.dtype).searchsorted(scores).astype(np.uint8)
        square = weight**2 if with_squares else None
        return cls(band_cell, weight, 2 * bins + positive, weight * scores, square)

    def where(self, holds: Booleans | slice) -> _Placed:
        optional = (None if column is None else column[holds] for column in self[2:])
        return _Placed(self.band_cell[holds], self.weight[holds], *optional)

    def coarsened(self, grid: Grid) -> _Placed:
        band, positive = np.divmod(np.arange(2 * len(grid.cuts) + 2), 2)
        merged = (2 * grid.coarse.searchsorted(band) + positive).astype(np.uint16)
        return self._replace(band_cell=merged[self.band_cell])

    def tally(self, bands: int, group: Integers | int = 0, groups: int = 1) -> Tally:
        """Rows of the group numbered `groups` are dropped."""

        def added(cell: Integers, weight: Floats | None, size: int) -> Floats:
            if weight is None:
                return np.zeros((groups, 0, 2))
            found = np.bincount(cell, weight, (groups + 1) * size * 2).astype(np.float64)
            return found.reshape(groups + 1, size, 2)[:groups]

        group = np.asarray(group, np.int64)
        by_band = added(group * (2 * bands) + self.band_cell, self.weight, bands)
        if self.bin_cell is None:
            return Tally(by_band, *[added(group, None, 0)] * 3)
        cell = group * (2 * CALIBRATION_BINS) + self.bin_cell
        weights = self.weight, self.expected, self.square
        return Tally(by_band, *(added(cell, weight, CALIBRATION_BINS) for weight in weights))


@dataclass(frozen=True, eq=False)
class _Counter:
    """Holds no rows, so that it can be sent to a worker."""

    models: Sequence[Model]
    grids: Sequence[Grid]
    slices: Slices
    group_of_slice: Integers
    """`groups` for a slice that was not asked for."""
    groups: int
    regions: Sequence[Region]
    coarse: bool
    with_squares: bool

    def read(self, batch: pl.DataFrame) -> list[Tally]:
        """A tally for each model, then for each region."""
        numbering, positions = self.slices.numbering(batch)
        groups = [self.group_of_slice[of_slicing] for of_slicing in positions]
        by_slice, by_region = [], {}
        for model, grid in zip(self.models, self.grids, strict=True):
            rows = _Placed.of(batch, model.rows, grid, with_squares=self.with_squares)
            bands = len(grid.cuts) + 1
            for index, region in enumerate(self.regions):
                if region.model.position == model.position:
                    holds = batch.with_columns(holds=region.holds.fill_null(False))["holds"]
                    inside = rows if holds.all() else rows.where(holds.to_numpy())
                    by_region[index] = inside.tally(bands)
            if self.coarse:
                rows, bands = rows.coarsened(grid), len(grid.coarse) + 1
            total = rows.where(slice(0)).tally(bands, groups=self.groups)
            for index, group in enumerate(groups):
                if (group < self.groups).any():
                    of_row = group.take(numbering.slice_of_rows(index))
                    total = _added([total, rows.tally(bands, of_row, self.groups)])
            by_slice.append(total)
        return [*by_slice, *(by_region[index] for index in range(len(self.regions)))]


def _added(tallies: Sequence[Tally]) -> Tally:
    return Tally(*(np.sum(parts, axis=0) for parts in zip(*tallies, strict=True)))


def _merged(batches: Sequence[list[Tally]]) -> list[Tally]:
    return [_added(tallies) for tallies in zip(*batches, strict=True)]
