"""Benchmarks of the calibration slope and intercept."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import polars_binmetrics as binm
from benchmarks import data
from benchmarks.harness import Case, Setup, Work


def ours(metric: str) -> Setup:
    def setup(folder: Path) -> Work:
        source = data.load(folder, "g1000", "y", "m0").lazy()
        query = source.group_by("g1000").agg(getattr(binm.score("m0"), metric)("y")).sort("g1000")
        return lambda: query.collect().to_series(1).to_numpy()

    return setup


def statsmodels_loop(metric: str) -> Setup:
    def setup(folder: Path) -> Work:
        import statsmodels.api as sm

        frame = data.load(folder, "g1000", "y", "m0")

        def fit(y: np.ndarray, score: np.ndarray) -> float:
            x, family = np.log(score / (1 - score)), sm.families.Binomial()
            if metric == "calibration_slope":
                return float(sm.GLM(y, sm.add_constant(x), family=family).fit().params[1])
            return float(sm.GLM(y, np.ones(len(x)), family=family, offset=x).fit().params[0])

        def work() -> np.ndarray:
            groups = sorted(frame.partition_by("g1000", as_dict=True).items())
            return np.array([fit(g["y"].to_numpy(), g["m0"].to_numpy()) for _, g in groups])

        return work

    return setup


def cases() -> Iterator[Case]:
    for metric in ("calibration_slope", "calibration_intercept"):
        peers = {"statsmodels": statsmodels_loop(metric)}
        yield Case(f"`{metric}`, 1,000 groups", ours(metric), peers, time_limit=30, tolerance=1e-7)
