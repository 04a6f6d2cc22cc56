"""Metrics of the highest-scoring rows."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import inf

from polars_binmetrics import _options
from polars_binmetrics._errors import InvalidInput
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._kernel.cumulative import CumulativeCounts
from polars_binmetrics._metrics import threshold
from polars_binmetrics._metrics.entry import CountsFormula, Entry
from polars_binmetrics._reductions.arithmetic import Sums, share_or_zero
from polars_binmetrics._reductions.counts import Counts
from polars_binmetrics._reductions.swept import Swept


def within_cut(steps: CumulativeCounts, cut: Floats | float, quantity: str) -> Floats:
    """Return each step's part of a class's weight in the top `cut`; a tie counts pro rata."""
    size = steps.selected - steps.exclusive_selected
    room = (cut - steps.exclusive_selected).clip(0.0, None)
    return steps.at(quantity) * share_or_zero(room.clip(None, size), size)


def _taken(
    steps: CumulativeCounts, quantity: str, k: float | None, fraction: float | None
) -> Floats:
    """Return each step's true or false positives among the top `k` rows, or the top `fraction`."""
    return within_cut(steps, k or steps.size * (fraction or 0.0), quantity)


def _missed(steps: CumulativeCounts, k: float | None, fraction: float | None) -> Floats:
    """Return each step's false negatives: its positives outside the top rows."""
    return steps.at("tp") - _taken(steps, "tp", k, fraction)


def lift(counts: Counts) -> Floats:
    """Return the lift: precision over prevalence."""
    return threshold.precision(counts) / threshold.prevalence(counts)


def _at_top(formula: CountsFormula) -> Callable[..., Swept]:
    """Return the definition of a metric at k, such as precision@k, from its confusion matrix."""

    def define(*, k: float | None = None, fraction: float | None = None) -> Swept:
        if (k is None) == (fraction is None):
            raise InvalidInput("pass exactly one of k and fraction")
        if k is not None:
            k = _options.positive("k", k)
        else:
            fraction = _options.number("fraction", fraction, 0, 1, "(]")
        tp, fp, fn = (f"{cell} top {k} {fraction}" for cell in ("tp", "fp", "fn"))

        def from_sums(sums: Sums) -> Floats:
            return formula(Counts(sums[tp], sums[fp], sums[fn], sums["negatives"] - sums[fp]))

        terms = {
            tp: partial(_taken, quantity="tp", k=k, fraction=fraction),
            fp: partial(_taken, quantity="fp", k=k, fraction=fraction),
            fn: partial(_missed, k=k, fraction=fraction),
        }
        return Swept(terms, from_sums)

    return define


ENTRIES = (
    Entry(
        "precision_at_top",
        "ranking",
        "Share of the top rows that are positive.",
        _at_top(threshold.precision),
        needs="positives",
    ),
    Entry(
        "recall_at_top",
        "ranking",
        "Share of positives among the top rows, out of all positives.",
        _at_top(threshold.recall),
        needs="positives",
    ),
    Entry(
        "lift_at_top",
        "ranking",
        "Precision of the top rows over the base rate.",
        _at_top(lift),
        high=inf,
        needs="positives",
    ),
)
