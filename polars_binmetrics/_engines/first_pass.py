"""The first pass checks the rows, adds up each slice's sums and samples the scores."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_binmetrics._engines.ranges import SAMPLES_PER_PARTITION
from polars_binmetrics._engines.schedule import Schedule
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._study.slices import Slices, refuse_too_many


@dataclass(frozen=True, eq=False)
class FirstPass:
    """This holds what the first pass found in some rows. It merges with that of other rows."""

    slices: Slices
    sums: Floats
    """The sums have shape (n_terms, n_slices)."""
    samples: Sequence[pl.Series]
    """Each ranking has a random sample of its scores, drawn with replacement."""


def first_pass_of(schedule: Schedule, batch: pl.DataFrame, seed: Sequence[int]) -> FirstPass:
    numbering, random = schedule.numbering(batch), np.random.default_rng(seed)
    count = random.binomial(batch.height, SAMPLES_PER_PARTITION / schedule.budget.partition_rows)
    drawn = batch[random.integers(max(batch.height, 1), size=count)]
    samples = [
        drawn.filter(r.rows.kept).select(r.rows.score.expr).to_series() for r in schedule.rankings
    ]
    return FirstPass(numbering.slices, schedule.adder.sums(batch, numbering), samples)


def merged(schedule: Schedule, *parts: FirstPass) -> FirstPass:
    slices, positions = Slices.merged([part.slices for part in parts])
    count = len(slices) - sum(not slicing.keys for slicing in slices.slicings)
    refuse_too_many(count, schedule.most_slices, slices.slicings, slices.values)
    sums = np.zeros((len(parts[0].sums), len(slices)))
    for part, where in zip(parts, positions, strict=True):
        sums[:, where] += part.sums
    samples = zip(*(part.samples for part in parts), strict=True)
    return FirstPass(slices, sums, [pl.concat(drawn, rechunk=True) for drawn in samples])
