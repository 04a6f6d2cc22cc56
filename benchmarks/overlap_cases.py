"""Audits of multiclass scores and of tags, on 1M rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import polars_binmetrics as binm
from benchmarks.harness import Case, Work
from benchmarks.multiclass_error_rates import classified

CLASSES, ROWS = [*"abcde"], 1_000_000
AUDITS = {"evaluate": binm.evaluate, "gaps": partial(binm.gaps, metrics=["roc_auc"])}


def _rows() -> pl.DataFrame:
    return classified(np.random.default_rng(0), ROWS // 20, slices=20).select(
        "g",
        pl.col("y").replace_strict(range(5), CLASSES),
        pl.col("p").arr.to_struct(CLASSES).struct.unnest(),
    )


def classes(_folder: Path, audit: Callable[..., Any], together: bool) -> Work:
    frame = _rows()
    if together:
        return lambda: audit(frame, pl.struct(CLASSES), "y", slices=["g"]).height
    return lambda: sum(audit(frame, c, pl.col("y") == c, slices=["g"]).height for c in CLASSES)


def tags(_folder: Path, audit: Callable[..., Any], overlap: bool) -> Work:
    names = pl.Series([f"topic {index}" for index in range(200)])
    drawn = names[np.random.default_rng(1).integers(200, size=3 * ROWS)].reshape((ROWS, 3))
    frame = _rows().with_columns(topic=drawn.arr.to_list() if overlap else drawn.arr.first())
    slices = [binm.tags("topic") if overlap else "topic"]
    return lambda: audit(frame, "a", pl.col("y") == "a", slices=slices).height


def cases() -> Iterator[Case]:
    for name, audit in AUDITS.items():
        title = f"`{name}`{' of the AUC' * (name == 'gaps')}, 1M rows"
        yield Case(
            f"{title}, 5 classes in 20 slices",
            partial(classes, audit=audit, together=True),
            yardsticks={"5 binary audits": partial(classes, audit=audit, together=False)},
        )
        yield Case(
            f"{title} with 3 of 200 tags each",
            partial(tags, audit=audit, overlap=True),
            yardsticks={"one column of 200 values": partial(tags, audit=audit, overlap=False)},
            time_limit=60,
        )
