"""Benchmarks of the `.binm` expressions."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import polars as pl

import polars_binmetrics as binm
from benchmarks import contenders, data
from benchmarks.contenders import Job, Work
from benchmarks.harness import Case, Setup

MAIN_METRICS = ("roc_auc", "mcc", "log_loss")


def against_peers(name: str, job: Job, speedup: float | None, **options: Any) -> Case:
    groups = f"{job.groups:,} group{'s' if job.groups > 1 else ''}"
    floor = {"mean": contenders.plain_mean(job)}
    return Case(
        f"{name}, {groups}", contenders.binm(job), contenders.peers(job), floor, speedup, **options
    )


def per_group(build: Callable[[], pl.Expr], rows: int | None = None) -> Setup:
    def setup(folder: Path) -> Work:
        source = data.load(folder, "g100", "y", "m0", "m1", rows=rows).lazy()
        return lambda: source.group_by("g100").agg(build()).collect()

    return setup


def one_metric(name: str, rows: int | None = None) -> Setup:
    return per_group(lambda: getattr(binm.score("m0"), name)("y"), rows)


def streaming(folder: Path) -> Work:
    score = binm.score("m0")
    grouped = pl.scan_parquet(folder / "large").group_by("g1000")
    return lambda: grouped.agg(score.mcc("y"), score.log_loss("y")).collect()


def planning(_folder: Path) -> Work:
    frame = pl.LazyFrame({"g": [1], "y": [1], **{f"m{i}": [0.5] for i in range(100)}})
    names = ["roc_auc", "average_precision", "ks", "precision", "recall", "f1", "mcc"]
    names += ["log_loss", "brier", "ece"]
    models = binm.score("^m.*$")
    return lambda: frame.group_by("g").agg(getattr(models, n)("y") for n in names).explain()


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
    return Case(f"`{name}`, 100 groups", timed(ours), peers, speedup=1, time_limit=20)


def cases() -> Iterator[Case]:
    auc, precision, sums = ["roc_auc"], ["average_precision"], ["mcc", "log_loss"]
    for groups, target in ((1, 2.5), (100, 2), (10_000, 1.3), (200_000, 1.3)):
        yield against_peers("`roc_auc`", Job(auc, groups), target)
    yield against_peers("`roc_auc`, Float32", Job(auc, 100, ["narrow"]), None)
    yield against_peers("`roc_auc`, heavily tied", Job(auc, 100, ["tied"]), None)
    yield against_peers("`roc_auc`, weighted", Job(auc, 100, weight="w"), 2)
    for groups in (1, 100, 10_000):
        yield against_peers("`average_precision`", Job(precision, groups), 2.5)
    for groups in (100, 10_000, 200_000):
        yield against_peers("`mcc` with `log_loss`", Job(sums, groups), 1.5)
    main = Job(MAIN_METRICS, 1_000, data.MODELS, from_parquet=True)
    yield against_peers("AUC, MCC and log loss of 4 models from parquet", main, 2, time_limit=60)
    yield curve("roc_curve", ("fpr", "tpr"))
    yield curve("pr_curve", ("recall", "precision"))

    five = [*auc, *precision, "pr_auc", "ks", binm.metric("partial_auc", max_fpr=0.1)]
    yield Case(
        "`metrics()` with five ranking metrics, 100 groups",
        per_group(lambda: binm.score("m0").metrics("y", five)),
        yardsticks={"`average_precision`": one_metric("average_precision")},
        cost=1.7,
    )
    plain = {"`roc_auc`": one_metric("roc_auc")}
    yield Case("`ci` for AUC, 100 groups", one_metric("ci"), yardsticks=plain, cost=3)
    paired = per_group(lambda: binm.score("m0").compare_auc("y", baseline="m1"))
    yield Case("`compare_auc`, 100 groups", paired, yardsticks=plain, cost=8)
    tenth = {"400,000 rows": one_metric("roc_auc", data.ROWS // 10)}
    yield Case("`roc_auc` on 10 times the rows", one_metric("roc_auc"), yardsticks=tenth, cost=14)
    yield Case("`mcc` with `log_loss`, 100M parquet rows, 1,000 groups", streaming, megabytes=400)
    yield Case("Planning 100 models with 10 metrics", planning, seconds=2)
