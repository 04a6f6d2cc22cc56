"""The rows of a multiclass model: one probability per class, and the true class."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import polars as pl

from polars_binmetrics._errors import InvalidInput, UnknownClass, WrongType
from polars_binmetrics._rows.binary import Rows, refuse_label_as_score
from polars_binmetrics._rows.columns import Column
from polars_binmetrics._rows.guards import Problem, nan_problem, nan_problems
from polars_binmetrics._rows.labels import label_literal
from polars_binmetrics._rows.weights import checked_weight

# A softmax in bfloat16 rounds its sum and each quotient by up to 2**-8, which comes to 0.0078.
_SUM_TOLERANCE = 0.01
# How far Float32 may move a probability that was rounded to a few decimals.
_FLOAT32_ERROR = 1e-7
# Without a cap, a row that keeps only its top classes would pass as a rounded one.
_MOST_ROUNDED_TO_ZERO = 0.05


def checked_classes(classes: object) -> list[Any] | None:
    if classes is None:
        return None
    if isinstance(classes, str | bytes | set | frozenset) or not hasattr(classes, "__iter__"):
        raise WrongType(f"classes must be a list of labels in order, got {classes!r}")
    listed = list(classes)
    if len(listed) < 2 or None in listed or len(set(listed)) < len(listed):
        raise InvalidInput(f"classes must be two or more distinct labels, got {listed!r}")
    return listed


@dataclass(frozen=True, eq=False)
class _Classes:
    probabilities: pl.Expr
    """A List(Float64)."""
    names: Sequence[Any] | None


def is_multiclass(dtype: pl.DataType) -> bool:
    """Return whether a dtype holds several plain values. A Spark vector does not."""
    if isinstance(dtype, pl.Struct):
        return not any(field.dtype.is_nested() for field in dtype.fields)
    return isinstance(dtype, pl.List | pl.Array)


@dataclass(frozen=True, eq=False)
class ClassColumns:
    """A multiclass score as one column for each class."""

    names: list[str]
    scores: list[pl.Expr]
    """They are null unless the row `is_complete`."""
    position: pl.Expr
    """That of the true class, as Int32."""
    is_complete: pl.Expr
    is_doubtful: pl.Expr
    """This quick test passes no row that `true_class_rows` would refuse."""

    @classmethod
    def of(cls, score: Column, label: Column, classes: Sequence[Any] | None) -> ClassColumns:
        names, scores, complete = _by_class(score, label, classes)
        position = _position_of(label, names, names_are_given=classes is not None)
        values = [column.as_float64 for column in scores]
        is_sound = pl.all_horizontal(
            (pl.sum_horizontal(values) - 1).abs() <= _SUM_TOLERANCE,
            *(value.is_between(0, 1) for value in values),
            label.expr.is_null() | ~_is_outside(position, len(names)),
            score.expr.list.len() == len(names) if isinstance(score.dtype, pl.List) else True,
        )
        return cls(
            list(map(str, names)),
            [pl.when(complete).then(column.expr) for column in scores],
            position.cast(pl.Int32, strict=False),
            complete,
            complete & ~is_sound.fill_null(False),
        )


def true_class_rows(
    score: Column,
    label: Column,
    weight: Column | None,
    *,
    classes: Sequence[Any] | None,
    must_sum_to_one: bool,
) -> Rows:
    """Return binary rows whose score is the true class's probability; positive if it wins."""
    refuse_label_as_score(score, label)
    _refuse_label_as_field(score, label)
    found = _read_classes(score, classes)
    probabilities = found.probabilities
    length = probabilities.list.len().cast(pl.Int64)
    position = _position_of(label, found.names, names_are_given=classes is not None)
    subject = f"score {score.name!r}"

    def any_value(condition: pl.Expr) -> pl.Expr:
        return probabilities.list.eval(condition).list.any()

    value = pl.element()
    complete = probabilities.is_not_null() & ~any_value(value.is_null())
    present = complete & label.expr.is_not_null()
    weight_value, weight_problems = (None, []) if weight is None else checked_weight(weight)
    if weight_value is not None:
        present &= weight_value.is_not_null()
    # Without names, a List's rows can only be held against each other.
    longest = pl.when(present).then(length).max().clip(lower_bound=2)
    wrong_length = length != (longest if found.names is None else len(found.names))
    problems = [
        *nan_problems("label", label),
        Problem(any_value(value.is_nan()), f"{subject} contains NaN", "fix or drop those rows"),
        _wrong_length(score, wrong_length),
        Problem(
            any_value((value < 0) | (value > 1)),
            f"{subject} has values outside [0, 1]",
            "apply a softmax to logits first",
        ),
        _unknown_class(label, label.expr.is_not_null() & _is_outside(position, length)),
    ]
    if must_sum_to_one:
        problems.append(
            Problem(
                _misses_one(probabilities),
                f"{subject} has rows that do not sum to 1, by more than rounding explains",
                "normalise them, or add the missing classes",
            )
        )
    problems += weight_problems
    true_probability = Column(probabilities.list.get(position, null_on_oob=True), pl.Float64())
    wins = probabilities.list.arg_max() == position
    return Rows(
        true_probability, Column(wins, pl.Boolean()), weight_value, tuple(problems), present
    )


def _misses_one(probabilities: pl.Expr) -> pl.Expr:
    """Mark the rows whose sum is further from 1 than bfloat16, or their decimals, explain."""
    value = pl.element()
    half_units = (
        pl.when((value - value.round(decimals)).abs() <= _FLOAT32_ERROR).then(0.5 / 10**decimals)
        for decimals in (2, 3, 4)
    )
    half_unit = probabilities.list.eval(pl.coalesce(*half_units, 0.0)).list.min()
    excess, length = probabilities.list.sum() - 1, probabilities.list.len()
    zeros = probabilities.list.count_matches(0.0)
    # A zero cannot have been rounded up.
    in_zeros = (excess < 0) * (half_unit * zeros).clip(upper_bound=_MOST_ROUNDED_TO_ZERO)
    explained = (half_unit * (length - zeros) + in_zeros).clip(lower_bound=_SUM_TOLERANCE)
    return excess.abs() > explained + _FLOAT32_ERROR


def each_class_rows(
    score: Column, label: Column, weight: Column | None, *, classes: Sequence[Any] | None
) -> dict[str, Rows]:
    """Return one-vs-rest binary rows by the name of each class. A label may list classes."""
    names, scores, complete = _by_class(score, label, classes)
    count, are_given = len(names), classes is not None
    if isinstance(label.dtype, pl.List | pl.Array):
        member = Column(pl.element().alias(label.name), cast(pl.DataType, label.dtype.inner))
        position = _position_of(member, names, names_are_given=are_given)
        listed = label.expr.arr.to_list() if isinstance(label.dtype, pl.Array) else label.expr

        def any_class(holds: pl.Expr) -> pl.Expr:
            return listed.list.eval(holds).list.any()
    else:
        position = _position_of(label, names, names_are_given=are_given)

        def any_class(holds: pl.Expr) -> pl.Expr:
            return holds

    problems = [*nan_problems("label", label)]
    problems.append(_unknown_class(label, any_class(_is_outside(position, count))))
    if isinstance(score.dtype, pl.List):
        problems.append(_wrong_length(score, score.expr.list.len() != count))
    present = complete & label.expr.is_not_null()
    weight_value, weight_problems = (None, []) if weight is None else checked_weight(weight)
    if weight_value is not None:
        present &= weight_value.is_not_null()
    problems += [*weight_problems, *_nan_in_any(score, scores)]
    # Each class has all the checks, since Polars may compute only the field that is read.
    return {
        str(name): Rows(
            own,
            Column(any_class(position == index), pl.Boolean()),
            weight_value,
            tuple(problems),
            present,
        )
        for index, (name, own) in enumerate(zip(names, scores, strict=True))
    }


def _by_class(
    score: Column, label: Column, classes: Sequence[Any] | None
) -> tuple[Sequence[Any], list[Column], pl.Expr]:
    """Return the classes, their scores, and the mask of the rows that lack none of them."""
    refuse_label_as_score(score, label)
    _refuse_label_as_field(score, label)
    if (names := _read_classes(score, classes).names) is None:
        raise InvalidInput(
            f"score {score.name!r} is a List, whose dtype does not say how many classes it has",
            "pass classes, such as classes=range(3), or cast it to an Array",
        )
    if len(set(map(str, names))) < len(names):
        raise InvalidInput(f"classes must differ as text, to name the fields; got {list(names)!r}")
    scores = [_class_score(score, index) for index in range(len(names))]
    if isinstance(score.dtype, pl.List):
        complete = score.expr.list.drop_nulls().list.len() == score.expr.list.len()
    else:
        complete = pl.all_horizontal(column.expr.is_not_null() for column in scores)
    return names, scores, complete.fill_null(False)


def _class_score(score: Column, index: int) -> Column:
    """Return a class's score in its own dtype, in which it is ranked and meets a threshold."""
    dtype: Any = score.dtype
    if isinstance(dtype, pl.Struct):
        value, inner = score.expr.struct[index], dtype.fields[index].dtype
    elif isinstance(dtype, pl.Array):
        value, inner = score.expr.arr.get(index), dtype.inner
    else:
        value, inner = score.expr.list.get(index, null_on_oob=True), dtype.inner
    return Column(value.alias(score.name), cast(pl.DataType, inner))


def _nan_in_any(score: Column, scores: Sequence[Column]) -> list[Problem]:
    floats = [column.expr for column in scores if column.dtype.is_float()]
    # Infinities of both signs would add up to NaN.
    total = [pl.sum_horizontal(value.abs() for value in floats)] if floats else []
    return [nan_problem("score", score.name, value) for value in total]


def _is_outside(position: pl.Expr, length: pl.Expr | int) -> pl.Expr:
    return position.is_null() | (position < 0) | (position >= length)


def _unknown_class(label: Column, where: pl.Expr) -> Problem:
    remedy = "list every class in classes, in the order of the probabilities"
    return Problem(where, f"label {label.name!r} has an unknown class", remedy, UnknownClass)


def _wrong_length(score: Column, where: pl.Expr) -> Problem:
    cause = f"score {score.name!r} has rows of the wrong length"
    return Problem(where, cause, "give each row one probability per class")


def _refuse_label_as_field(score: Column, label: Column) -> None:
    """Refuse the label as one more class, which a selector in `pl.struct` easily makes it."""
    fields = score.dtype.to_schema() if isinstance(score.dtype, pl.Struct) else {}
    if label.name in fields and label.name in score.expr.meta.root_names():
        refuse_label_as_score(Column(pl.col(label.name), label.dtype), label)


def _read_classes(score: Column, classes: Sequence[Any] | None) -> _Classes:
    dtype = score.dtype
    inner: list[Any]
    if isinstance(dtype, pl.Struct):
        default: Sequence[Any] | None = [field.name for field in dtype.fields]
        inner = [field.dtype for field in dtype.fields]
        fields = (score.expr.struct[index].cast(pl.Float64) for index in range(len(inner)))
        probabilities = pl.concat_list(*fields)
    elif isinstance(dtype, pl.List | pl.Array):
        default = range(dtype.size) if isinstance(dtype, pl.Array) else None
        inner = [dtype.inner]
        probabilities = score.expr.cast(pl.List(pl.Float64))
    else:
        inner = []
    if not inner or not all(part.is_numeric() or part in (pl.Boolean, pl.Null) for part in inner):
        raise WrongType(
            f"score {score.name!r} has dtype {dtype}; a multiclass metric needs a List, "
            "Array or Struct of class probabilities, such as pl.struct('a', 'b', 'c')"
        )
    if default is not None and len(default) < 2:
        raise InvalidInput(
            f"score {score.name!r} has fewer than two probabilities per row; "
            "give one per class, or use a binary metric"
        )
    if classes is not None and default is not None and len(classes) != len(default):
        raise InvalidInput(
            f"classes names {len(classes)} classes, but score {score.name!r} "
            f"has {len(default)} probabilities per row"
        )
    return _Classes(probabilities, default if classes is None else classes)


def _position_of(label: Column, names: Sequence[Any] | None, *, names_are_given: bool) -> pl.Expr:
    """Return where each row's class stands among the probabilities; null if it is unknown."""
    if label.dtype.is_nested():
        raise WrongType(f"label {label.name!r} has dtype {label.dtype}; give each row one class")
    if label.dtype == pl.Null:
        return label.expr.cast(pl.Int64)
    if names is None or isinstance(names, range):
        if not (label.dtype.is_numeric() or label.dtype == pl.Boolean):
            raise WrongType(
                f"label {label.name!r} has dtype {label.dtype}; "
                "pass classes to say which position belongs to which label"
            )
        whole = label.expr.cast(pl.Int64, strict=False)
        return pl.when(whole == label.expr.cast(pl.Float64)).then(whole)
    if isinstance(label.dtype, pl.Enum) or (label.dtype.is_integer() and not names_are_given):
        # An Enum need not hold every class, and a Struct's field names are always text.
        label = Column(label.expr.cast(pl.String), pl.String())
    option = "class" if names_are_given else "without classes, the field name"
    return pl.coalesce(
        pl.when(label.expr == label_literal(label, name, option)).then(pl.lit(index, pl.Int64))
        for index, name in enumerate(names)
    )
