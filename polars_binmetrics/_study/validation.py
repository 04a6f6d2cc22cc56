"""Validate the rows in a first pass, with the checks that need all of them together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from polars_binmetrics._errors import (
    MOST_LISTED,
    InvalidInput,
    TooManyClasses,
    UnnamedPositiveClass,
    listed,
)
from polars_binmetrics._rows.columns import Column
from polars_binmetrics._rows.labels import label_literal
from polars_binmetrics._study.engine import Engine
from polars_binmetrics._study.selection import require_rows


@dataclass(frozen=True, eq=False)
class Validation:
    height: int
    unlabelled: int
    labels: pl.Series
    """The labels are distinct, and no more are kept than a message lists."""
    are_probabilities: Sequence[bool]


def validated(engine: Engine, *, score_ranges: bool) -> Validation:
    """Count the rows, check the labels, and find which scores lie in [0, 1].

    Without `score_ranges`, only the label is read and `are_probabilities` is empty.
    """
    inputs = engine.inputs
    scores = [score.numeric("score").expr for score in inputs.scores]
    scores = scores if score_ranges and not inputs.classes else []
    columns = ["label", *(score.meta.root_names()[0] for score in scores)]
    validation = engine.gather(partial(_of_batch, scores=scores), _merged, columns)
    require_rows(validation.height)
    if inputs.classes:  # They were checked when they were split.
        return replace(validation, are_probabilities=[True] * inputs.score_count)
    _check_labels(inputs.column("label"), validation.labels, inputs.columns.pos_label)
    return validation


def _of_batch(batch: pl.DataFrame, scores: Sequence[pl.Expr]) -> Validation:
    labels = batch["label"].unique().drop_nulls()
    labels = labels.drop_nans() if labels.dtype.is_float() else labels  # NaN has its own error.
    inside = (((s >= 0) & (s <= 1)).all().alias(str(index)) for index, s in enumerate(scores))
    flags = batch.select(inside).row(0) if scores else ()
    unlabelled = batch["label"].null_count()
    return Validation(batch.height, unlabelled, labels.sort().head(MOST_LISTED + 1), flags)


def _merged(parts: Sequence[Validation]) -> Validation:
    labels = pl.concat(part.labels for part in parts).unique().sort().head(MOST_LISTED + 1)
    flags = zip(*(part.are_probabilities for part in parts), strict=True)
    height, unlabelled = sum(p.height for p in parts), sum(p.unlabelled for p in parts)
    return Validation(height, unlabelled, labels, list(map(all, flags)))


def _check_labels(label: Column, found: pl.Series, pos_label: object) -> None:
    """Refuse more than two classes, and a positive class that is unnamed or never occurs."""
    values = listed(found) or "none"
    subject = f"label {label.name!r}"
    if len(found) > 2:
        raise TooManyClasses(
            f"{subject} has more than two values: {values}",
            "filter out the extra rows, or pass "
            f"a Boolean expression such as pl.col({label.name!r}) == {found[-1]!r}",
        )
    if pos_label is None:
        if not (label.dtype.is_numeric() or label.dtype in (pl.Boolean, pl.Null)):
            raise UnnamedPositiveClass(
                f"{subject} has the values {values}", "name the positive with pos_label"
            )
    elif not pl.select((found == label_literal(label, pos_label, "pos_label")).any()).item():
        raise InvalidInput(
            f"{subject} never equals pos_label {pos_label!r}; its values are {values}"
        )
