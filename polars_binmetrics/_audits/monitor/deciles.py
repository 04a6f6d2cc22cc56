"""A score's exact weighted deciles among some rows, on any engine, in three passes.

The first takes marks from each batch, the second weighs the stretches between marks, and the third
reads only the stretches that hold a decile.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from polars_binmetrics._inference.psi import Edge
from polars_binmetrics._rows.binary import Rows
from polars_binmetrics._study.engine import Engine

_BINS = 10
_MARKS_PER_BATCH = 1024
# Fractional weights that add up to a decile may fall short of it, in some row orders.
_SLACK = 1 - 1e-12


def decile_edges(engine: Engine, rows: Rows) -> list[Edge]:
    """Ascending, with one on each side of a score that fills a decile. Empty without rows."""
    score, weight = rows.score.expr, pl.lit(1.0) if rows.weight is None else rows.weight
    guard = rows.guard
    columns = list(dict.fromkeys(rows.highest_code.meta.root_names() + rows.kept.meta.root_names()))

    def weighed(summarise: Callable[[pl.DataFrame], pl.DataFrame]) -> pl.DataFrame:
        def read(batch: pl.DataFrame) -> pl.DataFrame:
            guard.raise_for(batch.select(rows.highest_code).item())
            found = batch.filter(rows.kept).with_columns(score=score, weight_sum=weight)
            return _added([summarise(found.select("score", "weight_sum"))])

        return engine.gather(read, _added, columns)

    marks = weighed(_spaced)["score"]
    if marks.is_empty():
        return []

    def stretch(scores: pl.Series) -> pl.Series:
        return marks.search_sorted(scores, side="left")

    coarse = weighed(lambda found: found.with_columns(score=marks[stretch(found["score"])]))
    through = coarse["weight_sum"].cum_sum().to_numpy()
    ranks = through[-1] * _SLACK * np.arange(1, _BINS + 1) / _BINS
    wanted = through.searchsorted(ranks).tolist()

    def finer(found: pl.DataFrame) -> pl.DataFrame:
        number = stretch(found["score"])
        scores = found["score"].zip_with(number.is_in(wanted), marks[number])
        return found.with_columns(score=scores)

    scores, weight_sums = weighed(finer)
    *inner, top = weight_sums.cum_sum().to_numpy().searchsorted(ranks).clip(None, len(scores) - 1)
    edges = []
    for row in sorted({*map(int, inner), int(top)}):
        value, is_common = scores.slice(row, 1), weight_sums[row] >= ranks[0]
        edges += [Edge(value, opens_with_value=True)] * bool(is_common)
        edges += [Edge(value, opens_with_value=False)] * bool(is_common or row in inner)
    return edges


def _spaced(found: pl.DataFrame) -> pl.DataFrame:
    count = min(found.height, _MARKS_PER_BATCH)
    return found.sort("score")[np.linspace(found.height - 1, 0, count).astype(np.int64)]


def _added(tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(tables).group_by("score").agg(pl.col("weight_sum").sum()).sort("score")
