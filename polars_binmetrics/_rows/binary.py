"""The rows that every binary metric reads."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from polars_binmetrics._errors import BadValues, InvalidInput
from polars_binmetrics._rows.columns import Column, single_column, with_dtypes
from polars_binmetrics._rows.elementwise import Values
from polars_binmetrics._rows.guards import Guard, Problem, nan_problems
from polars_binmetrics._rows.ids import null_id_problem
from polars_binmetrics._rows.labels import binary_label
from polars_binmetrics._rows.weights import checked_weight, weight_expression


@dataclass(frozen=True, eq=False)
class Rows:
    """Scores, labels and weights. Only the rows of `kept` count."""

    source: Column
    """The score as the caller gave it."""
    label: Column
    """Boolean, or numbers that `problems` hold to 0 and 1."""
    weight: pl.Expr | None
    problems: tuple[Problem, ...]
    mask: pl.Expr | None
    """The rows that are present. None if the inputs are stored columns, and their nulls tell."""
    cluster: pl.Expr | None = None
    """The id of the unit that each row was sampled with."""
    selections: dict[object, Values] = field(default_factory=dict, init=False)
    """The rows that each threshold selects, which its four counts share."""

    @classmethod
    def of(cls, score: Column, label: Column, weight: Column | None, pos_label: object) -> Rows:
        refuse_label_as_score(score, label)
        score.numeric("score")
        binary, problems = binary_label(label, pos_label)
        problems += nan_problems("score", score)
        value = None
        if weight is not None:
            value, weight_problems = checked_weight(weight)
            problems += weight_problems
        rows = cls(score, binary, value, tuple(problems), None)
        if score.is_stored and label.is_stored and (weight is None or weight.is_stored):
            return rows
        return replace(rows, mask=rows.present)

    @cached_property
    def score(self) -> Column:
        """Return the score as numbers, in its own dtype."""
        return self.source.numeric("score")

    @property
    def dtype(self) -> pl.DataType:
        return self.score.dtype

    @cached_property
    def probability(self) -> pl.Expr:
        return self.score.as_float64

    @cached_property
    def positive(self) -> pl.Expr:
        return self.label.expr if self.label.dtype == pl.Boolean else self.label.expr == 1

    @cached_property
    def negative(self) -> pl.Expr:
        return ~self.positive

    @cached_property
    def present(self) -> pl.Expr:
        """Mark the rows without a null."""
        if self.mask is not None:
            return self.mask
        present = self.source.expr.is_not_null() & self.label.expr.is_not_null()
        return present if self.weight is None else present & self.weight.is_not_null()

    @cached_property
    def kept(self) -> pl.Expr:
        return self.present if self.weight is None else self.present & (self.weight > 0)

    def with_checks(self, checks: Iterable[Check]) -> Rows:
        problems = [check(self) for check in dict.fromkeys(checks)]
        return replace(self, problems=(*self.problems, *problems)) if problems else self

    @property
    def guard(self) -> Guard:
        return Guard(self.problems)

    @property
    def highest_code(self) -> pl.Expr:
        """Return the aggregation that `guard.raise_for` reads."""
        return self.guard.codes(self.present).max()

    def clustered_by(self, ids: pl.Expr | None) -> Rows:
        if ids is None:
            return self
        problems = (*self.problems, null_id_problem("cluster_by", ids))
        return replace(self, problems=problems, cluster=ids)

    def where(self, condition: pl.Expr) -> Rows:
        return replace(self, mask=self.present & condition)

    def with_unlabelled(self) -> Rows:
        """Return every row that has a score, for questions that do not read the label."""
        present = self.source.expr.is_not_null()
        if self.weight is not None:
            present &= self.weight.is_not_null()
        return replace(
            self, mask=present, label=Column(self.positive.fill_null(False), pl.Boolean())
        )

    def shared_with(self, other: Rows) -> Rows:
        """Return these rows, where the other model has a score too."""
        return replace(
            self,
            mask=self.present & other.source.expr.is_not_null(),
            problems=(*self.problems, *nan_problems("score", other.source)),
        )


@dataclass(frozen=True, eq=False)
class RowArrays:
    """A block of kept rows with float scores, under the names that `Rows` gives them."""

    score: NDArray[np.floating[Any]]
    dtype: pl.DataType
    """The score's."""
    positive: NDArray[np.bool_]
    weight: NDArray[np.float64] | None
    selections: dict[object, Values] = field(default_factory=dict, init=False)

    @property
    def probability(self) -> NDArray[np.float64]:
        return self.score.astype(np.float64, copy=False)

    @property
    def negative(self) -> NDArray[np.bool_]:
        return ~self.positive

    @property
    def present(self) -> NDArray[np.bool_]:
        return np.ones(len(self.score), np.bool_)


AnyRows = Rows | RowArrays
Check = Callable[[Rows], Problem]
"""A demand that only some metrics make."""


def within_unit_interval(remedy: str, error: type[BadValues] = BadValues) -> Check:
    return lambda rows: Problem(
        rows.score.expr,
        f"score {rows.source.name!r} has values outside [0, 1]",
        remedy,
        error,
        lambda score: (score < 0) | (score > 1),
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
    """Return `build(score, label, weight)` for each column of `receiver`, under its name."""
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
    """Return `build(rows)` for each column of `receiver`, under its name."""
    return over_columns(receiver, label, weight, lambda s, y, w: build(Rows.of(s, y, w, pos_label)))
