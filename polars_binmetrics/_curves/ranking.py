"""The ROC and precision-recall curves, and the gains table."""

from __future__ import annotations

from math import inf

import numpy as np
import polars as pl

from polars_binmetrics._curves.points import Points, at_steps, curve, float_fields
from polars_binmetrics._kernel.arrays import lengths_of
from polars_binmetrics._kernel.cumulative import ScoredCounts
from polars_binmetrics._metrics import threshold
from polars_binmetrics._metrics.top import lift, within_cut
from polars_binmetrics._reductions.counts import Counts
from polars_binmetrics._rows.binary import Rows

# A cut that falls on the end of a step must not slip into the next one through rounding.
_CUT_SLACK = 1e-13
_ROC_ORIGIN = {"threshold": inf, "fpr": 0.0, "tpr": 0.0}


def roc_curve(rows: Rows, max_points: int | None) -> pl.Expr:
    """Return the ROC curve, with a point at each distinct score and one at the origin."""

    def read(steps: ScoredCounts) -> Points:
        cuts = steps.score.astype(np.float64)
        fields = {"threshold": cuts, "fpr": steps.rate("fp"), "tpr": steps.rate("tp")}
        return at_steps(steps, fields, max_points, _ROC_ORIGIN)

    return curve(rows, float_fields(*_ROC_ORIGIN), read)


def pr_curve(rows: Rows, max_points: int | None) -> pl.Expr:
    """Return the precision-recall curve, with a point at each distinct score."""

    def read(steps: ScoredCounts) -> Points:
        precision = threshold.precision(Counts.at(steps))
        fields = {"threshold": steps.score, "recall": steps.rate("tp"), "precision": precision}
        return at_steps(steps, fields, max_points)

    return curve(rows, float_fields("threshold", "recall", "precision"), read)


def gains_table(rows: Rows, bins: int, *, with_counts: bool) -> pl.Expr:
    """Return the cumulative gains and lift at `bins` equal shares of the rows."""

    def read(steps: ScoredCounts) -> Points:
        lengths = bins * (lengths_of(steps.offsets) > 0)
        filled = np.flatnonzero(lengths)
        groups, fractions = filled.repeat(bins), np.tile(np.arange(1, bins + 1) / bins, len(filled))
        cuts = fractions * (steps.group_total("tp") + steps.group_total("fp"))[groups]
        reached = steps.search(steps.selected, groups, cuts * (1 - _CUT_SLACK))
        last = steps.spans(reached, reached)
        tp, fp = (
            last.exclusive(quantity) + within_cut(last, cuts, quantity) for quantity in ("tp", "fp")
        )
        counts = Counts(tp, fp, (last.total("tp") - tp).clip(0), (last.total("fp") - fp).clip(0))
        fields = {
            "fraction": fractions,
            "threshold": steps.score[reached],
            "precision": threshold.precision(counts),
            "recall": threshold.recall(counts),
            "lift": lift(counts),
        }
        if with_counts:
            size = np.broadcast_to(last.size / bins, cuts.shape)
            hits, misses = (
                np.diff(m.reshape(-1, bins), prepend=0.0).ravel().clip(0) for m in (tp, fp)
            )
            rate = hits / (hits + misses)
            fields |= {"n": size, "n_positive": np.minimum(hits, size), "positive_rate": rate}
        return Points(lengths, fields)

    names = ["fraction", "threshold", "precision", "recall", "lift"]
    names += ["n", "n_positive", "positive_rate"] if with_counts else []
    return curve(rows, float_fields(*names), read)
