"""Measure how much the reference knows of each period's rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from polars_binmetrics._audits.drift.bins import bins_of
from polars_binmetrics._audits.drift.counts import InputCounts
from polars_binmetrics._kernel.arrays import Floats, Integers
from polars_binmetrics._reductions.arithmetic import fill_nan
from polars_binmetrics._residuals.features import SkippedFeature
from polars_binmetrics._rows.binary import Rows
from polars_binmetrics._study.parts import values_at
from polars_binmetrics._study.slicings import Key
from polars_binmetrics._study.study import Study


class Familiarity(NamedTuple):
    """Arrays have an entry for each part: one period of one slice."""

    unfamiliar: Floats
    """The share of rows with an input that lies outside all that the reference held."""
    size_ratio: Floats
    """The part's effective size, over that of the reference's rows when weighted to be like it."""

    @classmethod
    def of(
        cls, study: Study, reference: Study, at: Integers, keys: Sequence[Key], rows: Rows
    ) -> Familiarity:
        """Compare `study`'s parts with the slices of `reference` that they are `at`.

        Importance weights cut a sample's effective size by 1 plus the chi-squared divergence (Kong
        1992). That of the input which moved most stands for all.
        """
        inputs = [b for b in bins_of(reference, keys) if not isinstance(b, SkippedFeature)]
        ours = InputCounts.of(study, inputs, rows.with_unlabelled().kept)
        theirs = InputCounts.of(reference, inputs, rows.kept)
        size, other_size = ours.effective, values_at(theirs.effective, at)
        divergence = np.zeros(len(size))
        for bins, own, other in zip(inputs, ours.by_bin, theirs.by_bin, strict=True):
            share = bins.extrapolated(own / ours.weight[:, None])
            count = (
                values_at(bins.held_out(other / theirs.weight[:, None]), at) * other_size[:, None]
            )
            found = (share**2 / (count + 0.5)).sum(axis=1) * other_size - 1
            by_chance = ((share > 0).sum(axis=1) - 1) * (1 / size + 1 / other_size)
            divergence = np.maximum(divergence, fill_nan(found - by_chance, 0.0))
        return cls(ours.unseen[:, -1] / ours.weight, size / other_size * (1 + divergence))
