"""Metrics of a model with one probability per class."""

from __future__ import annotations

from collections.abc import Iterable

import polars as pl

from polars_binmetrics._metrics import multiclass
from polars_binmetrics._metrics.probability import DEFAULT_EPS
from polars_binmetrics._namespace.base import IntoColumn, IntoWeight, Methods
from polars_binmetrics._reductions.aggregation import summary
from polars_binmetrics._reductions.samples import column_of
from polars_binmetrics._reductions.sums import Summed
from polars_binmetrics._rows.binary import over_columns
from polars_binmetrics._rows.columns import Column
from polars_binmetrics._rows.multiclass import checked_classes, true_class_rows


class MulticlassMethods(Methods):
    def multiclass_accuracy(
        self,
        label: IntoColumn,
        *,
        classes: Iterable[object] | None = None,
        weight: IntoWeight = None,
    ) -> pl.Expr:
        """
        How often is the most probable class the true one?

        The share of rows whose label has the highest probability; of tied classes, the first is the
        prediction. The receiver holds one probability per class, as a List, Array or Struct.

        Parameters
        ----------
        label, weight
            The true class, and optional row weights.
        classes
            The label that each position stands for. By default a Struct's field names, and
            otherwise 0, 1, 2 and so on.

        Returns
        -------
        Expr
            Float64. Null for an empty group.

        Notes
        -----
        scikit-learn's `accuracy_score` on the `argmax` of each row.

        Examples
        --------
        >>> df = pl.DataFrame({"cat": [0.8, 0.6], "dog": [0.2, 0.4], "y": ["cat", "dog"]})
        >>> df.select(pl.struct("cat", "dog").binm.multiclass_accuracy("y")).item()
        0.5
        """
        plan = multiclass.multiclass_accuracy()
        mean = self._multiclass_mean(plan, label, classes, weight, must_sum_to_one=False)
        return mean.name.suffix("_multiclass_accuracy")

    def multiclass_log_loss(
        self,
        label: IntoColumn,
        *,
        classes: Iterable[object] | None = None,
        eps: float = DEFAULT_EPS,
        weight: IntoWeight = None,
    ) -> pl.Expr:
        """
        How surprised is the model by the true class?

        The mean of `-log(probability of the true class)`. The receiver holds one probability per
        class, as a List, Array or Struct. A row whose sum is more than 0.001 from 1 fails the
        query.

        Parameters
        ----------
        label, weight
            The true class, and optional row weights.
        classes
            The label that each position stands for. By default a Struct's field names, and
            otherwise 0, 1, 2 and so on.
        eps
            Probabilities are widened to Float64, then clipped to `[eps, 1 - eps]`. With 0, a
            prediction that is certain and wrong makes the loss infinite.

        Returns
        -------
        Expr
            Float64. Null for an empty group.

        Notes
        -----
        scikit-learn's `log_loss`, which only warns about rows that do not sum to 1.

        Examples
        --------
        >>> df = pl.DataFrame({"p": [[0.7, 0.2, 0.1], [0.1, 0.5, 0.4]], "y": [0, 2]})
        >>> df.select(pl.col("p").binm.multiclass_log_loss("y").round(3)).item()
        0.636
        """
        plan = multiclass.multiclass_log_loss(eps)
        mean = self._multiclass_mean(plan, label, classes, weight, must_sum_to_one=True)
        return mean.name.suffix("_multiclass_log_loss")

    def _multiclass_mean(
        self,
        plan: Summed,
        label: IntoColumn,
        classes: Iterable[object] | None,
        weight: IntoWeight,
        *,
        must_sum_to_one: bool,
    ) -> pl.Expr:
        names = checked_classes(classes)

        def build(score: Column, truth: Column, weights: Column | None) -> pl.Expr:
            rows = true_class_rows(
                score, truth, weights, classes=names, must_sum_to_one=must_sum_to_one
            )
            return summary(rows, [plan], lambda sums: column_of(plan.formula(sums)), pl.Float64())

        return over_columns(self._receiver, label, weight, build)
