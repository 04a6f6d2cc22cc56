"""Operating points: the best value of one rate among the thresholds that keep another in bounds."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from polars_binmetrics import _options
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._kernel.cumulative import CumulativeCounts
from polars_binmetrics._metrics import threshold
from polars_binmetrics._metrics.entry import Entry, Proportion
from polars_binmetrics._reductions.arithmetic import Sums, mask_unless
from polars_binmetrics._reductions.counts import Counts
from polars_binmetrics._reductions.swept import Swept

# A rate that sits on its limit must not miss it through rounding.
_SLACK = 1e-12


class Goal(NamedTuple):
    objective: Proportion
    limited: Proportion
    limit: float

    def merit(self, counts: Counts) -> Floats:
        """Return the objective, signed so that higher is better; NaN where the limit is broken."""
        meets = _signed(self.limited, self.limited(counts) - self.limit) >= -_SLACK
        return mask_unless(meets, _signed(self.objective, self.objective(counts)))


@dataclass(frozen=True, eq=False)
class OperatingPoint(Swept):
    goal: Goal = field(kw_only=True)


def _signed(rate: Proportion, value: Floats) -> Floats:
    return -value if rate == threshold.fpr else value


def _merits(steps: CumulativeCounts, goal: Goal) -> Floats:
    return goal.merit(Counts.at(steps))


def _best(objective: Proportion, limited: Proportion, option: str, limit: float) -> Swept:
    """Plan the best `objective` over all thresholds at which `limited` keeps to `limit`."""
    goal = Goal(objective, limited, _options.number(option, limit, 0, 1))
    name = f"best {goal}"

    def formula(sums: Sums) -> Floats:
        none = 0 * sums["positives"]
        nothing = Counts(none, none, sums["positives"], sums["negatives"])
        # Selecting nothing has no precision, yet it is what remains if no threshold has enough.
        unselected = objective(nothing) if limited == threshold.precision else goal.merit(nothing)
        return np.abs(np.fmax(sums[name], unselected))

    terms = {name: partial(_merits, goal=goal)}
    return OperatingPoint(terms, formula, combine="max", over_positives=True, goal=goal)


def recall_at_fpr(*, fpr: float) -> Swept:
    """Plan the sensitivity at a fixed specificity: the highest recall within `fpr`."""
    return _best(threshold.recall, threshold.fpr, "fpr", fpr)


def fpr_at_recall(*, recall: float) -> Swept:
    """Plan the lowest false-positive rate among the thresholds that reach `recall`."""
    return _best(threshold.fpr, threshold.recall, "recall", recall)


def precision_at_recall(*, recall: float) -> Swept:
    """Plan the interpolated precision: the highest among the thresholds that reach `recall`."""
    return _best(threshold.precision, threshold.recall, "recall", recall)


def recall_at_precision(*, precision: float) -> Swept:
    """Plan the highest recall among the thresholds that reach `precision`."""
    return _best(threshold.recall, threshold.precision, "precision", precision)


ENTRIES = (
    Entry(
        "recall_at_fpr",
        "ranking",
        "Highest recall within a limit on the false-positive rate.",
        recall_at_fpr,
        inference="operating point",
    ),
    Entry(
        "fpr_at_recall",
        "ranking",
        "Lowest false-positive rate that reaches a given recall.",
        fpr_at_recall,
        "lower",
        inference="operating point",
    ),
    Entry(
        "precision_at_recall",
        "ranking",
        "Highest precision that reaches a given recall.",
        precision_at_recall,
        inference="operating point",
    ),
    Entry(
        "recall_at_precision",
        "ranking",
        "Highest recall that keeps a given precision.",
        recall_at_precision,
        inference="operating point",
    ),
)
