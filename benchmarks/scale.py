"""`evaluate` within a memory limit, as the rows grow: `python -m benchmarks.scale`."""

from __future__ import annotations

import argparse
import multiprocessing
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

import polars_binmetrics as binm
from benchmarks.memory import peak_megabytes

METRICS = ["roc_auc", "average_precision", "mcc", "log_loss"]
LIMIT = "1GB"
SEGMENTS = 1000
FILE_ROWS = 5_000_000
SMALL, MEDIUM, LARGE = 4, 10, 40
"""Numbers of files: 20M, 50M and 200M rows."""
# The large run is made once; the others this often, keeping the fastest.
ROUNDS = 2

Result = TypeVar("Result")


@dataclass(frozen=True)
class Run:
    rows: int
    limit: str | None
    seconds: float
    megabytes: float
    result: pl.DataFrame


def write(files: Sequence[Path], rows: int) -> None:
    for seed, file in enumerate(files):
        random = np.random.default_rng(seed)
        y = (random.random(rows) < 0.2).astype(np.int8)
        score = 1 / (1 + np.exp(1.5 - y - random.normal(size=rows)))
        segment = random.integers(0, SEGMENTS, rows, dtype=np.int32)
        frame = pl.DataFrame({"score": score, "y": y, "segment": segment})
        frame.write_parquet(file, compression="lz4")


def timed(files: Sequence[Path], limit: str | None) -> Run:
    start = time.perf_counter()
    result = binm.evaluate(
        pl.scan_parquet(list(files)),
        "score",
        "y",
        metrics=METRICS,
        slices=["segment"],
        memory_limit=limit,
        progress=False,
    )
    seconds = time.perf_counter() - start
    return Run(result["n"][0], limit, seconds, peak_megabytes(), result)


def in_child(function: Callable[..., Result], *arguments: object) -> Result:
    """A child's peak memory starts from its parent's, so the parent does no heavy work itself."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def fastest(files: Sequence[Path], limit: str | None) -> Run:
    return min((in_child(timed, files, limit) for _ in range(ROUNDS)), key=lambda r: r.seconds)


def check_large(large: Run, medium: Run) -> None:
    """Too large to compute in memory, but its rows are all counted and drawn like the others."""
    if large.rows * MEDIUM != medium.rows * LARGE:
        raise AssertionError(f"the large run counted {large.rows:,} rows")
    found, expected = (run.result["value"].head(len(METRICS)) for run in (large, medium))
    np.testing.assert_allclose(found, expected, rtol=0, atol=10 / medium.rows**0.5)


def report(small: Run, medium: Run, large: Run, unlimited: Run) -> str:
    lines = ["| Rows | `memory_limit` | Seconds | Peak MB |", "|---:|---|---:|---:|"]
    for run in (small, medium, large, unlimited):
        cells = f"{run.rows:,} | {run.limit or 'none'} | {run.seconds:.1f} | {run.megabytes:,.0f}"
        lines.append(f"| {cells} |")
    growth = f"from {small.rows:,} to {large.rows:,} rows"
    cost = medium.seconds / unlimited.seconds
    ratios = {
        f"Time with the limit over time without, {medium.rows:,} rows": cost,
        f"Growth in time {growth}": large.seconds / small.seconds,
        f"Growth in memory {growth}": large.megabytes / small.megabytes,
    }
    lines += ["", "| Measure | Ratio |", "|---|---:|"]
    lines += [f"| {name} | {ratio:.2f} |" for name, ratio in ratios.items()]
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies every number of rows")
    rows = round(FILE_ROWS * parser.parse_args().scale)
    if rows < 1000:
        parser.error(f"--scale must be at least {1000 / FILE_ROWS}")
    with tempfile.TemporaryDirectory(prefix="binm-benchmark-") as folder:
        files = [Path(folder, f"{index}.parquet") for index in range(LARGE)]
        in_child(write, files, rows)
        small, medium = (fastest(files[:count], LIMIT) for count in (SMALL, MEDIUM))
        unlimited = fastest(files[:MEDIUM], None)
        assert_frame_equal(medium.result, unlimited.result, rel_tol=0, abs_tol=1e-9)
        large = in_child(timed, files, LIMIT)
        check_large(large, medium)
    print(f"{', '.join(METRICS)}: overall and for {SEGMENTS:,} segments, Polars {pl.__version__}\n")
    print(report(small, medium, large, unlimited))


if __name__ == "__main__":
    main()
