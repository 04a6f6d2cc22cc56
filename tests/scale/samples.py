"""Make seeded predictions, list every metric, and check agreement with the result in memory."""

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

import polars_binmetrics as binm

# The smallest partitions there are: about a thousand rows.
TINY = "1kB"

_OPTIONS = {
    "f_beta": {"beta": 2},
    "expected_cost": {"cost_fp": 1, "cost_fn": 5},
    "partial_auc": {"max_fpr": 0.4, "min_fpr": 0.1},
    "precision_at_top": {"k": 1500},
    "recall_at_top": {"fraction": 0.3},
    "recall_at_fpr": {"fpr": 0.2},
    "fpr_at_recall": {"recall": 0.7},
    "precision_at_recall": {"recall": 0.6},
    "recall_at_precision": {"precision": 0.6},
    "lift_at_top": {"fraction": 0.01},
}
BINNED = [
    binm.metric("keras_auc", alias="keras_pr", curve="PR", num_thresholds=3),
    binm.metric("ece", alias="ece_quantile", strategy="quantile", bins=4),
    binm.metric("ece", alias="ece_fine", bins=500),
]
EVERY_METRIC = [
    *(
        binm.metric(name, **_OPTIONS.get(name, {}))
        for name in binm.catalog()["name"]
        if name not in ("group_auc", "calibration_slope", "calibration_intercept")
    ),
    *BINNED,
]
CLOSED_FORM = ["roc_auc", "gini", "precision", "recall", "log_loss", "brier", "ks"]


def predictions(rows: int = 6000, seed: int = 0) -> pl.DataFrame:
    """`giant` holds nearly all rows; among the other segments some have one class, or no score."""
    random = np.random.default_rng(seed)
    p = random.beta(2, 3, rows)

    def with_nulls(name: str) -> pl.Expr:
        return pl.when(pl.Series(random.random(rows) > 0.02)).then(name)

    frame = pl.DataFrame(
        {
            "p": p,
            "other": np.clip(p + random.normal(0, 0.2, rows), 0, 1).astype(np.float32),
            "y": random.random(rows) < p,
            "w": random.exponential(1, rows) * (random.random(rows) > 0.05),
            "copies": random.integers(0, 5, rows),
            "cut": random.random(rows),
            "segment": random.choice(
                ["giant", "small", "clean", "fraud", "unscored"], rows, p=[0.9, *[0.025] * 4]
            ),
            "day": random.integers(0, 3, rows),
        }
    )
    segment = pl.col("segment")
    return frame.with_columns(
        y=(pl.col("y") & (segment != "clean")) | (segment == "fraud"),
        p=pl.when(segment != "unscored").then("p"),
    ).with_columns(map(with_nulls, ["p", "y", "w", "cut", "segment"]))


def assert_same(found: pl.DataFrame, expected: pl.DataFrame) -> None:
    assert_frame_equal(found, expected, rel_tol=1e-9, abs_tol=1e-10)


def assert_as_in_memory(frame: pl.DataFrame, score="p", label="y", **options) -> pl.DataFrame:
    found = binm.evaluate(frame.lazy(), score, label, memory_limit=TINY, **options)
    assert_same(found, binm.evaluate(frame, score, label, **options))
    return found
