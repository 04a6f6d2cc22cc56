"""What the text in a cell means."""

from __future__ import annotations

from collections.abc import Iterator

import polars as pl

from polars_binmetrics._errors import CommaInNumber, InvalidInput, PointInNumber, listed
from polars_binmetrics._source.reading import READ_IT_YOURSELF
from polars_binmetrics._source.uses import Role, column_of

# "None" and "-" are left out: they are ordinary class names.
MISSING = ("", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "\\n")
MISSING_NUMBER = (*MISSING, "none", "-")
# fastexcel's name for each error, and what Excel shows.
ERRORS = {
    "Div0": "#DIV/0!",
    "NA": "#N/A",
    "Name": "#NAME?",
    "Null": "#NULL!",
    "Num": "#NUM!",
    "Ref": "#REF!",
    "Value": "#VALUE!",
}
_PERCENT_SIGN = r"\s*[%\uff05]\s*$"
_PERCENT = rf"([\d.]){_PERCENT_SIGN}"
# With more distinct numbers than this, a column is a measurement however it is spelt.
_MOST_CODES = 1000


def tidy(text: pl.Expr) -> pl.Expr:
    return text.str.strip_chars().str.to_lowercase()


def number(text: pl.Expr, *, decimal_comma: bool) -> pl.Expr:
    """Parse Float64, with null for a missing or unreadable cell. True and false are 1 and 0."""
    digits = tidy(text).replace({"true": "1", "false": "0"}).str.replace("\N{MINUS SIGN}", "-")
    if decimal_comma:
        digits = digits.str.replace(",", ".", literal=True)
    return digits.cast(pl.Float64, strict=False).fill_nan(None)


def amount(text: pl.Expr, *, decimal_comma: bool) -> pl.Expr:
    """Parse a `number` or a percentage. Through its exponent, 7% is exactly the float 0.07."""
    parts = text.str.extract_groups(rf"^(.*)[eE]([+-]?\d{{1,3}}){_PERCENT_SIGN}")
    scientific = pl.format("{}e{}", parts.struct[0], parts.struct[1].cast(pl.Int32) - 2)
    digits = pl.coalesce(scientific, text.str.replace(_PERCENT, "${1}e-2"))
    return number(digits, decimal_comma=decimal_comma)


def refuse_unreadable(
    rows: pl.LazyFrame, name: str, *, decimal_comma: bool, decimal_point: bool
) -> None:
    """Fail on the first cell of a column that is neither a number nor marked as missing."""
    text = pl.col("text")
    value = amount(text, decimal_comma=decimal_comma)
    unreadable = value.is_null()
    if not decimal_point:
        unreadable |= text.str.contains(r"\d\.\d")
    cells = rows.select(text=column_of(rows, name)).with_row_index(offset=1)
    bad = cells.filter(unreadable, ~tidy(text).is_in(MISSING_NUMBER))
    for row, cell in bad.head(1).collect(engine="streaming").rows():
        cause = f"column {name!r}, data row {row:,}: {listed([cell])} is not a number"
        if cell.lstrip().startswith(("[", "{")):
            raise InvalidInput(cause, "it is a vector, so save the positive class's value alone")
        if not decimal_point and "." in cell:
            raise PointInNumber(cause)
        if not decimal_comma and "," in cell:
            raise CommaInNumber(cause, f"it has a comma, so {READ_IT_YOURSELF}")
        raise InvalidInput(cause, "write a plain number, or leave the cell empty")
    is_percent = text.str.contains(_PERCENT)
    for _, percentage in cells.filter(is_percent).head(1).collect(engine="streaming").rows():
        bare = cells.filter(~is_percent, value.abs() > 1)
        for row, cell in bare.head(1).collect(engine="streaming").rows():
            raise InvalidInput(
                f"column {name!r}, data row {row:,}: {listed([cell])} has no percent sign, but "
                f"{listed([percentage])} has",
                "write them alike",
            )


def segment(text: pl.Expr) -> pl.Expr:
    """Strip padding and normalise Unicode only: `007` is not `7`, and `NA` may be a region."""
    return text.str.strip_chars().str.normalize("NFC").replace("", None)


def candidate_types(
    text: pl.Expr, role: Role, *, decimal_comma: bool
) -> Iterator[tuple[pl.Expr, pl.Expr]]:
    """Yield the column in each type that it may have, best first, and whether every cell fits."""
    integer = text.cast(pl.Int64, strict=False)
    # Codes that read the same as integers become integers, so that 2 sorts before 10.
    yield integer, integer.cast(pl.String).eq_missing(text).all()
    if role in ("slice", "name", "id"):
        return
    is_missing = tidy(text).is_in(MISSING).fill_null(True)
    truth = tidy(text).replace_strict({"true": True, "false": False}, default=None)
    yield truth, (truth.is_not_null() | is_missing).all() & truth.is_not_null().any()
    value = number(text, decimal_comma=decimal_comma)
    # A leading zero marks a code, and Float64 would round a long id.
    is_number = value.is_not_null() & ~text.str.contains(r"^[+-]?(0\d+|\d{16,})$")
    fits = (is_number | is_missing).all() & is_number.any()
    if role == "feature":
        # Versions 1.1 and 1.10 must not become one slice. Rounding spells a zero in two ways.
        spelt, meant = (cell.filter(is_number, value != 0).n_unique() for cell in (text, value))
        fits &= (spelt == meant) | (meant > _MOST_CODES)
    yield value, fits
