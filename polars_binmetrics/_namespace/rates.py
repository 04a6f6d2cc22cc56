"""The confusion matrix and its plain proportions."""

from __future__ import annotations

import polars as pl

from polars_binmetrics._namespace.base import IntoColumn, IntoThreshold, IntoWeight, Methods
from polars_binmetrics._reductions.aggregation import summary
from polars_binmetrics._reductions.counts import Counts, cell_dtypes, counted
from polars_binmetrics._reductions.samples import struct_of
from polars_binmetrics._rows.binary import Rows
from polars_binmetrics._rows.thresholds import Threshold


class RateMethods(Methods):
    def confusion_matrix(
        self,
        label: IntoColumn,
        *,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        """
        How many rows fall in each cell of prediction against label?

        A row is selected when `score >= threshold`. `tp` and `fp` count the selected positives and
        negatives, `fn` and `tn` the rejected ones.

        Parameters
        ----------
        label, threshold, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one), the lowest
            score selected (by default 0.5, for scores in [0, 1]) and optional row weights.

        Returns
        -------
        Expr
            Struct `{tp, fp, fn, tn}` of Int64, or of Float64 with weights. Never null: an empty
            group has four zeros.

        Notes
        -----
        scikit-learn's `confusion_matrix`, whose `ravel()` runs in the order `tn, fp, fn, tp`.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.confusion_matrix("y")).item()
        {'tp': 2, 'fp': 1, 'fn': 1, 'tn': 1}
        """
        plan = counted(Counts._asdict, Threshold.of(threshold))

        def build(rows: Rows) -> pl.Expr:
            dtype = pl.Struct(cell_dtypes(rows))
            return summary(rows, [plan], lambda sums: struct_of(plan.formula(sums), dtype), dtype)

        return self._apply("confusion_matrix", label, weight, pos_label, build)

    def accuracy(
        self,
        label: IntoColumn,
        *,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        """
        What share of the rows is classified correctly?

        `(tp + tn) / n`. With a rare class, rejecting every row scores high: see `mcc`.

        Parameters
        ----------
        label, threshold, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one), the lowest
            score selected (by default 0.5, for scores in [0, 1]) and optional row weights.

        Returns
        -------
        Expr
            Float64. Null for an empty group.

        Notes
        -----
        scikit-learn's `accuracy_score`.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.accuracy("y")).item()
        0.6
        """
        return self._scalar("accuracy", label, weight, pos_label, threshold=threshold)

    def precision(
        self,
        label: IntoColumn,
        *,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        """
        Of the selected rows, what share is positive?

        `tp / (tp + fp)`, also called the positive predictive value.

        Parameters
        ----------
        label, threshold, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one), the lowest
            score selected (by default 0.5, for scores in [0, 1]) and optional row weights.

        Returns
        -------
        Expr
            Float64. Null when no row is selected.

        Notes
        -----
        scikit-learn's `precision_score`, which gives 0 where this gives null.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.precision("y").round(3)).item()
        0.667
        """
        return self._scalar("precision", label, weight, pos_label, threshold=threshold)

    def recall(
        self,
        label: IntoColumn,
        *,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        """
        Of the positives, what share is selected?

        `tp / (tp + fn)`, also called sensitivity or the true-positive rate.

        Parameters
        ----------
        label, threshold, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one), the lowest
            score selected (by default 0.5, for scores in [0, 1]) and optional row weights.

        Returns
        -------
        Expr
            Float64. Null without positives.

        Notes
        -----
        scikit-learn's `recall_score`, which gives 0 where this gives null.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.recall("y").round(3)).item()
        0.667
        """
        return self._scalar("recall", label, weight, pos_label, threshold=threshold)

    def specificity(
        self,
        label: IntoColumn,
        *,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        """
        Of the negatives, what share is rejected?

        `tn / (tn + fp)`, also called the true-negative rate.

        Parameters
        ----------
        label, threshold, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one), the lowest
            score selected (by default 0.5, for scores in [0, 1]) and optional row weights.

        Returns
        -------
        Expr
            Float64. Null without negatives.

        Notes
        -----
        scikit-learn's `recall_score(pos_label=0)`, which gives 0 where this gives null.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.specificity("y")).item()
        0.5
        """
        return self._scalar("specificity", label, weight, pos_label, threshold=threshold)

    def npv(
        self,
        label: IntoColumn,
        *,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        """
        Of the rejected rows, what share is negative?

        `tn / (tn + fn)`, the negative predictive value.

        Parameters
        ----------
        label, threshold, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one), the lowest
            score selected (by default 0.5, for scores in [0, 1]) and optional row weights.

        Returns
        -------
        Expr
            Float64. Null when no row is rejected.

        Notes
        -----
        scikit-learn's `precision_score(pos_label=0)`, which gives 0 where this gives null.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.npv("y")).item()
        0.5
        """
        return self._scalar("npv", label, weight, pos_label, threshold=threshold)

    def fpr(
        self,
        label: IntoColumn,
        *,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        """
        Of the negatives, what share raises a false alarm?

        `fp / (fp + tn)`, the false-positive rate.

        Parameters
        ----------
        label, threshold, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one), the lowest
            score selected (by default 0.5, for scores in [0, 1]) and optional row weights.

        Returns
        -------
        Expr
            Float64. Null without negatives.

        Notes
        -----
        In scikit-learn, `1 - recall_score(pos_label=0)`.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.fpr("y")).item()
        0.5
        """
        return self._scalar("fpr", label, weight, pos_label, threshold=threshold)

    def fnr(
        self,
        label: IntoColumn,
        *,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        """
        Of the positives, what share is missed?

        `fn / (fn + tp)`, the false-negative rate.

        Parameters
        ----------
        label, threshold, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one), the lowest
            score selected (by default 0.5, for scores in [0, 1]) and optional row weights.

        Returns
        -------
        Expr
            Float64. Null without positives.

        Notes
        -----
        In scikit-learn, `1 - recall_score()`.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.fnr("y").round(3)).item()
        0.333
        """
        return self._scalar("fnr", label, weight, pos_label, threshold=threshold)

    def jaccard(
        self,
        label: IntoColumn,
        *,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        """
        How far do the selected rows and the positives overlap?

        `tp / (tp + fp + fn)`: their intersection over their union.

        Parameters
        ----------
        label, threshold, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one), the lowest
            score selected (by default 0.5, for scores in [0, 1]) and optional row weights.

        Returns
        -------
        Expr
            Float64. Null when no row is positive or selected.

        Notes
        -----
        scikit-learn's `jaccard_score`, which gives 0 where this gives null.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.jaccard("y")).item()
        0.5
        """
        return self._scalar("jaccard", label, weight, pos_label, threshold=threshold)

    def selection_rate(
        self,
        label: IntoColumn,
        *,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        """
        What share of the rows is selected?

        `(tp + fp) / n`. Rows with a null label are left out, as in every other metric.

        Parameters
        ----------
        label, threshold, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one), the lowest
            score selected (by default 0.5, for scores in [0, 1]) and optional row weights.

        Returns
        -------
        Expr
            Float64. Null for an empty group.

        Notes
        -----
        scikit-learn has no function for it: it is the mean of the 0/1 predictions.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.selection_rate("y")).item()
        0.6
        """
        return self._scalar("selection_rate", label, weight, pos_label, threshold=threshold)

    def prevalence(
        self, label: IntoColumn, *, weight: IntoWeight = None, pos_label: object = None
    ) -> pl.Expr:
        """
        What share of the rows is positive?

        `positives / n`, the base rate. Rows with a null score are left out, so it describes the
        rows that the other metrics see.

        Parameters
        ----------
        label, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one) and optional
            row weights.

        Returns
        -------
        Expr
            Float64. Null for an empty group.

        Notes
        -----
        scikit-learn has no function for it: it is the mean of the 0/1 labels.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.prevalence("y")).item()
        0.6
        """
        return self._scalar("prevalence", label, weight, pos_label)
