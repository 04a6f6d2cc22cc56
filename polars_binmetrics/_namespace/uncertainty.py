"""Confidence intervals and the paired AUC test."""

from __future__ import annotations

from typing import Literal

import polars as pl

from polars_binmetrics import _options
from polars_binmetrics._errors import InvalidInput
from polars_binmetrics._inference import expressions
from polars_binmetrics._inference.critical_values import ConfidenceLevel
from polars_binmetrics._inference.registry import method_of
from polars_binmetrics._inference.sampling import Sampling
from polars_binmetrics._metrics.request import MetricLike, request
from polars_binmetrics._namespace.base import IntoColumn, IntoThreshold, IntoWeight, Methods
from polars_binmetrics._rows.binary import Rows, over_columns
from polars_binmetrics._rows.columns import Column, single_column, with_dtypes
from polars_binmetrics._rows.ids import cluster_ids
from polars_binmetrics._rows.weights import WeightKind


class UncertaintyMethods(Methods):
    def ci(
        self,
        label: IntoColumn,
        metric: MetricLike = "roc_auc",
        *,
        confidence: float = 0.95,
        method: Literal["logit", "wald", "wilson", "t", "score"] | None = None,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        weight_kind: WeightKind | None = None,
        cluster_by: IntoColumn | None = None,
        pos_label: object = None,
    ) -> pl.Expr:
        """
        How uncertain is a metric?

        `roc_auc` and `gini` get DeLong's interval, plain proportions such as `recall` get Wilson's,
        and `log_loss` and `brier` get Student's t. `calibration_slope` and `calibration_intercept`
        get Wald's, and `observed_expected_ratio` a score interval. `group_auc` takes its groups as
        clusters. Other metrics are refused: `binm.evaluate` bootstraps them.

        Parameters
        ----------
        label, threshold, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one), the lowest
            score selected (by default 0.5, for scores in [0, 1]) and optional row weights.
        metric
            A name, or `binm.metric(...)`.
        confidence
            The level of the two-sided interval, between 0 and 1.
        method
            For `roc_auc` and `gini`: `"logit"` (the default) builds the interval on the logit
            scale, and `"wald"` clips a symmetric one to the metric's range.
        weight_kind
            Required with `weight`: `"frequency"` if a row of weight k is k observations,
            `"sampling"` if each row is one.
        cluster_by
            The id of the unit that was sampled, such as a user with many rows. Clusters, not
            rows, are then taken to be independent.

        Returns
        -------
        Expr
            Struct `{value, se, ci_low, ci_high}`, named `{score}_{metric}_ci`. The bounds are null
            when the value is. DeLong's also need two rows of each class and an `se` above 0, and
            Student's two rows.

        Notes
        -----
        With `method="wald"`, pROC's `ci.auc`. Wilson's bounds are those of SciPy's
        `binomtest(...).proportion_ci(method="wilson")`.

        Examples
        --------
        >>> df = pl.DataFrame({"score": range(8), "y": [0, 0, 1, 0, 1, 0, 1, 1]})
        >>> found = df.select(pl.col("score").binm.ci("y", "roc_auc")).item()
        >>> {name: round(value, 2) for name, value in found.items()}
        {'value': 0.81, 'se': 0.17, 'ci_low': 0.33, 'ci_high': 0.97}
        """
        wanted = request(metric, threshold)
        level, ids = ConfidenceLevel.of(confidence), cluster_ids(cluster_by)
        chosen = method_of(wanted, Sampling.of(weight, weight_kind, cluster_by).for_inference())
        if not chosen.variants:
            raise InvalidInput(
                f"{wanted.entry.name} has no closed-form interval; "
                "binm.evaluate(..., confidence=0.95) bootstraps one for all metrics but ece and ks"
            )
        option, variants = f"method for {wanted.entry.name}", chosen.variants
        variant = _options.choice(option, method or variants[0], variants)
        return self._apply(
            f"{wanted.name}_ci",
            label,
            weight,
            pos_label,
            lambda rows: expressions.interval(rows.clustered_by(ids), chosen, level, variant),
        )

    def compare_auc(
        self,
        label: IntoColumn,
        *,
        baseline: IntoColumn,
        confidence: float = 0.95,
        weight: IntoWeight = None,
        weight_kind: WeightKind | None = None,
        cluster_by: IntoColumn | None = None,
        pos_label: object = None,
    ) -> pl.Expr:
        """
        Does this score rank better than a baseline on the same rows?

        DeLong's paired test of this score's `roc_auc` minus the baseline's, on the rows that have
        both scores. The p-value is two-sided, and not adjusted for the number of groups:
        `binm.compare` does that.

        Parameters
        ----------
        label, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one) and optional
            row weights.
        baseline
            The other model's score: a column name or an expression.
        confidence
            The level of the two-sided interval, between 0 and 1.
        weight_kind
            Required with `weight`: `"frequency"` if a row of weight k is k observations,
            `"sampling"` if each row is one.
        cluster_by
            The id of the unit that was sampled, such as a user with many rows. Clusters, not
            rows, are then taken to be independent.

        Returns
        -------
        Expr
            Struct `{difference, se, ci_low, ci_high, p_value}`. The bounds and the p-value are null
            when `se` is 0 or a class has fewer than two rows.

        Notes
        -----
        pROC's `roc.test(method="delong", paired=TRUE)`.

        Examples
        --------
        >>> df = pl.DataFrame({"new": range(8), "y": [0, 0, 1, 0, 1, 0, 1, 1]})
        >>> df = df.with_columns(old=pl.Series([3, 0, 1, 6, 2, 4, 7, 5]))
        >>> found = df.select(pl.col("new").binm.compare_auc("y", baseline="old")).item()
        >>> round(found["difference"], 2), round(found["p_value"], 2)
        (0.25, 0.16)
        """
        other = single_column("baseline", baseline)
        level, ids = ConfidenceLevel.of(confidence), cluster_ids(cluster_by)
        sampling = Sampling.of(weight, weight_kind, cluster_by).for_inference()

        def build(score: Column, truth: Column, weights: Column | None) -> pl.Expr:
            def against(columns: list[Column]) -> pl.Expr:
                rows, base = (Rows.of(s, truth, weights, pos_label) for s in (score, columns[0]))
                return expressions.compare_auc(rows.clustered_by(ids), base, sampling, level)

            return with_dtypes([other], against)

        return over_columns(self._receiver, label, weight, build).name.suffix("_compare_auc")
