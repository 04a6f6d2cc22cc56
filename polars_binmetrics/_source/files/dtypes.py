"""Giving each column one dtype in all the files."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import polars as pl

from polars_binmetrics._errors import SchemasDiffer, blaming
from polars_binmetrics._source.files.scans import Scan
from polars_binmetrics._source.files.stored import Parsed
from polars_binmetrics._source.offsets import as_text_at
from polars_binmetrics._source.reading import Reading
from polars_binmetrics._source.text import cells
from polars_binmetrics._source.uses import TIME_ROLES, Roles, column_of


def convert_cells(scan: Scan, roles: Roles, reading: Reading) -> Scan:
    """Parse the text that must hold numbers, and normalise the other text cells."""
    rows, comma = scan.rows(), reading.decimal_comma
    step = []
    for name, dtype in rows.collect_schema().items():
        if dtype != pl.String or roles[name] == "cell":
            continue
        is_text_cell = isinstance(scan.files[0], Parsed) and isinstance(scan.columns[name], int)
        if roles[name] == "number" and (is_text_cell or reading.from_command):
            for index, stored in enumerate(scan.files):
                # Other formats have cells that are numbers already, and those print with a point.
                point = not comma or stored.file.format != "delimited"
                with blaming(stored.file.name):
                    own = scan.alone(index).rows()
                    cells.refuse_unreadable(own, name, decimal_comma=comma, decimal_point=point)
            step.append(cells.amount(column_of(rows, name), decimal_comma=comma).alias(name))
        elif is_text_cell:
            step.append(cells.segment(column_of(rows, name)).alias(name))
    return scan.then(step)


def unify_dtypes(scans: Sequence[Scan], roles: Roles, *, as_text: bool) -> list[Scan]:
    """Cast each column to one dtype in all the scans, or refuse the files.

    With `as_text`, labels and segments that the files type differently are compared as text.
    """
    frames = [scan.rows() for scan in scans]
    schemas = [rows.collect_schema() for rows in frames]
    steps: list[list[pl.Expr]] = [[] for _ in scans]
    for name, role in roles.items():
        file_of = {s[name]: scan.files[0].file.name for s, scan in zip(schemas, scans, strict=True)}
        if len(file_of) == 1:
            continue
        file_of.pop(pl.Null(), None)
        # As text, the float 1.0 would be another segment than the integer 1, and widened, a
        # Float32 score of 0.7 would miss a threshold of 0.7.
        has_floats = any(dtype.is_float() for dtype in file_of)
        is_whole = all(d.is_integer() or (role == "number" and d == pl.Boolean) for d in file_of)
        common: pl.DataType = pl.String()
        if len(file_of) == 1 or is_whole:
            empties = [pl.DataFrame(schema={"value": dtype}) for dtype in file_of]
            common = pl.concat(empties, how="vertical_relaxed").dtypes[0]
        elif (
            not as_text
            or role == "number"
            or (has_floats and role != "label")
            or any(dtype.is_nested() or dtype.is_extension() for dtype in file_of)
        ):
            kinds = " but ".join(f"{d} in {file!r}" for d, file in list(file_of.items())[:2])
            raise SchemasDiffer(
                f"the source files' schemas differ: column {name!r} is {kinds}", "write them alike"
            )
        column = column_of(frames[0], name)
        for scan, step in zip(scans, steps, strict=True):
            offset = scan.utc_offset(name) if role in TIME_ROLES and common == pl.String else None
            step.append((as_text_at(column, offset) if offset else column.cast(common)).alias(name))
    return [scan.then(step) for scan, step in zip(scans, steps, strict=True)]


def needed_as_numbers(
    expr: pl.Expr,
    schema: pl.Schema,
    columns: Mapping[str, pl.LazyFrame],
    reading: Reading,
    *,
    is_number: bool,
) -> list[str]:
    """Return those text `columns`, such as percentages, that `expr` can use only as numbers.

    The expression is tried on one row, so that one which parses the text itself still gets text.
    """
    if not columns:
        return []
    text, comma = pl.nth(0), reading.decimal_comma
    row = pl.DataFrame(schema=schema).clear(1)
    names = []
    for name, texts in columns.items():
        amounts = texts.filter(cells.amount(text, decimal_comma=comma).is_not_null())
        is_other = cells.number(text, decimal_comma=comma).is_null()
        others = texts.filter(is_other, ~cells.tidy(text).is_in(cells.MISSING))
        if amounts.head(1).collect(engine="streaming").height:
            names.append(name)
            for (cell,) in others.head(1).collect(engine="streaming").rows():
                row = row.with_columns(pl.lit(cell).alias(name))

    def works_on(frame: pl.DataFrame) -> bool:
        try:
            return pl.String not in frame.select(expr).dtypes or not is_number
        except Exception:  # The user's own function may raise anything on a made-up row.
            return False

    as_numbers = row.with_columns(pl.lit(1.0).alias(name) for name in names)
    return names if names and not works_on(row) and works_on(as_numbers) else []


def infer_dtypes(rows: pl.LazyFrame, roles: Roles, reading: Reading) -> list[pl.Expr]:
    """Return the expressions that type those text columns whose role settles no dtype."""
    step = []
    for name, role in roles.items():
        if role in ("cell", "number", "label", *TIME_ROLES):
            continue
        text = column_of(rows, name)
        for value, fits in cells.candidate_types(text, role, decimal_comma=reading.decimal_comma):
            if rows.select(fits).collect(engine="streaming").item():
                step.append(value.alias(name))
                break
    return step
