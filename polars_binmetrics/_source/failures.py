"""The failures of Polars and the system, as errors that name the cause."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from polars_binmetrics._errors import (
    FailedWrite,
    ForbiddenFile,
    InputError,
    MissingFile,
    SchemasDiffer,
    SourceChanged,
    UnreadableFile,
)

# Polars has no classes for these, only its own terms.
_DAMAGED = ("File out of specification", "Invalid thrift", "out-of-spec", "parquet: ")
_DIFFERENT = ("data type mismatch for column", "did not find column", "extra column in file")
_SYSTEM_CODE = re.compile(r"\(os error (\d+)\)")


def source_changed() -> SourceChanged:
    return SourceChanged(
        "the source gave different rows when it was read again",
        "leave its files alone during the run, and give any sample or shuffle in the query a seed",
    )


def first_line(error: BaseException) -> str:
    """Return the cause alone: Polars and DuckDB go on to print query plans and their options."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


@contextmanager
def naming_read_failures() -> Iterator[None]:
    """Name the cause if a query fails on a damaged or lost file, which shows only as it runs."""
    try:
        yield
    except (InputError, FailedWrite):
        raise
    except FileNotFoundError as error:
        raise MissingFile(f"a source file is missing: {first_line(error)}") from error
    except PermissionError as error:
        raise ForbiddenFile(f"a source file may not be read: {first_line(error)}") from error
    except (pl.exceptions.PolarsError, OSError) as error:
        line = first_line(error)
        if any(phrase in line for phrase in _DAMAGED):
            raise UnreadableFile(f"a source file is truncated or corrupt: {line}") from error
        if any(phrase in line for phrase in _DIFFERENT):
            raise SchemasDiffer(f"the source files' schemas differ: {line}") from error
        raise


@contextmanager
def writing(target: object, remedy: str = "") -> Iterator[None]:
    """Name `target` and the system's reason if the block, which only writes, fails."""
    try:
        yield
    except (InputError, FailedWrite):
        raise
    except (OSError, pl.exceptions.ComputeError) as error:
        quoted = _SYSTEM_CODE.search(str(error))
        code = getattr(error, "errno", None) or (int(quoted[1]) if quoted else None)
        if code is None and not isinstance(error, OSError):
            raise
        reason = os.strerror(code) if code else first_line(error)
        message = "; ".join(filter(None, (f"cannot write {target}: {reason}", remedy)))
        raise FailedWrite(code, message) from error
