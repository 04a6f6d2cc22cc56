"""ROC, precision-recall, calibration, gains and decision curves."""

from __future__ import annotations

from collections.abc import Iterable
from decimal import Decimal

import polars as pl

from polars_binmetrics import _options
from polars_binmetrics._curves import calibration, decision, ranking
from polars_binmetrics._curves.points import checked_max_points
from polars_binmetrics._namespace.base import IntoColumn, IntoWeight, Methods
from polars_binmetrics._reductions.bins import IntoBins, Strategy, calibration_bins, checked_bins


class CurveMethods(Methods):
    def roc_curve(
        self,
        label: IntoColumn,
        *,
        max_points: int | None = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        """
        How does recall trade against false alarms?

        One point per distinct score, highest first, after a starting point at `(inf, 0, 0)`. A
        point's rates are those of selecting `score >= threshold`.

        Parameters
        ----------
        label, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one) and optional
            row weights.
        max_points
            Keep at most this many points, at least 2. They are points of the full curve, and
            include both of its ends.

        Returns
        -------
        Expr
            List of Struct `{threshold, fpr, tpr}`; null for an empty group. After the starting
            point, the rate of a class that does not occur is null.

        Notes
        -----
        scikit-learn's `roc_curve(drop_intermediate=False)`.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.6, 0.4, 0.2], "y": [1, 0, 1, 0]})
        >>> curve = df.select(pl.col("score").binm.roc_curve("y")).item()
        >>> curve.struct.unnest().rows()
        [(inf, 0.0, 0.0), (0.9, 0.0, 0.5), (0.6, 0.5, 0.5), (0.4, 0.5, 1.0), (0.2, 1.0, 1.0)]
        """
        limit = checked_max_points(max_points)
        return self._apply(
            "roc_curve", label, weight, pos_label, lambda rows: ranking.roc_curve(rows, limit)
        )

    def pr_curve(
        self,
        label: IntoColumn,
        *,
        max_points: int | None = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        """
        How does precision trade against recall?

        One point per distinct score, highest first, for selecting `score >= threshold`.

        Parameters
        ----------
        label, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one) and optional
            row weights.
        max_points
            Keep at most this many points, at least 2. They are points of the full curve, and
            include both of its ends.

        Returns
        -------
        Expr
            List of Struct `{threshold, recall, precision}`; null for an empty group. Without
            positives, `recall` is null.

        Notes
        -----
        scikit-learn's `precision_recall_curve` in reverse order, and without the point at recall 0
        and precision 1 that it adds.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.6, 0.4, 0.2], "y": [1, 0, 1, 0]})
        >>> curve = df.select(pl.col("score").binm.pr_curve("y", max_points=2)).item()
        >>> curve.struct.unnest().rows()
        [(0.9, 0.5, 1.0), (0.2, 1.0, 0.5)]
        """
        limit = checked_max_points(max_points)
        return self._apply(
            "pr_curve", label, weight, pos_label, lambda rows: ranking.pr_curve(rows, limit)
        )

    def calibration_curve(
        self,
        label: IntoColumn,
        *,
        bins: IntoBins = 10,
        strategy: Strategy = "uniform",
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        """
        Do the predicted rates come true?

        For each bin of scores, the mean score and the share of positives; they are close in a
        calibrated model. Scores must lie in [0, 1].

        Parameters
        ----------
        label, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one) and optional
            row weights.
        bins
            The number of score bins, or their ascending inner edges. Each includes its upper edge.
        strategy
            `"uniform"` for bins of equal width, `"quantile"` for bins of about equal size.

        Returns
        -------
        Expr
            List of Struct `{low, high, n, mean_score, positive_rate}`, lowest bin first, without
            the empty bins; null for an empty group. With weights, `n` is their sum.

        Notes
        -----
        scikit-learn's `calibration_curve`, which returns only `positive_rate` and `mean_score`, and
        takes no weights.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.875, 0.625, 0.375, 0.125], "y": [1, 1, 1, 0]})
        >>> curve = df.select(pl.col("score").binm.calibration_curve("y", bins=2)).item()
        >>> curve.struct.unnest().rows()
        [(0.0, 0.5, 2, 0.25, 0.5), (0.5, 1.0, 2, 0.75, 1.0)]
        """
        cuts = calibration_bins(bins, strategy)
        return self._apply(
            "calibration_curve",
            label,
            weight,
            pos_label,
            lambda rows: calibration.calibration_curve(rows, cuts, strategy),
        )

    def gains_table(
        self,
        label: IntoColumn,
        *,
        bins: int = 10,
        counts: bool = False,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        """
        What do you gain by acting on the top 10%, 20% and so on?

        `precision_at_top`, `recall_at_top` and `lift_at_top` at evenly spaced fractions.
        `threshold` is the lowest score that the fraction reaches.

        Parameters
        ----------
        label, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one) and optional
            row weights.
        bins
            The number of fractions: 10 gives deciles.
        counts
            Add the Float64 fields `n`, `n_positive` and `positive_rate`, of the band between each
            fraction and the one before. A tie across a cut counts pro rata.

        Returns
        -------
        Expr
            List of Struct `{fraction, threshold, precision, recall, lift}`; null for an empty
            group. Without positives, `recall` and `lift` are null.

        Notes
        -----
        scikit-learn has no equivalent.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.6, 0.4, 0.2], "y": [1, 0, 0, 0]})
        >>> curve = df.select(pl.col("score").binm.gains_table("y", bins=2)).item()
        >>> curve.struct.unnest().rows()
        [(0.5, 0.6, 0.5, 1.0, 2.0), (1.0, 0.2, 0.25, 1.0, 1.0)]
        """
        count, flag = checked_bins(bins), _options.flag("counts", counts)
        return self._apply(
            "gains_table",
            label,
            weight,
            pos_label,
            lambda rows: ranking.gains_table(rows, count, with_counts=flag),
        )

    def decision_curve(
        self,
        label: IntoColumn,
        *,
        thresholds: Iterable[float | Decimal] | None = None,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        """
        At which risks does the model beat acting on everybody, and on nobody?

        `net_benefit` at each threshold, beside that of selecting every row. Selecting none has a
        net benefit of 0. Scores must lie in [0, 1].

        Parameters
        ----------
        label, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one) and optional
            row weights.
        thresholds
            Risks in [0, 1); by default 0.01 to 0.99 in steps of 0.01.

        Returns
        -------
        Expr
            List of Struct `{threshold, net_benefit, treat_all}`, lowest threshold first; null for
            an empty group.

        Notes
        -----
        Vickers and Elkin's decision curve analysis. scikit-learn has no equivalent.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.6, 0.4, 0.2], "y": [1, 1, 0, 0]})
        >>> curve = df.select(pl.col("score").binm.decision_curve("y", thresholds=[0.5, 0.75]))
        >>> curve.item().struct.unnest().rows()
        [(0.5, 0.5, 0.0), (0.75, 0.25, -1.0)]
        """
        risks = decision.risk_thresholds(thresholds)
        return self._apply(
            "decision_curve",
            label,
            weight,
            pos_label,
            lambda rows: decision.decision_curve(rows, risks),
        )
