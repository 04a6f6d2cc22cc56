"""Cutting a model's scores into a few dozen bins, the same on every engine."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from polars_binmetrics._diagnosis.regions import computed_key
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._rows.binary import Rows
from polars_binmetrics._study.engine import Engine
from polars_binmetrics._study.slicings import Key

_EVEN_BINS = 32
_TAIL = 2.0 ** -np.arange(6, 10)
_LEVELS = np.concatenate([_TAIL, np.arange(1, _EVEN_BINS) / _EVEN_BINS, 1 - _TAIL])
# Fractional weights that add up to a level may fall short of it, in some row orders.
_SLACK = 1 - 1e-12
# A score that was rounded to 0 is on average about this share of the next one.
_ROUNDED = 0.25
_DIGITS, _ENOUGH_CELLS = 3, 200


@dataclass(frozen=True, eq=False)
class Bins:
    rows: Rows
    lowest: Floats
    """Each bin's lowest score, ascending."""
    limits: tuple[float, float] | None
    """Of probabilities: what scores of 0 and of 1, which have bins of their own, are taken for."""

    @classmethod
    def of(cls, engine: Engine, rows: Rows, *, in_unit_interval: bool) -> Bins:
        """At the quantiles of both classes alike, so that rare events fill many bins."""
        score = rows.probability
        scale = logit_of(score) if in_unit_interval else score
        cells = _cells(engine, rows, scale)
        if 0 < len(finite := cells["cell"].filter(cells["cell"].is_finite())) < _ENOUGH_CELLS:
            # Scores that crowd far from 0 differ only in later digits.
            middle = cells.filter(pl.col("cell") == finite[len(finite) // 2])["least"].item()
            cells = _cells(engine, rows, scale - middle)
        lowest = cells["lowest"].to_numpy()
        if not len(lowest):
            return cls(rows, np.zeros(1), None)
        share = sum(cells[c].to_numpy() / (cells[c].sum() or 1) for c in ("tp", "fp"))
        through = np.cumsum(share)
        opening = through.searchsorted(_LEVELS * through[-1] * _SLACK)
        common = np.flatnonzero(share >= through[-1] / _EVEN_BINS * _SLACK)
        ends = np.flatnonzero(cells["cell"].is_infinite())
        firsts = np.concatenate([[0], opening, common, common + 1, ends, ends + 1])
        inner = lowest[(lowest > 0) & (lowest < 1)]
        limits = None
        if in_unit_interval and len(inner):
            limits = inner[0] * _ROUNDED, 1 - (1 - inner[-1]) * _ROUNDED
        return cls(rows, lowest[np.unique(firsts[firsts < len(lowest)])], limits)

    def __len__(self) -> int:
        return len(self.lowest)

    @property
    def are_probabilities(self) -> bool:
        """Hard 0/1 predictions are not."""
        return self.limits is not None

    @cached_property
    def key(self) -> Key:
        score = self.rows.probability.fill_null(0.0)
        number = pl.lit(pl.Series(self.lowest[1:])).search_sorted(score, side="right")
        return computed_key("bin", number.cast(pl.UInt8))


def logit_of(score: pl.Expr) -> pl.Expr:
    return (score / (1 - score)).log()


def _cells(engine: Engine, rows: Rows, scale: pl.Expr) -> pl.DataFrame:
    """Each class's mass at the leading digits of `scale`, ascending."""
    weight = 1.0 if rows.weight is None else rows.weight
    each = {
        "cell": scale.round_sig_figs(_DIGITS),
        "least": scale,
        "lowest": rows.probability,
        "tp": rows.positive.cast(pl.Float64) * weight,
        "fp": (~rows.positive).cast(pl.Float64) * weight,
    }

    def added(cells: pl.LazyFrame) -> pl.DataFrame:
        totals = pl.col("least", "lowest").min(), pl.col("tp", "fp").sum()
        return cells.group_by("cell").agg(*totals).sort("cell").collect()

    def merge(parts: Sequence[pl.DataFrame]) -> pl.DataFrame:
        return added(pl.concat(parts).lazy())

    def read(batch: pl.DataFrame) -> pl.DataFrame:
        return added(batch.lazy().filter(rows.kept).select(**each))

    return engine.gather(read, merge, list(dict.fromkeys(rows.kept.meta.root_names())))
