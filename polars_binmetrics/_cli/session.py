"""Handle the notes, failures and termination of every command."""

from __future__ import annotations

import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import polars as pl
import typer

from polars_binmetrics._cli.errors import reported, worded
from polars_binmetrics._cli.terminal import note
from polars_binmetrics._errors import InputNote
from polars_binmetrics._source import remove_temporaries


@contextmanager
def reporting() -> Iterator[None]:
    """Print notes and errors, and set the exit status of an error.

    Left to itself, Python would exit with 1, which a pipeline reads as a failed requirement.
    """
    try:
        with _showing_notes():
            yield
    except (Exception, pl.exceptions.PanicException) as error:
        lines, status = reported(error)
        with suppress(OSError):
            for line in lines:
                note(line, "red")
        raise typer.Exit(status) from error


def clean_up_on_termination() -> None:
    def terminate(number: int, _frame: object) -> None:
        remove_temporaries()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    for name in ("SIGTERM", "SIGHUP"):
        # Windows has no SIGHUP, and nohup has it ignored.
        number = getattr(signal, name, None)
        if number is not None and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, terminate)


@contextmanager
def _showing_notes() -> Iterator[None]:
    shown = set()
    show_other = warnings.showwarning

    def show(message: Warning | str, *where: Any, **more: Any) -> None:
        if not isinstance(message, InputNote):
            show_other(message, *where, **more)
        elif (text := worded(message)) not in shown:
            shown.add(text)
            note(text, "yellow")

    with warnings.catch_warnings():
        warnings.simplefilter("always", InputNote)
        warnings.showwarning = show
        yield
