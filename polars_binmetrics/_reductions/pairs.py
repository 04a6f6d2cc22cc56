"""Misordered pairs, which give the AUC.

A row's misplacement is the share of the other class that it is wrongly ordered against, ties
counting half. Each class's mean misplacement is 1 - AUC.
"""

from __future__ import annotations

from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._kernel.cumulative import CumulativeCounts
from polars_binmetrics._kernel.sweep import SweptCounts


def positives_placement(steps: CumulativeCounts) -> Floats:
    return (steps.inclusive("fp") + steps.exclusive("fp")) / (2 * steps.total("fp"))


def negatives_placements(steps: CumulativeCounts) -> tuple[Floats, Floats, Floats]:
    """Of a negative just above each step, at it, and just below it."""
    # Subtracting before dividing leaves exactly 0 below the last positive.
    total = steps.total("tp")
    above, below = (total - steps.exclusive("tp")) / total, (total - steps.inclusive("tp")) / total
    return above, (above + below) / 2, below


def row_placements(steps: SweptCounts) -> Floats:
    """In ranked order."""
    total, (_, at, below) = steps.running("tp").total, negatives_placements(steps)
    first = (total - steps.carried("tp")) / total
    return steps.rows.per_row(positives_placement(steps), (first, at, below))


def misordered(steps: CumulativeCounts) -> Floats:
    """Positives, each weighted by its misplacement."""
    return steps.at("tp") * positives_placement(steps)
