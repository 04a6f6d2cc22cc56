"""Bad input, as the command reports it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import polars as pl

REQUIREMENT_FAILED = 1
BAD_INPUT = 2

EXPECTED = (
    *(ValueError, TypeError, OSError, EOFError, ImportError, MemoryError),
    *(pl.exceptions.PolarsError, pl.exceptions.PanicException),
)

# The library's remedies are in Python; a user of the command needs them as flags.
_AS_FLAGS = {
    r"\b(pos_label|weight_kind|memory_limit)\b": lambda m: f"--{m[1].replace('_', '-')}",
    r"pass threshold": lambda m: "pass --threshold",
    r"binm\.catalog\(\)": lambda m: "`binm metrics`",
    r"binm\.metric\('(\w+)', (.*)\)": lambda m: f"--metric {m[1]}:{m[2].replace(' ', '')}",
    r"binm\.metric\(name, alias=\.\.\.\)": lambda m: "--metric NAME:alias=...",
    r"use fill_nan\(None\)": lambda m: "save them as nulls",
    r", for example with pl\.col\(.*\) for numbers": lambda m: "",
}


class InputError(ValueError):
    """A mistake in the files or flags. Its message names the cause and, if it can, the fix."""


@contextmanager
def blaming(source: str) -> Iterator[None]:
    """Put the name of a file or flag in front of whatever goes wrong with it."""
    try:
        yield
    except EXPECTED as error:
        raise InputError(f"{source}: {explained(error)}") from error


def explained(error: BaseException) -> str:
    """The cause alone: Polars and DuckDB go on to print query plans and their own options."""
    line = str(error).strip().partition("\n")[0] or type(error).__name__
    if isinstance(error, InputError) or "binm: " not in line:
        return line
    message = line.partition("binm: ")[2].removesuffix('"]')
    for pattern, flag in _AS_FLAGS.items():
        message = re.sub(rf"(?<!'){pattern}", flag, message)
    return message


def listed(values: Iterable[object], limit: int = 10) -> str:
    """Quoted values for a message, cut short where they would flood it."""
    shown = [_shortened(repr(value)) for value in values]
    return ", ".join(shown[:limit]) + (", ..." if len(shown) > limit else "")


def _shortened(text: str, width: int = 60) -> str:
    return text if len(text) <= width else f"{text[: width - 3]}..."
