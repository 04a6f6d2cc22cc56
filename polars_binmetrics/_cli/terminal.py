"""Print to the terminal. Users' text is never markup, and its control characters are spelt out."""

from __future__ import annotations

import os
import sys
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from polars_binmetrics._source import writing

_PIPED_WIDTH = 10_000
_GUTTER = 3


class _Console(Console):
    def print(self, *objects: Any, **options: Any) -> None:
        with writing("the standard error" if self.stderr else "the standard output"):
            super().print(*objects, **options)

    def on_broken_pipe(self) -> None:
        # Rich would exit with 1, which here means that a requirement failed.
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


def visible(text: str) -> str:
    """Spell out anything in `text` that could move the cursor, recolour or reorder the screen."""
    hidden = ("Cc", "Cf", "Cs", "Zl", "Zp")
    spelt = "".join(ascii(c)[1:-1] if unicodedata.category(c) in hidden else c for c in text)
    encoding = sys.stdout.encoding or "utf-8"
    return spelt.encode(encoding, "backslashreplace").decode(encoding)


def say(message: str = "", style: str = "") -> None:
    """Print a line of the result on stdout."""
    _Console().print(Text(visible(message), style), soft_wrap=True)


def note(message: str, style: str = "dim") -> None:
    """Print progress, a warning or an error on stderr."""
    _Console(stderr=True).print(Text(visible(message), style), soft_wrap=True)


def print_table(labels: Mapping[str, Sequence[str]], numbers: Mapping[str, Sequence[str]]) -> None:
    """Print `labels`, then `numbers`, in as many tables as keep every number whole."""
    console = _Console()
    if not console.is_terminal:
        console.width = _PIPED_WIDTH
    label_width = min(sum(_width(*column) for column in labels.items()), console.width // 2)
    for names in _fitting(numbers, console.width - label_width):
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for name in labels:
            table.add_column(Text(visible(name)), overflow="fold")
        for name in names:
            table.add_column(Text(visible(name)), justify="right", no_wrap=True)
        for cells in zip(*labels.values(), *(numbers[name] for name in names), strict=True):
            table.add_row(*(Text(visible(cell)) for cell in cells))
        console.print(table)
        console.print()


def _width(name: str, cells: Sequence[str]) -> int:
    return max(cell_len(visible(text)) for text in (name, *cells)) + _GUTTER


def _fitting(columns: Mapping[str, Sequence[str]], room: int) -> Iterator[list[str]]:
    names: list[str] = []
    used = 0
    for name, cells in columns.items():
        width = _width(name, cells)
        if names and used + width > room:
            yield names
            names, used = [], 0
        names.append(name)
        used += width
    yield names
