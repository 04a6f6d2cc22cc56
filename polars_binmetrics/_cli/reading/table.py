"""All the files as one table with typed columns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl
import polars.selectors as cs

from polars_binmetrics._cli.errors import InputError, blaming
from polars_binmetrics._cli.reading import cells, columnar, text, workbook
from polars_binmetrics._cli.reading.files import Format, format_of
from polars_binmetrics._cli.reading.labels import with_binary_label
from polars_binmetrics._cli.reading.request import Reading

Reader = Callable[[Path, Reading, Callable[[str], None]], pl.LazyFrame]

_READERS: dict[Format, Reader] = {
    "parquet": columnar.read_parquet,
    "ipc": columnar.read_ipc,
    "delimited": text.read_delimited,
    "ndjson": text.read_ndjson,
    "workbook": workbook.read_workbook,
}
_TYPED: tuple[Format, ...] = ("parquet", "ipc")


class Table(NamedTuple):
    frame: pl.LazyFrame | list[str]
    """The rows, or the paths that a cluster reads them from."""
    pos_label: object


def read_table(files: Sequence[Path], reading: Reading) -> Table:
    parts = []
    for path in files:
        file_format = format_of(path)
        with blaming(str(path)):
            parts.append(_read_file(path, file_format, reading))
    rows = pl.concat(_with_common_dtypes(parts, files, reading), how="vertical_relaxed")
    with blaming(described(files)):
        if rows.head(1).collect().is_empty():
            raise InputError("it has no data rows")
        if not {format_of(path) for path in files} & set(_TYPED):
            rows = _with_integer_segments(rows, reading)
        return Table(*with_binary_label(rows, reading))


def described(files: Sequence[Path], *, folders: bool = True) -> str:
    first = str(files[0]) if folders else files[0].name
    return first + (f" and {len(files) - 1:,} more" if len(files) > 1 else "")


def _read_file(path: Path, file_format: Format, reading: Reading) -> pl.LazyFrame:
    rows = _READERS[file_format](path, reading, lambda note: reading.note(f"{path}: {note}"))
    columns, comma = reading.columns, reading.decimal_comma
    texts = [name for name, dtype in rows.collect_schema().items() if dtype == pl.String]
    numbers = [name for name in texts if name in columns.numeric]
    segments = [name for name in texts if name in columns.slices and name not in numbers]
    for name in numbers:
        # Other formats have cells that are numbers already, and those print with a point.
        point = not comma or file_format != "delimited"
        cells.refuse_unreadable(rows, name, decimal_comma=comma, decimal_point=point)
    rows = rows.with_columns(
        *(cells.number(cs.by_name(name).as_expr(), decimal_comma=comma) for name in numbers),
        *(cells.segment(cs.by_name(name).as_expr()) for name in segments),
    )
    if file_format in _TYPED:
        return rows
    parsed = reading.scratch_file(".parquet")
    rows.sink_parquet(parsed, compression="lz4")
    return pl.scan_parquet(parsed, glob=False)


def _with_common_dtypes(
    parts: Sequence[pl.LazyFrame], files: Sequence[Path], reading: Reading
) -> list[pl.LazyFrame]:
    """Labels and segments that the files type differently are compared as text."""
    schemas = [part.collect_schema() for part in parts]
    as_text = []
    for name in reading.columns.names:
        file_of = {s[name]: file for s, file in zip(schemas, files, strict=True)}
        file_of.pop(pl.Null(), None)
        if len(file_of) < 2 or all(dtype.is_integer() for dtype in file_of):
            continue
        # As text, the float 1.0 would be another segment than the integer 1, and widened, a
        # Float32 score of 0.7 would miss a threshold of 0.7.
        if name != reading.columns.label and any(dtype.is_float() for dtype in file_of):
            kinds = " but ".join(f"{dtype} in {file}" for dtype, file in file_of.items())
            raise InputError(f"column {name!r} is {kinds}; save it with one type in every file")
        if name not in reading.columns.numeric:
            as_text.append(name)
    return [part.with_columns(cs.by_name(as_text).cast(pl.String)) for part in parts]


def _with_integer_segments(rows: pl.LazyFrame, reading: Reading) -> pl.LazyFrame:
    """Codes that read the same as integers become integers, so that 2 sorts before 10."""
    codes = (cs.by_name(reading.columns.slices) & cs.string()).as_expr()
    same = codes.cast(pl.Int64, strict=False).cast(pl.String).eq_missing(codes).all()
    whole = [column.name for column in rows.select(same).collect(engine="streaming") if column[0]]
    return rows.with_columns(cs.by_name(whole).cast(pl.Int64))
