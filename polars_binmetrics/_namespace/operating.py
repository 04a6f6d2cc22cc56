"""Operating points: one rate at a limit on another."""

from __future__ import annotations

import polars as pl

from polars_binmetrics._namespace.base import IntoColumn, IntoWeight, Methods


class OperatingMethods(Methods):
    def recall_at_fpr(
        self, label: IntoColumn, *, fpr: float, weight: IntoWeight = None, pos_label: object = None
    ) -> pl.Expr:
        """
        How many positives can be caught within a budget of false alarms?

        The highest recall among the thresholds whose false-positive rate is at most `fpr`,
        selecting nothing included. There is no interpolation between thresholds. `best_threshold`
        gives the threshold itself.

        Parameters
        ----------
        label, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one) and optional
            row weights.
        fpr
            The highest false-positive rate allowed, from 0 to 1.

        Returns
        -------
        Expr
            Float64. Null unless both classes occur.

        Notes
        -----
        The largest `tpr` of scikit-learn's `roc_curve` where its `fpr` is within the limit.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.recall_at_fpr("y", fpr=0.1).round(3)).item()
        0.333
        """
        return self._scalar("recall_at_fpr", label, weight, pos_label, fpr=fpr)

    def fpr_at_recall(
        self,
        label: IntoColumn,
        *,
        recall: float,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        """
        How many false alarms does it take to catch enough positives?

        The lowest false-positive rate among the thresholds whose recall is at least `recall`,
        selecting nothing included. There is no interpolation between thresholds. `best_threshold`
        gives the threshold itself.

        Parameters
        ----------
        label, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one) and optional
            row weights.
        recall
            The lowest recall allowed, from 0 to 1.

        Returns
        -------
        Expr
            Float64. Null unless both classes occur.

        Notes
        -----
        The smallest `fpr` of scikit-learn's `roc_curve` where its `tpr` reaches the limit.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.fpr_at_recall("y", recall=0.9).round(3)).item()
        0.5
        """
        return self._scalar("fpr_at_recall", label, weight, pos_label, recall=recall)

    def precision_at_recall(
        self,
        label: IntoColumn,
        *,
        recall: float,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        """
        How precise can the model be while it catches enough positives?

        The highest precision among the thresholds whose recall is at least `recall`. There is no
        interpolation between thresholds. `best_threshold` gives the threshold itself.

        Parameters
        ----------
        label, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one) and optional
            row weights.
        recall
            The lowest recall allowed, from 0 to 1.

        Returns
        -------
        Expr
            Float64. Null without positives.

        Notes
        -----
        The largest precision of scikit-learn's `precision_recall_curve` where its recall reaches
        the limit, without the point that it adds at recall 0.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.precision_at_recall("y", recall=0.5).round(3)).item()
        0.75
        """
        return self._scalar("precision_at_recall", label, weight, pos_label, recall=recall)

    def recall_at_precision(
        self,
        label: IntoColumn,
        *,
        precision: float,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        """
        How many positives can be caught while staying precise enough?

        The highest recall among the thresholds whose precision is at least `precision`, and 0 if
        there is none. There is no interpolation between thresholds. `best_threshold` gives the
        threshold itself.

        Parameters
        ----------
        label, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one) and optional
            row weights.
        precision
            The lowest precision allowed, from 0 to 1.

        Returns
        -------
        Expr
            Float64. Null without positives.

        Notes
        -----
        The largest recall of scikit-learn's `precision_recall_curve` where its precision reaches
        the limit.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.recall_at_precision("y", precision=0.8).round(3)).item()
        0.333
        """
        return self._scalar("recall_at_precision", label, weight, pos_label, precision=precision)
