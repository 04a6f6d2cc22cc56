"""Write `--output`, and check both output paths before any work is done."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from io import BytesIO
from pathlib import Path

import polars as pl
import polars.selectors as cs

from polars_binmetrics._atomic import check_target, replacing
from polars_binmetrics._errors import InvalidInput


def _write_csv(result: pl.DataFrame, file: BytesIO) -> None:
    # A spreadsheet runs a cell that starts like a formula; an apostrophe keeps it text.
    as_text = cs.string().str.replace(r"^(\s*[=+\-@]|[\t\r\n])", "'$1")
    result.drop("keys", strict=False).with_columns(as_text).write_csv(file)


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


def check_outputs(output: Path | None, html: Path | None, inputs: Sequence[str]) -> None:
    if output is not None and output.suffix.lower() not in _WRITERS:
        raise InvalidInput(f"--output {output}: the name must end in {', '.join(_WRITERS)}")
    if output is not None and html is not None and output.resolve() == html.resolve():
        raise InvalidInput(f"--output and --html both name {output}; give each its own file")
    for flag, path in (("--output", output), ("--html", html)):
        if path is not None:
            check_target(path)
            if path.exists() and any(os.path.exists(i) and path.samefile(i) for i in inputs):
                raise InvalidInput(f"{flag} {path} is an input file; choose another name")


def write_result(result: pl.DataFrame, path: Path) -> None:
    content = BytesIO()
    _WRITERS[path.suffix.lower()](result, content)
    with replacing(path) as draft:
        draft.write_bytes(content.getbuffer())
