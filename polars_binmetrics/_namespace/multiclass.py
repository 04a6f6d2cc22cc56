"""Metrics of a model with one probability per class."""

from __future__ import annotations

from collections.abc import Iterable

import polars as pl

from polars_binmetrics import _options
from polars_binmetrics._metrics import multiclass
from polars_binmetrics._metrics.probability import DEFAULT_EPS
from polars_binmetrics._metrics.request import MetricLike, request
from polars_binmetrics._namespace.base import IntoColumn, IntoThreshold, IntoWeight, Methods
from polars_binmetrics._reductions.aggregation import summary
from polars_binmetrics._reductions.samples import column_of
from polars_binmetrics._reductions.sums import Summed
from polars_binmetrics._rows.binary import over_columns
from polars_binmetrics._rows.columns import Column
from polars_binmetrics._rows.multiclass import checked_classes, each_class_rows, true_class_rows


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
        class, as a List, Array or Struct. A row fails the query if its sum misses 1 by more than
        0.01, and by more than rounding to its two, three or four decimals explains. Its zeros
        together explain at most 0.05.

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

    def one_vs_rest(
        self,
        label: IntoColumn,
        metric: MetricLike = "roc_auc",
        *,
        classes: Iterable[object] | None = None,
        average: multiclass.Average = None,
        threshold: IntoThreshold = None,
        weight: IntoWeight = None,
    ) -> pl.Expr:
        """
        How does each class fare against all the others?

        Any binary metric, with one class's score as the score and that class as the positive one.
        The receiver holds one score per class, as a List, Array or Struct; a row with a null among
        them is left out. A threshold metric selects by `threshold`, not by the highest score.

        Parameters
        ----------
        label, threshold, weight
            The true class or a List of true classes, the lowest score selected (by default 0.5,
            for scores in [0, 1]) and optional row weights.
        metric
            A name from `binm.catalog()`, or `binm.metric(...)`.
        classes
            The label that each position stands for. By default a Struct's field names, or 0, 1, 2
            and so on for an Array. A List needs it, since its dtype has no length.
        average
            `"macro"` for the plain mean over the classes where the metric is defined, `"weighted"`
            to weight them by their positives.

        Returns
        -------
        Expr
            Struct with a Float64 field per class or, with `average`, Float64.

        Notes
        -----
        scikit-learn's `roc_auc_score(multi_class="ovr")`, and its metrics of multilabel
        indicators. It counts an undefined class as 0 or NaN, where this leaves it out.

        Examples
        --------
        >>> df = pl.DataFrame({"cat": [0.8, 0.6, 0.3], "dog": [0.2, 0.4, 0.7]})
        >>> df = df.with_columns(y=pl.Series(["cat", "dog", "dog"]))
        >>> df.select(pl.struct("cat", "dog").binm.one_vs_rest("y", "recall")).item()
        {'cat': 1.0, 'dog': 0.5}
        """
        wanted, names = request(metric, threshold), checked_classes(classes)
        _options.choice("average", average, (None, "macro", "weighted"))

        def build(score: Column, truth: Column, weights: Column | None) -> pl.Expr:
            rows = each_class_rows(score, truth, weights, classes=names)
            return multiclass.one_vs_rest(rows, wanted, average)

        return over_columns(self._receiver, label, weight, build).name.suffix("_one_vs_rest")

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
