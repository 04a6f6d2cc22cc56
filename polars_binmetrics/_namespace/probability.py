"""Metrics that read the score as a probability."""

from __future__ import annotations

import polars as pl

from polars_binmetrics._metrics.probability import DEFAULT_EPS
from polars_binmetrics._namespace.base import IntoColumn, IntoWeight, Methods
from polars_binmetrics._reductions.bins import IntoBins, Strategy


class ProbabilityMethods(Methods):
    def log_loss(
        self,
        label: IntoColumn,
        *,
        eps: float = DEFAULT_EPS,
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        """
        How surprised is the model by what happened?

        The mean of `-log(score)` for positives and `-log(1 - score)` for negatives, in nats. Scores
        must lie in [0, 1].

        Parameters
        ----------
        label, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one) and optional
            row weights.
        eps
            Probabilities are widened to Float64, then clipped to `[eps, 1 - eps]`. With 0, a
            prediction that is certain and wrong makes the loss infinite.

        Returns
        -------
        Expr
            Float64. Null for an empty group; one class is enough.

        Notes
        -----
        scikit-learn's `log_loss`. That clips at the precision of its input's dtype, so the two
        differ on Float32 scores at or next to 0 and 1.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.log_loss("y").round(3)).item()
        0.592
        """
        return self._scalar("log_loss", label, weight, pos_label, eps=eps)

    def brier(
        self, label: IntoColumn, *, weight: IntoWeight = None, pos_label: object = None
    ) -> pl.Expr:
        """
        How far are the probabilities from the outcomes?

        The mean of `(score - label)^2`. Unlike `log_loss`, one row's penalty is bounded. Scores
        must lie in [0, 1].

        Parameters
        ----------
        label, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one) and optional
            row weights.

        Returns
        -------
        Expr
            Float64. Null for an empty group; one class is enough.

        Notes
        -----
        scikit-learn's `brier_score_loss`.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.brier("y").round(3)).item()
        0.212
        """
        return self._scalar("brier", label, weight, pos_label)

    def d2_log_loss(
        self, label: IntoColumn, *, weight: IntoWeight = None, pos_label: object = None
    ) -> pl.Expr:
        """
        What share of the base rate's log loss does the model remove?

        `1 - log_loss / reference`, where `reference` is the log loss of always predicting the
        group's own prevalence. Below 0, that constant does better. Scores must lie in [0, 1].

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
        scikit-learn's `d2_log_loss_score`.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.d2_log_loss("y").round(3)).item()
        0.12
        """
        return self._scalar("d2_log_loss", label, weight, pos_label)

    def d2_brier(
        self, label: IntoColumn, *, weight: IntoWeight = None, pos_label: object = None
    ) -> pl.Expr:
        """
        What share of the base rate's Brier score does the model remove?

        `1 - brier / (prevalence * (1 - prevalence))`, the Brier skill score against the group's own
        base rate. Below 0, that constant does better. Scores must lie in [0, 1].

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
        scikit-learn's `d2_brier_score`, which gives -inf where this gives null.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.d2_brier("y").round(3)).item()
        0.117
        """
        return self._scalar("d2_brier", label, weight, pos_label)

    def normalized_entropy(
        self, label: IntoColumn, *, weight: IntoWeight = None, pos_label: object = None
    ) -> pl.Expr:
        """
        How much of the base rate's log loss is left?

        `log_loss` over the log loss of always predicting the group's own base rate, which is `1 -
        d2_log_loss`. Above 1, that constant would do better. Scores must lie in [0, 1].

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
        1 minus scikit-learn's `d2_log_loss_score`.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.normalized_entropy("y").round(3)).item()
        0.88
        """
        return self._scalar("normalized_entropy", label, weight, pos_label)

    def observed_expected_ratio(
        self, label: IntoColumn, *, weight: IntoWeight = None, pos_label: object = None
    ) -> pl.Expr:
        """
        Does the model predict the right number of positives?

        `positives / sum of scores`. 1 is ideal, and above 1 the model predicts too few. Scores must
        lie in [0, 1].

        Parameters
        ----------
        label, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one) and optional
            row weights.

        Returns
        -------
        Expr
            Float64. Null when the scores sum to 0.

        Notes
        -----
        scikit-learn has no equivalent.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.observed_expected_ratio("y").round(3)).item()
        1.071
        """
        return self._scalar("observed_expected_ratio", label, weight, pos_label)

    def ece(
        self,
        label: IntoColumn,
        *,
        bins: IntoBins = 10,
        strategy: Strategy = "uniform",
        weight: IntoWeight = None,
        pos_label: object = None,
    ) -> pl.Expr:
        """
        How far are the predicted rates from the observed ones?

        The expected calibration error: `abs(positive_rate - mean_score)` of each bin of
        `calibration_curve`, averaged by bin size. Noise alone makes it positive, so small groups
        look worse. Scores must lie in [0, 1].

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
            Float64. Null for an empty group.

        Notes
        -----
        scikit-learn has no function for it; the bins are those of its `calibration_curve`.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.ece("y", bins=2).round(3)).item()
        0.12
        """
        return self._scalar("ece", label, weight, pos_label, bins=bins, strategy=strategy)
