"""Each library's way to compute metrics per group. Each is imported only in its own process."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks import data
from benchmarks.harness import Setup, Work

# Beyond this many groups, a peer that pays for a call in each cannot be the fastest: the rapidstats
# loop, and polars-ds on a ranking metric.
MOST_LOOPED_GROUPS = 1_000


@dataclass(frozen=True)
class Job:
    metrics: Sequence[str]
    groups: int
    scores: Sequence[str] = ("m0",)
    weight: str | None = None
    from_parquet: bool = False
    with_overall: bool = False
    rows: int | None = None
    """By default all."""

    @property
    def key(self) -> str:
        return f"g{self.groups}"

    @property
    def columns(self) -> list[str]:
        return [self.key, "y", *self.scores, *([self.weight] if self.weight else [])]

    @property
    def outputs(self) -> list[tuple[str, str]]:
        return [(score, metric) for score in self.scores for metric in self.metrics]

    def source(self, folder: Path) -> pl.LazyFrame:
        if self.from_parquet:
            return pl.scan_parquet(folder / "scores.parquet").select(self.columns)
        return data.load(folder, *self.columns, rows=self.rows).lazy()


def with_expressions(job: Job, build: Callable[[str, str], pl.Expr]) -> Setup:
    def setup(folder: Path) -> Work:
        source = job.source(folder)
        build(*job.outputs[0])  # Imports the library, outside the timing.

        def work() -> Work:
            exprs = [build(*output).alias(str(i)) for i, output in enumerate(job.outputs)]
            overall = [source.select(exprs).collect()] if job.with_overall else []
            grouped = source.group_by(job.key).agg(exprs).collect()
            return lambda: pl.concat([*overall, grouped.sort(job.key).drop(job.key)]).to_numpy()

        return work

    return setup


def binm(job: Job) -> Setup:
    def build(score: str, metric: str) -> pl.Expr:
        import polars_binmetrics

        expr: pl.Expr = getattr(polars_binmetrics.score(score), metric)("y", weight=job.weight)
        return expr

    return with_expressions(job, build)


def binm_metrics(job: Job) -> Setup:
    """All the job's metrics through `metrics()`."""

    def setup(folder: Path) -> Work:
        import polars_binmetrics

        source = job.source(folder)

        def work() -> Work:
            together = polars_binmetrics.score(pl.col(job.scores)).metrics("y", job.metrics)
            grouped = source.group_by(job.key).agg(together).collect()
            return lambda: (
                grouped.sort(job.key).drop(job.key).unnest(pl.all(), separator="_").to_numpy()
            )

        return work

    return setup


def polarbearings(job: Job) -> Setup:
    def build(score: str, metric: str) -> pl.Expr:
        import polarbearings as library

        name = "matthews_corrcoef" if metric == "mcc" else metric
        expr: pl.Expr = getattr(library, name)("y", score, weight=job.weight)
        return expr

    return with_expressions(job, build)


def polars_ds(job: Job) -> Setup | None:
    def build(score: str, metric: str) -> pl.Expr:
        import polars_ds as library

        if metric == "mcc":
            return library.query_mcc("y", (pl.col(score) >= 0.5).cast(pl.Int8))
        if metric == "average_precision":
            return library.query_binary_metrics("y", score).struct.field("avg_precision")
        expr: pl.Expr = getattr(library, f"query_{metric}")("y", score)
        return expr

    ranks = not {"roc_auc", "average_precision"}.isdisjoint(job.metrics)
    is_left_out = job.weight or (ranks and job.groups > MOST_LOOPED_GROUPS)
    return None if is_left_out else with_expressions(job, build)


def rapidstats(job: Job) -> Setup | None:
    """It has no grouping, so this loops over the partitions; and it has no log loss."""

    def setup(folder: Path) -> Work:
        from rapidstats import metrics

        source = job.source(folder)

        def values(part: pl.DataFrame) -> list[float]:
            weight = part[job.weight] if job.weight else None
            return [getattr(metrics, m)(part["y"], part[s], weight) for s, m in job.outputs]

        def work() -> Work:
            parts = source.collect().partition_by(job.key, as_dict=True)
            found = {key: values(part) for key, part in parts.items()}
            return lambda: [found[key] for key in sorted(found)]

        return work

    return None if "log_loss" in job.metrics or job.groups > MOST_LOOPED_GROUPS else setup


def scikit_learn(job: Job) -> Setup:
    """The AUC, in a pandas group-by."""

    def setup(folder: Path) -> Work:
        from sklearn.metrics import roc_auc_score

        frame = job.source(folder).collect().to_pandas()

        def values(part: Any) -> list[float]:
            weight = part[job.weight] if job.weight else None
            return [roc_auc_score(part["y"], part[s], sample_weight=weight) for s in job.scores]

        return lambda: [values(part) for _, part in frame.groupby(job.key)]

    return setup


def peers(job: Job) -> dict[str, Setup]:
    """Those that can do the job. scikit-learn is never the fastest, so it runs on few jobs."""
    is_reference = job.groups == 100 and list(job.metrics) == ["roc_auc"]
    found = {
        "polars-ds": polars_ds(job),
        "polarbearings": polarbearings(job),
        "rapidstats": rapidstats(job),
        "scikit-learn": scikit_learn(job) if is_reference else None,
    }
    return {name: setup for name, setup in found.items() if setup}
