"""Each slice's histogram by period and score bin, without the rows that are set aside."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_binmetrics._diagnosis.bins import ScoreBins
from polars_binmetrics._diagnosis.histograms import (
    ScoreHistogram,
    histogram_question,
    histogram_terms,
)
from polars_binmetrics._diagnosis.regions import Region, Regions, meeting
from polars_binmetrics._kernel.arrays import Booleans, Floats, Integers
from polars_binmetrics._study.questions import Measure
from polars_binmetrics._study.slices import Encoded, numbered
from polars_binmetrics._study.slicings import Key, Slicing

_MOST_CELLS_IN_MEMORY, _MOST_CELLS_IN_PARTITIONS = 1_000_000, 100_000


class _FinestCells(NamedTuple):
    """The combinations of all slice keys, period and bin that occur."""

    codes: Integers
    keys: Mapping[Key, Encoded]
    period: Integers
    bin: Integers
    terms: Mapping[str, Floats]


class SliceHistograms:
    """The source of one model's histograms.

    If all slice keys together make few cells, it reads the rows once; else at every call.
    """

    def __init__(self, regions: Regions, measure: Measure, bins: ScoreBins) -> None:
        self._regions, self._measure, self._bins = regions, measure, bins
        self._shape = regions.period_count + 1, len(bins)
        self._finest = Slicing(tuple(regions.keys))
        most = _MOST_CELLS_IN_MEMORY if regions.study.holds_rows else _MOST_CELLS_IN_PARTITIONS
        is_few = regions.most_segments(len(bins) * max(regions.period_count, 1)) <= most
        self._cells = self._read_cells() if is_few else None
        self._latest: tuple[list[Region], ScoreHistogram] | None = None

    def without(self, aside: Sequence[Region]) -> ScoreHistogram:
        """Return shape (slices, periods, bins). A last period holds the rows without a time."""
        if self._latest is None or self._latest[0] != list(aside):
            self._latest = None
            found = self._of_rows(aside) if self._cells is None else self._of(self._cells, aside)
            self._latest = list(aside), found
        return self._latest[1]

    def _of(self, cells: _FinestCells, aside: Sequence[Region]) -> ScoreHistogram:
        kept = ~np.any([np.zeros_like(cells.bin), *(self._in(r, cells) for r in aside)], axis=0)
        terms, slices = (
            {name: term * kept for name, term in cells.terms.items()},
            self._regions.slices,
        )
        found = ScoreHistogram.zeros(terms, (len(slices), *self._shape))
        for index, slicing in enumerate(slices.slicings):
            number, _ = numbered([cells.keys[key] for key in slicing.keys], len(cells.bin))
            found[self._regions.span(index)].add((number, cells.period, cells.bin), terms)
        return found

    def _in(self, region: Region, cells: _FinestCells) -> Booleans:
        found = meeting(self._regions.slices.conditions(region.slice), self._finest, cells.codes)
        if region.start is None:
            return found
        return found & (cells.period >= region.start) & (cells.period < self._regions.period_count)

    def _read_cells(self) -> _FinestCells:
        periods, bin_key = self._regions.periods, self._bins.key
        further = (bin_key,) if periods is None else (periods.key, bin_key)
        study = self._regions.study.on([Slicing((*self._finest.keys, *further))])
        question = histogram_question(self._measure, of_probabilities=self._bins.are_probabilities)
        (answer,) = study.ask([question])
        keys, (codes,) = study.slices.keys_of(0), study.slices.codes
        # A period's code is its position among the observed ones, and null comes last.
        period = np.zeros(len(codes), np.int64) if periods is None else keys[periods.key].codes
        bins = keys[bin_key].values.to_numpy()[keys[bin_key].codes]
        sums = {column.name: column.to_numpy() for column in answer}
        return _FinestCells(codes[:, : len(self._finest.keys)], keys, period, bins, sums)

    def _of_rows(self, aside: Sequence[Region]) -> ScoreHistogram:
        regions, bins, shape = self._regions, self._bins, self._shape
        rows, slices = regions.without(self._measure, aside).rows, regions.slices
        sampling = self._measure.method.sampling
        terms = histogram_terms(rows, sampling, of_probabilities=bins.are_probabilities)
        place = {"period": regions.period_number, "bin": bins.key.value}

        def read(batch: pl.DataFrame) -> ScoreHistogram:
            numbering, positions = slices.numbering(batch)
            found = batch.with_columns(**terms, **place)
            own = {name: found[name].to_numpy() for name in terms}
            where = [found[name].to_numpy() for name in place]
            histogram = ScoreHistogram.zeros(own, (len(slices), *shape))
            for index, position in enumerate(positions):
                histogram.add((position[numbering.slice_of_rows(index)], *where), own)
            return histogram

        return regions.study.engine.gather(
            read, ScoreHistogram.merged, list(regions.study.inputs.sources)
        )
