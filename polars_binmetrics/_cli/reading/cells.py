"""What the text in a cell means."""

from __future__ import annotations

import polars as pl

from polars_binmetrics._cli.errors import InputError, listed

# "None" and "-" are left out: they are ordinary class names.
MISSING = ("", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "\\n")
_MISSING_NUMBER = (*MISSING, "none", "-")


def tidy(text: pl.Expr) -> pl.Expr:
    return text.str.strip_chars().str.to_lowercase()


def number(text: pl.Expr, *, decimal_comma: bool) -> pl.Expr:
    """Float64, and null for a missing or unreadable cell. Hard predictions may be true or false."""
    digits = tidy(text).replace({"true": "1", "false": "0"}).str.replace("\N{MINUS SIGN}", "-")
    if decimal_comma:
        digits = digits.str.replace(",", ".", literal=True)
    return digits.cast(pl.Float64, strict=False).fill_nan(None)


def refuse_unreadable(
    rows: pl.LazyFrame, name: str, *, decimal_comma: bool, decimal_point: bool
) -> None:
    """Fail on the first cell of a column that is neither a number nor marked as missing."""
    text = pl.col("text")
    unreadable = number(text, decimal_comma=decimal_comma).is_null()
    if not decimal_point:
        unreadable |= text.str.contains(r"\d\.\d")
    cells = rows.select(text=pl.selectors.by_name(name)).with_row_index(offset=1)
    bad = cells.filter(unreadable, ~tidy(text).is_in(_MISSING_NUMBER))
    for row, cell in bad.head(1).collect(engine="streaming").rows():
        if not decimal_point and "." in cell:
            fix = "with --decimal-comma a point is ambiguous; drop the flag or the point"
        elif not decimal_comma and "," in cell:
            fix = "if the comma marks decimals pass --decimal-comma; if thousands, remove it"
        else:
            fix = "write a plain number, or leave the cell empty"
        raise InputError(
            f"column {name!r}, data row {row:,}: {listed([cell])} is not a number; {fix}"
        )


def segment(text: pl.Expr) -> pl.Expr:
    """As typed, but for padding: `007` is not `7`, and `NA` may be North America."""
    return text.str.strip_chars().replace("", None)
