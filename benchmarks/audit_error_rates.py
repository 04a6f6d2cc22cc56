"""How often the audits are wrong, on seeded data whose truth is known.

Run as `python -m benchmarks.audit_error_rates [--runs N] [coverage | alarms | planted]...`.
"""

from __future__ import annotations

import argparse
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from statistics import NormalDist

import numpy as np
import polars as pl
from numpy.typing import NDArray

import polars_binmetrics as binm

METRICS = ["roc_auc", "average_precision", "mcc", "recall", "log_loss"]
# One nearly empty cell of the confusion matrix moves these a long way.
SKEWED = {"positive_likelihood_ratio": {}, "expected_cost": {"cost_fp": 1, "cost_fn": 10}}
ALARM_METRICS = [*METRICS, *(binm.metric(name, **options) for name, options in SKEWED.items())]
FINDINGS = ["better", "worse"]
# Fewer than the default keeps the simulation short; it only makes the standard errors noisier.
RESAMPLES = 200
Generator = np.random.Generator


def scored(
    rng: Generator, rows: int, auc: float, prevalence: float, blind: NDArray[np.bool_] | None = None
) -> pl.DataFrame:
    """Two equally good, calibrated models. On `blind` rows they keep a fifth of their signal."""
    separation = 2**0.5 * NormalDist().inv_cdf(auc)
    y = rng.random(rows) < prevalence
    signal = separation * (y - 0.5) * (1 if blind is None else np.where(blind, 0.2, 1))
    shared = rng.normal(size=rows)

    def model() -> NDArray[np.float64]:
        noise = 0.8 * shared + 0.6 * rng.normal(size=rows)
        odds = np.exp(separation * (signal + noise)) * prevalence / (1 - prevalence)
        return np.asarray(odds / (1 + odds))

    return pl.DataFrame({"y": y, "score": model(), "twin": model()})


def with_features(rng: Generator, frame: pl.DataFrame, levels: Sequence[int]) -> pl.DataFrame:
    return frame.with_columns(
        pl.Series(f"f{i}", rng.integers(0, count, frame.height)) for i, count in enumerate(levels)
    )


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def coverage(runs: int) -> None:
    samples = 20 * runs

    def row(name: str, size: int, auc: float, prevalence: float, weighted: bool) -> list[str]:
        rng = np.random.default_rng(1)
        truth = binm.evaluate(
            scored(rng, 4_000_000, auc, prevalence), "score", "y", metrics=METRICS
        )
        frame = scored(rng, samples * size, auc, prevalence).with_columns(
            sample=pl.int_range(pl.len()) // size, w=rng.lognormal(0, 0.5, samples * size)
        )
        found = binm.evaluate(
            frame,
            "score",
            "y",
            metrics=METRICS,
            slices=["sample"],
            confidence=0.95,
            weight="w" if weighted else None,
            weight_kind="sampling",
        ).filter(slice_by="sample")
        covers = pl.col("value_right").is_between(pl.col("ci_low"), pl.col("ci_high"))
        shares = (
            found.join(truth, on="metric").group_by("metric").agg(covers.fill_null(False).mean())
        )
        return [name, *(f"{dict(shares.rows())[metric]:.1%}" for metric in METRICS)]

    print_table(
        [f"Coverage of 95% intervals, {samples:,} samples", *METRICS],
        [
            row("100 rows a class, AUC 0.75", 200, 0.75, 0.5, False),
            row("100 rows a class, AUC 0.9", 200, 0.9, 0.5, False),
            row("100 positives in 500 rows, AUC 0.8", 500, 0.8, 0.2, False),
            row("an effective 100 a class, sampling weights", 260, 0.8, 0.5, True),
            row("20 rows a class, AUC 0.8", 40, 0.8, 0.5, False),
        ],
    )


def alarms(runs: int) -> None:
    names = [*METRICS, *SKEWED]

    def sliced(rng: Generator, sizes: NDArray[np.int64], auc: float) -> pl.DataFrame:
        frame = scored(rng, int(sizes.sum()), auc, 0.2)
        return frame.with_columns(
            g=np.repeat(np.arange(len(sizes)), sizes), w=rng.lognormal(0, 0.5, frame.height)
        )

    def small(rng: Generator, auc: float = 0.8) -> pl.DataFrame:
        return sliced(rng, rng.integers(50, 250, 300), auc)

    def gaps(frame: pl.DataFrame, weight: str | None = None) -> pl.DataFrame:
        return binm.gaps(
            frame,
            "score",
            "y",
            slices=["g"],
            metrics=ALARM_METRICS,
            weight=weight,
            weight_kind="sampling",
            resamples=RESAMPLES,
        )

    def search(rng: Generator) -> pl.DataFrame:
        frame = with_features(rng, scored(rng, 10_000, 0.8, 0.2), [8, 10, 12])
        return binm.worst_slices(
            frame,
            "score",
            "y",
            features=["f0", "f1", "f2"],
            metrics=ALARM_METRICS,
            resamples=RESAMPLES,
        )

    def compare(rng: Generator) -> pl.DataFrame:
        return binm.compare(
            small(rng),
            "score",
            "y",
            baseline="twin",
            slices=["g"],
            metrics=ALARM_METRICS,
            resamples=RESAMPLES,
        )

    def row(name: str, audit: Callable[[Generator], pl.DataFrame]) -> list[str]:
        flagged: Counter[str] = Counter()
        for run in range(runs):
            found = audit(np.random.default_rng([2, run]))
            flagged.update(set(found.filter(pl.col("verdict").is_in(FINDINGS))["metric"]))
        return [name, *(f"{flagged[metric] / runs:.1%}" for metric in names)]

    uneven = 15 + 20_000 // np.arange(1, 301) ** 1.2
    audits: dict[str, Callable[[Generator], pl.DataFrame]] = {
        "`gaps`, 300 slices of 10 to 50 positives, AUC 0.8": lambda rng: gaps(small(rng)),
        "the same, AUC 0.65": lambda rng: gaps(small(rng, 0.65)),
        "the same, AUC 0.95": lambda rng: gaps(small(rng, 0.95)),
        "the same, AUC 0.8, sampling weights": lambda rng: gaps(small(rng), "w"),
        "`gaps`, 300 slices of 36 to 20,000 rows": lambda rng: gaps(
            sliced(rng, uneven.astype(np.int64), 0.8)
        ),
        "`gaps`, one slice of 12,000 rows and 300 of 10 to 90": lambda rng: gaps(
            sliced(rng, np.append(12_000, rng.integers(10, 90, 300)), 0.8)
        ),
        "`worst_slices`, 326 overlapping slices in 10,000 rows": search,
        "`compare`, 300 slices, two equal models": compare,
    }
    print_table(
        [f"Runs with a false finding, of {runs}", *names],
        (row(name, audit) for name, audit in audits.items()),
    )


def planted(runs: int) -> None:
    runs = max(1, runs // 2)
    first: Counter[str] = Counter()
    relatives: Counter[str] = Counter()
    for run in range(runs):
        rng = np.random.default_rng([3, run])
        features = with_features(rng, pl.select(row=pl.int_range(100_000)), [5, 10, 4]).drop("row")
        weak = ((features["f0"] == 1) & (features["f1"] == 3)).to_numpy()
        frame = scored(rng, features.height, 0.85, 0.2, weak).hstack(features)
        found = binm.worst_slices(
            frame,
            "score",
            "y",
            features=features.columns,
            depth=3,
            metrics=METRICS,
            resamples=RESAMPLES,
        )
        keys = pl.col("keys").struct
        is_parent = pl.col("slice").is_in(["f0=1", "f1=3"])
        is_child = (keys["f0"] == 1) & (keys["f1"] == 3) & keys["f2"].is_not_null()
        top = found.unique("metric", keep="first").filter(slice="f0=1, f1=3")
        first.update(top["metric"])
        relatives.update(set(found.filter(is_parent | is_child)["metric"]))
    print_table(
        [f"A weak slice of 2% of 100,000 rows, {runs} runs", *METRICS],
        [
            [name, *(f"{count[metric] / runs:.0%}" for metric in METRICS)]
            for name, count in (("listed first", first), ("a parent or child listed", relatives))
        ],
    )


def main() -> None:
    parts = {part.__name__: part for part in (coverage, alarms, planted)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    parser.add_argument("--runs", type=int, default=100)
    options = parser.parse_args()
    for name in options.parts or parts:
        parts[name](options.runs)


if __name__ == "__main__":
    main()
