"""Giving each column one dtype in all the files."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from polars_binmetrics._errors import SchemasDiffer, blaming
from polars_binmetrics._source.files.scans import Scan
from polars_binmetrics._source.files.stored import Parsed
from polars_binmetrics._source.reading import Reading
from polars_binmetrics._source.text import cells
from polars_binmetrics._source.uses import TIME_ROLES, Roles, column_of


def converted(scan: Scan, roles: Roles, reading: Reading) -> Scan:
    """Numbers from the text that must be numbers, and tidy text from the other cells."""
    rows, comma = scan.rows(), reading.decimal_comma
    step = []
    for name, dtype in rows.collect_schema().items():
        if dtype != pl.String:
            continue
        is_typed_in = isinstance(scan.files[0], Parsed) and isinstance(scan.columns[name], int)
        if roles[name] == "number" and (is_typed_in or reading.from_command):
            for index, stored in enumerate(scan.files):
                # Other formats have cells that are numbers already, and those print with a point.
                point = not comma or stored.file.format != "delimited"
                with blaming(stored.file.name):
                    own = scan.alone(index).rows()
                    cells.refuse_unreadable(own, name, decimal_comma=comma, decimal_point=point)
            step.append(cells.amount(column_of(rows, name), decimal_comma=comma).alias(name))
        elif is_typed_in:
            step.append(cells.segment(column_of(rows, name)).alias(name))
    return scan.then(step)


def agreed(scans: Sequence[Scan], roles: Roles, *, as_text: bool) -> list[Scan]:
    """With `as_text`, labels and segments that the files type differently are compared as text."""
    frames = [scan.rows() for scan in scans]
    schemas = [rows.collect_schema() for rows in frames]
    step = []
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
        step.append(column_of(frames[0], name).cast(common))
    return [scan.then(step) for scan in scans]


def inferred(rows: pl.LazyFrame, roles: Roles, reading: Reading) -> list[pl.Expr]:
    """Types for the `converted` text columns whose role does not settle one."""
    step = []
    for name, role in roles.items():
        if role in ("number", "label", *TIME_ROLES):
            continue
        text = column_of(rows, name)
        for value, fits in cells.readings(text, role, decimal_comma=reading.decimal_comma):
            if rows.select(fits).collect(engine="streaming").item():
                step.append(value.alias(name))
                break
    return step
