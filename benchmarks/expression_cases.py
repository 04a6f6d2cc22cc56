"""Benchmarks of the `.binm` expressions."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import polars_binmetrics as binm
from benchmarks import contenders, data
from benchmarks.contenders import Job
from benchmarks.harness import Case, Setup, Work

MAIN_METRICS = ("roc_auc", "mcc", "log_loss")


def against_peers(name: str, job: Job, **options: Any) -> Case:
    groups = f"{job.groups:,} group{'s' if job.groups > 1 else ''}"
    return Case(f"{name}, {groups}", contenders.binm(job), contenders.peers(job), **options)


def main_metrics(subject: str, job: Job, **options: Any) -> Iterator[Case]:
    name = f"AUC, MCC and log loss {subject}"
    together = against_peers(f"{name} through `metrics()`", job, **options)
    yield replace(together, ours=contenders.binm_metrics(job))
    yield against_peers(f"{name} as three expressions", job, **options)


def per_group(build: Callable[[], pl.Expr]) -> Setup:
    def setup(folder: Path) -> Work:
        source = data.load(folder, "g100", "y", "m0", "m1").lazy()
        return lambda: source.group_by("g100").agg(build()).collect()

    return setup


def one_metric(name: str) -> Setup:
    return per_group(lambda: getattr(binm.score("m0"), name)("y"))


def many_models(_folder: Path, *, together: bool = False) -> Work:
    source = data.scores(2_000, 0, [f"m{index}" for index in range(1_000)], [10]).lazy()
    models = binm.score("^m.*$")
    exprs = [getattr(models, name)("y") for name in MAIN_METRICS]
    if together:
        exprs = [models.metrics("y", MAIN_METRICS)]

    def work() -> Work:
        found = source.group_by("g10").agg(exprs).collect()
        if together:
            found = found.unnest(pl.selectors.struct(), separator="_")
        return lambda: np.sort(found.sort("g10").drop("g10").to_numpy())

    return work


def rolling(folder: Path) -> Work:
    source = data.load(folder, "y", "m0", rows=100_000).with_row_index().lazy()
    windows = source.rolling("index", period="1000i")
    return lambda: windows.agg(binm.score("m0").roc_auc("y")).collect()


def streaming(folder: Path) -> Work:
    score = binm.score("m0")
    grouped = pl.scan_parquet(data.large_files(folder, 100)).group_by("g1000")
    return lambda: grouped.agg(score.mcc("y"), score.log_loss("y")).collect()


def given_thresholds(count: int) -> Case:
    def setup(folder: Path) -> Work:
        thresholds = [(index + 1) / (count + 1) for index in range(count)]
        table = binm.score("m0").threshold_table("y", thresholds=thresholds).alias("table")
        query = pl.scan_parquet(data.large_files(folder, 20)).select(table)
        return lambda: query.collect().item().struct.unnest().to_numpy()

    name = f"`threshold_table` at {count} given thresholds, 20M parquet rows"
    return Case(name, setup)


def curve(name: str, fields: tuple[str, str]) -> Case:
    def timed(query: Callable[[pl.LazyFrame], pl.LazyFrame]) -> Setup:
        def setup(folder: Path) -> Work:
            source = data.load(folder, "g100", "y", "m0").lazy()

            def work() -> Work:
                points = query(source).collect()
                # The libraries add different end points.
                inner = points.lazy().filter(pl.col("threshold").is_finite())
                return lambda: inner.sort("g100", "threshold").select(fields).collect().to_numpy()

            return work

        return setup

    def ours(source: pl.LazyFrame) -> pl.LazyFrame:
        points = getattr(binm.score("m0"), name)("y").alias("points")
        return source.group_by("g100").agg(points).explode("points").unnest("points")

    def theirs(source: pl.LazyFrame) -> Any:
        import polarbearings

        return getattr(polarbearings, name)(source, "y", "m0", by="g100")

    peers = {"polarbearings": timed(theirs)}
    return Case(f"`{name}`, 100 groups", timed(ours), peers, time_limit=20)


def cases() -> Iterator[Case]:
    auc = ["roc_auc"]
    for groups in (1, 100, 10_000, 200_000, 1_000_000):
        yield against_peers("`roc_auc`", Job(auc, groups))
    yield against_peers("`roc_auc`, heavily tied", Job(auc, 100, ["tied"]))
    yield against_peers("`roc_auc`, weighted", Job(auc, 100, weight="w"))
    yield against_peers("`average_precision`", Job(["average_precision"], 1_000))
    yield against_peers("`mcc` with `log_loss`", Job(["mcc", "log_loss"], 1_000))
    main = Job(MAIN_METRICS, 1_000, data.MODELS, from_parquet=True)
    yield from main_metrics("of 4 models from parquet", main, time_limit=20)
    for rows, repeats in ((1_000, 100), (50_000, 50)):
        yield against_peers(f"`roc_auc`, {rows:,} rows", Job(auc, 10, rows=rows), repeats=repeats)
    yield from main_metrics("of 1,000 rows", Job(MAIN_METRICS, 10, rows=1_000), repeats=100)
    yield curve("roc_curve", ("fpr", "tpr"))

    yield Case(
        "AUC, MCC and log loss of 1,000 models, 2,000 rows, 10 groups",
        many_models,
        variants={"`metrics()`": partial(many_models, together=True)},
    )
    yield Case("`rolling` AUC, 100,000 rows, windows of 1,000 rows", rolling)
    yield Case("`mcc` with `log_loss`, 100M parquet rows, 1,000 groups", streaming)
    yield given_thresholds(9)
    yield given_thresholds(99)

    five = [*auc, "average_precision", "pr_auc", "ks", binm.metric("partial_auc", max_fpr=0.1)]
    for name, setup in {
        "`metrics()` with five ranking metrics": per_group(
            lambda: binm.score("m0").metrics("y", five)
        ),
        "`ci` for AUC": one_metric("ci"),
        "`compare_auc`": per_group(lambda: binm.score("m0").compare_auc("y", baseline="m1")),
    }.items():
        yield Case(f"{name}, 100 groups", setup, yardsticks={"`roc_auc`": one_metric("roc_auc")})
