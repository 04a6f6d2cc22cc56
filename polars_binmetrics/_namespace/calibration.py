"""The calibration slope and intercept."""

from __future__ import annotations

import polars as pl

from polars_binmetrics._namespace.base import IntoColumn, IntoWeight, Methods


class CalibrationMethods(Methods):
    def calibration_slope(
        self, label: IntoColumn, *, weight: IntoWeight = None, pos_label: object = None
    ) -> pl.Expr:
        """
        Are the probabilities too extreme, or too timid?

        The coefficient of `logit(score)` in a logistic regression of the label on it, with an
        intercept. 1 is ideal, and below 1 the model is overconfident. Scores must lie in [0, 1];
        those of exactly 0 or 1 have no logit and are left out.

        Parameters
        ----------
        label, weight, pos_label
            The true class (Boolean or 0/1, unless `pos_label` names the positive one) and optional
            row weights.

        Returns
        -------
        Expr
            Float64. Null where no finite fit exists: with one class, constant scores, or classes
            that the score separates.

        Notes
        -----
        The slope of statsmodels' binomial `GLM`, which returns a large number under separation.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.calibration_slope("y").round(3)).item()
        0.803
        """
        return self._scalar("calibration_slope", label, weight, pos_label)

    def calibration_intercept(
        self, label: IntoColumn, *, weight: IntoWeight = None, pos_label: object = None
    ) -> pl.Expr:
        """
        By how much are all the log odds off?

        Calibration-in-the-large: the intercept of a logistic regression of the label on
        `logit(score)`, with the slope fixed at 1. 0 is ideal, and above 0 the model predicts too
        few. Scores must lie in [0, 1]; those of exactly 0 or 1 are left out.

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
        statsmodels' binomial `GLM` with the logit as its `offset`. R's `val.prob` reports the
        intercept of the free fit instead.

        Examples
        --------
        >>> df = pl.DataFrame({"score": [0.9, 0.7, 0.6, 0.4, 0.2], "y": [1, 0, 1, 1, 0]})
        >>> df.select(pl.col("score").binm.calibration_intercept("y").round(3)).item()
        0.215
        """
        return self._scalar("calibration_intercept", label, weight, pos_label)
