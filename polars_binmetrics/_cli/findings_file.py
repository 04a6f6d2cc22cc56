"""Write `--findings`, and read such a file for `--accept`. docs/cli.md describes its columns."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import polars as pl

from polars_binmetrics._cli.filters import RowFilter
from polars_binmetrics._cli.outputs import FORMULA_START, check_suffix, write_result
from polars_binmetrics._diagnosis.findings import Diagnosis, Kind
from polars_binmetrics._errors import InputError, InputNote, InvalidInput, blaming, listed
from polars_binmetrics._source import Reading, Scratch, refuse_missing
from polars_binmetrics._source.columns import position_of, respelt
from polars_binmetrics._source.failures import first_line
from polars_binmetrics._source.files.finding import DataFile
from polars_binmetrics._source.text import cells
from polars_binmetrics._source.text.parsing import parse

_REQUIRED = ("model", "kind", "where", "harm")
_READ = (*_REQUIRED, "metric", "value", "reference_value", "class")
_NUMBERS = ("harm", "value", "reference_value")


@dataclass(frozen=True, eq=False)
class AcceptedFault:
    subject: str
    """This names its file and row in an error."""
    model: str
    """It has no padding."""
    kind: Kind
    where: RowFilter
    harm: float
    metric: str | None
    value: float | None
    reference_value: float | None
    class_name: str | None


def write_findings(diagnosis: Diagnosis, path: Path) -> None:
    faults, where = diagnosis.faults, pl.col("where")
    table = diagnosis.table.with_columns(
        where=pl.Series([fault.where for fault in faults], dtype=pl.String),
        harm=pl.Series([fault.harm for fault in faults], dtype=pl.Float64),
    )
    if path.suffix.lower() == ".csv":
        table = table.with_columns(
            # In brackets it needs no apostrophe, and so stays SQL.
            pl.when(where.str.contains("^['-]"))
            .then("(" + where + ")")
            .otherwise(where)
            .alias("where"),
            # A name that looks guarded already is guarded again, so that reading can undo it.
            pl.col("^(model|class)$").str.replace(f"^('+{FORMULA_START})", "'$1"),
        )
    write_result(table, path)
    for fault in faults:
        if fault.where is None:
            InputNote(
                f"the fault in {fault.place.label} has no where, since SQL cannot express it",
                "to accept it, store that column as text and under a plain name",
            ).warn()


def read_accepted(path: Path) -> list[AcceptedFault]:
    """Return the faults that a file accepts. Columns other than those in use are ignored."""
    check_suffix("--accept", path)
    with blaming(f"--accept {path}"):
        try:
            table = _READERS[path.suffix.lower()](path)
        except (
            InputError,
            OSError,
            ValueError,
            RecursionError,
            pl.exceptions.PolarsError,
        ) as error:
            # The readers' own remedies are flags for the audited files, which do not apply here.
            cause = getattr(error, "cause", None) or getattr(error, "strerror", None)
            raise InvalidInput(
                f"it cannot be read as findings: {cause or first_line(error)}",
                "use a file as --findings wrote it, in UTF-8",
            ) from error
    absent = {name: pl.lit(None, pl.String) for name in _READ if name not in table.columns}
    # These numbers have no thousands, so a comma can only be a spreadsheet's decimal mark.
    numbers = {name: cells.amount(pl.col(name), decimal_comma=True) for name in _NUMBERS}
    typed = {f"typed {name}": pl.col(name) for name in _NUMBERS}
    rows = table.with_columns(**absent).with_columns(**numbers, **typed).to_dicts()
    return [_fault(row, f"--accept {path}, fault {at:,}") for at, row in enumerate(rows, 1)]


def _fault(row: Mapping[str, Any], subject: str) -> AcceptedFault:
    with blaming(subject):
        for name in ("model", "kind", "where"):
            if not (row[name] or "").strip():
                raise InvalidInput(f"it has no {name}", "fill that cell, or remove the row")
        kind, harm = row["kind"].strip().lower(), row["harm"]
        if kind not in get_args(Kind):
            raise InvalidInput(f"its kind {listed([kind])} is none of {listed(get_args(Kind))}")
        if harm is None or not 0 <= harm <= 1:
            typed = listed([row["typed harm"] or ""])
            raise InvalidInput(f"its harm {typed} is not a share from 0 to 1")
        for name in _NUMBERS:
            cell = (row[f"typed {name}"] or "").strip()
            if row[name] is None and cell.lower() not in cells.MISSING:
                raise InvalidInput(f"its {name} {listed([cell])} is not a number")
        where, metric = RowFilter.parse(row["where"]), row["metric"] and row["metric"].strip()
    figures = metric, row["value"], row["reference_value"]
    return AcceptedFault(
        subject,
        row["model"].strip(),
        kind,
        where,
        harm,
        *figures,
        (row["class"] or "").strip() or None,
    )


def _read_csv(path: Path) -> pl.DataFrame:
    file = DataFile(str(path.absolute()), str(path), "delimited", None)
    reading, scratch = Reading(from_command=True, every_column=True), Scratch()
    parsed = parse(file, _REQUIRED, [], reading, scratch)
    table = _in_use(pl.read_parquet(parsed.location, glob=False), parsed.header)
    model = pl.col("^(model|class)$").str.strip_chars_start()
    return table.with_columns(model.str.replace(f"^'('*{FORMULA_START})", "$1"))


def _read_json(path: Path) -> pl.DataFrame:
    records = json.loads(path.read_bytes())
    if not isinstance(records, list) or not all(isinstance(row, dict) for row in records):
        raise InvalidInput("it is no list of objects")
    # An empty list is how JSON holds a table without rows.
    header = list(dict.fromkeys(name for row in records for name in row)) if records else _READ
    texts = {name: [_text(row.get(name)) for row in records] for name in header}
    return _in_use(pl.DataFrame(texts, dict.fromkeys(header, pl.String)), header)


def _read_parquet(path: Path) -> pl.DataFrame:
    table = pl.read_parquet(path.read_bytes())
    return _in_use(table, table.columns)


def _text(value: object) -> str | None:
    return None if value is None else str(value)


def _in_use(table: pl.DataFrame, header: Sequence[str]) -> pl.DataFrame:
    names = respelt([name.strip().replace(" ", "_") for name in header], _READ)
    refuse_missing(_REQUIRED, names)
    positions = {name: position_of(name, names) for name in _READ if name in names}
    return table.select(pl.nth(at).cast(pl.String).alias(name) for name, at in positions.items())


_READERS = {".csv": _read_csv, ".json": _read_json, ".parquet": _read_parquet}
