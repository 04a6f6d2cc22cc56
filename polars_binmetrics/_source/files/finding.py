"""Which files the paths stand for, and what format each is in."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path, PurePath
from typing import Literal
from urllib.request import url2pathname

import polars as pl

from polars_binmetrics._errors import ForbiddenFile, InputNote, MissingFile, UnreadableFile, listed
from polars_binmetrics._source.files import databricks
from polars_binmetrics._source.files.table_formats import (
    WEB,
    is_delta,
    refuse_parts_of_tables,
    refuse_table,
    refuse_table_at_url,
)

Format = Literal["parquet", "ipc", "delta", "delimited", "ndjson", "workbook"]

_FORMATS: dict[str, Format] = {
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".arrow", ".ipc", ".feather"), "ipc"),
    **dict.fromkeys((".csv", ".tsv", ".txt", ".csv.gz", ".tsv.gz"), "delimited"),
    **dict.fromkeys((".ndjson", ".jsonl", ".ndjson.gz", ".jsonl.gz"), "ndjson"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls"), "workbook"),
}
_LOCAL = re.compile(r"file://(localhost)?(?=/)")
_PARQUET_MAGIC = b"PAR1"


@dataclass(frozen=True)
class DataFile:
    location: str
    """An absolute path or a URL."""
    name: str
    """As the user would write it."""
    format: Format
    folder: str | None
    """The location of the folder that was given, if the file was found in one."""


def data_files(arguments: Sequence[str], base: Path) -> list[DataFile]:
    """Return each file once, however it was named or matched. Relative paths start at `base`."""
    arguments = list(map(_without_file_scheme, arguments))
    files: dict[object, DataFile] = {}
    for argument in _without_leftovers(arguments, base):
        for file in _at_url(argument) if is_url(argument) else _at_path(argument, base):
            files.setdefault(_identity(file.location), file)
    found = list(files.values())
    # One file that is named alone is meant, wherever it lies.
    if [file.name for file in found if file.format != "delta"] != [str(Path(arguments[0]))]:
        refuse_parts_of_tables(Path(f.location) for f in found if not is_url(f.location))
        found = _committed(found)
    return found


def is_url(location: str) -> bool:
    return "://" in location


def _without_file_scheme(argument: str) -> str:
    """Return a `file://` URL as its path, so that it is read as any local file or table is."""
    if not (scheme := _LOCAL.match(argument)):
        return argument
    # From Python 3.14, url2pathname would drop what follows a wildcard `?`, or a `#`.
    return url2pathname(argument[scheme.end() :].replace("?", "%3F").replace("#", "%23"))


def _committed(files: list[DataFile]) -> list[DataFile]:
    jobs = {databricks.job_of(file.location) for file in files if is_url(file.location)} - {None}
    if len(jobs) > 1:
        InputNote(
            f"the files come from {len(jobs):,} Databricks jobs, and under a URL those that were "
            "never committed or were overwritten cannot be told apart",
            "run VACUUM on the folder, or read a mounted copy",
        ).warn()
    stale = databricks.uncommitted(Path(f.location) for f in files if not is_url(f.location))
    if not stale:
        return files
    names = listed(file.name for file in files if Path(file.location) in stale)
    cause = "that Databricks did not commit, or has overwritten"
    if len(stale) == len(files):
        raise MissingFile(f"there are only files {cause}: {names}", "check that its job has ended")
    InputNote(f"passed over {len(stale):,} file(s) {cause}: {names}").warn()
    return [file for file in files if Path(file.location) not in stale]


def _without_leftovers(arguments: Sequence[str], base: Path) -> Sequence[str]:
    """Drop a writer's leftovers, which a shell also lists when it expands `folder/*`."""

    def is_marker(path: Path) -> bool:
        is_plain = os.path.isfile(base / path) and not _format_by_name(path.name)
        return _is_hidden(path.name) and (is_plain or path.name == "_delta_log")

    named = [argument for argument in arguments if not is_marker(Path(argument))]
    finished = [argument for argument in named if "_temporary" not in PurePath(argument).parts]
    if 0 < len(finished) < len(named):
        unfinished = listed(argument for argument in named if argument not in finished)
        InputNote(f"passed over a job's unfinished output: {unfinished}").warn()
    return finished or named or arguments


def _at_path(argument: str, base: Path) -> list[DataFile]:
    given = Path(argument)
    try:
        if os.path.exists(base / given):
            matches, folder = [given], str(base / given)
        else:
            found = sorted(glob.glob(str(given), root_dir=base, recursive=True))
            matches, folder = [Path(m) for m in found if not _passes_hidden(m, argument)], None
        if not matches:
            raise MissingFile(f"{argument}: no such file")
        paths = [path for match in matches for path in _walk(match, base, frozenset())]
        files = [DataFile(str(base / p), str(p), _format_of(p, base), folder) for p in paths]
    except PermissionError as error:
        raise ForbiddenFile(f"{error.filename}: {error.strerror}") from error
    if not files:
        raise MissingFile(f"{argument}: the folder holds no data files")
    return files


def _at_url(url: str) -> list[DataFile]:
    is_one_name = not (url.endswith("/") or glob.has_magic(url))
    if not is_one_name:
        refuse_table_at_url("/".join(takewhile(lambda p: not glob.has_magic(p), url.split("/"))))
    try:
        found = _listed_at(url)
    except FileNotFoundError:
        # Polars takes a URL for a folder only if it ends in a slash, and Spark's end in .parquet.
        if not is_one_name or url.startswith(WEB):
            raise
        return _at_url(f"{url}/")
    folder = None if glob.has_magic(url) else url
    shown = (file for file in found if not _passes_hidden(file, url))
    return [DataFile(file, file, "parquet", folder) for file in shown]


def _listed_at(url: str) -> list[str]:
    """Return the parquet files at a URL. Polars lists them, with its own credentials."""
    scan = pl.scan_parquet(
        url, hive_partitioning=False, hidden_file_prefix=("_", "."), include_file_paths="binm file"
    )
    try:
        return scan.select("binm file").unique().collect().to_series().sort().to_list()
    except pl.exceptions.PolarsError as error:
        if "expanded paths were empty" in str(error):
            raise MissingFile(f"{url.removesuffix('/')}: no such file") from error
        if "different file extensions" in str(error):
            cause = f"{url}: the folder holds files of several types"
            raise UnreadableFile(cause, "end the URL in /**/*.parquet") from error
        raise


def _walk(path: Path, base: Path, above: frozenset[object]) -> Iterator[Path]:
    location = base / path
    if not location.exists():
        raise MissingFile(f"{path}: no such file; the link is broken")
    if not location.is_dir() or is_delta(location):
        yield path
    elif (identity := _identity(str(location))) not in above:
        refuse_table(location)
        for name in sorted(os.listdir(location)):
            if not _is_hidden(name):
                yield from _walk(path / name, base, above | {identity})


def _is_hidden(name: str) -> bool:
    """Recognise Spark's `_SUCCESS`, `_temporary/` and `.crc`, Hadoop's markers, Excel's locks."""
    if name in (".", ".."):
        return False
    is_partition = name.startswith("_") and "=" in name
    return (name.startswith(("_", ".", "~$")) and not is_partition) or name.endswith("_$folder$")


def _passes_hidden(match: str, pattern: str) -> bool:
    """Return whether a wildcard stands for a hidden name that the pattern does not ask for."""
    parts = PurePath(pattern).parts
    fixed = len(list(takewhile(lambda part: not glob.has_magic(part), parts)))
    asked = [part for part in parts[fixed:] if _is_hidden(part)]
    hidden = filter(_is_hidden, PurePath(match).parts[fixed:])
    return any(not any(fnmatchcase(name, part) for part in asked) for name in hidden)


def _identity(location: str) -> object:
    if is_url(location):
        return location
    status = os.stat(location)
    # Some network file systems number no file.
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(location)


def _format_by_name(name: str) -> Format | None:
    return next((found for end, found in _FORMATS.items() if name.lower().endswith(end)), None)


def _format_of(path: Path, base: Path) -> Format:
    if (base / path).is_dir():
        return "delta"
    if found := _format_by_name(path.name):
        return found
    # Hive and Athena write parquet files without a suffix.
    if (base / path).is_file():
        with (base / path).open("rb") as file:
            if file.read(len(_PARQUET_MAGIC)) == _PARQUET_MAGIC:
                return "parquet"
    hint = "; if it has a JSON object on each line, rename it" if path.suffix == ".json" else ""
    raise UnreadableFile(
        f"{path}: unknown file type", f"the name must end in {', '.join(_FORMATS)}{hint}"
    )
