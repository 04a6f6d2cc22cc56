"""A faster route for unweighted rows: sort each class, and look the positives up.

It serves plans whose terms are a sum, or a maximum, over the positives alone. With many small
groups each operation on a list costs more than the sorting, so there are as few as possible.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import polars as pl

from polars_binmetrics._reductions.binding import field, let, record
from polars_binmetrics._reductions.keys import order_key
from polars_binmetrics._reductions.pairs import MISORDERED
from polars_binmetrics._reductions.steps import Steps, Swept
from polars_binmetrics._rows.binary import Rows

# In a list of two lists: the negatives' keys, then the positives'.
_POSITION = {"fp": 0, "tp": 1}


def _keys(mass: str) -> pl.Expr:
    return (pl.element().last() if _POSITION[mass] else pl.element().first()).explode()


class _Positives(Steps):
    """Each positive row, seeing the totals at its score and only its own mass."""

    def __init__(self) -> None:
        self.fields: dict[str, pl.Expr] = {}

    def through(self, mass: str) -> pl.Expr:
        return self._outranking(mass, tied_too=True)

    def above(self, mass: str) -> pl.Expr:
        return self._outranking(mass, tied_too=False)

    def total(self, mass: str) -> pl.Expr:
        self.fields[mass] = pl.element().list.len().get(_POSITION[mass]).cast(pl.Float64)
        return field(mass)

    def at(self, mass: str) -> float:
        assert mass == "tp"
        return 1.0

    def _outranking(self, mass: str, *, tied_too: bool) -> pl.Expr:
        name = f"{mass} {'through' if tied_too else 'above'}"
        search = partial(_keys(mass).search_sorted, _keys("tp"), descending=True)
        self.fields[name] = search(side="right" if tied_too else "left").cast(pl.Float64)
        return field(name)


def can_search(rows: Rows, plans: Sequence[Swept]) -> bool:
    return rows.weight is None and all(plan.over_positives for plan in plans)


def searched_sums(rows: Rows, plans: Sequence[Swept]) -> pl.Expr:
    """What the sweep gives."""
    classes = {"negatives": rows.kept & ~rows.positive, "positives": rows.kept & rows.positive}
    sizes = {name: members.sum().cast(pl.Float64) for name, members in classes.items()}
    key = order_key(rows.score)
    negatives, positives = (
        pl.when(members)
        .then(key)
        .drop_nulls()
        .implode(maintain_order=False)
        .list.sort(descending=True)
        for members in classes.values()
    )
    if rows.score.dtype.is_float() and all(plan.terms == MISORDERED for plan in plans):
        found = _twice_misordered_pairs(negatives, positives)
        sums = {"misordered": field("found") / (2 * field("negatives"))}
    else:
        steps = _Positives()
        terms = {name: term for plan in plans for name, term in plan.combined(steps).items()}
        per_positive = pl.list(negatives, positives).list.eval(record(steps.fields))
        found = per_positive.list.agg(record(terms))
        sums = {name: field("found").struct.field(name) for name in terms}
    return let(record({"found": found, **sizes}), record(sums | {n: field(n) for n in sizes}))


def _twice_misordered_pairs(negatives: pl.Expr, positives: pl.Expr) -> pl.Expr:
    """The AUC's sum from one search.

    Looking up each key and the integer below it counts the negatives above, and above or tied.
    No float has the lowest key, so that integer always exists.
    """
    probes = positives.list.eval(pl.concat_arr(pl.element(), pl.element() - 1).explode())
    above = _keys("fp").search_sorted(_keys("tp"), side="left", descending=True)
    return pl.list(negatives, probes).list.agg(above.cast(pl.UInt64).sum())
