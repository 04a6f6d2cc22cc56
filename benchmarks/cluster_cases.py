"""Benchmarks of clustered intervals and `group_auc`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path

import polars as pl

import polars_binmetrics as binm
from benchmarks import data
from benchmarks.harness import Case, Setup, Work

USER = "g200000"


def on_users(query: Callable[[pl.LazyFrame], pl.LazyFrame]) -> Setup:
    def setup(folder: Path) -> Work:
        source = data.load(folder, USER, "y", "m0").lazy()
        return lambda: query(source).collect().to_numpy()

    return setup


def interval(cluster_by: str | None) -> Setup:
    auc = binm.score("m0").ci("y", cluster_by=cluster_by)
    return on_users(lambda rows: rows.select(auc.struct.field("se")))


def mean_of_users(rows: pl.LazyFrame) -> pl.LazyFrame:
    import polarbearings

    aucs = rows.group_by(USER).agg(auc=polarbearings.roc_auc("y", "m0"))
    return aucs.select(pl.col("auc").fill_nan(None).mean())


def cases() -> Iterator[Case]:
    name = "`ci` for AUC with `cluster_by`, 200,000 users"
    yield Case(name, interval(USER), yardsticks={"without": interval(None)})
    gauc = binm.score("m0").group_auc("y", by=USER, average="equal")
    peers = {"polarbearings": on_users(mean_of_users)}
    yield Case("`group_auc`, 200,000 users", on_users(lambda rows: rows.select(gauc)), peers)
