"""Threshold metrics that combine the confusion matrix's rates."""

from __future__ import annotations

import polars as pl

from polars_binmetrics._namespace.base import IntoColumn, IntoThreshold, IntoWeight, Methods


class ThresholdMethods(Methods):
    def balanced_accuracy(
        self,
        label: IntoColumn,
        *,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        """
        How accurate would the model be if the classes were equally common?

        `(recall + specificity) / 2`. Chance is 0.5 at any base rate.

        Parameters
        ----------
        label, threshold, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one), the lowest
            score selected (by default 0.5, for scores in [0, 1]) and optional row weights.

        Returns
        -------
        Expr
            Float64. Null unless both classes occur.

        Notes
        -----
        scikit-learn's `balanced_accuracy_score`, which on one class gives that class's recall.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.balanced_accuracy("y").round(3)).item()
        0.583
        """
        return self._scalar("balanced_accuracy", label, weight, pos_label, threshold=threshold)

    def f1(
        self,
        label: IntoColumn,
        *,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        """
        Are precision and recall both high?

        `2 tp / (2 tp + fp + fn)`, their harmonic mean. True negatives play no part.

        Parameters
        ----------
        label, threshold, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one), the lowest
            score selected (by default 0.5, for scores in [0, 1]) and optional row weights.

        Returns
        -------
        Expr
            Float64. Null when no row is positive or selected; 0 when there are errors but no true
            positive.

        Notes
        -----
        scikit-learn's `f1_score`, which gives 0 where this gives null.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.f1("y").round(3)).item()
        0.667
        """
        return self._scalar("f1", label, weight, pos_label, threshold=threshold)

    def f_beta(
        self,
        label: IntoColumn,
        *,
        beta: float,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        """
        Are precision and recall both high, when one matters more?

        `(1 + beta^2) tp / ((1 + beta^2) tp + beta^2 fn + fp)`.

        Parameters
        ----------
        label, threshold, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one), the lowest
            score selected (by default 0.5, for scores in [0, 1]) and optional row weights.
        beta
            Above 0. Values over 1 favour recall, and values under 1 precision.

        Returns
        -------
        Expr
            Float64. Null when no row is positive or selected.

        Notes
        -----
        scikit-learn's `fbeta_score`, which gives 0 where this gives null.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.f_beta("y", beta=2, threshold=0.3)).item()
        0.9375
        """
        return self._scalar("f_beta", label, weight, pos_label, beta=beta, threshold=threshold)

    def g_mean(
        self,
        label: IntoColumn,
        *,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        """
        Does the model do well on both classes at once?

        `sqrt(recall * specificity)`, which is 0 as soon as either class is always wrong.

        Parameters
        ----------
        label, threshold, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one), the lowest
            score selected (by default 0.5, for scores in [0, 1]) and optional row weights.

        Returns
        -------
        Expr
            Float64. Null unless both classes occur.

        Notes
        -----
        In scikit-learn, the geometric mean of `recall_score(average=None)`.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.g_mean("y").round(3)).item()
        0.577
        """
        return self._scalar("g_mean", label, weight, pos_label, threshold=threshold)

    def mcc(
        self,
        label: IntoColumn,
        *,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        """
        How strongly do prediction and label correlate?

        `(tp tn - fp fn) / sqrt((tp + fp) (tp + fn) (tn + fp) (tn + fn))`, Matthews' correlation
        coefficient. Chance is 0.

        Parameters
        ----------
        label, threshold, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one), the lowest
            score selected (by default 0.5, for scores in [0, 1]) and optional row weights.

        Returns
        -------
        Expr
            Float64. Null when the labels, or the predictions, are all the same.

        Notes
        -----
        scikit-learn's `matthews_corrcoef`, which gives 0 where this gives null.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.mcc("y").round(3)).item()
        0.167
        """
        return self._scalar("mcc", label, weight, pos_label, threshold=threshold)

    def cohen_kappa(
        self,
        label: IntoColumn,
        *,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        """
        How far do prediction and label agree beyond chance?

        `(accuracy - chance) / (1 - chance)`, where `chance` is the accuracy of selecting as many
        rows at random.

        Parameters
        ----------
        label, threshold, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one), the lowest
            score selected (by default 0.5, for scores in [0, 1]) and optional row weights.

        Returns
        -------
        Expr
            Float64. Null when all rows are true positives, or all are true negatives.

        Notes
        -----
        scikit-learn's `cohen_kappa_score`, which gives NaN where this gives null.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.cohen_kappa("y").round(3)).item()
        0.167
        """
        return self._scalar("cohen_kappa", label, weight, pos_label, threshold=threshold)

    def youden_j(
        self,
        label: IntoColumn,
        *,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        """
        How much more often is a positive selected than a negative?

        `recall - fpr`, the height of the ROC curve above its diagonal.

        Parameters
        ----------
        label, threshold, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one), the lowest
            score selected (by default 0.5, for scores in [0, 1]) and optional row weights.

        Returns
        -------
        Expr
            Float64. Null unless both classes occur.

        Notes
        -----
        scikit-learn's `balanced_accuracy_score(adjusted=True)`.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.youden_j("y").round(3)).item()
        0.167
        """
        return self._scalar("youden_j", label, weight, pos_label, threshold=threshold)

    def positive_likelihood_ratio(
        self,
        label: IntoColumn,
        *,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        """
        By what factor does being selected multiply the odds of a positive?

        `recall / fpr`. A test that tells nothing has 1.

        Parameters
        ----------
        label, threshold, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one), the lowest
            score selected (by default 0.5, for scores in [0, 1]) and optional row weights.

        Returns
        -------
        Expr
            Float64. Null without positives, or without false positives.

        Notes
        -----
        The first value of scikit-learn's `class_likelihood_ratios`.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.positive_likelihood_ratio("y").round(3)).item()
        1.333
        """
        return self._scalar(
            "positive_likelihood_ratio", label, weight, pos_label, threshold=threshold
        )

    def negative_likelihood_ratio(
        self,
        label: IntoColumn,
        *,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        """
        By what factor does being rejected multiply the odds of a positive?

        `fnr / specificity`. A test that tells nothing has 1.

        Parameters
        ----------
        label, threshold, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one), the lowest
            score selected (by default 0.5, for scores in [0, 1]) and optional row weights.

        Returns
        -------
        Expr
            Float64. Null without positives, or without true negatives.

        Notes
        -----
        The second value of scikit-learn's `class_likelihood_ratios`.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.negative_likelihood_ratio("y").round(3)).item()
        0.667
        """
        return self._scalar(
            "negative_likelihood_ratio", label, weight, pos_label, threshold=threshold
        )

    def expected_cost(
        self,
        label: IntoColumn,
        *,
        cost_fp: float,
        cost_fn: float,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        """
        What do the errors cost per row?

        `(cost_fp * fp + cost_fn * fn) / n`. `best_threshold` finds the cheapest threshold.

        Parameters
        ----------
        label, threshold, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one), the lowest
            score selected (by default 0.5, for scores in [0, 1]) and optional row weights.
        cost_fp, cost_fn
            The cost of one false positive and of one false negative; finite and at least 0.

        Returns
        -------
        Expr
            Float64. Null for an empty group.

        Notes
        -----
        scikit-learn has no function for it. With both costs 1 it is `zero_one_loss`.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.expected_cost("y", cost_fp=1, cost_fn=5)).item()
        1.2
        """
        return self._scalar(
            "expected_cost",
            label,
            weight,
            pos_label,
            cost_fp=cost_fp,
            cost_fn=cost_fn,
            threshold=threshold,
        )

    def net_benefit(
        self,
        label: IntoColumn,
        *,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        """
        Is acting on the model worth its false alarms?

        `tp / n - fp / n * t / (1 - t)`, where the threshold t is the risk at which acting breaks
        even. It must lie in [0, 1), and scores in [0, 1]. Acting on nobody gives 0, and
        `decision_curve` adds the benefit of acting on everybody.

        Parameters
        ----------
        label, threshold, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one), the lowest
            score selected (by default 0.5) and optional row weights.

        Returns
        -------
        Expr
            Float64. Null for an empty group.

        Notes
        -----
        Vickers and Elkin's net benefit. scikit-learn has no equivalent.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.net_benefit("y", threshold=0.25).round(3)).item()
        0.533
        """
        return self._scalar("net_benefit", label, weight, pos_label, threshold=threshold)
