"""Hold the audits' arguments as the caller gave them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from polars_binmetrics import _options
from polars_binmetrics._binning.rules import BinRule
from polars_binmetrics._errors import InvalidInput
from polars_binmetrics._metrics.multiclass import OF_ALL_CLASSES
from polars_binmetrics._metrics.request import MetricLike, request
from polars_binmetrics._reductions.nested import Nested
from polars_binmetrics._rows.multiclass import checked_classes
from polars_binmetrics._rows.weights import WeightKind
from polars_binmetrics._source import Tags, names_in

NO_LABEL = pl.lit(False).alias("no label")
"""This stands in for the label of a study that has none."""
NO_SCORE = pl.lit(0.0).alias("no score")
IntoScores = str | pl.Expr | Sequence[str | pl.Expr]
IntoSlice = str | pl.Expr | Tags | tuple[str | pl.Expr | Tags, ...]
IntoSlices = Sequence[IntoSlice] | str | pl.Expr | Tags | None
IntoMetrics = MetricLike | Iterable[MetricLike] | None
IntoThresholds = float | str | pl.Expr | Mapping[str, float] | None


@dataclass(frozen=True, eq=False)
class Columns:
    """These arguments say what to read."""

    score: IntoScores
    label: str | pl.Expr
    slices: IntoSlices
    depth: int
    threshold: IntoThresholds
    weight: str | pl.Expr | float | None
    pos_label: object
    cluster_by: str | pl.Expr | None = None
    baseline: str | pl.Expr | None = field(default=None, kw_only=True)
    features: IntoSlices = field(default=None, kw_only=True)
    """These slice columns are cut into bins if they have many values."""
    searched: IntoSlices = field(default=None, kw_only=True)
    """The residual model searches these features for regions. They make no slices."""
    protected: IntoSlices = field(default=None, kw_only=True)
    """These slice columns serve impact ratios alone."""
    bins: Mapping[str, BinRule] = field(default_factory=dict, kw_only=True)
    """These rules cut slice columns and protected columns, by name."""
    metrics: Sequence[MetricLike] = field(default=(), kw_only=True)
    """Any of these metrics may read a column of its own: a threshold, or ids."""
    carried: Mapping[str, pl.Expr] = field(default_factory=dict, kw_only=True)
    """An audit names its own further columns here, such as a time, by private name."""
    every: object = field(default=None, kw_only=True)
    """This is the length of a period. Beside a duration, 20250131 in a text file is a date."""
    reference: object = field(default=None, kw_only=True)
    """The rows of this further frame or path are stacked below the frame's."""
    is_label_optional: bool = field(default=False, kw_only=True)
    """Beside a `reference`, only that one need have the label."""
    reversed_from: int | None = field(default=None, kw_only=True)
    """Where low scores mean positive, each is read as this number less the score."""
    takes_classes: bool = field(default=False, kw_only=True)
    """The audit takes multiclass scores, whose positions `classes` may name."""
    classes: Iterable[object] | None = field(default=None, kw_only=True)

    def multiclass(self, classes: Iterable[object] | None) -> Columns:
        """Return the columns of an audit that takes multiclass scores."""
        return replace(self, takes_classes=True, classes=checked_classes(classes))

    @property
    def group_ids(self) -> list[pl.Expr]:
        """Return the id columns of the metrics that rank within groups."""
        plans = (request(metric).plan for metric in self.metrics)
        return [plan.by for plan in plans if isinstance(plan, Nested)]

    @property
    def names(self) -> list[str]:
        given = (self.score, self.baseline, self.label, self.weight, self.threshold)
        ids = (self.cluster_by, self.group_ids, *self.carried.values())
        return names_in(*given, self.features, self.searched, self.slices, self.protected, *ids)


@dataclass(eq=False)
class Settings:
    """These arguments say what to compute."""

    metrics: IntoMetrics
    weight_kind: WeightKind | None
    min_per_class: int
    resamples: int
    seed: int
    progress: bool | None

    def __post_init__(self) -> None:
        _options.whole_number("min_per_class", self.min_per_class, 0)
        _options.whole_number("resamples", self.resamples, 2)
        _options.whole_number("seed", self.seed, 0)
        if self.progress is not None:
            _options.flag("progress", self.progress)
        self.named = listed_metrics(self.metrics)


def listed_metrics(metrics: IntoMetrics) -> list[MetricLike] | None:
    if metrics is None:
        return None
    listed = [metrics] if isinstance(metrics, str) or not isinstance(metrics, Iterable) else metrics
    if not (wanted := list(listed)):
        raise InvalidInput("metrics is empty", "name some, or pass None for the usual ones")
    return [OF_ALL_CLASSES.get(m, m) if isinstance(m, str) else m for m in wanted]


def default_metrics(*, has_threshold: bool, is_probability: bool) -> list[MetricLike]:
    return [
        *("roc_auc", "average_precision"),
        *(("precision", "recall", "fpr", "mcc") if has_threshold or is_probability else ()),
        *(("log_loss", "brier") if is_probability else ()),
    ]
