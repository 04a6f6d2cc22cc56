"""The ways to cut a slice column into bins."""

from __future__ import annotations

from dataclasses import dataclass
from decimal import Decimal


@dataclass(frozen=True)
class AtEdges:
    edges: tuple[Decimal, ...]
    """The edges ascend. A row on an edge is in the bin below it."""


@dataclass(frozen=True)
class AtQuantiles:
    bins: int


@dataclass(frozen=True)
class ByPeriod:
    every: str
    """A duration of whole seconds or more, such as `1mo`."""


BinRule = AtEdges | AtQuantiles | ByPeriod
