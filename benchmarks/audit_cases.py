"""Benchmarks of the audits and the command."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

import polars_binmetrics as binm
from benchmarks import contenders, data
from benchmarks.contenders import Job, Work
from benchmarks.expression_cases import MAIN_METRICS
from benchmarks.harness import Case

FAIRNESS_METRICS = ["roc_auc", "recall", "fpr"]


def evaluate_segments(folder: Path) -> Work:
    def work() -> Work:
        path = folder / "scores.parquet"
        found = binm.evaluate(path, data.MODELS, "y", metrics=MAIN_METRICS, slices=["g1000"])
        return lambda: found["value"].to_numpy().reshape(-1, len(data.MODELS) * len(MAIN_METRICS))

    return work


def our_bootstrap(folder: Path) -> Work:
    frame = data.load(folder, "y", "m0", rows=100_000)
    return lambda: (
        binm.evaluate(frame, "m0", "y", metrics=["average_precision"], confidence=0.95)
        .select("ci_low", "ci_high")
        .row(0)
    )


def rapidstats_bootstrap(folder: Path) -> Work:
    from rapidstats import Bootstrap

    frame = data.load(folder, "y", "m0", rows=100_000)
    # It holds all the replicates of one call in memory, so the 1,000 are split over 20 calls.
    calls = [Bootstrap(iterations=50, seed=seed) for seed in range(0, 1000, 50)]
    return lambda: np.mean(
        [call.average_precision(frame["y"], frame["m0"])[::2] for call in calls], axis=0
    )


def fairness_rows(folder: Path) -> pl.DataFrame:
    return pl.read_parquet(folder / "audit.parquet", n_rows=200_000)


def our_intervals(folder: Path) -> Work:
    frame = fairness_rows(folder)

    def work() -> Work:
        found = binm.evaluate(
            frame, "m1", "y", metrics=FAIRNESS_METRICS, slices=[("f0", "f3")], confidence=0.95
        )
        return lambda: found["value"].to_numpy().reshape(-1, len(FAIRNESS_METRICS))

    return work


def fairlearn_intervals(folder: Path) -> Work:
    from fairlearn.metrics import MetricFrame, false_positive_rate, true_positive_rate
    from sklearn.metrics import roc_auc_score

    frame = fairness_rows(folder).to_pandas()

    def work() -> Work:
        found = MetricFrame(
            metrics={
                "roc_auc": roc_auc_score,
                "recall": lambda y, score: true_positive_rate(y, score >= 0.5),
                "fpr": lambda y, score: false_positive_rate(y, score >= 0.5),
            },
            y_true=frame["y"],
            y_pred=frame["m1"],
            sensitive_features=frame[["f0", "f3"]],
            n_boot=100,
            ci_quantiles=[0.025, 0.975],
            random_state=0,
        )
        return lambda: np.vstack([found.overall, found.by_group])

    return work


def search(folder: Path) -> Work:
    def work() -> None:
        found = binm.worst_slices(folder / "audit.parquet", "m0", "y", features=list(data.FEATURES))
        assert found["slice"][0] == "f3=1, f6=2", "the planted slice must come first"

    return work


def command(folder: Path) -> Work:
    arguments = ["audit", str(folder / "audit.parquet"), "--label=y", f"--html={folder}/out.html"]
    arguments += [f"--score={model}" for model in data.MODELS[:3]]
    arguments += [f"--slice={feature}" for feature in ("f1", "f3", "f5", "f6")]
    program = Path(sys.executable).with_name("binm")
    return lambda: subprocess.run([program, *arguments], check=True, capture_output=True)


def cases() -> Iterator[Case]:
    job = Job(MAIN_METRICS, 1_000, data.MODELS, from_parquet=True, with_overall=True)
    yield Case(
        "`evaluate`: AUC, MCC and log loss of 4 models, overall and in 1,000 slices",
        evaluate_segments,
        {"polars-ds": contenders.polars_ds(job), "polarbearings": contenders.polarbearings(job)},  # type: ignore[dict-item]
        speedup=2,
        time_limit=30,
    )
    yield Case(
        "1,000 bootstrap replicates of average precision, 100,000 rows",
        our_bootstrap,
        {"rapidstats": rapidstats_bootstrap},
        speedup=15,
        megabytes=500,
        time_limit=60,
        tolerance=2e-3,  # Two random intervals
    )
    yield Case(
        "AUC, recall and FPR with intervals, two crossed columns, 200,000 rows",
        our_intervals,
        {"fairlearn": fairlearn_intervals},
        speedup=200,
        time_limit=25,
    )
    yield Case("`worst_slices`, 1M rows, 10 features, depth 2", search, seconds=20)
    yield Case("`binm audit --html`, 1M rows, 3 models, 4 slice columns", command, seconds=30)
