"""How files are to be read."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Reading:
    from_command: bool = False
    """A command has no expressions to mend a column with, and no selectors. So names, labels and
    numbers are matched in typed files as they are in text, and only the named columns exist."""
    every_column: bool = False
    """Whether a command keeps the columns of a text file that it does not name."""
    separator: str | None = None
    encoding: str | None = None
    decimal_comma: bool = False
    sheet: str | None = None
    time_format: str | None = None
    memory_limit: int | None = None


# Only the command has reading options, and it words its own remedies.
READ_IT_YOURSELF = "read the file with Polars and pass the frame, or use `binm audit`"
