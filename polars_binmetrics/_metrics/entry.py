"""What the catalogue knows about a metric."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._reductions.aggregation import Plan
from polars_binmetrics._reductions.counts import Counts
from polars_binmetrics._reductions.sums import Summed
from polars_binmetrics._rows.thresholds import Threshold

Kind = Literal["threshold", "label", "ranking", "probability"]
Direction = Literal["higher", "lower", "none"]
Inference = Literal[
    "proportion",
    "mean",
    "concordance",
    "group mean",
    "ratio",
    "coefficient",
    "operating point",
    "mean precision",
    "resampled",
    "untested",
]
Needs = Literal["both", "positives", "negatives", "rows"]
CountsFormula = Callable[[Counts], Floats]


@dataclass(frozen=True)
class Proportion:
    """The share of the cells `hits` among `hits` and `misses`."""

    hits: tuple[str, ...]
    misses: tuple[str, ...]

    @property
    def complement(self) -> Proportion:
        return Proportion(self.misses, self.hits)

    def split(self, counts: Counts) -> tuple[Floats, Floats]:
        """Return the proportion's successes and failures in a confusion matrix."""

        def add(cells: tuple[str, ...]) -> Floats:
            first, *rest = (getattr(counts, cell) for cell in cells)
            return np.asarray(sum(rest, start=first))

        return add(self.hits), add(self.misses)

    def __call__(self, counts: Counts) -> Floats:
        hits, misses = self.split(counts)
        return hits / (hits + misses)


@dataclass(frozen=True)
class ThresholdCosted:
    """A metric of the confusion matrix that reads the threshold's value too."""

    at: Callable[[Counts, Floats | float], Floats]
    plan: Callable[[Threshold], tuple[Summed, CountsFormula | None]]
    """Per-row thresholds leave no formula over the four counts."""


@dataclass(frozen=True, eq=False)
class Entry:
    name: str
    kind: Kind
    summary: str
    define: Callable[..., Plan | CountsFormula | ThresholdCosted]
    """From the metric's keyword options to its plan, or to a formula over the four counts."""
    direction: Direction = "higher"
    low: float = 0.0
    high: float = 1.0
    needs: Needs = "both"
    """Which rows a slice must have enough of for the value to mean something."""
    inference: Inference = "resampled"
    """Names the method of its intervals and tests."""
    from_shares: bool = False
    """Whether rounded shares may stand for the counts: not if the value is a plain fraction."""
    min_difference: float = 0.0
    """The least gap between slices that is worth a finding, unless the user names another."""

    @cached_property
    def parameters(self) -> Mapping[str, inspect.Parameter]:
        """Return the options of `define`."""
        return dict(inspect.signature(self.define).parameters)

    @property
    def is_tested(self) -> bool:
        """Return whether it has tests. Upward bias in small samples rules out an interval."""
        return self.inference != "untested"

    def finished(self, value: Floats) -> Floats:
        """Clip the value to the metric's range, which rounding may have left."""
        return np.minimum(np.maximum(value, self.low), self.high)
