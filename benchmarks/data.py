"""The benchmarks' seeded data: Int8 labels with 20% positives, and Float64 scores."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import polars as pl

ROWS = 4_000_000
MODELS = ["m0", "m1", "m2", "m3"]
GROUP_COUNTS = (1, 100, 1_000, 10_000, 200_000)
FEATURES = {f"f{i}": levels for i, levels in enumerate((2, 3, 4, 5, 6, 8, 10, 12, 0, 0))}
"""Each feature's number of values; 0 stands for continuous."""
_LARGE_FILE_PARTS = 25


def scores(rows: int, seed: int, models: int) -> pl.DataFrame:
    rng = np.random.default_rng(seed)
    y = (rng.random(rows) < 0.2).astype(np.int8)
    log_odds = (rng.normal(size=rows) + (1 + i / 4) * y - 1.5 for i in range(models))
    return pl.DataFrame(
        {
            "y": y,
            **{name: 1 / (1 + np.exp(-x)) for name, x in zip(MODELS, log_odds, strict=False)},
            **{f"g{n}": rng.integers(0, n, rows, dtype=np.int32) for n in GROUP_COUNTS},
            "w": rng.random(rows) + 0.5,
        }
    )


def write(folder: Path) -> None:
    frame = scores(ROWS, 0, len(MODELS))
    frame = frame.with_columns(narrow=pl.col("m0").cast(pl.Float32), tied=pl.col("m0").round(2))
    frame.write_parquet(folder / "scores.parquet")

    rng = np.random.default_rng(1)
    audit = frame.select("y", *MODELS[:3]).head(1_000_000)
    for name, levels in FEATURES.items():
        values = rng.integers(0, levels, len(audit)) if levels else rng.normal(size=len(audit))
        column = pl.Series(name, values)
        audit = audit.with_columns(column.cast(pl.String) if levels else column)
    weak = (pl.col("f3") == "1") & (pl.col("f6") == "2")
    audit = audit.with_columns(m0=pl.when(weak).then(pl.col("m0").reverse()).otherwise("m0"))
    audit.write_parquet(folder / "audit.parquet")

    (folder / "large").mkdir()
    for part in range(_LARGE_FILE_PARTS):
        rows = scores(ROWS, 2 + part, 1).select("y", "m0", "g1000")
        rows.write_parquet(folder / "large" / f"{part}.parquet", compression="lz4")


def load(folder: Path, *columns: str, rows: int | None = None) -> pl.DataFrame:
    path = folder / "scores.parquet"
    return pl.read_parquet(path, columns=list(dict.fromkeys(columns)), n_rows=rows).rechunk()
