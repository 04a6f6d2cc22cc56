"""Writing `--output`, and checking both output paths before any work is done."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

import polars as pl
import polars.selectors as cs

from polars_binmetrics._cli.errors import InputError
from polars_binmetrics._report.atomic import check_target, replacing


def _write_csv(result: pl.DataFrame, path: Path) -> None:
    # A spreadsheet runs a cell that starts like a formula; an apostrophe keeps it text.
    as_text = cs.string().str.replace(r"^(\s*[=+\-@]|[\t\r\n])", "'$1")
    result.drop("keys", strict=False).with_columns(as_text).write_csv(path)


_WRITERS: dict[str, Callable[[pl.DataFrame, Path], object]] = {
    ".csv": _write_csv,
    ".json": pl.DataFrame.write_json,
    ".parquet": pl.DataFrame.write_parquet,
}


def check_outputs(output: Path | None, html: Path | None, inputs: Sequence[Path]) -> None:
    if output is not None and output.suffix.lower() not in _WRITERS:
        raise InputError(f"--output {output}: the name must end in {', '.join(_WRITERS)}")
    if output is not None and html is not None and output.resolve() == html.resolve():
        raise InputError(f"--output and --html both name {output}; give each its own file")
    for flag, path in (("--output", output), ("--html", html)):
        if path is not None:
            check_target(path)
            if path.exists() and any(map(path.samefile, inputs)):
                raise InputError(f"{flag} {path} is an input file; choose another name")


def write_result(result: pl.DataFrame, path: Path) -> None:
    with replacing(path) as draft:
        _WRITERS[path.suffix.lower()](result, draft)
