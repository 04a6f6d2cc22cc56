"""Simulated error rates of the calibration tests, and of the operating points' intervals.

Run `python -m benchmarks.calibration_error_rates [TABLE]...`.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl
from scipy.optimize import brentq
from scipy.special import expit, logit
from scipy.stats import norm

import polars_binmetrics as binm

RATIO, SLOPE, INTERCEPT = "observed_expected_ratio", "calibration_slope", "calibration_intercept"
FINDINGS = ["underpredicts", "overpredicts", "overconfident", "underconfident"]
SAMPLED = {"weight": "w", "weight_kind": "sampling"}
Table = Iterator[list[str]]


def true_model(
    seed: int, slices: int, rows: tuple[int, int], centre: float = -2.0, spread: float = 1.0
) -> pl.DataFrame:
    """`p` is each row's true probability, with normal log odds; `u` is the draw that made `y`."""
    random = np.random.default_rng(seed)
    g = np.arange(slices).repeat(random.integers(*rows, slices, endpoint=True))
    p, u = expit(random.normal(centre, spread, len(g))), random.random(len(g))
    columns = {"g": g, "p": p, "y": u < p, "w": random.lognormal(0, 0.5, len(g))}
    noisy = expit(logit(p) + random.normal(0, 0.3, len(g)))
    twin = expit(logit(p) + random.normal(0, 0.3, len(g)))
    return pl.DataFrame(columns | {"noisy": noisy, "twin": twin, "v": random.random(len(g))})


def downsampled(frame: pl.DataFrame, factor: int = 5) -> pl.DataFrame:
    kept = frame.filter(pl.col("y") | (pl.col("v") < 1 / factor))
    return kept.with_columns(w=pl.when("y").then(1.0).otherwise(factor))


def in_clusters(frame: pl.DataFrame, size: int = 4) -> pl.DataFrame:
    """Each row becomes a cluster, half of whose members share its outcome."""
    random = np.random.default_rng(frame.height)
    rows = pl.concat([frame.with_row_index("user")] * size)
    own = pl.Series(random.random(rows.height)) < pl.col("p")
    return rows.with_columns(
        y=pl.when(pl.Series(random.random(rows.height) < 0.5)).then("y").otherwise(own)
    )


def certain_at_the_ends(frame: pl.DataFrame) -> pl.DataFrame:
    p = pl.col("p")
    return frame.with_columns(p=pl.when(p < 0.01).then(0.0).when(p > 0.99).then(1.0).otherwise(p))


def rounded(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(pl.col("p").round(2))


def percent(share: Any) -> str:
    return f"{float(np.mean(share)):.1%}"


BANDS = {"bands": [0.01, 0.05, 0.2, 0.5, 0.9]}
TRUE_MODELS: dict[str, tuple[Callable[[int], pl.DataFrame], dict[str, Any]]] = {
    "300 slices, 0.3 to 3 expected events": (lambda s: true_model(s, 300, (10, 100), -4), {}),
    "300 slices, 8 to 30 expected events": (lambda s: true_model(s, 300, (50, 200)), {}),
    "300 slices of 20 to 80 rows, even classes": (
        lambda s: true_model(s, 300, (20, 80), 0, 1.5),
        {},
    ),
    "20 slices, 150 expected events": (lambda s: true_model(s, 20, (1000, 1000)), {}),
    "two decimals, 100 slices and bands": (
        lambda s: rounded(true_model(s, 100, (50, 400), -3.5, 2)),
        BANDS,
    ),
    "exact 0s and 1s, 100 slices and bands": (
        lambda s: certain_at_the_ends(true_model(s, 100, (20, 200), 0, 4)),
        BANDS,
    ),
    "200 slices, log-normal weights": (lambda s: true_model(s, 200, (50, 200)), SAMPLED),
    "100 slices, a fifth of the negatives kept": (
        lambda s: downsampled(true_model(s, 100, (100, 400))),
        SAMPLED,
    ),
    "100 slices of 20 to 100 clusters": (
        lambda s: in_clusters(true_model(s, 100, (20, 100))),
        {"cluster_by": "user"},
    ),
}


def false_verdicts(runs: int = 150) -> Table:
    yield [f"Audits of a true model with a false verdict, of {runs}", "Ratio", "Slope", "Either"]
    for name, (make, options) in TRUE_MODELS.items():
        flags = []
        for seed in range(runs):
            found = binm.calibration(make(seed), "p", "y", slices=["g"], **options)
            flagged = set(found.filter(pl.col("verdict").is_in(FINDINGS))["metric"])
            flags.append([RATIO in flagged, SLOPE in flagged, bool(flagged)])
        yield [name, *map(percent, np.transpose(flags))]


def power(runs: int = 40) -> Table:
    p, edges = pl.col("p"), [0.05, 0.1, 0.2]
    in_first = pl.col("g") == 0

    def halved(seed: int) -> bool:
        frame = true_model(seed, 1, (5000, 5000)).with_columns(p / 2)
        found = binm.calibration(frame, "p", "y", bands=edges).filter(slice_by="band")
        return bool((found["verdict"] == "underpredicts").all())

    def sharpened(seed: int) -> bool:
        frame = true_model(seed, 1, (1000, 1000)).with_columns(p=1 / (1 + (1 / p - 1) ** 1.5))
        return "overconfident" in binm.calibration(frame, "p", "y")["verdict"]

    def silent(seed: int) -> bool:
        frame = true_model(seed, 300, (80, 80), -3).with_columns(
            p=pl.when(in_first).then(p / p.filter(in_first).mean() * 0.05).otherwise(p),
            y=pl.col("y") & ~in_first,
        )
        frame = pl.concat([frame, *[frame.filter(in_first)] * 9])
        found = binm.calibration(frame, "p", "y", slices=["g"], metrics=[RATIO])
        return bool(found.filter(slice="g=0")["verdict"].item() == "overpredicts")

    yield [f"Fault, {runs} runs", "Found"]
    for name, finds in {
        "Halved probabilities, 5,000 rows: in all four bands": halved,
        "Logits multiplied by 1.5, 1,000 rows": sharpened,
        "No events where 40 were expected, one slice of 300": silent,
    }.items():
        yield [name, percent(list(map(finds, range(runs))))]


def covered(found: pl.DataFrame, truth: dict[str, float]) -> list[str]:
    """A missing interval is a miss."""
    holds = pl.col("metric").replace_strict(truth).is_between("ci_low", "ci_high").fill_null(False)
    samples = found.filter(pl.col("slice_by") != "overall")
    return [percent(samples.filter(metric=name).select(holds).to_numpy()) for name in truth]


def coverage(samples: int = 2000) -> Table:
    truth = {RATIO: 1.0, SLOPE: 1.0, INTERCEPT: 0.0}
    yield [f"Coverage of 95% intervals, {samples:,} samples", *truth]
    cases: dict[str, tuple[pl.DataFrame, dict[str, Any]]] = {
        "100 rows, 15 expected events": (true_model(0, samples, (100, 100)), {}),
        "200 rows, even classes": (true_model(1, samples, (200, 200), 0, 1.5), {}),
        "500 rows, log-normal weights": (true_model(2, samples, (500, 500)), SAMPLED),
        "500 rows, a fifth of the negatives kept": (
            downsampled(true_model(3, samples, (500, 500))),
            SAMPLED,
        ),
        "150 clusters of 4 rows": (
            in_clusters(true_model(4, samples, (150, 150))),
            {"cluster_by": "user"},
        ),
    }
    for name, (frame, options) in cases.items():
        found = binm.evaluate(
            frame, "p", "y", slices=["g"], metrics=list(truth), confidence=0.95, **options
        )
        yield [name, *covered(found, truth)]


def differences(runs: int = 40) -> Table:
    points = {"recall_at_fpr": 0.1, "fpr_at_recall": 0.8, "recall_at_precision": 0.3}
    metrics = {name: binm.metric(name) for name in (RATIO, SLOPE, INTERCEPT)}
    metrics |= {name: operating_point(name, limit) for name, limit in points.items()}
    metrics["net_benefit"] = binm.metric("net_benefit", threshold=0.2)
    shared = {"slices": ["g"], "metrics": list(metrics.values()), "resamples": 100}
    audits: dict[str, Callable[[pl.DataFrame], pl.DataFrame]] = {
        "`gaps`": lambda f: binm.gaps(f, "p", "y", **shared),
        "`gaps`, log-normal weights": lambda f: binm.gaps(f, "p", "y", **shared, **SAMPLED),
        "`compare`, two equal models": lambda f: binm.compare(
            f, "twin", "y", baseline="noisy", **shared
        ),
    }
    yield [f"Runs with a false finding, of {runs}: 60 slices of 60 to 300 rows", *metrics]
    is_finding = pl.col("verdict").is_in(["better", "worse", "different"])
    for name, audit in audits.items():
        results = (audit(true_model(seed, 60, (60, 300))) for seed in range(runs))
        found = [set(result.filter(is_finding)["metric"]) for result in results]
        yield [name, *(percent([metric in flagged for flagged in found]) for metric in metrics)]


def operating_point(name: str, limit: float, alias: str | None = None) -> Any:
    return binm.metric(name, alias=alias, **{name.split("_at_")[1]: limit})


def binormal(seed: int, samples: int, per_class: int, shift: float) -> pl.DataFrame:
    """Each row's class is drawn too, as precision's intervals assume."""
    random = np.random.default_rng(seed)
    y = random.random(2 * samples * per_class) < 0.5
    score = random.normal(size=len(y)) + shift * y
    return pl.DataFrame({"g": np.arange(samples).repeat(2 * per_class), "y": y, "s": score})


def operating_truth(name: str, limit: float, shift: float) -> float:
    """For even classes, with positives' scores `shift` standard deviations higher."""
    if name == "recall_at_fpr":
        return float(norm.cdf(shift + norm.ppf(limit)))
    if name == "recall_at_precision":
        cut = brentq(lambda c: norm.logsf(c - shift) - norm.logsf(c) - logit(limit), -10, 30)
        return float(norm.sf(cut - shift))
    fpr = float(norm.cdf(norm.ppf(limit) - shift))
    return fpr if name == "fpr_at_recall" else limit / (limit + fpr)


def operating_points(samples: int = 2000) -> Table:
    limits = {
        "recall_at_fpr": (0.01, 0.05, 0.1, 0.2),
        "fpr_at_recall": (0.8, 0.9, 0.95),
        "precision_at_recall": (0.5, 0.8, 0.9),
        "recall_at_precision": (0.7, 0.8, 0.9),
    }
    aucs = (0.75, 0.85, 0.92)
    yield [f"Coverage at 100 rows a class, {samples:,} samples", *(f"AUC {auc}" for auc in aucs)]
    points = {f"`{name}` {limit}": (name, limit) for name in limits for limit in limits[name]}
    metrics = [operating_point(*point, alias) for alias, point in points.items()]
    columns = []
    for seed, auc in enumerate(aucs):
        shift = float(np.sqrt(2) * norm.ppf(auc))
        frame = binormal(seed, samples, 100, shift)
        found = binm.evaluate(frame, "s", "y", slices=["g"], metrics=metrics, confidence=0.95)
        columns.append(covered(found, {a: operating_truth(*p, shift) for a, p in points.items()}))
    yield from map(list, zip(points, *columns, strict=True))


TABLES: dict[str, Callable[[], Table]] = {
    table.__name__: table
    for table in (false_verdicts, power, coverage, differences, operating_points)
}


def main(names: list[str]) -> None:
    for name in names or TABLES:
        for index, row in enumerate(TABLES[name]()):
            print(f"| {' | '.join(row)} |" + f"\n{'|---' * len(row)}|" * (index == 0), flush=True)
        print()


if __name__ == "__main__":
    main(sys.argv[1:])
