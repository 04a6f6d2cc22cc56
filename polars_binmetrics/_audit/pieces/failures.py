"""Errors of reading and spilling, in words that name the cause."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

# What Polars says, in its own terms, of a file that it cannot read with the others.
_DAMAGED = ("File out of specification", "Invalid thrift")
_DIFFERENT = ("data type mismatch for column", "did not find column", "extra column in file")


def source_changed() -> RuntimeError:
    return RuntimeError(
        "binm: the source gave different rows when it was read again; leave its files alone "
        "during the run, and give any sample or shuffle in the query a seed"
    )


@contextmanager
def naming_read_failures() -> Iterator[None]:
    try:
        yield
    except pl.exceptions.PolarsError as error:
        if any(phrase in str(error) for phrase in _DAMAGED):
            raise type(error)(f"binm: a source file is truncated or corrupt: {error}") from error
        if any(phrase in str(error) for phrase in _DIFFERENT):
            raise type(error)(f"binm: the source files' schemas differ: {error}") from error
        raise
