"""The errors that blame the input. Any other exception is a fault of this library.

Each keeps its cause apart from its remedy, which is worded for Python. A front end that needs
other words, such as the command, picks them by the error's class and facts.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import islice

import polars as pl

_PREFIX = "binm: "
MOST_LISTED = 10
_LONGEST_VALUE = 60


class InputError(Exception):
    """Keyword arguments become the attributes that a subclass declares.

    Polars rebuilds an error that leaves a callback from its message alone, so no fact is required.
    """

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


class TooManyClasses(InvalidInput):
    pass


class MissingWeightKind(InvalidInput):
    pass


class TooManySlices(InvalidInput):
    column: str


class TooManyCrosses(InvalidInput):
    pass


class NotInPieces(InvalidInput):
    """Work that needs all its rows at once was asked to keep to a limit, or to use a cluster."""


class NaNValues(BadValues):
    pass


class StrayLabels(BadValues):
    pass


class MissingThreshold(BadValues):
    """Scores that are not probabilities met the default threshold."""


def listed(values: Iterable[object]) -> str:
    """Quoted values for a message, cut short where they would flood it."""
    shown = [_shortened(repr(value)) for value in islice(values, MOST_LISTED + 1)]
    return ", ".join(shown[:MOST_LISTED]) + (", ..." if len(shown) > MOST_LISTED else "")


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE - 3]}..."
