"""The leaderboard of many models, against the time of their separate intervals."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
import polars.selectors as cs

import polars_binmetrics as binm
from benchmarks.harness import Case, Work

MODELS, ROWS = 100, 1_000_000
SCORES = cs.starts_with("m")


def contest() -> pl.DataFrame:
    random = np.random.default_rng(0)
    y = random.random(ROWS) < 0.2
    scores = {f"m{i}": random.normal(size=ROWS) + (1 + i / 1000) * y for i in range(MODELS)}
    return pl.DataFrame({"y": y, **scores})


def leaderboard(_folder: Path) -> Work:
    frame = contest()
    return lambda: binm.leaderboard(frame, SCORES, "y")


def intervals(_folder: Path) -> Work:
    frame = contest()
    return lambda: frame.select(binm.score(SCORES).ci("y"))


def cases() -> Iterator[Case]:
    yield Case(
        "`leaderboard` of 100 models, 1M rows",
        leaderboard,
        yardsticks={"their 100 `ci` intervals": intervals},
    )
