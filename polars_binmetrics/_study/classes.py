"""Split multiclass scores into one binary model for each class against the rest."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from polars_binmetrics._errors import MOST_LISTED, InvalidInput, UnknownClass, listed
from polars_binmetrics._rows.columns import Column
from polars_binmetrics._rows.multiclass import (
    ClassColumns,
    checked_classes,
    is_multiclass,
    true_class_rows,
)
from polars_binmetrics._study.arguments import NO_LABEL
from polars_binmetrics._study.engine import Engine
from polars_binmetrics._study.inputs import Inputs, predicted_column

_GIVEN_LABEL, _IS_DOUBTFUL = "given label", "is doubtful"


def with_classes_split(engine: Engine) -> Engine:
    """Return an engine with a score for each class and for the true one, and checked rows.

    Its label is the position of the true class. Binary scores keep their engine.
    """
    inputs = engine.inputs
    if not _are_multiclass(inputs):
        return engine
    classes = checked_classes(inputs.columns.classes)
    each = [classes or _positions(engine, index) for index in range(inputs.score_count)]
    label = inputs.column("label")
    if inputs.sources["label"].meta.eq(NO_LABEL):
        label = Column(pl.lit(None).alias(label.name), pl.Null())
    elif label.dtype == pl.String or (label.dtype.is_numeric() and _are_text(each[0])):
        # A file's whole numbers may come as integers, floats or text.
        each = [own and list(map(str, own)) for own in each]
        label = _as_text(label, each[0] or _fields(inputs.scores[0]))
    for score in inputs.scores:
        _refuse_reordered_fields(score, classes)
    split = [ClassColumns.of(s, label, own) for s, own in zip(inputs.scores, each, strict=True)]
    names, count = split[0].names, len(split[0].names)
    given = {_given(index): f"score {index}" for index in range(len(split))}
    first = {name: pl.col(own) for name, own in given.items()}
    first |= {_GIVEN_LABEL: label.expr, "label": split[0].position}
    sources = {**inputs.sources, _GIVEN_LABEL: inputs.sources["label"]}
    sources |= {name: inputs.sources[own] for name, own in given.items()}
    second = {}
    for index, (score, own) in enumerate(zip(inputs.scores, split, strict=True)):
        _refuse_other_classes(score, own.names, names)
        privates = [f"score {index * count + at}" for at in range(count)]
        true = f"score {len(split) * count + index}"
        first |= {p: own.scores[own.names.index(n)] for p, n in zip(privates, names, strict=True)}
        first[f"{_IS_DOUBTFUL} {index}"] = own.is_doubtful
        second[true] = pl.coalesce(
            pl.when(pl.col("label") == at).then(private) for at, private in enumerate(privates)
        )
        second[predicted_column(index)] = _most_probable(
            [privates[names.index(n)] for n in own.names], privates
        )
        sources |= dict.fromkeys([*privates, true], inputs.sources[f"score {index}"])

    def step(rows: pl.LazyFrame) -> pl.LazyFrame:
        return rows.with_columns(**first).with_columns(**second)

    dtypes = step(pl.LazyFrame(schema=inputs.dtypes)).collect_schema()
    sources = {name: sources.get(name, pl.col(name)) for name in dtypes}
    derived = replace(
        inputs, sources=sources, dtypes=dtypes, score_count=len(split) * (count + 1), classes=names
    )
    engine = engine.derived(derived, step)
    needed = [*given, _GIVEN_LABEL, *(f"{_IS_DOUBTFUL} {index}" for index in range(len(split)))]
    engine.gather(partial(_check, derived, each), lambda _: None, needed)
    return engine


def _given(index: int) -> str:
    return f"given score {index}"


def _are_multiclass(inputs: Inputs) -> bool:
    columns = inputs.columns
    nested = [score for score in inputs.scores if is_multiclass(score.dtype)]
    if not (nested and columns.takes_classes):
        if columns.classes is not None:
            raise InvalidInput(
                f"classes is for a multiclass score, but {inputs.scores[0].name!r} is not one",
                "pass a Struct, List or Array of probabilities, such as pl.struct('a', 'b', 'c')",
            )
        return False
    subject = f"score {nested[0].name!r} has dtype {nested[0].dtype}"
    if len(nested) < inputs.score_count:
        raise InvalidInput(f"{subject}, but other scores are binary", "audit them apart")
    if columns.pos_label is not None:
        raise InvalidInput(
            f"{subject}, so each class is the positive one in turn", "drop pos_label"
        )
    return True


def _fields(score: Column) -> list[str]:
    return [field.name for field in getattr(score.dtype, "fields", ())]


def _are_text(classes: Sequence[Any] | None) -> bool:
    """Return whether classes are named by text, as they are by default by a Struct's fields."""
    return classes is None or isinstance(classes[0], str)


def _as_text(label: Column, names: Sequence[str]) -> Column:
    text = label.expr.cast(pl.String)
    if all(name.removeprefix("-").isdecimal() for name in names) and not label.dtype.is_integer():
        text = text.str.replace(r"^(-?\d+)\.0+$", "$1")
    return Column(text, pl.String())


def _positions(engine: Engine, index: int) -> Sequence[Any] | None:
    """Return the classes of an Array, or of a List, whose dtype does not say how many there are."""
    column = f"score {index}"
    if not isinstance(dtype := engine.inputs.dtypes[column], pl.List):
        return range(dtype.size) if isinstance(dtype, pl.Array) else None
    longest = pl.col(column).list.len().max().fill_null(0)
    return range(max(engine.gather(lambda b: b.select(longest).item(), max, [column]), 2))


def _refuse_reordered_fields(score: Column, classes: Sequence[Any] | None) -> None:
    fields = _fields(score)
    if classes and fields != (names := list(map(str, classes))) and set(fields) == set(names):
        raise InvalidInput(
            f"classes names the positions, but lists the fields of {score.name!r} in another order",
            "leave classes out",
        )


def _refuse_other_classes(score: Column, own: Sequence[str], names: Sequence[str]) -> None:
    if set(own) != set(names):
        raise InvalidInput(
            f"score {score.name!r} has the classes [{listed(own)}], but the first score has "
            f"[{listed(names)}]",
            "give the fields the same names, or name the positions with classes",
        )


def _most_probable(in_own_order: Sequence[str], columns: Sequence[str]) -> pl.Expr:
    """Return the position among `columns` of the highest. A tie goes to the score's first."""
    highest = pl.max_horizontal(columns)
    return pl.coalesce(
        pl.when(pl.col(column) == highest).then(pl.lit(columns.index(column), pl.Int32))
        for column in in_own_order
    )


def _check(inputs: Inputs, classes: Sequence[Sequence[Any] | None], batch: pl.DataFrame) -> None:
    """Raise the expressions' errors. Their checks are slow, so only doubtful rows get them."""
    for index, own in enumerate(classes):
        # Polars 2.0 panics when `when` masks a Struct of several chunks.
        if (doubtful := batch.filter(f"{_IS_DOUBTFUL} {index}").rechunk()).height:
            score, label = inputs.column(_given(index)), inputs.column(_GIVEN_LABEL)
            rows = true_class_rows(score, label, None, classes=own, must_sum_to_one=True)
            # A row that still lacks its label is read by `monitor`.
            split = ClassColumns.of(score, label, own)
            try:
                rows.guard.raise_for(
                    doubtful.select(rows.guard.codes(split.is_complete).max()).item()
                )
            except UnknownClass as error:
                strays = doubtful.filter(split.position.is_null())[_GIVEN_LABEL].drop_nulls()
                error.values = strays.unique().sort().head(MOST_LISTED).to_list()
                raise
