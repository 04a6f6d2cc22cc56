"""Cutting a model's scores into a few dozen bins, the same on every engine."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from polars_binmetrics._binning.edges import Edges
from polars_binmetrics._binning.quantiles import rounded_distribution
from polars_binmetrics._diagnosis.regions import computed_key
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._rows.binary import Rows
from polars_binmetrics._study.engine import Engine
from polars_binmetrics._study.slicings import Key

_EVEN_BINS = 32
_TAIL = 2.0 ** -np.arange(6, 10)
_LEVELS = np.concatenate([_TAIL, np.arange(1, _EVEN_BINS) / _EVEN_BINS, 1 - _TAIL])
# A score that was rounded to 0 is on average about this share of the next one.
_ROUNDED = 0.25


@dataclass(frozen=True, eq=False)
class ScoreBins:
    rows: Rows
    lowest: Floats
    """Each bin's lowest score, ascending."""
    limits: tuple[float, float] | None
    """The probabilities that scores of 0 and of 1, which have bins of their own, are taken for."""

    @classmethod
    def of(cls, engine: Engine, rows: Rows, *, in_unit_interval: bool) -> ScoreBins:
        """Cut at quantiles that weigh both classes alike, so that rare events fill many bins."""
        score = rows.probability
        found = rounded_distribution(engine, rows, logit_of(score) if in_unit_interval else score)
        lowest = found.values.to_numpy()
        if not len(lowest):
            return cls(rows, np.zeros(1), None)
        opening, common = found.quantiles(_LEVELS), np.flatnonzero(found.fills_a_bin(_EVEN_BINS))
        ends = np.flatnonzero(np.isin(lowest, (0, 1) if in_unit_interval else (-np.inf, np.inf)))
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
        """Whether the scores are probabilities, which hard 0/1 predictions are not."""
        return self.limits is not None

    @cached_property
    def key(self) -> Key:
        edges = Edges.closed("left", self.lowest[1:])
        number = edges.number_by_search(self.rows.probability, null=0)
        return computed_key("bin", number.cast(pl.UInt8))


def logit_of(score: pl.Expr) -> pl.Expr:
    return (score / (1 - score)).log()
