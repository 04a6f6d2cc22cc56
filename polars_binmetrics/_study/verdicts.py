"""Turn a difference and its p-value into a verdict."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

import polars as pl

from polars_binmetrics import _options
from polars_binmetrics._errors import InputNote, InvalidInput
from polars_binmetrics._inference.multiplicity import (
    Adjustment,
    adjusted,
    bonferroni,
    checked_adjustment,
)
from polars_binmetrics._inference.psi import PSI
from polars_binmetrics._metrics.entry import Entry
from polars_binmetrics._metrics.request import MetricLike, requests
from polars_binmetrics._reductions.samples import column_of
from polars_binmetrics._study.questions import Measure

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


class NothingTested(InputNote):
    @classmethod
    def of(cls, subject: str, sizes: pl.DataFrame, min_per_class: int) -> NothingTested:
        """Name the cause, given the rows that got no test. `subject` is like "no slice"."""
        cause = "the values are undefined or do not vary, or have nothing to be compared with"
        remedy = "look at the counts and values that evaluate gives"
        is_small = pl.col("verdict") == "too small" if "verdict" in sizes.columns else pl.lit(True)
        if sizes.height and sizes.select(is_small.all()).item():
            unit = "clusters with rows" if "n_clusters" in sizes.columns else "rows"
            cause = f"both sides of a test need {min_per_class:,} {unit} of a class"
            remedy = "pool more rows in each test, or lower min_per_class"
            if "n_clusters" in sizes.columns:
                cause += f", and cluster_by gives at most {sizes['n_clusters'].to_numpy().max():,}"
                remedy = "pool more clusters in each test, or lower min_per_class"
        return cls(f"{subject} could be tested, so nothing was cleared: {cause}", remedy)


def warn_if_untested(table: pl.DataFrame, min_per_class: int) -> pl.DataFrame:
    """Warn of a table that holds no test, unless all its verdicts say so, and return it."""
    says_so = pl.col("verdict").is_in(["too small", "not tested", "reference", "pending"])
    silent = table.filter(~says_so)
    is_undecided = silent["verdict"].is_in(["inconclusive", "contender"]).all()
    if table["p_adjusted"].is_null().all() and is_undecided and (silent.height or not table.height):
        NothingTested.of("no slice", silent, min_per_class).warn()
    return table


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

    def with_verdicts(
        self, tested: pl.DataFrame, entry: Entry, n_tests: int | None = None
    ) -> pl.DataFrame:
        """Add `p_adjusted` and `verdict`, given `difference`, `p_value` and `either_small`."""
        verdict = self.verdict(entry, pl.col("p_adjusted"))
        return self.with_p_adjusted(tested, n_tests).with_columns(verdict=verdict)

    def by_family(
        self,
        tested: Sequence[pl.DataFrame],
        measures: Sequence[Measure],
        n_tests: Sequence[int | None] | None = None,
    ) -> list[pl.DataFrame]:
        """Add the verdicts of each measure's tests. A family is a model's metric in all classes."""
        families: dict[object, list[int]] = {}
        for index, own in enumerate(measures):
            key = (own.model, own.request.name) if own.is_multiclass else index
            families.setdefault(key, []).append(index)
        found: dict[int, pl.DataFrame] = {}
        for members in families.values():
            together, first = pl.concat(tested[index] for index in members), members[0]
            count = (
                None
                if n_tests is None
                else max((n_tests[i] for i in members), key=lambda n: n or 0)
            )
            judged = self.with_verdicts(together, measures[first].request.entry, count)
            height = tested[first].height
            found |= {index: judged.slice(at * height, height) for at, index in enumerate(members)}
        return [found[index] for index in range(len(measures))]

    def with_p_adjusted(self, tested: pl.DataFrame, n_tests: int | None = None) -> pl.DataFrame:
        """Add `p_adjusted`. Slices that are too small get no p-value, and do not count as tests.

        With `n_tests`, of which these are only some, the correction is Bonferroni's.
        """
        tested = tested.with_columns(p_value=pl.when(~pl.col("either_small")).then("p_value"))
        if n_tests is None:
            return tested.with_columns(p_adjusted=adjusted(pl.col("p_value"), self.adjust))
        found = bonferroni(tested["p_value"].to_numpy(), n_tests)
        return tested.with_columns(p_adjusted=column_of(found))

    def verdict(self, entry: Entry, p_adjusted: pl.Expr) -> pl.Expr:
        if not entry.is_tested:
            return pl.lit("not tested")
        gap = pl.col("difference")
        # A ratio of positives to none expected has a test, but no value.
        size = gap.abs().fill_null(inf) if entry.inference == "ratio" else gap.abs()
        is_real = (p_adjusted < 1 - self.confidence) & (size != 0)
        matters = size >= self._smallest_gap(entry) - _ROUNDING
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
        if self.min_difference is None:
            return entry.min_difference
        # Any large sample has a significant index, so the caller can only raise its floor.
        return max(self.min_difference, PSI.min_difference * (entry is PSI))
