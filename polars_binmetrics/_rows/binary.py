"""The rows that every binary metric reads."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from polars_binmetrics._errors import BadValues, InvalidInput
from polars_binmetrics._rows.columns import Column, single_column, with_dtypes
from polars_binmetrics._rows.guards import Guard, Problem, nan_problems
from polars_binmetrics._rows.ids import null_id_problem
from polars_binmetrics._rows.labels import positive_rows
from polars_binmetrics._rows.weights import checked_weight, weight_expression


@dataclass(frozen=True, eq=False)
class Rows:
    """Scores, labels and weights. Only the rows of `kept` count."""

    source: Column
    """The score as the caller gave it."""
    positive: pl.Expr
    weight: pl.Expr | None
    present: pl.Expr
    """Rows without a null."""
    problems: tuple[Problem, ...]
    cluster: pl.Expr | None = None
    """The id of the unit that each row was sampled with."""

    @classmethod
    def of(cls, score: Column, label: Column, weight: Column | None, pos_label: object) -> Rows:
        refuse_label_as_score(score, label)
        score.numeric("score")
        positive, problems = positive_rows(label, pos_label)
        present = score.expr.is_not_null() & label.expr.is_not_null()
        problems += nan_problems("score", score)
        value = None
        if weight is not None:
            value, weight_problems = checked_weight(weight)
            present &= value.is_not_null()
            problems += weight_problems
        return cls(score, positive, value, present, tuple(problems))

    @cached_property
    def score(self) -> Column:
        """The score as numbers, in its own dtype."""
        return self.source.numeric("score")

    @cached_property
    def probability(self) -> pl.Expr:
        return self.score.expr.cast(pl.Float64)

    @cached_property
    def kept(self) -> pl.Expr:
        return self.present if self.weight is None else self.present & (self.weight > 0)

    def with_checks(self, checks: Iterable[Check]) -> Rows:
        return replace(self, problems=(*self.problems, *(check(self) for check in checks)))

    @property
    def guard(self) -> Guard:
        return Guard(self.present, self.problems)

    def clustered_by(self, ids: pl.Expr | None) -> Rows:
        if ids is None:
            return self
        problems = (*self.problems, null_id_problem("cluster_by", ids))
        return replace(self, problems=problems, cluster=ids)

    def where(self, condition: pl.Expr) -> Rows:
        return replace(self, present=self.present & condition)

    def shared_with(self, other: Rows) -> Rows:
        """These rows, where the other model has a score too."""
        return replace(
            self,
            present=self.present & other.source.expr.is_not_null(),
            problems=(*self.problems, *nan_problems("score", other.source)),
        )


Check = Callable[[Rows], Problem]
"""A demand that only some metrics make."""


def within_unit_interval(remedy: str, error: type[BadValues] = BadValues) -> Check:
    return lambda rows: Problem(
        (rows.score.expr < 0) | (rows.score.expr > 1),
        f"score {rows.source.name!r} has values outside [0, 1]",
        remedy,
        error,
    )


def refuse_label_as_score(score: Column, label: Column) -> None:
    if score.is_same_column(label):
        raise InvalidInput(
            f"the score is the label column {label.name!r} itself; "
            "exclude the label from the score columns"
        )


def over_columns(
    receiver: pl.Expr,
    label: object,
    weight: object,
    build: Callable[[Column, Column, Column | None], pl.Expr],
) -> pl.Expr:
    """One output of `build(score, label, weight)` per column of `receiver`, under its name."""
    inputs = [receiver, single_column("label", label)]
    if (weight_expr := weight_expression(weight)) is not None:
        inputs.append(weight_expr)

    def named(columns: list[Column]) -> pl.Expr:
        score, label_column, *rest = columns
        return build(score, label_column, rest[0] if rest else None).alias(score.name)

    return with_dtypes(inputs, named)


def over_rows(
    receiver: pl.Expr,
    label: object,
    weight: object,
    pos_label: object,
    build: Callable[[Rows], pl.Expr],
) -> pl.Expr:
    """One output of `build(rows)` per column of `receiver`, under its name."""
    return over_columns(receiver, label, weight, lambda s, y, w: build(Rows.of(s, y, w, pos_label)))
