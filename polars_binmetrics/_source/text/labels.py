"""The label column, however its two classes are spelt."""

from __future__ import annotations

import polars as pl

from polars_binmetrics._errors import (
    EmptyLabel,
    InvalidOption,
    TooManyClasses,
    UnnamedClassInText,
    WrongType,
    listed,
)
from polars_binmetrics._source.reading import Reading
from polars_binmetrics._source.text import cells
from polars_binmetrics._source.uses import column_of, distinct

_MOST_SPELLINGS = 1000


def binary_label(rows: pl.LazyFrame, name: str, pos_label: object, reading: Reading) -> pl.Expr:
    """Return the column with one value for each class, of which `pos_label` is the positive."""
    column, dtype = column_of(rows, name), rows.collect_schema()[name]
    if dtype.is_nested() or dtype in (pl.Binary, pl.Duration):
        raise WrongType(f"label column {name!r} has dtype {dtype}, which cannot hold two classes")
    spellings = distinct(rows, column, _MOST_SPELLINGS).sort()
    classes = _classes(spellings.cast(pl.String), decimal_comma=reading.decimal_comma)
    positive = "1.0"
    if pos_label is not None:
        positive = _classes(pl.Series([str(pos_label)]), decimal_comma=reading.decimal_comma).item()
    classes = classes.set(classes.is_in(cells.MISSING) & (classes != positive), None)

    examples = dict(zip(classes, spellings.cast(pl.String).str.strip_chars(), strict=True))
    examples.pop(None, None)
    found = listed(examples.values())
    if not examples:
        raise EmptyLabel(f"label column {name!r} has no values")
    if len(examples) > 2 or len(spellings) == _MOST_SPELLINGS:
        raise TooManyClasses(
            f"label column {name!r} has more than two values: {found}",
            "mend or remove the other rows, or check that score and label are not swapped",
        )
    if pos_label is None and not set(examples) <= {"0.0", "1.0"}:
        raise UnnamedClassInText(
            f"label column {name!r} holds {found}", "name the positive class with pos_label"
        )
    if pos_label is not None and positive not in examples:
        raise InvalidOption.of(
            "pos_label", f"{pos_label!r} is not in column {name!r}, which holds {found}"
        )
    meanings = _class_values(classes, positive, pos_label, examples)
    return column.replace_strict(spellings, meanings, default=None).alias(name)


def _class_values(
    classes: pl.Series, positive: str, pos_label: object, examples: dict[str, str]
) -> pl.Series:
    """Return each spelling's class, in the type of `pos_label`."""
    if pos_label is None:
        return classes == positive
    if isinstance(pos_label, bool):
        return (classes == positive) == pos_label
    if isinstance(pos_label, str):
        return classes.replace({**examples, positive: pos_label})
    numbers = classes.cast(pl.Float64, strict=False)
    return numbers if numbers.null_count() == classes.null_count() else classes.replace(examples)


def _classes(spellings: pl.Series, *, decimal_comma: bool) -> pl.Series:
    """Return one text for `Yes` and `yes `, and one for `1`, `1.0` and `TRUE`."""
    text = pl.lit(spellings).str.normalize("NFC")
    as_number = cells.number(text, decimal_comma=decimal_comma).cast(pl.String)
    return pl.select(pl.coalesce(as_number.replace("-0.0", "0.0"), cells.tidy(text))).to_series()
