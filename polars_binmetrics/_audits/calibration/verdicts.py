"""Test whether the scores are true probabilities, and give the verdicts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from polars_binmetrics import _options
from polars_binmetrics._inference.calibration import CalibrationTest, RatioTest, SlopeTest
from polars_binmetrics._inference.coefficients import Wald
from polars_binmetrics._inference.critical_values import ConfidenceLevel
from polars_binmetrics._inference.method import Purpose
from polars_binmetrics._inference.multiplicity import Adjustment, adjusted, checked_adjustment
from polars_binmetrics._inference.ratios import EventRatio
from polars_binmetrics._inference.resolution import Resolution
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._metrics.calibration import RATIO, SLOPE
from polars_binmetrics._source import naming_read_failures
from polars_binmetrics._study.engine import Engine, Job
from polars_binmetrics._study.questions import Measure, Results

_FINDINGS = {RATIO: ("overpredicts", "underpredicts"), SLOPE: ("overconfident", "underconfident")}
"""Each pair has the verdict for a value below the tolerated range, then for one above it."""


@dataclass(frozen=True)
class CalibrationQuestion:
    """This question tests whether the observed/expected ratio or the calibration slope is 1.

    The answer has an interval and an unadjusted p-value. The study's first slicing must be the
    overall one.
    """

    measure: Measure
    confidence: float
    resolution: Resolution
    purpose: Purpose = "value"
    """It compares no slice with others, and many tiny slices are no mistake here."""

    @property
    def _test(self) -> CalibrationTest:
        method = self.measure.method
        if isinstance(method, Wald):
            return SlopeTest(method, self.resolution)
        assert isinstance(method, EventRatio)
        return RatioTest(method, self.resolution)

    @property
    def jobs(self) -> list[Job]:
        return [Job(self.measure.rows, [self.measure.method.sizes.plan, *self._test.plans()])]

    def answer(self, results: Results) -> pl.DataFrame:
        """Return each slice's value and interval, and the p-value of the test that it is 1."""
        measure, evidence = self.measure, results.evidence(self.measure)
        value, _, low, high = measure.method.interval(evidence, ConfidenceLevel(self.confidence))
        p_value = self._test.p_value(evidence)
        return results.described(measure, value=value, ci_low=low, ci_high=high, p_value=p_value)


@dataclass(frozen=True)
class CalibrationRule:
    """This rule gives calibration verdicts, with an equivalence margin around 1.

    The margin runs from 1 / (1 + tolerance) to 1 + tolerance. A finding is significant and lies
    outside it, and a slice is calibrated if its whole interval lies inside.
    """

    tolerance: float
    confidence: float
    adjust: Adjustment

    def __post_init__(self) -> None:
        _options.non_negative("tolerance", self.tolerance)
        _options.confidence_level(self.confidence)
        checked_adjustment(self.adjust)

    def with_verdicts(self, table: pl.DataFrame, is_ratio: pl.Expr) -> pl.DataFrame:
        """Add `p_adjusted` and `verdict`. The ratio is tested at any size.

        A model's ratios and slopes are one family, since either would be read as miscalibration.
        """
        is_small, value = pl.col("too_small"), pl.col("value")
        tested = table.with_columns(p_value=pl.when(is_ratio | ~is_small).then("p_value"))
        p_adjusted = adjusted(pl.col("p_value"), self.adjust).over("model")
        tested = tested.with_columns(p_adjusted=p_adjusted)
        low, high = 1 / (1 + self.tolerance), 1 + self.tolerance
        is_real = pl.col("p_adjusted") < 1 - self.confidence
        below, above = (
            pl.when(is_ratio).then(pl.lit(of_ratio)).otherwise(pl.lit(of_slope))
            for of_ratio, of_slope in zip(_FINDINGS[RATIO], _FINDINGS[SLOPE], strict=True)
        )
        return tested.with_columns(
            verdict=pl.when(is_small & pl.col("p_value").is_null())
            .then(pl.lit("too small"))
            .when(is_real & (value < low))
            .then(below)
            # Events where every score is 0 have no ratio, but are too many.
            .when(is_real & (value.is_null() | (value > high)))
            .then(above)
            .when(is_small & (pl.col("n_positive") == 0) & ("class" in table.columns))
            .then(pl.lit("too small"))
            .when((pl.col("ci_low") >= low) & (pl.col("ci_high") <= high))
            .then(pl.lit("calibrated"))
            .otherwise(pl.lit("inconclusive"))
        )


def resolutions(engine: Engine) -> list[Resolution]:
    """Return each model's `Resolution`: how far rounding may have moved its scores."""
    scores = [score.numeric("score").expr.cast(pl.Float64) for score in engine.inputs.scores]
    columns = [score.meta.root_names()[0] for score in scores]
    with naming_read_failures():
        found = engine.gather(partial(Resolution.min_distances, scores=scores), _least, columns)
    return list(map(Resolution.of, found))


def _least(parts: Sequence[Floats]) -> Floats:
    return np.asarray(np.fmin.reduce(parts))
