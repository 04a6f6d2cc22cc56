"""Average precision's coverage, false alarms and power, on both sides of its switch of method.

python -m benchmarks.precision_error_rates [PART]... [--runs N] [--only WORD]

`--predictions FILE LABEL SCORE BASELINE` draws the samples from a parquet file's rows instead.
"""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property, partial
from math import inf
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import polars as pl
from numpy.typing import NDArray

import polars_binmetrics as binm
from benchmarks.audit_error_rates import FINDINGS, RESAMPLES, Generator, print_table
from benchmarks.cluster_error_rates import clustered
from polars_binmetrics._inference import average_precision

AUDITED = {"metrics": "average_precision", "slices": ["g"], "resamples": RESAMPLES}
_POPULATION_ROWS = 1_000_000
_ROWS_AT_ONCE = 1_000_000
Scores = Callable[[Generator, NDArray[np.bool_]], NDArray[np.float64]]


@dataclass(frozen=True)
class Population:
    """Rows with `y`, a `score` and a `baseline`, from which samples are drawn with replacement."""

    make: Callable[[], pl.DataFrame]
    weighting: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def rows(self) -> pl.DataFrame:
        return self.make()

    @cached_property
    def truth(self) -> float:
        weight = "w" if "w" in self.rows.columns else None
        return self.rows.select(binm.score("score").average_precision("y", weight=weight)).item()

    @cached_property
    def rows_per_positive(self) -> float:
        """Under sampling weights, positives are counted as the switch of method counts them."""
        if self.weighting.get("weight_kind") != "sampling":
            return 1 / self.rows["y"].mean()
        w = pl.col("w")
        typical = self.rows.group_by("y").agg((w * w).sum() / w.sum())["w"].max()
        return typical / self.rows.select((w * pl.col("y")).mean()).item()

    def slices(self, rng: Generator, positives: Sequence[int]) -> pl.DataFrame:
        """Slices `g` that expect these numbers of positives, with equal models `one` and `two`."""
        sizes = np.round(np.multiply(positives, self.rows_per_positive)).astype(int)
        drawn = self.rows[rng.integers(0, self.rows.height, sizes.sum())]
        swapped = pl.Series(rng.random(drawn.height) < 0.5)
        drawn = drawn.with_columns(
            g=np.arange(len(sizes)).repeat(sizes),
            one=pl.when(swapped).then("baseline").otherwise("score"),
            two=pl.when(swapped).then("score").otherwise("baseline"),
        )
        if self.weighting.get("weight_kind") == "frequency":
            return drawn.group_by(drawn.columns, maintain_order=True).len("w")
        return drawn


def synthetic(prevalence: float, scores: Scores, weight: Scores | None = None) -> pl.DataFrame:
    """The baseline has the same score on half of the rows, and one drawn afresh on the others."""
    rng = np.random.default_rng(0)
    y = rng.random(_POPULATION_ROWS) < prevalence
    score = scores(rng, y)
    baseline = np.where(rng.random(len(y)) < 0.5, score, scores(rng, y))
    weights = {} if weight is None else {"w": weight(rng, y)}
    return pl.DataFrame({"y": y, "score": score, "baseline": baseline, **weights})


def logistic(rng: Generator, y: NDArray[np.bool_]) -> NDArray[np.float64]:
    return 2.5 * y + rng.logistic(size=len(y))


def graded(rng: Generator, y: NDArray[np.bool_]) -> NDArray[np.float64]:
    return rng.binomial(4, np.where(y, 0.6, 0.3)).astype(np.float64)


def partly_obvious(rng: Generator, y: NDArray[np.bool_]) -> NDArray[np.float64]:
    return rng.random(len(y)) + (y & (rng.random(len(y)) < 0.25))


def heavy_tailed(rng: Generator, y: NDArray[np.bool_]) -> NDArray[np.float64]:
    return np.where(y, rng.normal(3, 1, len(y)), rng.standard_t(2, len(y)))


def rounded(rng: Generator, y: NDArray[np.bool_]) -> NDArray[np.float64]:
    return logistic(rng, y).round()


def sampled(weight: Scores) -> Population:
    options = {"weight": "w", "weight_kind": "sampling"}
    return Population(partial(synthetic, 0.25, logistic, weight), options)


POPULATIONS = {
    "Five grades": Population(partial(synthetic, 0.25, graded)),
    "A quarter of the positives obvious": Population(partial(synthetic, 0.25, partly_obvious)),
    "Negatives at the very top": Population(partial(synthetic, 0.25, heavy_tailed)),
    "2% positives": Population(partial(synthetic, 0.02, logistic)),
    "85% positives": Population(partial(synthetic, 0.85, logistic)),
    "Frequency weights": Population(
        partial(synthetic, 0.25, rounded), {"weight": "w", "weight_kind": "frequency"}
    ),
    "Sampling weights": sampled(lambda rng, y: rng.exponential(size=len(y))),
    "A tenth of the negatives kept": sampled(lambda _, y: np.where(y, 1.0, 10.0)),
}
ONLY_COVERAGE = ("2% positives", "A tenth of the negatives kept")
"""Their slices have ten times the rows, which makes hundreds of audits slow."""


def from_file(path: str, label: str, score: str, baseline: str) -> dict[str, Population]:
    rows = pl.scan_parquet(path).select(y=pl.col(label) == 1, score=score, baseline=baseline)
    return {f"{Path(path).stem}, {score}": Population(rows.drop_nulls().collect)}


def always_bootstrapped() -> AbstractContextManager[object]:
    return patch.object(average_precision, "MANY_POSITIVES", inf)


def beside_bootstrap(share: Callable[[], float]) -> str:
    with always_bootstrapped():
        bootstrapped = share()
    return f"{share():.1%} ({bootstrapped:.1%})"


def covers(found: pl.DataFrame, truth: float) -> pl.Series:
    """A slice without bounds counts as a miss."""
    slices = found.filter(slice_by="g")
    return ((slices["ci_low"] <= truth) & (truth <= slices["ci_high"])).fill_null(False)


def covered(population: Population, positives: int, samples: int) -> float:
    rng = np.random.default_rng([1, positives])
    calls = int(samples * positives * population.rows_per_positive // _ROWS_AT_ONCE) + 1
    hits = []
    for batch in np.array_split(np.full(samples, positives), calls):
        frame = population.slices(rng, batch)
        found = binm.evaluate(
            frame, "score", "y", confidence=0.95, **AUDITED, **population.weighting
        )
        hits.append(covers(found, population.truth))
    return pl.concat(hits).mean()


def coverage(populations: Mapping[str, Population], runs: int) -> None:
    samples = 10 * runs
    print_table(
        [f"Coverage, {samples:,} samples", "60 positives", "130", "500"],
        (
            [
                name,
                f"{covered(population, 60, samples):.1%}",
                beside_bootstrap(partial(covered, population, 130, samples)),
                f"{covered(population, 500, samples):.1%}",
            ]
            for name, population in populations.items()
        ),
    )


def gaps(frame: pl.DataFrame, **options: Any) -> pl.DataFrame:
    return binm.gaps(frame, "score", "y", **{**AUDITED, **options})


def compare(frame: pl.DataFrame, **options: Any) -> pl.DataFrame:
    return binm.compare(frame, "one", "y", baseline="two", **{**AUDITED, **options})


def has_finding(found: pl.DataFrame) -> bool:
    return found["verdict"].is_in(FINDINGS).any()


SLICINGS: dict[str, Callable[[Generator], NDArray[np.int64]]] = {
    "30 to 80 positives": lambda rng: rng.integers(30, 80, 30),
    "80 to 140": lambda rng: rng.integers(80, 140, 30),
    "3,000 beside 130s": lambda _: np.append(3_000, np.full(29, 130)),
}


def alarms(populations: Mapping[str, Population], runs: int) -> None:
    def cells(population: Population) -> Iterator[str]:
        for number, positives in enumerate(SLICINGS.values()):
            rng, found = np.random.default_rng([2, number]), np.zeros(2)
            for _ in range(runs):
                frame = population.slices(rng, positives(rng))
                found += [has_finding(a(frame, **population.weighting)) for a in (gaps, compare)]
            yield " / ".join(f"{count:.0f}" for count in found)

    print_table(
        [f"Runs with a false finding, of {runs}: `gaps` / `compare`", *SLICINGS],
        ([name, *cells(population)] for name, population in populations.items()),
    )


def power(populations: Mapping[str, Population], runs: int) -> None:
    def spoiled(rng: Generator, frame: pl.DataFrame, share: float) -> pl.Expr:
        is_spoiled = pl.Series(rng.random(frame.height) < share)
        others = frame["score"].gather(rng.permutation(frame.height))
        return pl.when(is_spoiled).then(others).otherwise("score")

    def weak_slice(population: Population) -> float:
        rng, found = np.random.default_rng(3), []
        for _ in range(runs):
            frame = population.slices(rng, [130] * 10)
            score = pl.when(g=0).then(spoiled(rng, frame, 0.4)).otherwise("score")
            verdicts = gaps(frame.with_columns(score=score), **population.weighting)["verdict"]
            found.append(verdicts[0] == "worse")
        return float(np.mean(found))

    def better_model(population: Population) -> float:
        rng = np.random.default_rng(4)
        frame = population.slices(rng, [130] * runs)
        frame = frame.with_columns(one="score", two=spoiled(rng, frame, 0.15))
        found = compare(frame, adjust=None, **population.weighting).filter(slice_by="g")
        return (found["verdict"] == "better").mean()

    print_table(
        [f"Found at 130 positives, {runs} runs", "A weak slice of 10", "The better model"],
        (
            [name, *(beside_bootstrap(partial(f, population)) for f in (weak_slice, better_model))]
            for name, population in populations.items()
        ),
    )


def clusters(_populations: Mapping[str, Population], runs: int) -> None:
    everyone = clustered(np.random.default_rng(5), 100_000, 0.0)
    truth = everyone.select(binm.score("old").average_precision("y")).item()

    def slices(rng: Generator, count: int, each: int, spread: float) -> pl.DataFrame:
        frame = clustered(rng, count * each, spread)
        return frame.with_columns(g=pl.col("user") // each, score="old", one="old", two="new")

    def covered(each: int, spread: float) -> float:
        frame = slices(np.random.default_rng(6), 10 * runs, each, spread)
        found = binm.evaluate(frame, "score", "y", confidence=0.95, cluster_by="user", **AUDITED)
        return covers(found, truth).mean()

    def alarmed(audit: Callable[..., pl.DataFrame], each: int, spread: float) -> float:
        rng, options = np.random.default_rng(7), {"slices": ["g", "crossed"], "cluster_by": "user"}
        frames = (slices(rng, 6, each, spread) for _ in range(runs))
        return float(np.mean([has_finding(audit(frame, **options)) for frame in frames]))

    def row(each: int, spread: float) -> list[str]:
        return [
            f"{each}, {'log-normal' if spread else 'equal'}",
            beside_bootstrap(partial(covered, each, spread)),
            *(f"{alarmed(audit, each, spread):.0%}" for audit in (gaps, compare)),
        ]

    print_table(
        ["Clusters in a slice", "Coverage", "False finding in `gaps`", "In `compare`"],
        (row(each, spread) for each in (15, 40) for spread in (0.0, 1.0)),
    )


def main() -> None:
    parts = {part.__name__: part for part in (coverage, alarms, power, clusters)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; by default all")
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--only", default="", help="the populations whose names hold this")
    parser.add_argument("--predictions", nargs=4, metavar=("FILE", "LABEL", "SCORE", "BASELINE"))
    options = parser.parse_args()
    populations = from_file(*options.predictions) if options.predictions else POPULATIONS
    chosen = {name: found for name, found in populations.items() if options.only in name}
    for name in options.parts or parts:
        slow = () if name == "coverage" or options.only else ONLY_COVERAGE
        parts[name]({key: found for key, found in chosen.items() if key not in slow}, options.runs)


if __name__ == "__main__":
    main()
