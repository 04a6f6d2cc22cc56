"""DeLong's placement values, which give the AUC and its variance.

A row's placement value is the share of the other class that it is wrongly ordered against, with
ties counting half. That is 1 minus the value of DeLong, DeLong and Clarke-Pearson (1988), so each
class's mean is 1 - AUC, and a perfect ranking gives exactly 0. A step is a group's distinct score.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from polars_binmetrics._kernel.arrays import Floats, Integers, per_element
from polars_binmetrics._kernel.cumulative import CumulativeCounts
from polars_binmetrics._kernel.sweep import SweptCounts


class ClassPlacements(NamedTuple):
    """The placement values of one class's rows, in ranked order."""

    label: str
    rows: Integers
    """Each row's position in the sample."""
    offsets: Integers
    """Where each group's rows start."""
    values: Floats


def positives_placement(steps: CumulativeCounts) -> Floats:
    """Return the placement value of a positive at each step, of shape (n_steps,)."""
    return (steps.inclusive("fp") + steps.exclusive("fp")) / (2 * steps.total("fp"))


def negatives_placements(steps: CumulativeCounts) -> tuple[Floats, Floats, Floats]:
    """Return the placement values of a negative just above, at and just below each step."""
    # Subtracting before dividing leaves exactly 0 below the last positive.
    total = steps.total("tp")
    above, below = (total - steps.exclusive("tp")) / total, (total - steps.inclusive("tp")) / total
    return above, (above + below) / 2, below


def row_placements(steps: SweptCounts) -> Floats:
    """Return each row's placement value in ranked order, of shape (n_rows,)."""
    total, (_, at, below) = steps.running("tp").total, negatives_placements(steps)
    first = (total - steps.carried("tp")) / total
    return steps.rows.per_row(positives_placement(steps), (first, at, below))


def class_placements(steps: SweptCounts) -> Iterator[ClassPlacements]:
    """Yield `row_placements` for the positives, then for the negatives.

    Without weights or ties, a row's position counts the other class's rows above it, which gives
    the same bits faster.
    """
    ranked = steps.rows.ranked
    by_step = None if _has_no_weights_or_ties(steps) else row_placements(steps)
    for label, other, is_member in (("tp", "fp", ranked.positive), ("fp", "tp", ~ranked.positive)):
        positions, offsets = np.flatnonzero(is_member), steps.rows.classes[label].offsets
        if by_step is not None:
            values = by_step.take(positions)
        else:
            total = steps.running(other).total
            start = steps.rows.classes[other].offsets[:-1] - steps.carried(other)
            values = np.arange(len(positions), dtype=np.float64)
            if label == "tp":  # the negatives above
                np.subtract(positions, values, out=values)
                values -= per_element(start, offsets)
            else:  # the positives below
                values -= positions
                values += per_element(start + total, offsets)
            values /= per_element(total, offsets)
        yield ClassPlacements(label, ranked.rows.take(positions), offsets, values)


def store_placements(steps: SweptCounts, out: Floats) -> None:
    """Write each row's placement value to its position in the sample, in `out`."""
    if _has_no_weights_or_ties(steps):
        for placements in class_placements(steps):
            out[placements.rows] = placements.values
    else:
        out[steps.rows.ranked.rows] = row_placements(steps)


def misordered(steps: CumulativeCounts) -> Floats:
    """Return each step's positives times their placement value, which sum to P * (1 - AUC)."""
    return steps.at("tp") * positives_placement(steps)


def _has_no_weights_or_ties(steps: SweptCounts) -> bool:
    return steps.rows.ranked.sample.weight is None and steps.rows.ranked.tied is None
