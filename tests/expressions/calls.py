"""A call of every method, and ways to run and compare them."""

from collections.abc import Callable
from typing import Any

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_binmetrics as binm

ENGINES = ("in-memory", "streaming")
CATALOG = {row["name"]: row for row in binm.catalog().iter_rows(named=True)}

_REQUIRED = {
    "f_beta": {"beta": 2},
    "expected_cost": {"cost_fp": 1, "cost_fn": 3},
    "partial_auc": {"max_fpr": 0.3},
    "group_auc": {"by": pl.lit(0)},  # Real groups are in test_group_auc.py.
    "precision_at_top": {"k": 3},
    "recall_at_top": {"fraction": 0.3},
    "lift_at_top": {"fraction": 0.5},
    "recall_at_fpr": {"fpr": 0.25},
    "fpr_at_recall": {"recall": 0.75},
    "precision_at_recall": {"recall": 0.5},
    "recall_at_precision": {"precision": 0.6},
}

Call = tuple[str, dict[str, Any]]

# Every metric of the catalogue, then the options that take another route through the code.
SCALARS: dict[str, Call] = {name: (name, _REQUIRED.get(name, {})) for name in CATALOG} | {
    "raw_partial_auc": ("partial_auc", {"min_fpr": 0.2, "max_fpr": 0.7, "standardize": False}),
    "keras_pr": ("keras_auc", {"curve": "PR", "num_thresholds": 7}),
    "quantile_ece": ("ece", {"strategy": "quantile", "bins": 4}),
    "edged_ece": ("ece", {"bins": [0.1, 0.3, 0.75]}),
    "fine_ece": ("ece", {"bins": 50}),
}

STRUCTURED: dict[str, Call] = {
    "confusion_matrix": ("confusion_matrix", {}),
    "metrics": ("metrics", {"metrics": ["roc_auc", "mcc", "log_loss"]}),
    "roc_curve": ("roc_curve", {}),
    "short_roc_curve": ("roc_curve", {"max_points": 3}),
    "pr_curve": ("pr_curve", {}),
    "threshold_table": ("threshold_table", {"metrics": ["f1"]}),
    "given_thresholds": ("threshold_table", {"thresholds": [0.3, 2, -1]}),
    "calibration_curve": ("calibration_curve", {}),
    "quantile_curve": ("calibration_curve", {"strategy": "quantile", "bins": 4}),
    "gains_table": ("gains_table", {"bins": 4}),
    "band_counts": ("gains_table", {"bins": 3, "counts": True}),
    "edged_curve": ("calibration_curve", {"bins": [0.1, 0.3, 0.75]}),
    "decision_curve": ("decision_curve", {}),
    "short_decision_curve": ("decision_curve", {"thresholds": [0.3, 0, 0.8]}),
    "best_threshold": ("best_threshold", {"at_least": {"recall": 0.4}}),
    "auc_ci": ("ci", {"weight_kind": "frequency"}),
    "recall_ci": ("ci", {"metric": "recall", "weight_kind": "frequency"}),
    "brier_ci": ("ci", {"metric": "brier", "weight_kind": "frequency"}),
    "slope_ci": ("ci", {"metric": "calibration_slope", "weight_kind": "frequency"}),
    "ratio_ci": ("ci", {"metric": "observed_expected_ratio", "weight_kind": "frequency"}),
    "compare_auc": ("compare_auc", {"baseline": "other", "weight_kind": "frequency"}),
}

BINARY = SCALARS | STRUCTURED

# One call for each way of reducing rows. The other scalars differ from these only in formula.
ROUTES = [
    *("mcc", "prevalence", "log_loss", "ece", "roc_auc", "ks"),
    *("precision_at_top", "keras_pr", "quantile_ece", "calibration_slope", *STRUCTURED),
]


def call(key: str, score: str | pl.Expr = "score", label: Any = "y", **shared: Any) -> pl.Expr:
    """The call named `key`, under that name."""
    method, options = BINARY[key]
    return getattr(binm.score(score), method)(label, **options | shared).alias(key)


def calls(keys: Any = ROUTES, **arguments: Any) -> list[pl.Expr]:
    return [call(key, **arguments) for key in keys]


def scalars(frame: pl.DataFrame, keys: Any = SCALARS, **shared: Any) -> dict[str, Any]:
    """The scalars named by `keys`, from one `metrics()` call."""
    wanted = [binm.metric(SCALARS[key][0], alias=key, **SCALARS[key][1]) for key in keys]
    return frame.select(binm.score("score").metrics("y", wanted, **shared)).item()


def of_kind(*kinds: str) -> list[str]:
    return [key for key, (name, _) in SCALARS.items() if CATALOG[name]["kind"] in kinds]


# Ranking metrics that read nothing of a score but its order; Keras' grid reads its value.
ORDER_ONLY = [key for key in of_kind("ranking") if SCALARS[key][0] != "keras_auc"]


def row(frame: pl.DataFrame, *exprs: Any) -> dict[str, Any]:
    return frame.select(*exprs).row(0, named=True)


def points(frame: pl.DataFrame, curve: pl.Expr) -> pl.DataFrame:
    return frame.select(curve).item().struct.unnest()


def per_partition(frame: pl.DataFrame, exprs: list[pl.Expr], by: str = "g") -> pl.DataFrame:
    parts = frame.partition_by(by)
    return pl.concat(part.select(pl.col(by).first(), *exprs) for part in parts).sort(by)


def assert_same(left: pl.DataFrame, right: pl.DataFrame, **options: Any) -> None:
    """Equal up to rounding, nested fields included."""
    assert_frame_equal(left, right, rel_tol=1e-9, abs_tol=1e-9, **options)


def close(expected: Any, tolerance: float = 1e-9) -> Any:
    """Equal to the same numbers up to rounding, and to None only where `expected` has it."""
    if isinstance(expected, dict):
        return {key: close(value, tolerance) for key, value in expected.items()}
    if isinstance(expected, list | tuple):
        return type(expected)(close(value, tolerance) for value in expected)
    return None if expected is None else pytest.approx(expected, rel=tolerance, abs=tolerance)


def first_line(run: Callable[[], object]) -> str:
    """Of the error that `run` must raise. Later lines quote the other checks' texts too."""
    try:
        run()
    except pl.exceptions.InvalidOperationError as error:
        return str(error).splitlines()[0]
    raise AssertionError("the query did not fail")
