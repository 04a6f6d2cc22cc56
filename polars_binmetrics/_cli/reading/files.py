"""Which files the arguments stand for, and what format each is in."""

from __future__ import annotations

import glob
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from polars_binmetrics._cli.errors import InputError

Format = Literal["parquet", "ipc", "delimited", "ndjson", "workbook"]

_FORMATS: dict[str, Format] = {
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".arrow", ".ipc", ".feather"), "ipc"),
    **dict.fromkeys((".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz"), "delimited"),
    **dict.fromkeys((".ndjson", ".jsonl", ".ndjson.gz", ".jsonl.gz"), "ndjson"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls"), "workbook"),
}


def format_of(path: Path) -> Format:
    for suffix, file_format in _FORMATS.items():
        if path.name.lower().endswith(suffix):
            return file_format
    raise InputError(f"{path}: unknown file type; the name must end in {', '.join(_FORMATS)}")


def expanded(argument: str) -> list[Path]:
    """The files of a path, a glob or a folder."""
    literal = Path(argument).expanduser()
    if literal.exists():
        matches = [literal]
    else:
        matches = [Path(match) for match in sorted(glob.glob(str(literal), recursive=True))]
    if not matches:
        raise InputError(f"{argument}: no such file")
    files = [file for match in matches for file in _data_files(match, named=match == literal)]
    if not files:
        raise InputError(f"{argument}: the folder holds no data files")
    return files


def data_files(arguments: Sequence[str]) -> list[Path]:
    """Every file once: one that two arguments both match must not count twice."""
    by_target = {file.resolve(): file for argument in arguments for file in expanded(argument)}
    return list(by_target.values())


def _data_files(path: Path, *, named: bool) -> Iterator[Path]:
    # Spark and Hadoop leave `_SUCCESS`, `_temporary/` and `.crc` files beside the data.
    if not named and path.name.startswith(("_", ".")) and "=" not in path.name:
        return
    if path.is_dir():
        for child in sorted(path.iterdir()):
            yield from _data_files(child, named=False)
    else:
        yield path
