"""The benchmarks' seeded data: Int8 labels with 20% positives, and Float64 scores."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

ROWS = 4_000_000
DEMO_ROWS = 5_000_000
MODELS = ["m0", "m1", "m2", "m3"]
GROUP_COUNTS = (1, 100, 1_000, 10_000, 200_000, 1_000_000, 10)
FEATURES = [f"f{index}" for index in range(12)]
"""Of five values each."""
SLICES = {f"s{values}": values for values in (3, 5, 8, 10)}
WEAK_SLICE = "f3=1, f6=2"
_LARGE_FILES, _LARGE_FILE_MILLIONS = 3, 10


def scores(rows: int, seed: int, models: Sequence[str], groups: Sequence[int]) -> pl.DataFrame:
    rng = np.random.default_rng(seed)
    y = (rng.random(rows) < 0.2).astype(np.int8)
    log_odds = (rng.normal(size=rows) + (1 + i % 4 / 4) * y - 1.5 for i in range(len(models)))
    return pl.DataFrame(
        {
            "y": y,
            **{name: 1 / (1 + np.exp(-x)) for name, x in zip(models, log_odds, strict=True)},
            **{f"g{n}": rng.integers(0, n, rows, dtype=np.int32) for n in groups},
        }
    )


def write(folder: Path, scale: float) -> None:
    # The peers' processes read this module too, and must not pay for our import.
    from polars_binmetrics import demo_data

    rng, frame = np.random.default_rng(1), scores(round(ROWS * scale), 0, MODELS, GROUP_COUNTS)
    frame = frame.with_columns(w=rng.random(frame.height) + 0.5, tied=pl.col("m0").round(2))
    frame.write_parquet(folder / "scores.parquet")

    audit = frame.select("y", *MODELS[:3]).head(frame.height // 4)
    audit = audit.with_columns(
        pl.Series(name, rng.integers(0, values, audit.height)).cast(pl.String)
        for name, values in (dict.fromkeys(FEATURES, 5) | SLICES).items()
    )
    weak = (pl.col("f3") == "1") & (pl.col("f6") == "2")
    audit = audit.with_columns(m0=pl.when(weak).then(pl.col("m0").reverse()).otherwise("m0"))
    audit.write_parquet(folder / "audit.parquet")

    demo_data(round(DEMO_ROWS * scale)).write_parquet(folder / "demo.parquet")

    for seed, path in enumerate(large_files(folder, _LARGE_FILES * _LARGE_FILE_MILLIONS), 2):
        rows = scores(round(_LARGE_FILE_MILLIONS * 1e6 * scale), seed, MODELS[:1], [1_000])
        rows.write_parquet(path, compression="lz4")


def large_files(folder: Path, millions: int) -> list[Path]:
    """With `y`, `m0` and `g1000`. Beyond 30M rows the files repeat."""
    count = millions // _LARGE_FILE_MILLIONS
    return [folder / f"large {index % _LARGE_FILES}.parquet" for index in range(count)]


def load(folder: Path, *columns: str, rows: int | None = None) -> pl.DataFrame:
    path = folder / "scores.parquet"
    return pl.read_parquet(path, columns=list(dict.fromkeys(columns)), n_rows=rows).rechunk()
