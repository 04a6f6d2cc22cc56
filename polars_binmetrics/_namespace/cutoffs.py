"""Comparing thresholds, and choosing one."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

import polars as pl

from polars_binmetrics._curves import table
from polars_binmetrics._curves import thresholds as cuts
from polars_binmetrics._curves.points import checked_max_points
from polars_binmetrics._errors import InvalidInput
from polars_binmetrics._metrics.request import MetricLike, request, requests
from polars_binmetrics._namespace.base import IntoColumn, IntoWeight, Methods


class CutoffMethods(Methods):
    def threshold_table(
        self,
        label: IntoColumn,
        metrics: MetricLike | Iterable[MetricLike] = (),
        *,
        thresholds: Iterable[float | Decimal] | None = None,
        max_points: int | None = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        """
        What happens at each threshold?

        The confusion matrix of `score >= threshold`, and any metrics of it, from the highest
        threshold down.

        Parameters
        ----------
        label, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one) and optional
            row weights.
        metrics
            Threshold metrics to add as fields: names, or `binm.metric(...)`.
        thresholds
            The thresholds to report; by default every distinct score.
        max_points
            Keep at most this many thresholds, the highest and the lowest among them.

        Returns
        -------
        Expr
            List of Struct `{threshold, tp, fp, fn, tn}` and the metrics; null for an empty group.
            Counts are Int64, or Float64 with weights.

        Notes
        -----
        At every distinct score, the counts are scikit-learn's `confusion_matrix_at_thresholds`.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.6, 0.4, 0.2], "y": [1, 0, 1, 0]})
        >>> table = pl.col("score").binm.threshold_table("y", ["recall"], thresholds=[0.3, 0.8])
        >>> df.select(table).item().struct.unnest().rows()
        [(0.8, 1, 0, 1, 2, 0.5), (0.3, 2, 1, 0, 1, 1.0)]
        """
        wanted = list(map(cuts.at_any_threshold, requests(metrics, reserved=table.TABLE_FIELDS)))
        limit = checked_max_points(max_points)
        given = table.descending_thresholds(thresholds, limit)
        return self._apply(
            "threshold_table",
            label,
            weight,
            pos_label,
            lambda rows: table.threshold_table(rows, wanted, given, limit),
        )

    def best_threshold(
        self,
        label: IntoColumn,
        metric: MetricLike = "youden_j",
        *,
        at_least: Mapping[Any, float] | None = None,
        at_most: Mapping[Any, float] | None = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        """
        Which threshold is best for a metric, within limits on others?

        Tries every observed score as the threshold. Values within 1e-12 are tied, and of those the
        highest threshold is taken. The value is optimistic for new rows, having been chosen on
        these.

        Parameters
        ----------
        label, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one) and optional
            row weights.
        metric
            The threshold metric to maximise, or to minimise if lower is better.
        at_least, at_most
            Limits on threshold metrics, such as `{"precision": 0.9}`. A threshold at which a
            limited metric is undefined does not qualify.

        Returns
        -------
        Expr
            Struct `{threshold, value, tp, fp, fn, tn}`, named `{score}_{metric}_best_threshold`;
            null when no threshold qualifies. `threshold` has the score's dtype.

        Notes
        -----
        scikit-learn's `TunedThresholdClassifierCV` searches a grid under cross-validation; this is
        an exact search of the rows given.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> best = pl.col("score").binm.best_threshold("y", "recall", at_least={"precision": 0.7})
        >>> df.select(best).item()
        {'threshold': 0.4, 'value': 1.0, 'tp': 3, 'fp': 1, 'fn': 0, 'tn': 1}
        """
        objective = cuts.at_any_threshold(request(metric))
        if objective.entry.direction == "none":
            raise InvalidInput(
                f"{objective.entry.name} has no better direction to optimise; "
                "use it in at_least or at_most"
            )
        limits = cuts.constraints(at_least, at_most)
        for wanted in (objective, *(limit.metric for limit in limits)):
            if wanted.threshold_costed is not None:
                raise InvalidInput(
                    f"the threshold of {wanted.entry.name} sets the price of a false positive, so "
                    "values at different thresholds cannot be compared",
                    "use expected_cost, or look at decision_curve",
                )
        return self._apply(
            f"{objective.name}_best_threshold",
            label,
            weight,
            pos_label,
            lambda rows: cuts.best_threshold(rows, objective, limits),
        )
