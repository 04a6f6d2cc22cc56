"""False alarms and power of `monitor`, `change_points`, `impact_ratios` and `leaderboard`.

    python -m benchmarks.question_error_rates [WORD] [--runs N]

Each line is the share of simulated audits in which something happened. WORD picks lines.
"""

from __future__ import annotations

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs

import polars_binmetrics as binm

Random = np.random.Generator
FINDINGS = ["better", "worse", "different"]
WEEKLY = {"time": "week", "every": 1, "slices": ["segment"]}
SAMPLING = {"weight": "w", "weight_kind": "sampling"}
BY_USER = {"cluster_by": "user"}


def _sigmoid(log_odds: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-log_odds))


def weeks(
    random: Random, rows: int, segments: int = 4, count: int = 30, visits: int = 1
) -> pl.DataFrame:
    """A perfect model, with `rows` a week and segment. A user's `visits` share most of a risk."""
    size = rows * segments * count
    user = np.arange(size) // visits
    week, segment = np.divmod(np.arange(size) // rows, segments)
    shared = np.sqrt(0.6) * random.normal(size=size)[user]
    risk = shared + np.sqrt(0.4) * random.normal(size=size)
    score = _sigmoid(1.5 * risk - 1 + np.linspace(-0.5, 0.5, segments)[segment])
    y, w = random.random(size)[user] < score, random.lognormal(0, 0.7, size)
    return pl.DataFrame(
        {"week": week, "segment": segment, "user": user, "p": score, "y": y, "w": w}
    )


def degraded(random: Random, frame: pl.DataFrame, share: float, last: int = 29) -> pl.DataFrame:
    """From week 20, this share of segment 1's scores are another row's."""
    is_hit = pl.col("week").is_between(20, last) & (pl.col("segment") == 1)
    is_hit &= pl.Series(random.random(frame.height) < share)
    noise = pl.col("p").shuffle(int(random.integers(2**31))).over("segment")
    return frame.with_columns(p=pl.when(is_hit).then(noise).otherwise("p"))


def monitor_alarm(random: Random, shape: dict[str, int], **options: Any) -> bool:
    found = binm.monitor(weeks(random, **shape), "p", "y", reference=(0, 8), **WEEKLY, **options)
    return found["verdict"].is_in(FINDINGS).any()


def monitor_power(random: Random) -> float:
    frame = degraded(random, weeks(random, 250), 1.0)
    found = binm.monitor(frame, "p", "y", reference=(0, 8), metrics="roc_auc", **WEEKLY)
    return (found.filter(pl.col("period") >= 20, slice="segment=1")["verdict"] == "worse").mean()


def psi_power(random: Random) -> float:
    odds = pl.col("p") / (1 - pl.col("p")) * pl.when(pl.col("week") >= 20).then(2.0).otherwise(1.0)
    frame = weeks(random, 250).with_columns(p=odds)
    found = binm.monitor(frame, "p", reference=(0, 8), **WEEKLY)
    late = found.filter(pl.col("period") >= 20, slice_by="segment")
    return (late["verdict"] == "different").mean()


def change_point_alarm(random: Random, shape: dict[str, int], **options: Any) -> bool:
    return not binm.change_points(weeks(random, **shape), "p", "y", **WEEKLY, **options).is_empty()


def change_points_found(random: Random, share: float, expected: list[int], slack: int = 0) -> bool:
    last = expected[1] - 1 if len(expected) > 1 else 29
    found = binm.change_points(
        degraded(random, weeks(random, 250), share, last), "p", "y", **WEEKLY
    )
    periods = found.filter(slice="segment=1")["period"].to_numpy()
    return len(periods) == len(expected) and bool((abs(periods - expected) <= slack).all())


def applicants(random: Random, rates: list[float], rows: int, visits: int = 1) -> pl.DataFrame:
    size = len(rates) * rows
    group, user = np.arange(size) // rows, np.arange(size) // visits
    hired = random.random(size)[user] < np.array(rates)[group]
    return pl.DataFrame(
        {"g": group, "user": user, "hired": hired, "w": random.lognormal(0, 0.7, size)}
    )


def adverse(random: Random, rates: list[float], rows: int, visits: int = 1, **options: Any) -> bool:
    frame = applicants(random, rates, rows, visits)
    found = binm.impact_ratios(frame, "hired", slices=["g"], **options)
    return "adverse" in (found["verdict"] if len(set(rates)) == 1 else found["verdict"][:1])


def ratio_covered(random: Random, rates: list[float], rows: int) -> float:
    found = binm.impact_ratios(applicants(random, rates, rows), "hired", slices=["g"])
    truth = pl.Series(rates) / max(rates)
    return ((found["ci_low"] <= truth) & (truth <= found["ci_high"])).mean()


def contest(
    random: Random, rows: int, models: int, lead: float = 0.0, slices: int = 1, visits: int = 1
) -> pl.DataFrame:
    """Equal models, but for the first's `lead`. They share half their noise."""
    user = np.arange(rows) // visits
    y = (random.random(rows) < 0.3)[user]
    noise = (random.normal(size=(models, rows))[:, user] + random.normal(size=rows)) / np.sqrt(2)
    signal = np.append(1.2 + lead, np.full(models - 1, 1.2))[:, None]
    scores = {f"m{i}": s for i, s in enumerate(_sigmoid(1.2 * (signal * y + noise) - 1.5))}
    others = {"y": y, "user": user, "g": user % slices, "fold": user % 10}
    return pl.DataFrame({**scores, **others, "w": random.lognormal(0, 0.7, rows)})


def board_has(random: Random, verdict: str, shape: dict[str, Any], **options: Any) -> bool:
    found = binm.leaderboard(contest(random, **shape), cs.starts_with("m"), "y", **options)
    return verdict in found["verdict"]


def cross_validated(
    random: Random, rows: int = 200, rounds: int = 10, folds: int = 5, lead: float = 0.0
) -> pl.DataFrame:
    """Score two linear discriminants, trained in every fold, that are equal but for `lead`."""
    y = random.random(rows) < 0.5
    features = (
        random.normal(size=(2, rows, 5)) + np.array([0.4 + lead, 0.4])[:, None, None] * y[:, None]
    )
    parts = []
    for _ in range(rounds):
        for test in np.array_split(random.permutation(rows), folds):
            x, label = np.delete(features, test, axis=1), np.delete(y, test)
            direction = x[:, label].mean(axis=1) - x[:, ~label].mean(axis=1)
            first, second = np.einsum("mrf,mf->mr", features[:, test], direction)
            scored = {"case": test, "y": y[test], "m0": first, "m1": second, "fold": len(parts)}
            parts.append(pl.DataFrame(scored))
    return pl.concat(parts)


def has_winner(random: Random, row_id: str | None = "case", **shape: Any) -> bool:
    frame = cross_validated(random, **shape)
    return (
        "best" in binm.leaderboard(frame, ["m0", "m1"], "y", fold="fold", row_id=row_id)["verdict"]
    )


USUAL, SMALL, VISITS = {"rows": 250}, {"rows": 60, "segments": 10}, {"rows": 250, "visits": 5}
TWENTY = {"rows": 2000, "models": 20}
SLICED = {"rows": 8000, "models": 5, "slices": 100}
_monitor, _change_points = partial(partial, monitor_alarm), partial(partial, change_point_alarm)
_worse = partial(partial, board_has, verdict="worse")
_best = partial(partial, board_has, verdict="best")

SCENARIOS: dict[str, Callable[[Random], float]] = {
    "monitor false: default metrics": _monitor(shape={"rows": 100}, resamples=200),
    "monitor false: roc_auc": _monitor(shape=USUAL, metrics="roc_auc"),
    "monitor false: roc_auc, small": _monitor(shape=SMALL, metrics="roc_auc"),
    "monitor false: roc_auc, clusters": _monitor(shape=VISITS, metrics="roc_auc", **BY_USER),
    "monitor false: psi, 60 rows": _monitor(shape=SMALL, metrics="psi"),
    "monitor false: psi, 15 rows": _monitor(shape={"rows": 15, "segments": 10}, metrics="psi"),
    "monitor false: psi, weights": _monitor(shape=SMALL, metrics="psi", **SAMPLING),
    "monitor false: psi, clusters": _monitor(shape=VISITS, metrics="psi", **BY_USER),
    "monitor power: noise weeks flagged": monitor_power,
    "monitor power: psi, odds doubled": psi_power,
    "change_points false: roc_auc": _change_points(shape=USUAL),
    "change_points false: small": _change_points(shape={"rows": 20, "segments": 50}),
    "change_points false: 365 periods": _change_points(shape={"rows": 20, "count": 365}),
    "change_points false: log_loss": _change_points(shape=SMALL, metric="log_loss"),
    "change_points false: weights": _change_points(shape=USUAL, **SAMPLING),
    "change_points false: clusters": _change_points(shape=VISITS, **BY_USER),
    "change_points power: noise, exact": partial(change_points_found, share=1.0, expected=[20]),
    "change_points power: a quarter noise": partial(
        change_points_found, share=0.25, expected=[20], slack=2
    ),
    "change_points power: dip, exact": partial(change_points_found, share=1.0, expected=[20, 24]),
    "impact_ratios false: 2 groups": partial(adverse, rates=[0.3] * 2, rows=100),
    "impact_ratios false: 20 groups": partial(adverse, rates=[0.3] * 20, rows=200),
    "impact_ratios false: 300 groups": partial(adverse, rates=[0.3] * 300, rows=40),
    "impact_ratios false: weights": partial(adverse, rates=[0.3] * 20, rows=200, **SAMPLING),
    "impact_ratios false: clusters": partial(
        adverse, rates=[0.3] * 20, rows=200, visits=5, **BY_USER
    ),
    "impact_ratios power: 0.63": partial(adverse, rates=[0.189, *[0.3] * 4], rows=500),
    "impact_ratios coverage: 2 groups": partial(ratio_covered, rates=[0.189, 0.3], rows=500),
    "impact_ratios coverage: 20 equal": partial(ratio_covered, rates=[0.3] * 20, rows=200),
    "leaderboard false: 20 models": _worse(shape=TWENTY),
    "leaderboard false: log_loss": _worse(shape=TWENTY, metric="log_loss"),
    "leaderboard false: 100 slices": _worse(shape=SLICED, slices=["g"]),
    "leaderboard false: weights": _worse(shape=TWENTY, **SAMPLING),
    "leaderboard false: clusters": _worse(
        shape={"rows": 2000, "models": 8, "visits": 5}, **BY_USER
    ),
    "leaderboard false: folds": _worse(shape=TWENTY, fold="fold"),
    "leaderboard false: repeated folds": has_winner,
    "leaderboard false: repeated folds, 3 x 10": partial(has_winner, rows=600, rounds=3, folds=10),
    "leaderboard false: repeated folds, no row_id": partial(has_winner, row_id=None),
    "leaderboard power: repeated folds": partial(has_winner, lead=0.4),
    "leaderboard power: best": _best(shape={**TWENTY, "lead": 0.35}),
    "leaderboard power: best, folds": _best(shape={**TWENTY, "lead": 0.7}, fold="fold"),
}


def main(scenarios: dict[str, Callable[[Random], float]], description: str | None) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--runs", type=int, default=200)
    given = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    for name, simulate in scenarios.items():
        if any(word in name for word in given.words):
            share = np.mean([simulate(np.random.default_rng(run)) for run in range(given.runs)])
            print(f"{name:45} {share:6.1%} of {given.runs}", flush=True)


if __name__ == "__main__":
    main(SCENARIOS, __doc__)
