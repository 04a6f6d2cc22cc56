"""The label column, however its two classes are spelt."""

from __future__ import annotations

import polars as pl

from polars_binmetrics._cli.errors import InputError, listed
from polars_binmetrics._cli.reading import cells
from polars_binmetrics._cli.reading.request import Reading

_MOST_SPELLINGS = 1000


def with_binary_label(rows: pl.LazyFrame, reading: Reading) -> tuple[pl.LazyFrame, str | None]:
    """`rows` with one spelling for each class, and the `pos_label` that goes with them."""
    name, pos_label = reading.columns.label, reading.pos_label
    column = pl.selectors.by_name(name).as_expr()
    distinct = rows.select(column).drop_nulls().unique().head(_MOST_SPELLINGS)
    spellings = distinct.collect(engine="streaming").to_series().sort()
    classes = _classes(spellings.cast(pl.String), decimal_comma=reading.decimal_comma)
    positive = "1.0"
    if pos_label is not None:
        positive = _classes(pl.Series([pos_label]), decimal_comma=reading.decimal_comma).item()
    classes = classes.set(classes.is_in(cells.MISSING) & (classes != positive), None)

    examples = dict(zip(classes, spellings.cast(pl.String).str.strip_chars(), strict=True))
    examples.pop(None, None)
    found = listed(examples.values())
    if not examples:
        raise InputError(f"label column {name!r} has no values")
    if len(examples) > 2 or len(spellings) == _MOST_SPELLINGS:
        raise InputError(
            f"label column {name!r} has more than two values: {found}; mend or remove the rows "
            "with the others, or check that --score and --label are not swapped"
        )
    if pos_label is None and not set(examples) <= {"0.0", "1.0"}:
        raise InputError(
            f"label column {name!r} holds {found}; name the positive class with --pos-label"
        )
    if pos_label is not None and positive not in examples:
        raise InputError(
            f"--pos-label {pos_label!r} is not in column {name!r}, which holds {found}"
        )

    if pos_label is None:
        meanings = classes == positive
    else:
        meanings = classes.replace({**examples, positive: pos_label})
    return rows.with_columns(column.replace_strict(spellings, meanings, default=None)), pos_label


def _classes(spellings: pl.Series, *, decimal_comma: bool) -> pl.Series:
    """One text for `Yes` and `yes `, and one for `1`, `1.0` and `TRUE`."""
    text = pl.lit(spellings)
    as_number = cells.number(text, decimal_comma=decimal_comma).cast(pl.String)
    return pl.select(pl.coalesce(as_number.replace("-0.0", "0.0"), cells.tidy(text))).to_series()
