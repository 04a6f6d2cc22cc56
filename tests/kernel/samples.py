"""Scores, groups and weights that a packed key or a carried sum could get wrong."""

from decimal import Decimal
from math import inf

import numpy as np
import polars as pl


def _neighbours(start, count, dtype=np.float64):
    bits = np.array([start], dtype).view(f"i{np.dtype(dtype).itemsize}")
    return (bits + np.arange(count, dtype=bits.dtype)).view(dtype).tolist()


POOLS = {
    "smooth": pl.Series(np.random.default_rng(0).normal(size=100_000)),
    "constant": pl.Series([0.5]),
    "ulps and infinities": pl.Series([-inf, inf, *_neighbours(0.5, 20), *_neighbours(-3.0, 20)]),
    "subnormals": pl.Series([-1e308, 1e308, -0.0, *_neighbours(0.0, 9), *_neighbours(-5e-324, 9)]),
    "zeros": pl.Series([-0.0, 0.0, 1.0]),
    "zero below ulps": pl.Series([0.0, 1.0, *_neighbours(0.5, 20)]),
    "zero below a subnormal": pl.Series([0.0, 5e-324, 1.0]),
    "Float32": pl.Series([-inf, inf, -0.0, 0.0, *_neighbours(0.5, 20, np.float32)]).cast(
        pl.Float32
    ),
    "Float16": pl.Series([-inf, inf, -0.0, 0.0, *_neighbours(0.5, 20, np.float16)]).cast(
        pl.Float16
    ),
    "Int8": pl.Series([-128, -1, 0, 1, 127], dtype=pl.Int8),
    "Int64": pl.Series([-(2**63), 2**63 - 1, 2**63 - 2, *range(2**53, 2**53 + 20)]),
    "UInt64": pl.Series([0, 2**64 - 1, *range(2**63 - 9, 2**63 + 9)], dtype=pl.UInt64),
    "Int128": pl.Series([-(2**127), 0, *range(2**100, 2**100 + 20)], dtype=pl.Int128),
    "UInt128": pl.Series([0, *range(2**128 - 20, 2**128)], dtype=pl.UInt128),
    "Decimal": pl.Series([Decimal(f"0.5{n:030}") for n in range(20)], dtype=pl.Decimal(38, 31)),
    "Boolean": pl.Series([False, True]),
}
GIANT_AMONG_SMALL = [3, 1, 0, 9, 2, 150, 0, 4, 12, 1, 6, 0]
WEIGHT_SCALES = [1e-9, 1e12, 1e300, 1e-9, 1e-300]


def grouped_rows(pool: str, lengths=GIANT_AMONG_SMALL) -> pl.DataFrame:
    """Group after group. Neighbouring groups' weights are many orders of magnitude apart."""
    rng, rows = np.random.default_rng(1), sum(lengths)
    group = np.arange(len(lengths)).repeat(lengths)
    score, other = (POOLS[pool].gather(rng.integers(0, len(POOLS[pool]), rows)) for _ in range(2))
    weight = rng.lognormal(0, 1, rows).clip(max=9) / 10 * np.take(WEIGHT_SCALES, group, mode="wrap")
    columns = {"g": group, "s": score, "other": other, "y": rng.random(rows) < 0.4, "w": weight}
    return pl.DataFrame(columns)


def arrays(rows: pl.DataFrame, weight: str | None):
    """As the functions of `pairs` take them."""
    weights = np.ones(rows.height) if weight is None else rows[weight].to_numpy()
    return rows["s"].to_list(), rows["y"].to_numpy(), weights
