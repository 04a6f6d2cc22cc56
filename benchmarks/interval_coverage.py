"""How often the default 95% intervals cover the truth, and the paired test rejects a true null.

Run as `python -m benchmarks.interval_coverage`. Every simulated data set is one group of a
`group_by`, and the seed is fixed.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import special, stats

import polars_binmetrics as binm
from polars_binmetrics._rows.weights import WeightKind

DATA_SETS = 4000
SEED = 0
# Effective rows in each class, and the true AUC.
SETTINGS = ((50, 0.6), (50, 0.75), (50, 0.9), (50, 0.99), (20, 0.75), (20, 0.9), (10, 0.9))
KINDS: tuple[WeightKind | None, ...] = (None, "frequency", "sampling")
# Sampling weights are uniform on this range, which costs a sixth of the effective size.
WEIGHT_RANGE = (0.2, 1.8)
# Frequency weights come from counting rows, so their scores need ties: a grid of this step.
GRID = 0.25
BASELINE_CORRELATION = 0.5
INTERVALS = ("roc_auc", "recall", "log_loss", "brier")

Floats = NDArray[np.float64]


def separation(auc: float) -> float:
    """The distance between two unit normals that gives this AUC."""
    return float(np.sqrt(2) * stats.norm.ppf(auc))


def probability(latent: Floats, auc: float, *, on_grid: bool) -> Floats:
    """The calibrated score, when the classes' latent means are half a separation from 0."""
    if on_grid:
        latent = (np.floor(latent / GRID) + 0.5) * GRID
    return np.asarray(special.expit(separation(auc) * latent))


def true_values(auc: float, *, on_grid: bool) -> dict[str, float]:
    """By integration over the positives' scores; the negatives' are their mirror image."""
    edges = np.linspace(-10, 10, 20_001)
    score = probability((edges[:-1] + edges[1:]) / 2, auc, on_grid=on_grid)
    positives = np.diff(stats.norm.cdf(edges - separation(auc) / 2))
    _, level = np.unique(score, return_inverse=True)
    hits, misses = np.bincount(level, positives), np.bincount(level, positives[::-1])
    return {
        "roc_auc": float(hits @ (misses.cumsum() - misses / 2)),
        "recall": float(positives @ (score >= 0.5)),
        "log_loss": float(positives @ -np.log(score)),
        "brier": float(positives @ (1 - score) ** 2),
    }


def simulate(size: int, auc: float, kind: WeightKind | None) -> pl.DataFrame:
    """Data sets with an effective `size` rows a class, and a `baseline` as good as the `score`."""
    rng = np.random.default_rng([SEED, size, round(100 * auc), KINDS.index(kind)])
    if kind == "sampling":
        low, high = WEIGHT_RANGE
        size = round(size * (1 + ((high - low) / (high + low)) ** 2 / 3))
    y = np.tile(np.repeat([True, False], size), DATA_SETS)
    noise, fresh = rng.normal(size=(2, len(y)))
    related = BASELINE_CORRELATION * noise + np.sqrt(1 - BASELINE_CORRELATION**2) * fresh
    centre, counted = (y - 0.5) * separation(auc), kind == "frequency"
    rows = pl.DataFrame(
        {
            "data_set": np.arange(len(y)) // (2 * size),
            "y": y,
            "score": probability(centre + noise, auc, on_grid=counted),
            "baseline": probability(centre + related, auc, on_grid=counted),
        }
    )
    if counted:
        return rows.group_by(rows.columns).len("weight")
    return rows.with_columns(weight=rng.uniform(*WEIGHT_RANGE, len(y)))


def measure(size: int, auc: float, kind: WeightKind | None) -> dict[str, float]:
    """Shares of the data sets that have bounds, and the share that has none for its AUC."""
    score, weight = binm.score("score"), "weight" if kind else None
    found = (
        simulate(size, auc, kind)
        .group_by("data_set")
        .agg(
            *(
                score.ci("y", name, weight=weight, weight_kind=kind).alias(name)
                for name in INTERVALS
            ),
            wald=score.ci("y", method="wald", weight=weight, weight_kind=kind),
            test=score.compare_auc("y", baseline="baseline", weight=weight, weight_kind=kind),
        )
    )
    truth = true_values(auc, on_grid=kind == "frequency")

    def coverage(name: str, value: float) -> pl.Expr:
        low, high = (pl.col(name).struct.field(end) for end in ("ci_low", "ci_high"))
        return ((low <= value) & (value <= high)).mean().alias(name)

    return found.select(
        *(coverage(name, truth[name]) for name in INTERVALS),
        coverage("wald", truth["roc_auc"]),
        no_bounds=pl.col("roc_auc").struct.field("ci_low").is_null().mean(),
        rejected=(pl.col("test").struct.field("p_value") < 0.05).mean(),
    ).row(0, named=True)


def table_row(cells: Sequence[object]) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def main() -> None:
    results = {
        (size, auc, kind or "none"): measure(size, auc, kind)
        for (size, auc), kind in product(SETTINGS, KINDS)
    }
    coverage = {
        "roc_auc": "AUC (logit)",
        "wald": "AUC (Wald)",
        "no_bounds": "No AUC bounds",
        "recall": "Recall",
        "log_loss": "Log loss",
        "brier": "Brier",
    }
    tables = {
        "Coverage of 95% intervals": coverage,
        "The paired test at the 5% level": {"rejected": "True nulls rejected"},
    }
    for title, columns in tables.items():
        header = ["Rows a class", "AUC", "Weights", *columns.values()]
        print(f"{title}, over {DATA_SETS:,} data sets each\n")
        print(table_row(header), table_row(["---"] * len(header)), sep="\n")
        for setting, shares in results.items():
            print(table_row([*setting, *(f"{shares[name]:.1%}" for name in columns)]))
        print()


if __name__ == "__main__":
    main()
