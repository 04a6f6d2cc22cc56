"""Metrics of how scores order the rows."""

from __future__ import annotations

from typing import Literal

import polars as pl

from polars_binmetrics._metrics.grouped import Average
from polars_binmetrics._namespace.base import IntoColumn, IntoWeight, Methods


class RankingMethods(Methods):
    def roc_auc(
        self, label: IntoColumn, *, weight: IntoWeight = None, pos_label: object = None
    ) -> pl.Expr:
        """
        How often does a positive outrank a negative?

        The share of positive-negative pairs in which the positive scores higher, a tie counting
        half. This is the area under `roc_curve`, and chance is 0.5.

        Parameters
        ----------
        label, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one) and optional
            row weights.

        Returns
        -------
        Expr
            Float64. Null unless both classes occur.

        Notes
        -----
        scikit-learn's `roc_auc_score`, which gives NaN where this gives null. pROC's `auc` agrees
        under `direction="<"`: a value below 0.5 is never flipped here.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.roc_auc("y").round(3)).item()
        0.667
        """
        return self._scalar("roc_auc", label, weight, pos_label)

    def group_auc(
        self,
        label: IntoColumn,
        *,
        by: IntoColumn,
        average: Average = "rows",
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        """
        How well does the model rank each user's own rows?

        The `roc_auc` within each value of `by`, averaged over the groups that hold both classes.
        Unlike the plain AUC, it earns nothing for telling active users from idle ones.

        Parameters
        ----------
        label, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one) and optional
            row weights.
        by
            The id of each row's group: a column name or an expression. A null id fails the query.
        average
            A group's weight in the mean: its `"rows"`, its `"positives"`, or `"equal"` for all.

        Returns
        -------
        Expr
            Float64. Null unless some group holds both classes.

        Notes
        -----
        Known as GAUC. scikit-learn has no equivalent.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df = df.with_columns(user=pl.Series(["a", "b", "a", "b", "a"]))
        >>> df.select(pl.col("score").binm.group_auc("y", by="user")).item()
        0.6
        """
        return self._scalar("group_auc", label, weight, pos_label, by=by, average=average)

    def gini(
        self, label: IntoColumn, *, weight: IntoWeight = None, pos_label: object = None
    ) -> pl.Expr:
        """
        How much better than chance is the ranking?

        `2 * roc_auc - 1`, the Gini coefficient of credit scoring. Chance is 0.

        Parameters
        ----------
        label, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one) and optional
            row weights.

        Returns
        -------
        Expr
            Float64. Null unless both classes occur.

        Notes
        -----
        In scikit-learn, `2 * roc_auc_score() - 1`.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.gini("y").round(3)).item()
        0.333
        """
        return self._scalar("gini", label, weight, pos_label)

    def partial_auc(
        self,
        label: IntoColumn,
        *,
        max_fpr: float,
        min_fpr: float = 0.0,
        standardize: bool = True,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        """
        How good is the ranking at the false-positive rates you can afford?

        The area under the ROC curve from `min_fpr` to `max_fpr`, interpolated at both ends.
        Standardized, it is `(1 + (area - chance) / (perfect - chance)) / 2`, with the areas of the
        diagonal and of a perfect curve over the same range (McClish's correction).

        Parameters
        ----------
        label, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one) and optional
            row weights.
        max_fpr, min_fpr
            The range, with `0 <= min_fpr < max_fpr <= 1`.
        standardize
            Rescale so that chance is 0.5 and perfect is 1. A curve below the diagonal is not
            clamped, and can go below 0. With `False`, the result is the raw area.

        Returns
        -------
        Expr
            Float64. Null unless both classes occur.

        Notes
        -----
        Standardized from 0, it is scikit-learn's `roc_auc_score(max_fpr=...)`. Raw, it is pROC's
        partial area over the specificities `1 - max_fpr` to `1 - min_fpr`.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.partial_auc("y", max_fpr=0.5).round(3)).item()
        0.556
        """
        return self._scalar(
            "partial_auc",
            label,
            weight,
            pos_label,
            max_fpr=max_fpr,
            min_fpr=min_fpr,
            standardize=standardize,
        )

    def average_precision(
        self, label: IntoColumn, *, weight: IntoWeight = None, pos_label: object = None
    ) -> pl.Expr:
        """
        How precise is the ranking, on average, where it finds a positive?

        The sum, over the distinct scores, of the recall gained times the precision there. Chance is
        near the prevalence, so groups with different base rates are not comparable.

        Parameters
        ----------
        label, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one) and optional
            row weights.

        Returns
        -------
        Expr
            Float64. Null without positives; 1 without negatives.

        Notes
        -----
        scikit-learn's `average_precision_score`, which gives 0 where this gives null.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.average_precision("y").round(3)).item()
        0.806
        """
        return self._scalar("average_precision", label, weight, pos_label)

    def pr_auc(
        self, label: IntoColumn, *, weight: IntoWeight = None, pos_label: object = None
    ) -> pl.Expr:
        """
        What is the area under the precision-recall points, joined by straight lines?

        The sum of trapezoids over `pr_curve`, starting from recall 0 and precision 1.

        Parameters
        ----------
        label, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one) and optional
            row weights.

        Returns
        -------
        Expr
            Float64. Null without positives; 1 without negatives.

        Warnings
        --------
        Ties inflate it: a constant score gets more than 0.5 however rare the positives are. Use
        `average_precision` unless you have to match another tool.

        Notes
        -----
        scikit-learn's `auc(recall, precision)` on `precision_recall_curve`, which gives 0.5 where
        this gives null, and yardstick's `pr_auc`.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.5, 0.5, 0.5, 0.5], "y": [1, 0, 0, 0]})
        >>> df.select(pl.col("score").binm.pr_auc("y")).item()
        0.625
        >>> df.select(pl.col("score").binm.average_precision("y")).item()
        0.25
        """
        return self._scalar("pr_auc", label, weight, pos_label)

    def keras_auc(
        self,
        label: IntoColumn,
        *,
        curve: Literal["ROC", "PR"] = "ROC",
        num_thresholds: int = 200,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        """
        What AUC would Keras report for these scores?

        Scores, which must lie in [0, 1], are bucketed between evenly spaced thresholds. The ROC
        area is then a sum of trapezoids; the PR area lets both counts grow linearly within a
        bucket. Scores that share a bucket tie, so this only approximates `roc_auc`.

        Parameters
        ----------
        label, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one) and optional
            row weights.
        curve
            `"ROC"` or `"PR"`.
        num_thresholds
            The size of the grid, at least 2.

        Returns
        -------
        Expr
            Float64. Null unless both classes occur (ROC), or without positives (PR).

        Notes
        -----
        `keras.metrics.AUC(curve=..., num_thresholds=...)` with its default interpolation, to 1e-6:
        Keras sums in Float32.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.keras_auc("y", num_thresholds=3).round(3)).item()
        0.583
        """
        return self._scalar(
            "keras_auc", label, weight, pos_label, curve=curve, num_thresholds=num_thresholds
        )

    def ks(
        self, label: IntoColumn, *, weight: IntoWeight = None, pos_label: object = None
    ) -> pl.Expr:
        """
        How far apart are the two classes' score distributions?

        The largest `abs(recall - fpr)` at any threshold: the Kolmogorov-Smirnov statistic. A
        reversed ranking scores the same, and small samples score too high.

        Parameters
        ----------
        label, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one) and optional
            row weights.

        Returns
        -------
        Expr
            Float64. Null unless both classes occur.

        Notes
        -----
        The statistic of SciPy's `ks_2samp` on the two classes' scores.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.ks("y")).item()
        0.5
        """
        return self._scalar("ks", label, weight, pos_label)
