"""Benchmarks of the audits and the command."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl

import polars_binmetrics as binm
from benchmarks import contenders, data
from benchmarks.contenders import Job
from benchmarks.expression_cases import MAIN_METRICS
from benchmarks.harness import Case, Setup, Work

DIAGNOSED = ["f3", "f6", "s3", "s8"]
"""The weak slice is among their crosses."""


def evaluate_segments(folder: Path) -> Work:
    def work() -> Work:
        path = folder / "scores.parquet"
        found = binm.evaluate(path, data.MODELS, "y", metrics=MAIN_METRICS, slices=["g1000"])
        return lambda: found["value"].to_numpy().reshape(-1, len(data.MODELS) * len(MAIN_METRICS))

    return work


def small_evaluate(folder: Path) -> Work:
    frame = data.load(folder, "y", "m0", "g10", rows=1_000)
    return lambda: binm.evaluate(frame, "m0", "y", metrics=MAIN_METRICS, slices=["g10"])["value"]


def weekly_monitor(folder: Path) -> Work:
    path = folder / "demo.parquet"
    first = pl.scan_parquet(path).select(pl.col("date").min()).collect().item()
    weeks = {"time": "date", "every": "1w", "reference": (first, first + timedelta(weeks=12))}
    return lambda: binm.monitor(path, "boosted", "y", slices=["region"], **weeks).height


def our_interval(folder: Path) -> Work:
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


def search(folder: Path) -> Work:
    frame = pl.read_parquet(folder / "audit.parquet", columns=["y", "m0", *data.FEATURES[:10]])

    def work() -> tuple[float, ...]:
        found = binm.worst_slices(frame, "m0", "y", features=data.FEATURES[:10])
        assert found["slice"][0] == data.WEAK_SLICE, "the planted slice must come first"
        return found.select("value", "reference_value", "ci_low", "ci_high", "p_value").row(0)

    return work


def deep_search(folder: Path) -> Work:
    frame = pl.read_parquet(folder / "audit.parquet", n_rows=2_000)
    return lambda: binm.worst_slices(frame, "m0", "y", features=data.FEATURES, depth=3).height


def sliced_audit(audit: Callable[..., pl.DataFrame], **options: object) -> Setup:
    def setup(folder: Path) -> Work:
        frame = pl.read_parquet(
            folder / "audit.parquet", columns=["y", *data.MODELS[:3], *DIAGNOSED]
        )
        return lambda: (
            audit(frame, data.MODELS[:3], "y", slices=DIAGNOSED, depth=2, **options).height
        )

    return setup


def command(folder: Path) -> Work:
    # -P keeps the working directory's package from hiding that of another commit.
    program = [sys.executable, "-P", "-c", "from polars_binmetrics._cli import main; main()"]
    arguments = ["audit", str(folder / "audit.parquet"), "--label=y", f"--html={folder}/out.html"]
    arguments += [f"--score={model}" for model in data.MODELS[:3]]
    arguments += [f"--slice={column}" for column in data.SLICES]

    def work() -> None:
        subprocess.run([*program, *arguments], check=True, capture_output=True)

    return work


def large_gaps(memory_limit: str | None) -> Setup:
    def setup(folder: Path) -> Work:
        files = data.large_files(folder, 30)
        options = {"metrics": ["roc_auc", "recall"], "slices": ["g1000"]}
        return lambda: binm.gaps(files, "m0", "y", memory_limit=memory_limit, **options)["p_value"]

    return setup


def cases() -> Iterator[Case]:
    yield Case("`worst_slices`, 1M rows, 10 features of 5 values, depth 2", search)
    yield Case("`worst_slices`, 2,000 rows, 12 features, depth 3", deep_search)
    yield Case(
        "`diagnose`, 1M rows, 3 models with 4 faults, 4 slice columns, depth 2",
        sliced_audit(binm.diagnose),
        yardsticks={"`gaps` on AUC alone": sliced_audit(binm.gaps, metrics="roc_auc")},
    )
    yield Case(
        "`evaluate`: AUC, MCC and log loss of 4 models, overall and in 1,000 slices",
        evaluate_segments,
        contenders.peers(
            Job(MAIN_METRICS, 1_000, data.MODELS, from_parquet=True, with_overall=True)
        ),
        known_differences={"polars-ds": "on the overall MCC"},
        time_limit=30,
    )
    yield Case(
        "`evaluate`: the same of one model, 1,000 rows, 10 slices", small_evaluate, repeats=50
    )
    yield Case("Weekly `monitor` by region, 5M demo rows", weekly_monitor)
    yield Case(
        "An interval for average precision, 100,000 rows",
        our_interval,
        {"rapidstats": rapidstats_bootstrap},
        time_limit=60,
        tolerance=2e-3,  # The delta method's bounds against the bootstrap's
    )
    yield Case("`binm audit --html`, 1M rows, 3 models, 4 slice columns", command)
    yield Case(
        '`gaps` on AUC and recall, 30M parquet rows, 1,000 slices, `memory_limit="500MB"`',
        large_gaps("500MB"),
        variants={"in memory": large_gaps(None)},
    )
