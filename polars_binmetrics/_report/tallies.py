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
from polars_binmetrics._study.slices import Encoded, Numbering, Slices
from polars_binmetrics._study.slicings import keys_in
from polars_binmetrics._study.study import MAX_SLICES_EVALUATED, Study


class Region(NamedTuple):
    """Those of a model's rows for which `holds`."""

    model: Model
    holds: pl.Expr


class Tally(NamedTuple):
    """Weights, by group of rows. Those of two batches add up."""

    bands: Floats
    """Groups by bands by negative and positive. Band k holds the scores that meet k cuts."""
    bins: Floats
    """Groups by calibration bins by negative and positive."""
    expected: Floats
    """Groups by bins: the sum of the scores."""
    squares: Floats
    """Groups by bins: the sum of the squared weights, if those are sampling weights."""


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

    band: Integers
    bin: Integers | None
    positive: Booleans
    weight: Floats
    score: Floats

    @classmethod
    def of(cls, batch: pl.DataFrame, rows: Rows, grid: Grid) -> _Placed:
        score, cuts = comparable(rows.score, grid.cuts)
        weight = pl.lit(1.0) if rows.weight is None else rows.weight
        found = batch.select(
            comparable=score.fill_null(strategy="zero"),
            positive=rows.positive.fill_null(False),
            weight=pl.when(rows.kept).then(weight).otherwise(0.0),
            score=pl.when(rows.kept).then(rows.probability).otherwise(0.0),
        )
        band = cuts.drop_nulls().search_sorted(found["comparable"], side="right")
        positive, weights, scores = (column.to_numpy() for column in found.drop("comparable"))
        bins = None
        if grid.edges is not None:
            bins = inner_edges(grid.edges, rows.score.dtype).searchsorted(scores).astype(np.uint8)
        return cls(band.cast(pl.UInt16).to_numpy(), bins, positive, weights, scores)

    def where(self, holds: Booleans) -> _Placed:
        bins = None if self.bin is None else self.bin[holds]
        return _Placed(self.band[holds], bins, *(column[holds] for column in self[2:]))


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
        slicings = self.slices.slicings
        keys = {key: Encoded.of(batch.select(key.value).to_series()) for key in keys_in(slicings)}
        numbering = Numbering(keys, batch.height, slicings, MAX_SLICES_EVALUATED)
        _, (_, positions) = Slices.merged([self.slices, numbering.slices])
        groups = np.split(self.group_of_slice[positions], numbering.slices.offsets[1:-1])
        by_slice, by_region = [], {}
        for model, grid in zip(self.models, self.grids, strict=True):
            placed, bands = _Placed.of(batch, model.rows, grid), len(grid.cuts) + 1
            for index, region in enumerate(self.regions):
                if region.model.position == model.position:
                    holds = batch.with_columns(holds=region.holds.fill_null(False))["holds"]
                    inside = placed.where(holds.to_numpy())
                    by_region[index] = self._tally(inside, np.zeros(1, np.int64), 1, bands)
            if self.coarse:
                merged = grid.coarse.searchsorted(np.arange(bands)).astype(np.uint16)
                placed, bands = placed._replace(band=merged[placed.band]), len(grid.coarse) + 1
            nobody = placed.where(np.zeros(batch.height, np.bool_))
            total = self._tally(nobody, np.zeros(1, np.int64), self.groups, bands)
            for index, group in enumerate(groups):
                if (group < self.groups).any():
                    of_row = group[numbering.slice_of_rows(index)]
                    total = _added([total, self._tally(placed, of_row, self.groups, bands)])
            by_slice.append(total)
        return [*by_slice, *(by_region[index] for index in range(len(self.regions)))]

    def _tally(self, rows: _Placed, group: Integers, groups: int, bands: int) -> Tally:
        """Rows of the group numbered `groups` are dropped."""

        def added(cell: Integers, weight: Floats, *shape: int) -> Floats:
            found = np.bincount(cell, weight, (groups + 1) * int(np.prod(shape)))
            return found.astype(np.float64).reshape(groups + 1, *shape)[:groups]

        by_band = added((group * bands + rows.band) * 2 + rows.positive, rows.weight, bands, 2)
        nothing = np.zeros((groups, 0))
        if rows.bin is None:
            return Tally(by_band, nothing, nothing, nothing)
        cell = group * CALIBRATION_BINS + rows.bin
        return Tally(
            by_band,
            added(cell * 2 + rows.positive, rows.weight, CALIBRATION_BINS, 2),
            added(cell, rows.weight * rows.score, CALIBRATION_BINS),
            added(cell, rows.weight**2, CALIBRATION_BINS) if self.with_squares else nothing,
        )


def _added(tallies: Sequence[Tally]) -> Tally:
    return Tally(*(np.sum(parts, axis=0) for parts in zip(*tallies, strict=True)))


def _merged(batches: Sequence[list[Tally]]) -> list[Tally]:
    return [_added(tallies) for tallies in zip(*batches, strict=True)]
