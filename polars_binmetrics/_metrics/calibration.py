"""The calibration line: the label regressed on the logit of the score."""

from __future__ import annotations

from math import inf

from polars_binmetrics._metrics.entry import Entry
from polars_binmetrics._metrics.probability import NEEDS_PROBABILITIES
from polars_binmetrics._reductions.fitted import Fitted

RATIO, SLOPE = "observed_expected_ratio", "calibration_slope"


def calibration_slope() -> Fitted:
    """Plan the slope of a logistic regression of the label on the score's logit."""
    return Fitted(free_slope=True, checks=NEEDS_PROBABILITIES)


def calibration_intercept() -> Fitted:
    """Plan the intercept of that regression with the logit as an offset."""
    return Fitted(free_slope=False, checks=NEEDS_PROBABILITIES)


ENTRIES = (
    Entry(
        "calibration_slope",
        "probability",
        "Slope of the true log odds on the predicted; below 1 is overconfident.",
        calibration_slope,
        "none",
        -inf,
        inf,
        inference="coefficient",
    ),
    Entry(
        "calibration_intercept",
        "probability",
        "Shift of the log odds that would make the totals match; 0 is ideal.",
        calibration_intercept,
        "none",
        -inf,
        inf,
        inference="coefficient",
    ),
)
