"""Turn a difference and its p-value into a verdict."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from polars_binmetrics import _options
from polars_binmetrics._errors import InvalidInput
from polars_binmetrics._inference.multiplicity import Adjustment, adjusted, checked_adjustment
from polars_binmetrics._metrics.entry import Entry
from polars_binmetrics._metrics.request import MetricLike, requests

_ROUNDING = 1e-12
WORKING_COLUMNS = ("z", "either_small", "is_reference")
"""These columns of an answer are no part of a public result."""


def refuse_untested(metrics: Sequence[MetricLike]) -> None:
    """Refuse the metrics without a test, for an audit that has nothing to show but its tests."""
    for request in requests(metrics):
        if not request.entry.is_tested:
            raise InvalidInput(
                f"{request.entry.name} is biased upward in small slices, so it cannot be tested",
                "use another metric, such as roc_auc or log_loss",
            )


@dataclass(frozen=True)
class DecisionRule:
    """This rule calls a difference a finding if it is significant and large enough to matter.

    Its p-value, adjusted by `adjust`, must be under 1 - `confidence`. Its size must reach
    `min_difference`, which is by default the metric's own.
    """

    confidence: float
    adjust: Adjustment
    min_difference: float | None

    def __post_init__(self) -> None:
        _options.confidence_level(self.confidence)
        checked_adjustment(self.adjust)
        if self.min_difference is not None:
            _options.non_negative("min_difference", self.min_difference)

    def with_verdicts(self, tested: pl.DataFrame, entry: Entry) -> pl.DataFrame:
        """Add `p_adjusted` and `verdict`, given `difference`, `p_value` and `either_small`."""
        verdict = self.verdict(entry, pl.col("p_adjusted"))
        return self.with_p_adjusted(tested).with_columns(verdict=verdict)

    def with_p_adjusted(self, tested: pl.DataFrame) -> pl.DataFrame:
        """Add `p_adjusted`. Slices that are too small get no p-value, and do not count as tests."""
        p_value = pl.when(~pl.col("either_small")).then("p_value")
        return tested.with_columns(p_value=p_value, p_adjusted=adjusted(p_value, self.adjust))

    def verdict(self, entry: Entry, p_adjusted: pl.Expr) -> pl.Expr:
        if not entry.is_tested:
            return pl.lit("not tested")
        gap = pl.col("difference")
        is_real = (p_adjusted < 1 - self.confidence) & (gap != 0)
        matters = gap.abs() >= self._smallest_gap(entry) - _ROUNDING
        is_better = (gap > 0) == (entry.direction == "higher")
        finding = pl.when(is_better).then(pl.lit("better")).otherwise(pl.lit("worse"))
        return (
            pl.when(pl.col("either_small"))
            .then(pl.lit("too small"))
            .when(is_real & matters)
            .then(pl.lit("different") if entry.direction == "none" else finding)
            .otherwise(pl.lit("inconclusive"))
        )

    def _smallest_gap(self, entry: Entry) -> float:
        return entry.min_difference if self.min_difference is None else self.min_difference
