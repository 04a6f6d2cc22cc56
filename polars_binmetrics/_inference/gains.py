"""The sums of DeLong's paired test for many models, each against the same misplacements."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from polars_binmetrics._inference.placements import PAIRED, PairedSweep, placements_of
from polars_binmetrics._kernel.arrays import (
    Floats,
    Integers,
    group_sums,
    lengths_of,
    offsets_of,
    per_element,
)
from polars_binmetrics._kernel.ranking import Ranked
from polars_binmetrics._reductions.arithmetic import Sums
from polars_binmetrics._reductions.swept import CLASS_TOTALS


def misplaced(ranked: Ranked, threads: int) -> Floats:
    """Each row's misplacement, rounded as in `gains_over`, so that a twin gains exactly 0."""
    if ranked.sample.weight is not None:
        return placements_of(ranked, threads)
    found = np.zeros(len(ranked.sample.positive))
    for _, rows, _, values in _by_class(ranked):
        found[rows] = values
    return found


def gains_over(theirs: Floats, ranked: Ranked, sweep: PairedSweep) -> Sums:
    if ranked.sample.weight is not None:
        return sweep.against(ranked, theirs, 1)
    sums = {}
    for label, rows, offsets, values in _by_class(ranked):
        gain = np.subtract(theirs.take(rows), values, out=values)
        if label == "tp":
            sums["gain"] = group_sums(gain, offsets)
        sums[CLASS_TOTALS[label]] = lengths_of(offsets).astype(np.float64)
        sums[f"{label} qxx"] = group_sums(np.square(gain, out=gain), offsets)
    return {PAIRED + name: found for name, found in sums.items()}


def _by_class(ranked: Ranked) -> Iterator[tuple[str, Integers, Integers, Floats]]:
    """A class's rows, their groups' offsets and their misplacements, if no row has a weight.

    A position then counts the rows above it, which is several times faster than a sweep.
    """
    for label, is_member in (("tp", ranked.positive), ("fp", ~ranked.positive)):
        positions = np.flatnonzero(is_member)
        offsets = positions.searchsorted(ranked.offsets)
        if ranked.tied is None or not ranked.tied.any():
            others_above = np.arange(len(positions), dtype=np.float64)
            np.subtract(positions, others_above, out=others_above)
        else:
            edges = np.flatnonzero(np.concatenate([[True], ~ranked.tied, [True]]))
            members = offsets_of(is_member).take(edges)
            others = edges - members
            others_above = ((others[:-1] + others[1:]) / 2).repeat(lengths_of(members))
        bounds = ranked.offsets - offsets
        # A positive is misplaced by the negatives above it, a negative by the positives below.
        others_above -= per_element(bounds[:-1] if label == "tp" else bounds[1:], offsets)
        others_above /= per_element(lengths_of(bounds) * (1 if label == "tp" else -1), offsets)
        yield label, ranked.rows.take(positions), offsets, others_above
