"""Frames and metric lists that the audits' tests share."""

import numpy as np
import polars as pl

import polars_binmetrics as binm

OPTIONS = {
    "f_beta": {"beta": 2},
    "expected_cost": {"cost_fp": 1, "cost_fn": 3},
    "partial_auc": {"max_fpr": 0.3},
    "group_auc": {"by": (pl.col("w") * 1000).floor() % 30},
    "precision_at_top": {"fraction": 0.3},
    "recall_at_top": {"k": 40},
    "recall_at_fpr": {"fpr": 0.2},
    "fpr_at_recall": {"recall": 0.7},
    "precision_at_recall": {"recall": 0.6},
    "recall_at_precision": {"precision": 0.6},
    "lift_at_top": {"fraction": 0.2},
}
NAMES = binm.catalog()["name"].to_list()
EVERY_METRIC = [binm.metric(name, **OPTIONS.get(name, {})) for name in NAMES]
UNTESTED = ["ece", "ks"]
WEIGHTINGS = [
    {},
    {"weight": "copies", "weight_kind": "frequency"},
    {"weight": "w", "weight_kind": "sampling"},
]


def predictions(rows=900, seed=0):
    """Two tied, correlated scores with a few nulls, two slice columns and two weights."""
    rng = np.random.default_rng(seed)
    y = rng.random(rows) < 0.35
    shared = rng.normal(size=rows)

    def score(strength):
        odds = np.exp(strength * (y - 0.6) + 0.8 * shared + 0.6 * rng.normal(size=rows))
        values = pl.Series(np.round(odds / (1 + odds), 2).clip(0.01, 0.99))
        return values.set(pl.Series(rng.random(rows) < 0.02), None)

    return pl.DataFrame(
        {
            "y": y.astype(np.int8),
            "new": score(1.5),
            "old": score(0.9),
            "g": pl.Series(["a", "b", None]).gather(rng.integers(0, 3, rows)),
            "h": rng.integers(0, 2, rows),
            "copies": rng.integers(0, 4, rows),
            "w": rng.lognormal(0, 0.5, rows),
        }
    )


def planted(rows=30_000, seed=0):
    """A good model that is blind where a is 1 and b is 2."""
    rng = np.random.default_rng(seed)
    a, b, y = rng.integers(0, 4, rows), rng.integers(0, 6, rows), rng.random(rows) < 0.3
    signal = np.where((a == 1) & (b == 2), 0, 1.6 * (y - 0.5))
    odds = np.exp(1.6 * (signal + rng.normal(size=rows))) * 3 / 7
    return pl.DataFrame(
        {"y": y, "s": odds / (1 + odds), "a": a, "b": b, "x": rng.normal(size=rows)}
    )


def on_rows(frame, score, metrics, weight=None, **options):
    """The metrics by name, from the expression."""
    return frame.select(binm.score(score).metrics("y", metrics, weight=weight, **options)).item()


def by_metric(result, column="value"):
    return dict(result.select("metric", column).rows())


def in_slice(frame, value):
    return frame.filter(pl.col("g").eq_missing(value))


def rows_of(result, value):
    return result.filter(slice=f"g={'null' if value is None else value}")
