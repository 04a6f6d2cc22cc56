"""Write a table, and check output paths before any work is done."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from io import BytesIO
from itertools import combinations
from pathlib import Path

import polars as pl
import polars.selectors as cs

from polars_binmetrics._atomic import check_target, replacing
from polars_binmetrics._errors import InvalidInput

FORMULA_START = r"(?:\s*[=+\-@]|[\t\r\n])"


def spreadsheet_safe(*, keeps_numbers: bool = False) -> pl.Expr:
    """Put an apostrophe before text that starts like a formula, which a spreadsheet would run."""
    text = cs.string(include_categorical=True) | cs.enum()
    cells = text.cast(pl.String)
    is_number = cells.str.contains(r"^\s*[+-][\d\s.,]*([eE][+-]?\d+)?%?$") & keeps_numbers
    return pl.when(is_number).then(cells).otherwise(cells.str.replace(f"^({FORMULA_START})", "'$1"))


def _write_csv(result: pl.DataFrame, file: BytesIO) -> None:
    result.drop("keys", strict=False).with_columns(spreadsheet_safe()).write_csv(file)


def _write_json(result: pl.DataFrame, file: BytesIO) -> None:
    if "keys" in result.columns:
        keys = result["keys"].struct.unnest().with_columns(cs.binary().bin.encode("hex"))
        result = result.with_columns(keys=keys.to_struct())
    result.write_json(file)


_WRITERS: dict[str, Callable[[pl.DataFrame, BytesIO], object]] = {
    ".csv": _write_csv,
    ".json": _write_json,
    ".parquet": pl.DataFrame.write_parquet,
}


def check_outputs(outputs: Mapping[str, Path], inputs: Sequence[str]) -> None:
    """Check the paths, by flag. All but `--html` are tables."""
    for (flag, path), (other_flag, other) in combinations(outputs.items(), 2):
        if path.resolve() == other.resolve():
            raise InvalidInput(f"{flag} and {other_flag} both name {path}; give each its own file")
    for flag, path in outputs.items():
        check_output(flag, path, inputs, () if flag == "--html" else list(_WRITERS))


def check_suffix(flag: str, path: Path, suffixes: Sequence[str] = tuple(_WRITERS)) -> None:
    if suffixes and path.suffix.lower() not in suffixes:
        raise InvalidInput(f"{flag} {path}: the name must end in {', '.join(suffixes)}")


def check_output(
    flag: str, path: Path, inputs: Sequence[str], suffixes: Sequence[str] = ()
) -> None:
    check_suffix(flag, path, suffixes)
    check_target(path)
    if path.exists() and any(os.path.exists(i) and path.samefile(i) for i in inputs):
        raise InvalidInput(f"{flag} {path} is an input file; choose another name")


def write_result(result: pl.DataFrame, path: Path) -> None:
    content = BytesIO()
    _WRITERS[path.suffix.lower()](result, content)
    with replacing(path) as draft:
        draft.write_bytes(content.getbuffer())
