"""Areas and gaps of the ROC and precision-recall curves.

Areas sum what the curve falls short by, so a perfect ranking sums zeros and scores exactly 1.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import inf

from polars_binmetrics import _options
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._kernel.cumulative import CumulativeCounts
from polars_binmetrics._metrics.entry import Entry
from polars_binmetrics._reductions.arithmetic import (
    Sums,
    finite_log,
    one_if_any,
    share_or_zero,
)
from polars_binmetrics._reductions.bins import MAX_BINS, keras_binning
from polars_binmetrics._reductions.pairs import misordered
from polars_binmetrics._reductions.swept import Swept
from polars_binmetrics._rows.binary import within_unit_interval


def _area(name: str, shortfall: Callable[[CumulativeCounts], Floats]) -> Swept:
    """Plan an area under a curve, as 1 minus the positives' mean distance from its top."""
    return Swept(
        {name: shortfall},
        lambda sums: (sums["positives"] - sums[name]) / sums["positives"],
        over_positives=True,
    )


def _if_both_classes(value: Floats, sums: Sums) -> Floats:
    return value * one_if_any(sums["positives"]) * one_if_any(sums["negatives"])


def roc_auc() -> Swept:
    """Plan the area under the ROC curve, as the Mann-Whitney statistic with ties counting half."""
    return _area("misordered", misordered)


def gini() -> Swept:
    """Plan the Gini coefficient, or Somers' D: 2 * AUC - 1."""
    auc = roc_auc()
    return replace(auc, formula=lambda sums: 2 * auc.formula(sums) - 1)


def _area_above_roc(steps: CumulativeCounts, low: float, high: float) -> Floats:
    """Return each step's area above the ROC curve between two false-positive rates."""
    # The strip of a step's positives reaches from `low` to the curve, or to `high`.
    start, end = steps.exclusive_rate("fp"), steps.rate("fp")
    left, right = start.clip(low, high), end.clip(low, high)
    beyond = (end - high).clip(0.0, None) - (start - high).clip(0.0, None)
    sloped = (right - left) * (right - left) / 2 + beyond * (right - left)
    width: Floats = left - low + share_or_zero(sloped, end - start)
    return steps.at("tp") * width


def partial_auc(*, max_fpr: float, min_fpr: float = 0.0, standardize: bool = True) -> Swept:
    """Plan the partial AUC, by default with McClish's (1989) standardisation."""
    high = _options.number("max_fpr", max_fpr, 0, 1, "(]")
    low = _options.number("min_fpr", min_fpr, 0, high, "[)")
    _options.flag("standardize", standardize)
    name = f"above roc {low} {high}"

    def formula(sums: Sums) -> Floats:
        mean = _if_both_classes(sums[name] / sums["positives"], sums)
        shortfall: Floats = mean.clip(0.0, high - low)
        if not standardize:
            return (high - low) - shortfall
        shortfall_by_chance = (high - low) * (1 - (low + high) / 2)
        return 1 - shortfall / (2 * shortfall_by_chance)

    limits = None if standardize else (0.0, high - low)
    terms = {name: partial(_area_above_roc, low=low, high=high)}
    return Swept(terms, formula, over_positives=True, limits=limits)


def _false_discovery_rate(steps: CumulativeCounts) -> Floats:
    """Return 1 - precision at each distinct score, or 0 where nothing is selected."""
    return share_or_zero(steps.inclusive("fp"), steps.selected)


def _above_pr_steps(steps: CumulativeCounts) -> Floats:
    """Return each step's area above the precision-recall curve, by the rectangle rule, times P."""
    return steps.at("tp") * _false_discovery_rate(steps)


def _above_pr_lines(steps: CumulativeCounts) -> Floats:
    """Return each step's area above the precision-recall curve, by the trapezoid rule, times P."""
    previous = share_or_zero(steps.exclusive("fp"), steps.exclusive_selected)
    return steps.at("tp") * (previous + _false_discovery_rate(steps)) / 2


def average_precision() -> Swept:
    """Plan average precision: the step-wise area under the precision-recall curve."""
    return _area("above pr steps", _above_pr_steps)


def pr_auc() -> Swept:
    """Plan the area under the precision-recall curve by the trapezoid rule."""
    return _area("above pr lines", _above_pr_lines)


def _interpolated_pr_shortfall(steps: CumulativeCounts) -> Floats:
    """Integrate 1 - precision over each step, as Davis and Goadrich (2006) interpolate it.

    Both counts are linear in the number selected, so the integral is exact.
    """
    tp, fp = steps.at("tp"), steps.at("fp")
    fp_slope = share_or_zero(fp, tp + fp)
    fp_intercept = steps.exclusive("fp") - fp_slope * steps.exclusive_selected
    growth = finite_log(steps.selected) - finite_log(steps.exclusive_selected)
    return share_or_zero(tp, tp + fp) * (fp + fp_intercept * growth)


def keras_auc(*, curve: str = "ROC", num_thresholds: int = 200) -> Swept:
    """Plan the ROC or precision-recall area on Keras' evenly spaced thresholds."""
    _options.choice("curve", curve, ("ROC", "PR"))
    binning = keras_binning(_options.whole_number("num_thresholds", num_thresholds, 2, MAX_BINS))
    shortfall = misordered if curve == "ROC" else _interpolated_pr_shortfall
    return replace(
        _area(f"above {curve} {binning.key}", shortfall),
        binning=binning,
        over_positives=False,
        checks=(
            within_unit_interval(
                "keras_auc needs probabilities, so apply a sigmoid or use roc_auc"
            ),
        ),
    )


def _tpr_lead(steps: CumulativeCounts) -> Floats:
    """Return TPR - FPR at each step. Its maximum is a one-sided Kolmogorov-Smirnov statistic."""
    return steps.rate("tp") - steps.rate("fp")


def _fpr_lead(steps: CumulativeCounts) -> Floats:
    """Return FPR - TPR just above each step, for the other one-sided statistic."""
    return steps.exclusive_rate("fp") - steps.exclusive_rate("tp")


def ks() -> Swept:
    """Plan the two-sample Kolmogorov-Smirnov statistic of the classes' scores."""
    # The gap peaks just after some positives, and bottoms out just before some.
    return Swept(
        {"tpr lead": _tpr_lead, "fpr lead": _fpr_lead},
        lambda sums: _if_both_classes(sums["tpr lead"].clip(sums["fpr lead"], None), sums),
        combine="max",
        over_positives=True,
    )


ENTRIES = (
    Entry(
        "roc_auc",
        "ranking",
        "Chance that a positive outranks a negative.",
        roc_auc,
        inference="concordance",
        min_difference=0.02,  # On a large frame any gap is significant.
    ),
    Entry(
        "gini",
        "ranking",
        "ROC AUC rescaled so that chance is 0.",
        gini,
        low=-1.0,
        inference="concordance",
    ),
    Entry(
        "partial_auc",
        "ranking",
        "ROC area between two false-positive rates.",
        partial_auc,
        low=-inf,
    ),
    Entry(
        "average_precision",
        "ranking",
        "Mean precision at the rank of each positive.",
        average_precision,
        inference="mean precision",
    ),
    Entry("pr_auc", "ranking", "Trapezoid area under the precision-recall curve.", pr_auc),
    Entry("keras_auc", "ranking", "ROC or PR area on Keras' grid of thresholds.", keras_auc),
    Entry(
        "ks",
        "ranking",
        "Largest gap between the two classes' score distributions.",
        ks,
        inference="untested",
    ),
)
