"""What the catalogue knows about a metric."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import polars as pl

from polars_binmetrics._reductions.arithmetic import Value
from polars_binmetrics._reductions.counts import Counts
from polars_binmetrics._reductions.summary import Plan

Kind = Literal["threshold", "label", "ranking", "probability"]
Direction = Literal["higher", "lower", "none"]
Needs = Literal["both", "positives", "negatives", "rows"]
CountsFormula = Callable[[Counts], Value]


@dataclass(frozen=True)
class Proportion:
    """The share of the cells `hits` among `hits` and `misses`. Its interval is Wilson's."""

    hits: tuple[str, ...]
    misses: tuple[str, ...]

    def split(self, counts: Counts) -> tuple[Value, Value]:
        def add(cells: tuple[str, ...]) -> Value:
            first, *rest = (getattr(counts, cell) for cell in cells)
            return sum(rest, start=first)

        return add(self.hits), add(self.misses)

    def __call__(self, counts: Counts) -> Value:
        hits, misses = self.split(counts)
        return hits / (hits + misses)


@dataclass(frozen=True)
class Mean:
    """The mean of its plan's first term. Its interval is Student's."""


@dataclass(frozen=True)
class Concordance:
    """The AUC, stretched to the metric's range. Its interval is DeLong's."""


@dataclass(frozen=True)
class Resampled:
    """No closed form: audits use the bootstrap."""


@dataclass(frozen=True)
class Untested:
    """Biased upward in small samples, so that no interval or test would be honest."""


Inference = Proportion | Mean | Concordance | Resampled | Untested


@dataclass(frozen=True, eq=False)
class Entry:
    name: str
    kind: Kind
    summary: str
    define: Callable[..., Plan | CountsFormula]
    """From the metric's keyword options to its plan, or to a formula over the four counts."""
    direction: Direction = "higher"
    low: float = 0.0
    high: float = 1.0
    needs: Needs = "both"
    """Which rows a slice must have enough of for the value to mean something."""
    inference: Inference = Resampled()

    def finished(self, value: pl.Expr) -> pl.Expr:
        """Null where undefined, and never outside the range through rounding."""
        low, high = (None if math.isinf(end) else end for end in (self.low, self.high))
        return value.fill_nan(None).clip(low, high)
