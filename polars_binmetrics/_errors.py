"""The errors that blame the input. Any other exception is a fault of this library.

Each keeps its cause apart from its remedy, which is worded for Python. A front end that needs
other words, such as the command, picks them by the error's class and facts.
"""

from __future__ import annotations

import inspect
import traceback
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice

import polars as pl

_PREFIX = "binm: "
MOST_LISTED = 10
_LONGEST_VALUE = 60
_held_notes: ContextVar[list[InputNote] | None] = ContextVar("held notes", default=None)


class InputError(Exception):
    """Keyword arguments become the attributes that a subclass declares.

    Polars rebuilds an error that leaves a callback from its message alone, so no fact is required.
    """

    subject = ""
    """The file or argument that `blaming` holds responsible."""

    def __init__(self, cause: str, remedy: str = "", **facts: object) -> None:
        self.cause, self.remedy = cause.removeprefix(_PREFIX), remedy
        vars(self).update(facts)
        super().__init__(_PREFIX + "; ".join(filter(None, (self.cause, remedy))))


class InvalidInput(InputError, ValueError):
    pass


class WrongType(InputError, TypeError):
    pass


class BadValues(InputError, pl.exceptions.InvalidOperationError):
    """Rows hold values that no metric can use."""


class InvalidOption(InvalidInput):
    option: str
    complaint: str

    @classmethod
    def of(cls, option: str, complaint: str, remedy: str = "") -> InvalidOption:
        return cls(f"{option} {complaint}", remedy, option=option, complaint=complaint)


class UnknownMetric(InvalidInput):
    pass


class DuplicateMetric(InvalidInput):
    pass


class MissingMetricOptions(WrongType):
    metric: str
    options: Sequence[str]


class UnnamedPositiveClass(WrongType):
    pass


class UnnamedClassInText(UnnamedPositiveClass, InvalidInput):
    pass


class UnknownClass(BadValues):
    values: Sequence[object] = ()


class EmptyLabel(InvalidInput):
    pass


class TooManyClasses(InvalidInput):
    pass


class MissingWeightKind(InvalidInput):
    pass


class TooManySlices(InvalidInput):
    column: str


class TooManyCrosses(InvalidInput):
    pass


class NotInPartitions(InvalidInput):
    """Work that needs all its rows at once was asked to keep to a limit, or to use a cluster."""

    has_values: bool = False
    """The values alone could be computed."""


class ClustersInPartitions(NotInPartitions):
    pass


class NaNValues(BadValues):
    pass


class NullIds(BadValues):
    pass


class StrayLabels(BadValues):
    pass


class MissingThreshold(BadValues):
    """Scores that are not probabilities met the default threshold."""


class MissingColumns(InvalidInput):
    pass


class RepeatedColumn(InvalidInput, pl.exceptions.DuplicateError):
    pass


class MissingFile(InputError, FileNotFoundError, ValueError):
    pass


class ForbiddenFile(InputError, PermissionError, ValueError):
    pass


class UnreadableFile(InvalidInput, pl.exceptions.ComputeError):
    complaint = ""

    @classmethod
    def of(cls, file: str, complaint: str, remedy: str = "") -> UnreadableFile:
        return cls(f"{file!r} {complaint}", remedy, subject=file, complaint=complaint)


class SchemasDiffer(InvalidInput, pl.exceptions.SchemaError):
    pass


class SourceChanged(InputError, RuntimeError):
    pass


class WrongEncoding(InvalidInput):
    pass


class UnsplittableText(InvalidInput):
    pass


class RaggedRow(InvalidInput):
    pass


class MissingHeaderNames(MissingColumns):
    """In a text file, where a wrong separator or encoding has the same effect."""


class CommaInNumber(InvalidInput):
    pass


class PointInNumber(InvalidInput):
    pass


class UnreadableTime(InvalidInput):
    pass


class MissingExtra(ImportError, ValueError):
    """Also a ValueError, as is every refusal of a file that is not parquet."""


class FailedWrite(OSError):
    """The input is not at fault. `errno` is the system's, where it is known."""

    def __str__(self) -> str:
        return _PREFIX + str(self.args[-1])


class MissingFolder(FailedWrite, FileNotFoundError):
    pass


class InputNote(UserWarning):
    """The result stands, but the input may not be what the user thinks."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        self.cause, self.remedy = cause.removeprefix(_PREFIX), remedy
        super().__init__(_PREFIX + "; ".join(filter(None, (self.cause, remedy))))

    @property
    def sentence(self) -> str:
        return f"{self.cause[0].upper()}{self.cause[1:]}."

    def warn(self) -> None:
        """Warn from the user's own line."""
        if (held := _held_notes.get()) is not None:
            held.append(self)
            return
        frames = [frame.f_globals for frame, _ in traceback.walk_stack(inspect.currentframe())]
        ours = [
            i for i, f in enumerate(frames) if f.get("__name__", "").startswith(f"{__package__}.")
        ]
        warnings.warn(self, stacklevel=ours[-1] + 2)


class MostlyTooSmall(InputNote):
    pass


class SeveralSheets(InputNote):
    pass


@contextmanager
def holding_notes() -> Iterator[list[InputNote]]:
    """Collect this thread's notes instead of warning: on a worker, nobody would see them."""
    notes: list[InputNote] = []
    token = _held_notes.set(notes)
    try:
        yield notes
    finally:
        _held_notes.reset(token)


@contextmanager
def blaming(subject: str) -> Iterator[None]:
    """Name a file or argument in the input errors of the block that name none yet."""
    try:
        yield
    except InputError as error:
        blamed(error, subject)
        raise


def blamed(error: InputError, subject: str) -> InputError:
    if not error.subject:
        error.subject = subject
        error.args = (f"{_PREFIX}{subject}: {str(error).removeprefix(_PREFIX)}",)
    return error


def listed(values: Iterable[object]) -> str:
    """Return quoted values for a message, cut short where they would flood it."""
    shown = [_shortened(repr(value)) for value in islice(values, MOST_LISTED + 1)]
    return ", ".join(shown[:MOST_LISTED]) + (", ..." if len(shown) > MOST_LISTED else "")


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE - 3]}..."
