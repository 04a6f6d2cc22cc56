"""What a ranking formula sees: running totals at each distinct score, highest first."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

import polars as pl

from polars_binmetrics._reductions.arithmetic import Sums, Value
from polars_binmetrics._reductions.counts import Counts
from polars_binmetrics._rows.binary import Check


class Steps(ABC):
    """One step per distinct score, or per bin. Masses are named as in `row_mass`."""

    @abstractmethod
    def through(self, mass: str) -> Value:
        """The mass at this step and above."""

    @abstractmethod
    def above(self, mass: str) -> Value:
        """The mass strictly above this step."""

    @abstractmethod
    def total(self, mass: str) -> Value:
        """The group's whole mass."""

    def at(self, mass: str) -> Value:
        return self.through(mass) - self.above(mass)

    def rate(self, mass: str) -> Value:
        return self.through(mass) / self.total(mass)

    def rate_above(self, mass: str) -> Value:
        return self.above(mass) / self.total(mass)

    @property
    def selected(self) -> Value:
        return self.through("tp") + self.through("fp")

    @property
    def selected_above(self) -> Value:
        return self.above("tp") + self.above("fp")

    @property
    def size(self) -> Value:
        return self.total("tp") + self.total("fp")

    @property
    def counts(self) -> Counts:
        """The confusion matrix with this step's score as the threshold."""
        tp, fp = self.through("tp"), self.through("fp")
        return Counts(tp, fp, self.total("tp") - tp, self.total("fp") - fp)


class ScoredSteps(Steps):
    """Steps in Polars that also know their score, so that they can be binned."""

    dtype: pl.DataType

    @property
    @abstractmethod
    def score(self) -> pl.Expr:
        """Each step's score, in `dtype`."""

    @property
    @abstractmethod
    def unit(self) -> pl.Expr:
        """The mass of one observation: the group's smallest weight, and at most 1."""


def row_mass(name: str, score: pl.Expr, positive: pl.Expr, weight: pl.Expr | None) -> pl.Expr:
    """What one row adds to a running total, as Float64.

    `tp` and `fp` are the weight of each class, `tp^2` its square and `tp^0` a row count.
    `expected` is the score times the weight.
    """
    kind, _, power = name.partition("^")
    value = {"tp": positive, "fp": ~positive, "expected": score}[kind].cast(pl.Float64)
    if weight is None or power == "0":
        return value
    return value * (weight ** int(power) if power else weight)


@dataclass(frozen=True)
class Binning:
    """Merges neighbouring steps: `index` must never fall as the score rises."""

    key: str
    index: Callable[[ScoredSteps], pl.Expr]


@dataclass(frozen=True, eq=False)
class Swept:
    """A formula over per-step terms, summed or maximised over the steps.

    The formula also reads `positives` and `negatives`, the classes' whole weights. Terms of equal
    name are equal. A step without mass, or a run of negatives merged into one step, must leave
    an unbinned term's result as it is: the bootstrap relies on both.
    """

    terms: Mapping[str, Callable[[Steps], Value]]
    formula: Callable[[Sums], Value]
    combine: Literal["sum", "max"] = "sum"
    binning: Binning | None = None
    checks: tuple[Check, ...] = ()
    over_positives: bool = False
    """Whether the terms also hold with one step per positive row, and no others."""

    limits: tuple[float, float] | None = None
    """The result's range, where options narrow the catalogue's."""

    def combined(self, steps: Steps) -> dict[str, pl.Expr]:
        """Aggregations of the terms over steps that are in Polars."""
        values = {name: term(steps) for name, term in self.terms.items()}
        return {n: v.sum() if self.combine == "sum" else v.max() for n, v in values.items()}
