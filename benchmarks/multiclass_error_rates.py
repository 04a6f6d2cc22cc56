"""Coverage of macro averages' intervals, and false alarms over classes, slices and tags.

    python -m benchmarks.multiclass_error_rates [WORD] [--runs N]

A line of coverage pools the 50 slices of each run. The others are shares of the runs.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import polars as pl
from scipy.special import softmax

import polars_binmetrics as binm
from benchmarks.monitoring_error_rates import production
from benchmarks.question_error_rates import FINDINGS, Random, main

EVEN, UNEVEN, TWO = (1 / 3,) * 3, (0.4, 0.3, 0.15, 0.1, 0.05), (0.7, 0.3)
METRICS = ("roc_auc", "average_precision", "recall", "mcc", "log_loss")


def classified(
    random: Random, rows: int, shares: Sequence[float] = UNEVEN, slices: int = 1, visits: int = 1
) -> pl.DataFrame:
    """Simulate true probabilities `p`, and two equally good models `a` and `b` with noise.

    Neighbouring classes are confused most. Each user has `visits` rows, which share half of their
    noise and their class.
    """
    users, count = rows * slices // visits, len(shares)
    y = random.choice(count, users, p=shares).repeat(visits)
    centres = 1.1 * np.tri(count) + 0.8 * np.eye(count)
    shared = random.normal(size=(users, count)).repeat(visits, axis=0)
    x = centres[y] + (shared + random.normal(size=shared.shape)) / np.sqrt(2)
    logits = x @ centres.T - (centres**2).sum(axis=1) / 2 + np.log(shares)
    noisy = {name: logits + 0.7 * random.normal(size=logits.shape) for name in "ab"}
    user = np.arange(len(y)) // visits
    columns = {"y": y, "user": user, "g": user % slices, "week": user // slices % 12}
    scores = {name: softmax(own, axis=1) for name, own in {"p": logits, **noisy}.items()}
    return pl.DataFrame(columns | scores)


@cache
def _truth(shares: tuple[float, ...], metric: str) -> float:
    population = classified(np.random.default_rng(2**32), 2_000_000, shares)
    return population.select(pl.col("p").binm.one_vs_rest("y", metric, average="macro")).item()


def coverage(
    random: Random, metric: str, rows: int, shares: tuple[float, ...], visits: int = 1
) -> float:
    frame = classified(random, rows, shares, 50, visits)
    options = {"confidence": 0.95, "resamples": 200, "cluster_by": "user" if visits > 1 else None}
    found = binm.evaluate(frame, "p", "y", metrics=[metric], slices=["g"], **options)
    macro = found.filter(pl.col("class").is_null(), slice_by="g")
    truth = _truth(shares, metric)
    return ((macro["ci_low"] <= truth) & (truth <= macro["ci_high"])).mean()


def alarm(
    random: Random, audit: Callable[..., Any], rows: int, slices: int, **options: Any
) -> bool:
    found = audit(classified(random, rows, UNEVEN, slices), label="y", slices=["g"], **options)
    if "verdict" not in found.columns:
        return not found.is_empty()
    return (
        found["verdict"]
        .is_in([*FINDINGS, "overpredicts", "underpredicts", "overconfident", "underconfident"])
        .any()
    )


def swap_is_one_row(random: Random) -> bool:
    frame, (first, second) = classified(random, 1000, UNEVEN, 8), random.choice(5, 2, replace=False)
    scores, inside = frame["p"].to_numpy().copy(), frame["g"].to_numpy() == 3
    scores[np.ix_(inside, [first, second])] = scores[np.ix_(inside, [second, first])]
    found = binm.diagnose(frame.with_columns(p=scores), "p", "y", slices=["g"])
    names = (f"columns of {first} and {second}", f"columns of {second} and {first}")
    return found["slice"].to_list() == ["g=3"] and any(
        name in found["summary"][0] for name in names
    )


def tag_alarm(random: Random, audit: Callable[..., Any], **options: Any) -> bool:
    """Audit a true model by 3 of 20 tags a row, of which the first are by far the commonest."""
    frame = production(random, rows=4000, count=1)
    frame = frame.with_columns(topic=random.zipf(1.3, (frame.height, 3)) % 20)
    found = audit(frame, "p", "y", slices=[binm.tags("topic")], **options)
    return found["verdict"].is_in(FINDINGS).any() if "verdict" in found else not found.is_empty()


POPULATIONS = {
    "2 classes, 300 rows": (300, TWO),
    "3 even classes, 150 rows": (150, EVEN),
    "5 uneven classes, 600 rows": (600, UNEVEN),
    "5 uneven classes, 3,000 rows": (3000, UNEVEN),
    "3 even classes, 120 clusters of 5": (600, EVEN, 5),
}
WEEKLY = {"time": "week", "every": 1, "reference": (0, 6)}
SCENARIOS: dict[str, Callable[[Random], float]] = {
    **{
        f"coverage: {name}, {metric}": lambda random, m=metric, s=shape: coverage(random, m, *s)
        for name, shape in POPULATIONS.items()
        for metric in METRICS
    },
    **{
        f"false: {audit.__name__}, {metric}": partial(
            alarm, audit=audit, rows=400, slices=30, metrics=[metric], resamples=200, **options
        )
        for audit, options in (
            (binm.gaps, {"score": "p"}),
            (binm.compare, {"score": "a", "baseline": "b"}),
        )
        for metric in METRICS
    },
    "false: monitor, roc_auc": partial(
        alarm, audit=binm.monitor, rows=6000, slices=3, score="p", metrics=["roc_auc"], **WEEKLY
    ),
    "false: calibration": partial(alarm, audit=binm.calibration, rows=400, slices=30, score="p"),
    "false: diagnose": partial(alarm, audit=binm.diagnose, rows=1000, slices=8, score="p"),
    "power: a swap is one row that names both": swap_is_one_row,
    **{
        f"false: tags, gaps, {metric}": partial(tag_alarm, audit=binm.gaps, metrics=[metric])
        for metric in ("roc_auc", "recall", "log_loss")
    },
    "false: tags, diagnose": partial(tag_alarm, audit=binm.diagnose),
}

if __name__ == "__main__":
    main(SCENARIOS, __doc__)
