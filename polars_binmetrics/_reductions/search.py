"""A faster route for unweighted rows: sort each class, and look the positives up.

It serves plans whose terms are a sum, or a maximum, over the positives alone.
"""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from polars_binmetrics._reductions.binding import field, record
from polars_binmetrics._reductions.keys import order_key
from polars_binmetrics._reductions.ranked import listed
from polars_binmetrics._reductions.steps import Steps, Swept
from polars_binmetrics._rows.binary import Rows

_CLASSES = {"fp": pl.element().first().explode(), "tp": pl.element().last().explode()}


class _Positives(Steps):
    """Each positive row, seeing the totals at its score and only its own mass."""

    def __init__(self) -> None:
        self.fields: dict[str, pl.Expr] = {}

    def through(self, mass: str) -> pl.Expr:
        return self._outranking(mass, tied_too=True)

    def above(self, mass: str) -> pl.Expr:
        return self._outranking(mass, tied_too=False)

    def total(self, mass: str) -> pl.Expr:
        self.fields[mass] = _CLASSES[mass].len().cast(pl.Float64)
        return field(mass)

    def at(self, mass: str) -> float:
        assert mass == "tp"
        return 1.0

    def _outranking(self, mass: str, *, tied_too: bool) -> pl.Expr:
        name = f"{mass} {'below' if tied_too else 'not above'}"
        found = _CLASSES[mass].search_sorted(_CLASSES["tp"], side="left" if tied_too else "right")
        self.fields[name] = found.cast(pl.Float64)
        return self.total(mass) - field(name)


def can_search(rows: Rows, plans: Sequence[Swept]) -> bool:
    return rows.weight is None and all(plan.over_positives for plan in plans)


def searched_sums(rows: Rows, plans: Sequence[Swept]) -> pl.Expr:
    """What the sweep gives, except that `negatives` is null when there is no positive."""
    key = order_key(rows.score)
    negatives, positives = (
        listed(key, rows.kept & in_class).list.sort()
        for in_class in (~rows.positive, rows.positive)
    )

    steps = _Positives()
    sums = {"positives": steps.total("tp").first(), "negatives": steps.total("fp").first()}
    for plan in plans:
        sums |= plan.combined(steps)
    per_positive = pl.list(negatives, positives).list.eval(record(steps.fields))
    return per_positive.list.agg(record(sums))
