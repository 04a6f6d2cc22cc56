"""Areas and gaps of the ROC and precision-recall curves.

Areas sum what the curve falls short by, so a perfect ranking sums zeros and scores exactly 1.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from math import inf

from polars_binmetrics import _options
from polars_binmetrics._metrics.entry import Concordance, Entry, Untested
from polars_binmetrics._reductions.arithmetic import (
    Sums,
    Value,
    finite_log,
    one_if_any,
    share_or_zero,
)
from polars_binmetrics._reductions.bins import MAX_BINS, keras_binning
from polars_binmetrics._reductions.pairs import misordered
from polars_binmetrics._reductions.steps import Steps, Swept


def _area(name: str, shortfall: Callable[[Steps], Value]) -> Swept:
    """1 minus the mean shortfall of a positive."""
    return Swept(
        {name: shortfall}, lambda sums: (sums["positives"] - sums[name]) / sums["positives"]
    )


def _if_both_classes(value: Value, sums: Sums) -> Value:
    return value * one_if_any(sums["positives"]) * one_if_any(sums["negatives"])


def roc_auc() -> Swept:
    return _area("misordered", misordered)


def gini() -> Swept:
    auc = roc_auc()
    return replace(auc, formula=lambda sums: 2 * auc.formula(sums) - 1)


def partial_auc(*, max_fpr: float, min_fpr: float = 0.0, standardize: bool = True) -> Swept:
    high = _options.number("max_fpr", max_fpr, 0, 1, "(]")
    low = _options.number("min_fpr", min_fpr, 0, high, "[)")
    _options.flag("standardize", standardize)
    name = f"above roc {low} {high}"

    def area_above_curve(steps: Steps) -> Value:
        start, end = steps.rate_above("fp"), steps.rate("fp")
        left, right = start.clip(low, high), end.clip(low, high)
        progress = share_or_zero((left + right) / 2 - start, end - start)
        missed = steps.total("tp") - steps.above("tp") - steps.at("tp") * progress.clip(0.0, 1.0)
        return (right - left) * missed

    def formula(sums: Sums) -> Value:
        shortfall = _if_both_classes(sums[name] / sums["positives"], sums).clip(0.0, high - low)
        if not standardize:
            return (high - low) - shortfall
        shortfall_by_chance = (high - low) * (1 - (low + high) / 2)
        return 1 - shortfall / (2 * shortfall_by_chance)

    return Swept({name: area_above_curve}, formula)


def _false_discovery_rate(steps: Steps) -> Value:
    return share_or_zero(steps.through("fp"), steps.selected)


def average_precision() -> Swept:
    return _area("above pr steps", lambda steps: steps.at("tp") * _false_discovery_rate(steps))


def pr_auc() -> Swept:
    def trapezoid(steps: Steps) -> Value:
        previous = share_or_zero(steps.above("fp"), steps.selected_above)
        return steps.at("tp") * (previous + _false_discovery_rate(steps)) / 2

    return _area("above pr lines", trapezoid)


def _interpolated_pr_shortfall(steps: Steps) -> Value:
    """The exact integral of 1 - precision, with both counts linear in the number selected."""
    tp, fp = steps.at("tp"), steps.at("fp")
    fp_slope = share_or_zero(fp, tp + fp)
    fp_intercept = steps.above("fp") - fp_slope * steps.selected_above
    growth = finite_log(steps.selected) - finite_log(steps.selected_above)
    return share_or_zero(tp, tp + fp) * (fp + fp_intercept * growth)


def keras_auc(*, curve: str = "ROC", num_thresholds: int = 200) -> Swept:
    _options.choice("curve", curve, ("ROC", "PR"))
    binning = keras_binning(_options.whole_number("num_thresholds", num_thresholds, 2, MAX_BINS))
    shortfall = misordered if curve == "ROC" else _interpolated_pr_shortfall
    return replace(
        _area(f"above {curve} {binning.key}", shortfall),
        binning=binning,
        unit_interval_remedy="keras_auc needs probabilities, so apply a sigmoid or use roc_auc",
    )


def ks() -> Swept:
    return Swept(
        {"largest gap": lambda steps: abs(steps.rate("tp") - steps.rate("fp"))},
        lambda sums: _if_both_classes(sums["largest gap"], sums),
        combine="max",
    )


ENTRIES = (
    Entry(
        "roc_auc",
        "ranking",
        "Chance that a positive outranks a negative.",
        roc_auc,
        inference=Concordance(),
    ),
    Entry(
        "gini",
        "ranking",
        "ROC AUC rescaled so that chance is 0.",
        gini,
        low=-1.0,
        inference=Concordance(),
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
    ),
    Entry("pr_auc", "ranking", "Trapezoid area under the precision-recall curve.", pr_auc),
    Entry("keras_auc", "ranking", "ROC or PR area on Keras' grid of thresholds.", keras_auc),
    Entry(
        "ks",
        "ranking",
        "Largest gap between the two classes' score distributions.",
        ks,
        inference=Untested(),
    ),
)
