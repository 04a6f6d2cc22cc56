"""Operating points: the best value of one rate among the thresholds that keep another in bounds."""

from __future__ import annotations

from functools import partial

import numpy as np

from polars_binmetrics import _options
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._kernel.steps import Steps
from polars_binmetrics._metrics import threshold
from polars_binmetrics._metrics.entry import Entry, Proportion
from polars_binmetrics._reductions.arithmetic import Sums, only_if
from polars_binmetrics._reductions.counts import Counts
from polars_binmetrics._reductions.swept import Swept

# A rate that sits on its limit must not miss it through rounding.
_SLACK = 1e-12


def _merit(rate: Proportion, value: Floats) -> Floats:
    """Higher is better."""
    return -value if rate == threshold.fpr else value


def _qualifying(counts: Counts, objective: Proportion, limited: Proportion, limit: float) -> Floats:
    meets = _merit(limited, limited(counts) - limit) >= -_SLACK
    return only_if(meets, _merit(objective, objective(counts)))


def _at_steps(steps: Steps, objective: Proportion, limited: Proportion, limit: float) -> Floats:
    return _qualifying(Counts.at(steps), objective, limited, limit)


def _best(objective: Proportion, limited: Proportion, option: str, given: float) -> Swept:
    limit = _options.number(option, given, 0, 1)
    name = f"best {objective} at {option} {limit}"

    def formula(sums: Sums) -> Floats:
        none = 0 * sums["positives"]
        nothing = Counts(none, none, sums["positives"], sums["negatives"])
        # Selecting nothing has no precision, yet it is what remains if no threshold has enough.
        unselected = (
            objective(nothing)
            if limited == threshold.precision
            else _qualifying(nothing, objective, limited, limit)
        )
        return np.abs(np.fmax(sums[name], unselected))

    term = partial(_at_steps, objective=objective, limited=limited, limit=limit)
    return Swept({name: term}, formula, combine="max", over_positives=True)


def recall_at_fpr(*, fpr: float) -> Swept:
    return _best(threshold.recall, threshold.fpr, "fpr", fpr)


def fpr_at_recall(*, recall: float) -> Swept:
    return _best(threshold.fpr, threshold.recall, "recall", recall)


def precision_at_recall(*, recall: float) -> Swept:
    return _best(threshold.precision, threshold.recall, "recall", recall)


def recall_at_precision(*, precision: float) -> Swept:
    return _best(threshold.recall, threshold.precision, "precision", precision)


ENTRIES = (
    Entry(
        "recall_at_fpr",
        "ranking",
        "Highest recall within a limit on the false-positive rate.",
        recall_at_fpr,
    ),
    Entry(
        "fpr_at_recall",
        "ranking",
        "Lowest false-positive rate that reaches a given recall.",
        fpr_at_recall,
        "lower",
    ),
    Entry(
        "precision_at_recall",
        "ranking",
        "Highest precision that reaches a given recall.",
        precision_at_recall,
    ),
    Entry(
        "recall_at_precision",
        "ranking",
        "Highest recall that keeps a given precision.",
        recall_at_precision,
    ),
)
