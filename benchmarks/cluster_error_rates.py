"""Simulated coverage, false alarms and power when rows come in clusters.

python -m benchmarks.cluster_error_rates [coverage] [alarms] [power] [--runs N]
"""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
import polars as pl
from scipy.special import expit

import polars_binmetrics as binm

METRICS = ["roc_auc", "recall", "log_loss", "mcc"]
DESIGNS = list(product((20, 150, 1000), (0.0, 1.0)))
"""The number of clusters, and the standard deviation of their sizes' logarithms."""
SHARED = 0.4
MEAN_SIZE = 20
SEPARATION = 1.2
_BOOTSTRAP_ROUNDS = 200


def clustered(
    random: np.random.Generator, clusters: int, spread: float, gain: float = 0.0
) -> pl.DataFrame:
    """Two models' scores, each with `SHARED` of its variance common to a cluster's class.

    Clusters also differ in their base rates. `nested` slices hold whole clusters, and `crossed`
    ones cut through them. The model `new` separates the classes by `gain` more than `old`.
    """
    sizes = np.ceil(MEAN_SIZE * random.lognormal(-(spread**2) / 2, spread, clusters)).astype(int)
    user = np.arange(clusters).repeat(sizes)
    y = random.random(len(user)) < expit(random.normal(-0.7, 1, clusters))[user]

    def noise() -> np.ndarray:
        common = random.normal(size=(clusters, 2))[user, y.astype(int)]
        return np.sqrt(SHARED) * common + np.sqrt(1 - SHARED) * random.normal(size=len(user))

    both = noise()
    scores = {
        name: expit((SEPARATION + more) * (y - 0.5) + np.sqrt(0.5) * (both + noise()))
        for name, more in (("old", 0.0), ("new", gain))
    }
    nested = user % min(max(clusters // 25, 2), 20)
    crossed = random.integers(0, 4, len(user))
    return pl.DataFrame({"user": user, "y": y, **scores, "nested": nested, "crossed": crossed})


def coverage(clusters: int, spread: float, runs: int, by: str | None = "user") -> list[float]:
    random = np.random.default_rng([clusters, int(spread)])
    population = clustered(random, 100_000, 0.0)
    truth = population.select(binm.score("old").metrics("y", METRICS)).item()
    covered = []
    # Runs are slices of one audit, a few at a time.
    at_once = min(runs, 20 if clusters > 200 else 100)
    for _ in range(runs // at_once):
        frame = pl.concat(
            clustered(random, clusters, spread).with_columns(
                run=run, user=pl.col("user") + run * clusters
            )
            for run in range(at_once)
        )
        found = binm.evaluate(
            frame,
            "old",
            "y",
            metrics=METRICS,
            slices=["run"],
            confidence=0.95,
            cluster_by=by,
            resamples=300,
        )
        right = pl.col("metric").replace_strict(truth)
        covers = right.is_between("ci_low", "ci_high").fill_null(False)
        covered.append(found.filter(slice_by="run").select("metric", covers=covers))
    return _share_by_metric(pl.concat(covered), "covers")


def _gaps(frame: pl.DataFrame, **options: object) -> pl.DataFrame:
    return binm.gaps(frame, "old", "y", slices=["nested", "crossed"], min_difference=0, **options)


def _compare(frame: pl.DataFrame, **options: object) -> pl.DataFrame:
    return binm.compare(frame, "new", "y", baseline="old", slices=["nested", "crossed"], **options)


def _search(frame: pl.DataFrame, **options: object) -> pl.DataFrame:
    features = ["nested", "crossed"]
    return binm.worst_slices(
        frame, "old", "y", features=features, min_difference=0, top=1, **options
    )


AUDITS = {"gaps": _gaps, "compare": _compare, "worst_slices": _search}


def false_alarms(
    audit: Callable[..., pl.DataFrame],
    clusters: int,
    spread: float,
    runs: int,
    by: str | None = "user",
) -> list[float]:
    """The share of audits with any finding, although no slice or model differs."""
    random = np.random.default_rng([clusters, int(spread), 1])
    alarms = dict.fromkeys(METRICS, 0)
    for _ in range(runs):
        frame = clustered(random, clusters, spread)
        found = audit(
            frame,
            metrics=METRICS,
            cluster_by=by,
            resamples=200,
            min_per_class=5 if clusters < 40 else 10,
        )
        for metric in set(found.filter(pl.col("verdict").is_in(["better", "worse"]))["metric"]):
            alarms[metric] += 1
    return [count / runs for count in alarms.values()]


def power(clusters: int, spread: float, runs: int, gain: float) -> tuple[float, float]:
    """How often a gain in AUC is found: by `compare_auc`, and by a percentile cluster bootstrap."""
    random = np.random.default_rng([clusters, int(spread), 2])
    found = []
    for _ in range(runs):
        frame = clustered(random, clusters, spread, gain)
        test = frame.select(binm.score("new").compare_auc("y", baseline="old", cluster_by="user"))
        low, high = np.nanpercentile(_resampled_gains(frame, random), [2.5, 97.5])
        found.append((test.item()["p_value"] < 0.05, low > 0 or high < 0))
    ours, plain = np.mean(found, axis=0)
    return float(ours), float(plain)


def _resampled_gains(frame: pl.DataFrame, random: np.random.Generator) -> np.ndarray:
    user, y = frame["user"].to_numpy(), frame["y"].to_numpy()
    clusters = int(user.max()) + 1
    draws = random.multinomial(clusters, np.full(clusters, 1 / clusters), _BOOTSTRAP_ROUNDS)
    aucs = []
    for model in ("new", "old"):
        order = np.argsort(frame[model].to_numpy())
        weights = draws[:, user[order]]
        negatives = (weights * ~y[order]).cumsum(axis=1)
        positives = weights[:, y[order]]
        pairs = (positives * negatives[:, y[order]]).sum(axis=1)
        aucs.append(pairs / positives.sum(axis=1) / negatives[:, -1])
    return np.asarray(aucs[0] - aucs[1])


def _share_by_metric(found: pl.DataFrame, column: str) -> list[float]:
    return found.group_by("metric", maintain_order=True).agg(pl.mean(column))[column].to_list()


def _rows(parts: list[str], runs: int) -> Iterator[list[object]]:
    if "coverage" in parts:
        yield ["Clusters", "Sizes", *METRICS, "roc_auc, rows taken as independent"]
        for design in DESIGNS:
            naive = coverage(*design, 10 * runs, by=None)[0]
            yield [*_named(*design), *coverage(*design, 10 * runs), naive]
    if "alarms" in parts:
        yield ["Audit", "Clusters", "Sizes", *METRICS]
        for (name, audit), design in product(AUDITS.items(), DESIGNS):
            yield [name, *_named(*design), *false_alarms(audit, *design, runs)]
    if "power" in parts:
        yield ["Clusters", "Sizes", "Power", "Bootstrap's", "False alarms", "Bootstrap's"]
        for clusters, spread in DESIGNS:
            gain = 2 / np.sqrt(clusters)
            yield [
                *_named(clusters, spread),
                *(r for g in (gain, 0) for r in power(clusters, spread, 2 * runs, g)),
            ]


def _named(clusters: int, spread: float) -> list[str]:
    return [f"{clusters:,}", "log-normal" if spread else "equal"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["coverage", "alarms", "power"])
    parser.add_argument(
        "--runs", type=int, default=100, help="ten times as many for coverage, twice for power"
    )
    arguments = parser.parse_args()
    for row in _rows(arguments.parts, arguments.runs):
        cells = (f"{cell:.1%}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
