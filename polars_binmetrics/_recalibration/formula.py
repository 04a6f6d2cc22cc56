"""A correction as one formula, written as a Polars expression and as SQL.

With x the score on its scale, the corrected log odds are

    x + curve(x) + sum over the rules that hold of (intercept + slope * x)
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from polars_binmetrics._residuals import sql
from polars_binmetrics._residuals.predicates import Bound, InRange, Predicate, conjunction, label_of
from polars_binmetrics._residuals.scales import Functions, ScoreScale

DECIMALS = 4
"""A rule's coefficients have this many, so that they add up exactly as whole numbers of units."""
_UNITS = 10**DECIMALS
# One float holds both of a rule's coefficients, the intercept times this, so one sum will do.
_SHIFT = 2.0**26
# Beyond these log odds a probability would round to 1.
_WIDEST = 36.0

_POLARS = Functions(lambda x: x.log(), lambda x: x.exp(), lambda x, low, high: x.clip(low, high))


class Rule(NamedTuple):
    """What is added to the log odds of the rows that meet all conditions."""

    conditions: Sequence[tuple[str, Predicate]]
    """Each tests the column of that name."""
    intercept: float
    slope: float
    n: float
    """The observations that met the conditions when it was fitted."""

    @property
    def label(self) -> str:
        return ", ".join(label_of(name, test) for name, test in self.conditions) or "overall"

    @property
    def where(self) -> str | None:
        return conjunction([test.sql(name, may_be_nan=True) for name, test in self.conditions])


class Curve(NamedTuple):
    """A linear spline in x."""

    intercept: float
    slope: float
    knots: Sequence[float]
    """They are scores, and not values of x."""
    bends: Sequence[float]
    """What each knot adds to the slope."""
    n: Sequence[float]
    """The observations that it was fitted on: all, and those from each knot on."""


@dataclass(frozen=True, eq=False)
class Formula:
    scale: ScoreScale
    curve: Curve
    rules: Sequence[Rule]

    @property
    def hinges(self) -> list[tuple[float, float]]:
        """Return each knot as a value of x, with its bend."""
        places = self.scale(np.array(self.curve.knots, np.float64)).tolist()
        return list(zip(places, self.curve.bends, strict=True))

    def curve_as_rules(self, score: str) -> list[Rule]:
        """Return the line and each bend, as rules on ranges of the column `score`."""
        curve = self.curve
        bends = [
            Rule(
                [(score, InRange(Bound(pl.Series([knot]), True), None, is_float=True))],
                -bend * x,
                bend,
                n,
            )
            for knot, (x, bend), n in zip(curve.knots, self.hinges, curve.n[1:], strict=True)
        ]
        return [Rule([], curve.intercept, curve.slope, curve.n[0]), *bends]

    def expr(self, score: pl.Expr, columns: Mapping[str, pl.Expr]) -> pl.Expr:
        """Return the corrected probability, given the score as Float64 and the rules' columns."""
        cases = [
            pl.when(test.holds(columns[name]) for name, test in rule.conditions)
            .then(round(rule.intercept * _UNITS) * _SHIFT + round(rule.slope * _UNITS))
            .otherwise(0.0)
            for rule in self.rules
        ]
        intercept = (pl.field("both") / _SHIFT).round()
        slope = pl.field("both") - intercept * _SHIFT
        corrected = self._probability(pl.field("x"), intercept / _UNITS, slope / _UNITS, _POLARS)
        # A struct names its fields, so each is computed once even where Polars does not optimise.
        parts = pl.struct(
            x=self.scale.of_score(score, _POLARS), both=pl.sum_horizontal(*cases, 0.0)
        )
        found = parts.struct.with_fields(x=corrected).struct.field("x")
        return pl.when(score.is_between(*self.scale.domain)).then(found)

    def sql(self, name: str) -> str:
        score = sql.Number(f"CAST({sql.identifier(name)} AS DOUBLE PRECISION)")

        def total(coefficient: str) -> sql.Number:
            cases = [
                f"CASE WHEN {rule.where} THEN {value:.{DECIMALS}f} ELSE 0 END"
                for rule in self.rules
                if (value := getattr(rule, coefficient))
            ]
            lines = "\n  + ".join(cases)
            return sql.Number(f"CAST(\n    {lines}\n  AS DOUBLE PRECISION)" if cases else "0")

        x = self.scale.of_score(score, sql.FUNCTIONS)
        found = self._probability(x, total("intercept"), total("slope"), sql.FUNCTIONS)
        low, high = map(sql.number, self.scale.domain)
        return f"CASE WHEN {score} BETWEEN {low} AND {high}\nTHEN {found}\nEND"

    def _probability(self, x: Any, intercept: Any, slope: Any, functions: Functions) -> Any:
        log_odds = self.curve.intercept + intercept + (1 + self.curve.slope + slope) * x
        for knot, bend in self.hinges:
            log_odds = log_odds + bend * functions.clip(x - knot, 0.0, None)
        return 1.0 / (1.0 + functions.exp(0.0 - functions.clip(log_odds, -_WIDEST, _WIDEST)))
