"""What the command wants from its files, and how it was told to read them."""

from __future__ import annotations

import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Columns:
    """Column names as the user typed them."""

    scores: tuple[str, ...]
    label: str
    slices: tuple[str, ...] = ()
    weight: str | None = None

    @property
    def numeric(self) -> list[str]:
        return list(dict.fromkeys([*self.scores, *([self.weight] if self.weight else [])]))

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.numeric, self.label, *self.slices]))


@dataclass(frozen=True)
class Reading:
    columns: Columns
    scratch: Path
    """A folder that outlives the audit. Text is parsed once into it, then scanned lazily."""
    note: Callable[[str], None]
    """Tells the user what was skipped."""
    pos_label: str | None = None
    separator: str | None = None
    encoding: str | None = None
    decimal_comma: bool = False
    sheet: str | None = None

    def scratch_file(self, suffix: str) -> Path:
        return self.scratch / f"{uuid.uuid4().hex}{suffix}"
