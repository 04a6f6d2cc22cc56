"""The audits that need no labels, on 1M rows in 50 periods of which 10 are the reference."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import polars as pl

import polars_binmetrics as binm
from benchmarks.harness import Case, Work
from benchmarks.residual_model_cases import FEATURES, audit_rows, with_features

WEEKLY = {"time": "week", "every": 1, "reference": (0, 10)}


def _weeks(folder: Path, n_features: int) -> pl.DataFrame:
    return with_features(audit_rows(folder), n_features).with_columns(week=pl.row_index() % 50)


def estimation(folder: Path, work: str) -> Work:
    frame = _weeks(folder, 8)
    if work == "monitor":
        return lambda: binm.monitor(frame, "p", "y", **WEEKLY).height
    if work == "fit":
        reference = frame.filter(pl.col("week") < 10).drop("week")
        return lambda: binm.recalibrate(reference, "p", "y", features=FEATURES).terms.height
    frame = frame.with_columns(y=pl.when(pl.col("week") < 10).then("y"))
    return lambda: binm.estimate(frame, "p", "y", features=FEATURES, **WEEKLY).height


def drift(folder: Path) -> Work:
    frame = _weeks(folder, 50)
    return lambda: binm.drift(frame, features=FEATURES, **WEEKLY).height


def description(folder: Path) -> Work:
    frame = _weeks(folder, 50).select(FEATURES)
    return lambda: frame.describe().height


def cases() -> Iterator[Case]:
    yield Case(
        "`estimate`, 1M rows, 50 periods, 8 features and 8 metrics",
        partial(estimation, work="estimate"),
        yardsticks={
            "`monitor`": partial(estimation, work="monitor"),
            "`recalibrate` of the reference": partial(estimation, work="fit"),
        },
        time_limit=60,
    )
    yield Case(
        "`drift`, 1M rows, 50 periods, 50 features", drift, yardsticks={"`describe`": description}
    )
