"""Steps as the columns of a frame: one row per slice and distinct score, or bin."""

from __future__ import annotations

from collections.abc import Iterable

import polars as pl

from polars_binmetrics._reductions.steps import ScoredSteps, Swept

SLICE, SCORE, UNIT = "slice", "score", "unit"


class StepColumns(ScoredSteps):
    """Names the columns, and notes which masses were asked for."""

    def __init__(self, dtype: pl.DataType) -> None:
        self.dtype = dtype
        self.masses = {"tp", "fp"}

    @property
    def score(self) -> pl.Expr:
        return pl.col(SCORE)

    @property
    def unit(self) -> pl.Expr:
        return pl.col(UNIT)

    def through(self, mass: str) -> pl.Expr:
        self.masses.add(mass)
        return pl.col(through(mass))

    def above(self, mass: str) -> pl.Expr:
        self.masses.add(mass)
        return pl.col(above(mass))

    def total(self, mass: str) -> pl.Expr:
        self.masses.add(mass)
        return pl.col(total(mass))


def through(mass: str) -> str:
    return f"{mass} through"


def above(mass: str) -> str:
    return f"{mass} above"


def total(mass: str) -> str:
    return f"{mass} total"


def masses_read(plans: Iterable[Swept], dtype: pl.DataType) -> list[str]:
    steps = StepColumns(dtype)
    for plan in plans:
        plan.combined(steps)
        if plan.binning:
            plan.binning.index(steps)
    return sorted(steps.masses)
