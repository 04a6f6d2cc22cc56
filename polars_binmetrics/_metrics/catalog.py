"""The catalogue of binary scalar metrics, and looking one up by name."""

from __future__ import annotations

import polars as pl

from polars_binmetrics import _options
from polars_binmetrics._errors import InvalidInput, UnknownMetric, WrongType
from polars_binmetrics._metrics import (
    benefit,
    calibration,
    grouped,
    operating,
    probability,
    ranking,
    threshold,
    top,
)
from polars_binmetrics._metrics.entry import Entry

ENTRIES: dict[str, Entry] = {
    entry.name: entry
    for family in (threshold, benefit, ranking, grouped, top, operating, probability, calibration)
    for entry in family.ENTRIES
}

_SYNONYMS = {
    "roc_auc": ("auc", "auroc", "roc", "auc_roc", "c_statistic"),
    "group_auc": ("gauc", "user_auc"),
    "average_precision": ("ap", "auprc", "aucpr"),
    "recall": ("sensitivity", "tpr", "true_positive_rate", "hit_rate"),
    "precision": ("ppv", "positive_predictive_value"),
    "specificity": ("tnr", "true_negative_rate", "selectivity"),
    "npv": ("negative_predictive_value",),
    "fpr": ("false_positive_rate", "fall_out"),
    "fnr": ("false_negative_rate", "miss_rate"),
    "mcc": ("matthews_corrcoef", "phi"),
    "cohen_kappa": ("kappa",),
    "youden_j": ("informedness", "j_index"),
    "f_beta": ("fbeta", "f2"),
    "f1": ("dice", "f_measure"),
    "jaccard": ("iou",),
    "log_loss": ("logloss", "cross_entropy", "binary_crossentropy"),
    "brier": ("brier_score_loss", "mse"),
    "d2_brier": ("brier_skill",),
    "normalized_entropy": ("ne", "normalised_entropy", "normalized_cross_entropy"),
    "calibration_intercept": ("calibration_in_the_large", "citl"),
    "recall_at_fpr": ("tpr_at_fpr", "sensitivity_at_specificity"),
    "fpr_at_recall": ("fpr_at_tpr", "specificity_at_sensitivity"),
    "prevalence": ("base_rate",),
    "ece": ("expected_calibration_error", "calibration_error"),
}


def find_entry(name: object) -> Entry:
    if not isinstance(name, str):
        raise WrongType(f"a metric is a name or binm.metric(...), got {name!r}")
    if name in ENTRIES:
        return ENTRIES[name]
    if name in ("confusion_matrix", "multiclass_accuracy", "multiclass_log_loss"):
        raise InvalidInput(f"{name!r} is not a binary scalar metric; call .binm.{name}()")
    spellings = {name.casefold(), name.casefold().removesuffix("_score")}
    meant = [known for known in ENTRIES if spellings & {known, *_SYNONYMS.get(known, ())}]
    hint = _options.did_you_mean(meant or _options.near_matches(name, ENTRIES))
    raise UnknownMetric(f"unknown metric {name!r}{hint}", "binm.catalog() lists them all")


def catalog() -> pl.DataFrame:
    """
    List the binary scalar metrics.

    Returns
    -------
    DataFrame
        One row per metric: `name`, `kind` (`threshold`, `label`, `ranking` or `probability`),
        `direction` (`higher` or `lower` is better, or `none`), `min`, `max` and `summary`.
        An unbounded end of the range is infinite.

    Examples
    --------
    >>> binm.catalog().filter(name="mcc").drop("summary").row(0)
    ('mcc', 'threshold', 'higher', -1.0, 1.0)
    """
    return pl.DataFrame(
        [(e.name, e.kind, e.direction, e.low, e.high, e.summary) for e in ENTRIES.values()],
        schema=["name", "kind", "direction", "min", "max", "summary"],
        orient="row",
    )
