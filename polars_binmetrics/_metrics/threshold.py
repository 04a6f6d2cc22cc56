"""Metrics of the confusion matrix."""

from __future__ import annotations

from math import inf

import numpy as np

from polars_binmetrics import _options
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._metrics.entry import (
    CountsFormula,
    Direction,
    Entry,
    Kind,
    Needs,
    Proportion,
)
from polars_binmetrics._reductions.arithmetic import quotient
from polars_binmetrics._reductions.counts import Counts

accuracy = Proportion(("tp", "tn"), ("fp", "fn"))
precision = Proportion(("tp",), ("fp",))
recall = Proportion(("tp",), ("fn",))
specificity = Proportion(("tn",), ("fp",))
npv = Proportion(("tn",), ("fn",))
fpr = Proportion(("fp",), ("tn",))
fnr = Proportion(("fn",), ("tp",))
jaccard = Proportion(("tp",), ("fp", "fn"))
selection_rate = Proportion(("tp", "fp"), ("fn", "tn"))
prevalence = Proportion(("tp", "fn"), ("fp", "tn"))


def youden_j(counts: Counts) -> Floats:
    """Return Youden's (1950) J: sensitivity + specificity - 1."""
    return recall(counts) - fpr(counts)


def mcc(counts: Counts) -> Floats:
    """Return Matthews' (1975) correlation coefficient, the phi coefficient of the matrix."""
    # MCC is the geometric mean of informedness and markedness, which share a sign. As rates they
    # cannot overflow, and a perfect classifier gets exactly 1.
    informedness = youden_j(counts)
    markedness = precision(counts) + npv(counts) - 1
    return np.sign(informedness) * np.sqrt(abs(informedness * markedness))


def cohen_kappa(counts: Counts) -> Floats:
    """Return Cohen's (1960) kappa between prediction and label."""
    tp, fp, fn, tn = counts.shares()
    return 2 * (tp * tn - fp * fn) / ((tp + fp) * (fp + tn) + (tp + fn) * (fn + tn))


def f_beta(*, beta: float) -> CountsFormula:
    """Return the F-beta score (van Rijsbergen, 1979) as a function of the confusion matrix."""
    squared = _options.number("beta", beta, 0, 1e100, "(]") ** 2

    def formula(counts: Counts) -> Floats:
        hits = (1 + squared) * counts.tp
        return hits / (hits + squared * counts.fn + counts.fp)

    return formula


def expected_cost(*, cost_fp: float, cost_fn: float) -> CountsFormula:
    """Return the mean misclassification cost as a function of the confusion matrix."""
    per_fp = _options.non_negative("cost_fp", cost_fp)
    per_fn = _options.non_negative("cost_fn", cost_fn)
    return lambda counts: (per_fp * counts.fp + per_fn * counts.fn) / counts.total


def _proportion(
    name: str,
    summary: str,
    share: Proportion,
    needs: Needs,
    direction: Direction = "higher",
    kind: Kind = "threshold",
) -> Entry:
    return Entry(name, kind, summary, lambda: share, direction, needs=needs, inference="proportion")


ENTRIES = (
    _proportion("accuracy", "Share of rows classified correctly.", accuracy, "rows"),
    Entry(
        "balanced_accuracy",
        "threshold",
        "Mean of recall and specificity.",
        lambda: lambda counts: (recall(counts) + specificity(counts)) / 2,
    ),
    _proportion("precision", "Share of selected rows that are positive.", precision, "positives"),
    _proportion("recall", "Share of positives that are selected.", recall, "positives"),
    _proportion("specificity", "Share of negatives that are rejected.", specificity, "negatives"),
    _proportion("npv", "Share of rejected rows that are negative.", npv, "negatives"),
    _proportion("fpr", "Share of negatives that are selected.", fpr, "negatives", "lower"),
    _proportion("fnr", "Share of positives that are rejected.", fnr, "positives", "lower"),
    Entry(
        "f1",
        "threshold",
        "Harmonic mean of precision and recall.",
        lambda: f_beta(beta=1),
        needs="positives",
    ),
    Entry(
        "f_beta",
        "threshold",
        "F score in which recall counts beta times as much as precision.",
        f_beta,
        needs="positives",
    ),
    Entry(
        "g_mean",
        "threshold",
        "Geometric mean of recall and specificity.",
        lambda: lambda counts: np.sqrt(recall(counts) * specificity(counts)),
    ),
    Entry(
        "mcc",
        "threshold",
        "Correlation of prediction and label.",
        lambda: mcc,
        low=-1.0,
        from_shares=True,
    ),
    Entry(
        "cohen_kappa",
        "threshold",
        "Agreement with the label beyond chance.",
        lambda: cohen_kappa,
        low=-1.0,
    ),
    Entry("youden_j", "threshold", "Recall minus false-positive rate.", lambda: youden_j, low=-1.0),
    _proportion("jaccard", "Overlap of the selected and the positive rows.", jaccard, "positives"),
    Entry(
        "positive_likelihood_ratio",
        "threshold",
        "Factor by which being selected multiplies the odds of a positive.",
        lambda: lambda counts: quotient(recall(counts), fpr(counts)),
        high=inf,
    ),
    Entry(
        "negative_likelihood_ratio",
        "threshold",
        "Factor by which being rejected multiplies the odds of a positive.",
        lambda: lambda counts: quotient(fnr(counts), specificity(counts)),
        "lower",
        high=inf,
    ),
    _proportion("selection_rate", "Share of rows selected.", selection_rate, "rows", "none"),
    Entry(
        "expected_cost",
        "threshold",
        "Mean cost of the errors per row.",
        expected_cost,
        "lower",
        high=inf,
        needs="rows",
    ),
    _proportion(
        "prevalence", "Share of rows that are positive.", prevalence, "rows", "none", "label"
    ),
)
