"""False alarms and power of the audits over time, on data as production gives it.

    python -m benchmarks.monitoring_error_rates [WORD] [--runs N]

Each line is the share of simulated audits in which something happened. WORD picks lines.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs
from scipy.special import expit

import polars_binmetrics as binm
from benchmarks.question_error_rates import FINDINGS, Random, main

WEEKLY = {"time": "week", "every": 1}
RATIO = "observed_expected_ratio"


def production(
    random: Random,
    rows: int = 2000,
    count: int = 26,
    shock: float = 0.0,
    step: float = 0.0,
    late: bool = False,
    of_scores: bool = False,
    by_segment: bool = False,
    memory: float = 0.0,
) -> pl.DataFrame:
    """Simulate a sound model, with `rows` a week in four segments.

    Each week moves the true log odds by a `shock` of this SD, or the scores with them, and keeps
    `memory` of the last week's. They rise by `step` for the last 30% of the weeks. With `late`, the
    last four weeks lack some labels, of which those of positives arrive sooner.
    """
    size = rows * count
    week, segment = np.arange(size) // rows, random.integers(4, size=size)
    shocks = shock * random.normal(size=(count, 4))
    for at in range(1, count):
        shocks[at] = memory * shocks[at - 1] + np.sqrt(1 - memory**2) * shocks[at]
    x, moved = 1.3 * random.normal(size=size) - 1.8, shocks[week, segment * by_segment]
    y = random.random(size) < expit(x + moved + step * (week >= round(0.7 * count)))
    arrived = 1 - np.exp(-(count - week) / np.where(y, 0.5, 1.5))
    has_label = (random.random(size) < arrived) | (not late)
    columns = {"week": week, "segment": segment, "p": expit(x + moved * of_scores), "y": y}
    return pl.DataFrame(columns).with_columns(y=pl.when(pl.Series(has_label)).then("y"))


def monitor(frame: pl.DataFrame, **options: Any) -> bool:
    found = binm.monitor(frame, "p", "y", reference=(0, 8), **WEEKLY, **options)
    return found["verdict"].is_in(FINDINGS).any()


def change_points(frame: pl.DataFrame, **options: Any) -> bool:
    return not binm.change_points(frame, "p", "y", metric=RATIO, **WEEKLY, **options).is_empty()


def diagnose(frame: pl.DataFrame, **options: Any) -> bool:
    return not binm.diagnose(frame, "p", "y", **WEEKLY, **options).is_empty()


def estimate(frame: pl.DataFrame, **options: Any) -> bool:
    metrics = ["roc_auc", "log_loss"]
    found = binm.estimate(frame, "p", "y", reference=(0, 8), metrics=metrics, **WEEKLY, **options)
    return found["verdict"].is_in([*FINDINGS, "surprise"]).any()


def alarm(
    audit: Callable[..., bool], shape: dict[str, Any], random: Random, **options: Any
) -> bool:
    return audit(production(random, **shape), **options)


def alarm_in_reruns(audit: Callable[..., bool], random: Random, **options: Any) -> bool:
    frame = production(random, rows=600)
    return any(audit(frame.filter(pl.col("week") < end), **options) for end in range(9, 27))


def stable_inputs(random: Random, rows: int, **options: Any) -> bool:
    """Return whether any of 50 stable inputs of five kinds drifts, in 12 weeks of `rows`."""
    size = 12 * rows
    kinds = (
        lambda: random.lognormal(size=size),
        lambda: random.poisson(0.7, size),
        lambda: random.random(size) < 0.05,
        lambda: pl.Series(random.zipf(1.6, size)).cast(pl.String),
        lambda: pl.Series(np.where(random.random(size) < 0.1, np.nan, random.normal(size=size))),
    )
    frame = pl.DataFrame({f"x{index}": kinds[index % 5]() for index in range(50)})
    frame = frame.with_columns(week=pl.row_index() // rows, segment=random.integers(4, size=size))
    found = binm.drift(frame, features=cs.starts_with("x"), reference=(0, 4), **WEEKLY, **options)
    return "different" in found["verdict"]


SLICED = {"slices": ["segment"]}
SHAPES: dict[str, dict[str, Any]] = {
    "false: even weeks": {},
    "false: late labels": {"late": True},
    "false: SD 0.1": {"shock": 0.1},
    "false: SD 0.15": {"shock": 0.15},
    "false: SD 0.15 in each segment": {"shock": 0.15, "by_segment": True},
    "false: SD 0.15 in the scores": {"shock": 0.15, "of_scores": True},
    "false: SD 0.15, 12 weeks": {"shock": 0.15, "count": 12},
    "false: SD 0.15, correlated": {"shock": 0.15, "memory": 0.5},
    "power: step 0.9, SD 0.15": {"shock": 0.15, "step": 0.9},
    "power: step 0.15, even weeks": {"step": 0.15},
}
SCENARIOS: dict[str, Callable[[Random], float]] = {
    **{
        f"{audit.__name__} {name}": partial(alarm, audit, shape, **SLICED)
        for audit in (monitor, change_points, diagnose, estimate)
        for name, shape in SHAPES.items()
    },
    **{
        f"{audit.__name__} reruns: {name}": partial(alarm_in_reruns, audit, **options)
        for audit in (monitor, change_points)
        for name, options in (("no horizon", {}), ("horizon 26", {"horizon": 26}))
    },
    "drift false: 100 rows a week": partial(stable_inputs, rows=100),
    "drift false: 1,000 rows a week, slices": partial(stable_inputs, rows=1000, **SLICED),
}

if __name__ == "__main__":
    main(SCENARIOS, __doc__)
