"""Metrics of the highest-scoring rows."""

from __future__ import annotations

import polars as pl

from polars_binmetrics._namespace.base import IntoColumn, IntoWeight, Methods


class TopMethods(Methods):
    def precision_at_top(
        self,
        label: IntoColumn,
        *,
        k: float | None = None,
        fraction: float | None = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        """
        Of the highest-scoring rows, what share is positive?

        `positives in the top / size of the top`. Rows that tie across the cut count pro rata.

        Parameters
        ----------
        label, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one) and optional
            row weights.
        k, fraction
            Exactly one of them: a number of rows (of weight, with weights), or a share of the group
            in (0, 1]. A `k` beyond the group's size takes the whole group.

        Returns
        -------
        Expr
            Float64. Null for an empty group.

        Notes
        -----
        scikit-learn has no equivalent: its `top_k_accuracy_score` ranks classes, not rows.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.precision_at_top("y", k=2)).item()
        0.5
        """
        return self._scalar("precision_at_top", label, weight, pos_label, k=k, fraction=fraction)

    def recall_at_top(
        self,
        label: IntoColumn,
        *,
        k: float | None = None,
        fraction: float | None = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        """
        What share of the positives is among the highest-scoring rows?

        `positives in the top / all positives`. Rows that tie across the cut count pro rata.

        Parameters
        ----------
        label, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one) and optional
            row weights.
        k, fraction
            Exactly one of them: a number of rows (of weight, with weights), or a share of the group
            in (0, 1]. A `k` beyond the group's size takes the whole group.

        Returns
        -------
        Expr
            Float64. Null without positives.

        Notes
        -----
        scikit-learn has no equivalent.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.recall_at_top("y", k=3).round(3)).item()
        0.667
        """
        return self._scalar("recall_at_top", label, weight, pos_label, k=k, fraction=fraction)

    def lift_at_top(
        self,
        label: IntoColumn,
        *,
        k: float | None = None,
        fraction: float | None = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        """
        How many times richer in positives is the top than the whole group?

        `precision_at_top / prevalence`. Chance is 1. Rows that tie across the cut count pro rata.

        Parameters
        ----------
        label, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one) and optional
            row weights.
        k, fraction
            Exactly one of them: a number of rows (of weight, with weights), or a share of the group
            in (0, 1]. A `k` beyond the group's size takes the whole group.

        Returns
        -------
        Expr
            Float64. Null without positives.

        Notes
        -----
        scikit-learn has no equivalent.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.lift_at_top("y", fraction=0.2).round(3)).item()
        1.667
        """
        return self._scalar("lift_at_top", label, weight, pos_label, k=k, fraction=fraction)
