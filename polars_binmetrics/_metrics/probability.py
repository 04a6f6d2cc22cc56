"""Metrics that read the score as a probability."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import inf

import numpy as np

from polars_binmetrics import _options
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._kernel.cumulative import CumulativeCounts
from polars_binmetrics._metrics.entry import Entry
from polars_binmetrics._reductions.aggregation import Plan
from polars_binmetrics._reductions.arithmetic import Sums, quotient
from polars_binmetrics._reductions.bins import (
    IntoBins,
    Strategy,
    bin_count,
    calibration_binning,
    calibration_bins,
    fixed_edges,
)
from polars_binmetrics._reductions.sums import (
    NEGATIVE_WEIGHT_SUM,
    POSITIVE_WEIGHT_SUM,
    WEIGHT_SUM,
    Summed,
    Term,
)
from polars_binmetrics._reductions.swept import Swept
from polars_binmetrics._rows.binary import AnyRows, Check, within_unit_interval
from polars_binmetrics._rows.elementwise import Values, as_number, log

DEFAULT_EPS = 2**-52
NEEDS_PROBABILITIES = (
    within_unit_interval(
        "this metric needs probabilities, so apply a sigmoid to logits or use a ranking metric"
    ),
)
_SCORE_SUMS = ("tp*score", "fp*score")
# Each streamed bin is one more pass over the rows; past this many, one sort is cheaper.
MAX_STREAMED_BINS = 32


def expected_positives(counts: CumulativeCounts) -> Floats:
    """Return the weighted sum of the scores at each distinct score, or in each bin."""
    first, second = map(counts.at, _SCORE_SUMS)
    return first + second


def _miscalibration(counts: CumulativeCounts) -> Floats:
    return abs(counts.at("tp") - expected_positives(counts))


def checked_eps(eps: object) -> float:
    return _options.number("eps", eps, 0, 0.5, "[)")


def surprise(true_class_probability: Values, eps: float) -> Values:
    """Return each row's log loss, -log p, with p clipped to [eps, 1 - eps]."""
    return -log(true_class_probability.clip(eps, 1 - eps))


def mean_of(
    name: str, loss: Callable[[AnyRows], Values], checks: tuple[Check, ...] = NEEDS_PROBABILITIES
) -> Summed:
    """Return the plan of a per-row loss's weighted mean."""
    terms = {name: Term(loss, on_arrays=True, keeps_nulls=True)}
    mean = Summed(terms, lambda means: means[name])
    return Summed(
        {**terms, **WEIGHT_SUM}, lambda sums: sums[name] / sums["weight_sum"], checks, mean
    )


def _residual(rows: AnyRows) -> Values:
    return as_number(rows.positive) - rows.probability


def log_loss(*, eps: float = DEFAULT_EPS) -> Summed:
    """Plan the mean negative log-likelihood, or cross-entropy."""
    eps = checked_eps(eps)

    def loss(rows: AnyRows) -> Values:
        # The score of a positive and 1 less that of a negative, to the bit, without a branch.
        return surprise(abs(as_number(rows.negative) - rows.probability), eps)

    return mean_of(f"log loss {eps}", loss)


def brier() -> Summed:
    """Plan the Brier (1950) score, the mean squared error of the probability."""
    return mean_of("squared error", lambda rows: _residual(rows) ** 2)


def _over_base_rate(loss: Summed, base_rate_loss: Callable[[Floats, Floats], Floats]) -> Summed:
    """Divide a loss by that of always predicting the group's base rate."""

    def formula(sums: Sums) -> Floats:
        shares = (
            sums[name] / sums["weight_sum"] for name in (*POSITIVE_WEIGHT_SUM, *NEGATIVE_WEIGHT_SUM)
        )
        return quotient(loss.formula(sums), base_rate_loss(*shares))

    return Summed(
        {**loss.terms, **POSITIVE_WEIGHT_SUM, **NEGATIVE_WEIGHT_SUM}, formula, NEEDS_PROBABILITIES
    )


def _skill(relative_loss: Summed) -> Summed:
    return replace(relative_loss, formula=lambda sums: 1 - relative_loss.formula(sums))


def normalized_entropy() -> Summed:
    """Plan the normalized entropy (He et al. 2014): log loss over the base rate's entropy."""
    return _over_base_rate(log_loss(), lambda yes, no: -(yes * np.log(yes) + no * np.log(no)))


def d2_log_loss() -> Summed:
    """Plan the share of deviance explained, which is McFadden's (1974) pseudo R-squared."""
    return _skill(normalized_entropy())


def d2_brier() -> Summed:
    """Plan the Brier skill score, with the base rate as the reference forecast."""
    return _skill(_over_base_rate(brier(), lambda yes, no: yes * no))


def observed_expected_ratio() -> Summed:
    """Plan calibration in the large, as observed over expected positives."""
    expected = Term(lambda rows: rows.probability, is_divisor=True, on_arrays=True)
    return Summed(
        {**POSITIVE_WEIGHT_SUM, "expected": expected},
        lambda sums: quotient(sums["positive_weight_sum"], sums["expected"]),
        NEEDS_PROBABILITIES,
    )


def ece(*, bins: IntoBins = 10, strategy: Strategy = "uniform") -> Plan:
    """Plan the expected calibration error (Naeini, Cooper and Hauskrecht 2015)."""
    cuts = calibration_bins(bins, strategy)
    binning, count = calibration_binning(cuts, strategy), bin_count(cuts)
    name = f"miscalibration {binning.key}"
    if strategy == "quantile" or count > MAX_STREAMED_BINS:
        return Swept(
            {name: _miscalibration},
            lambda sums: sums[name] / (sums["positives"] + sums["negatives"]),
            binning=binning,
            weight_sums=_SCORE_SUMS,
            checks=NEEDS_PROBABILITIES,
        )

    def residual_in_bin(rows: AnyRows, index: int) -> Values:
        in_bin = fixed_edges(cuts, rows.dtype).holds(rows.probability, index)
        return _residual(rows) * as_number(in_bin)

    gaps = {
        f"{name} {i}": Term(partial(residual_in_bin, index=i), on_arrays=True) for i in range(count)
    }
    return Summed(
        {**gaps, **WEIGHT_SUM},
        lambda sums: sum(abs(sums[gap]) for gap in gaps) / sums["weight_sum"],
        NEEDS_PROBABILITIES,
    )


ENTRIES = (
    Entry(
        "log_loss",
        "probability",
        "Mean negative log of the probability given to the true class.",
        log_loss,
        "lower",
        high=inf,
        needs="rows",
        inference="mean",
    ),
    Entry(
        "brier",
        "probability",
        "Mean squared error of the probability.",
        brier,
        "lower",
        needs="rows",
        inference="mean",
    ),
    Entry(
        "d2_log_loss",
        "probability",
        "Share of the base rate's log loss that the model removes.",
        d2_log_loss,
        low=-inf,
    ),
    Entry(
        "d2_brier",
        "probability",
        "Share of the base rate's Brier score that the model removes.",
        d2_brier,
        low=-inf,
    ),
    Entry(
        "normalized_entropy",
        "probability",
        "Log loss over that of always predicting the base rate.",
        normalized_entropy,
        "lower",
        high=inf,
    ),
    Entry(
        "observed_expected_ratio",
        "probability",
        "Positives observed over positives predicted; 1 is ideal.",
        observed_expected_ratio,
        "none",
        high=inf,
        needs="positives",
        inference="ratio",
    ),
    Entry(
        "ece",
        "probability",
        "Mean gap between predicted and observed rates, over score bins.",
        ece,
        "lower",
        needs="rows",
        inference="untested",
    ),
)
