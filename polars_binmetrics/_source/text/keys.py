"""Columns that say which rows belong together, as R, pandas and spreadsheets write them."""

from __future__ import annotations

import polars as pl

from polars_binmetrics._errors import InputNote, listed
from polars_binmetrics._source.text import cells
from polars_binmetrics._source.uses import Role, column_of

# Among words, these count only as programs spell them: Nan and Na are names.
_MISSING_AS_SPELT = ("NA", "NaN", "nan", "NaT", "\\N")
_MISSING_ID_AS_SPELT = (*_MISSING_AS_SPELT, "NAN", "na")
_MISSING_IN_ANY_CASE = ("n/a", "n.a.", "#n/a", "<na>")
_MISSING_ID_IN_ANY_CASE = (
    *_MISSING_IN_ANY_CASE,
    # A model may well be called null.
    *("null", "(null)", "none"),
    # SAS and Stata, accounting formats, Weka, and a spreadsheet's failed lookups.
    *(".", "-", "?", *map(str.lower, cells.ERRORS.values())),
)
_WHOLE = r"-?(0|[1-9]\d*)"
# R writes 100000 as 1e+05, and no number of up to 15 digits loses any.
_ROUND = r"^[1-9](\.\d+)?e\+(0[5-9]|1[0-4])$"
# Excel keeps six digits of a number of twelve or more, and a float about sixteen.
_ROUNDED = r"^\d([.,]\d+)?(E\+(1[1-9]|[2-9]\d)|e\+(1[5-9]|[2-9]\d))$"


def clean_key(rows: pl.LazyFrame, name: str, role: Role, *, decimal_comma: bool) -> pl.Expr:
    """Return text with one spelling for each whole number, and null for a missing key.

    A slice called NA may be a region, so there it is missing only among numbers or Booleans.
    """
    text, point = column_of(rows, name), "[.,]" if decimal_comma else r"\."
    has_zeros = text.str.contains(rf"^{_WHOLE}{point}0+$")
    is_round = text.str.contains(_ROUND)
    is_plain = text.str.contains(f"^{_WHOLE}$")
    is_whole = is_plain | has_zeros | is_round
    is_marker = cells.tidy(text).is_in(cells.MISSING)
    is_no_id = text.is_in(_MISSING_ID_AS_SPELT) | cells.tidy(text).is_in(_MISSING_ID_IN_ANY_CASE)
    if role in ("id", "name"):
        is_marker |= is_no_id
    is_value = cells.number(text, decimal_comma=decimal_comma).is_not_null()
    is_missing = is_marker.fill_null(True)
    facts = rows.select(
        are_whole=(is_whole | is_missing).all() & is_whole.any(),
        has_no_words=(is_value | is_missing).all() & is_value.any(),
        has_plain=is_plain.any(),
        has_missing=is_missing.any(),
        has_other_spelling=(has_zeros | is_round).any(),
        has_decimals=(text.str.contains(rf"^-?\d+{point}\d+$") & ~has_zeros).any(),
        are_countries=text.str.contains("^[A-Z]{2}$").all()
        & (text == "NA").any()
        & ~is_missing.all(),
        rounded=pl.when(text.str.contains(_ROUNDED)).then(text).min(),
    )
    found = facts.collect(engine="streaming").row(0, named=True)
    if role == "id" and found["rounded"]:
        InputNote(
            f"{name!r} has ids like {listed([found['rounded']])}, which have lost digits, so "
            "different ids may count as one",
            "export the column as text",
        ).warn()

    value = text
    # Beside 250.01, the codes 250 and 250.0 differ. Versions 1.0 and 2.0 keep their names.
    is_respelt = role == "id" or found["has_plain"] or (found["are_whole"] and found["has_missing"])
    if found["has_other_spelling"] and is_respelt and not found["has_decimals"]:
        in_full = text.cast(pl.Float64, strict=False).cast(pl.Int64, strict=False).cast(pl.String)
        without_zeros = pl.when(has_zeros).then(text.str.replace(f"{point}0+$", ""))
        value = without_zeros.when(is_round).then(in_full).otherwise(text)
    if found["has_no_words"]:
        return pl.when(~is_marker).then(value)
    if role == "id" and found["are_countries"]:
        InputNote(
            f"{name!r} holds two-letter codes, so NA is read as one of them",
            "if it marks a missing id, leave those cells empty",
        ).warn()
    elif role == "id":
        return pl.when(~is_no_id).then(value)
    elif role == "name":
        is_no_name = text.is_in(_MISSING_AS_SPELT) | cells.tidy(text).is_in(_MISSING_IN_ANY_CASE)
        return pl.when(~is_no_name).then(value)
    return value
