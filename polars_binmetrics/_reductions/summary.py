"""Running several plans together: shared sums, and at most one sort."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import polars as pl

from polars_binmetrics._reductions.binding import field, let, record
from polars_binmetrics._reductions.search import can_search, searched_sums
from polars_binmetrics._reductions.steps import Swept
from polars_binmetrics._reductions.sums import Summed
from polars_binmetrics._reductions.sweep import swept_sums
from polars_binmetrics._rows.binary import Rows

Plan = Summed | Swept


def checked_for(rows: Rows, plans: Iterable[Plan]) -> Rows:
    """The rows, with the checks that the plans need."""
    return rows.with_checks(check for plan in plans for check in plan.checks)


def summary(rows: Rows, plans: Sequence[Plan]) -> pl.Expr:
    """An aggregation that gives a struct of every sum the plans' formulas read."""
    return checked_for(rows, plans).checked(_sums(rows, plans))


def _sums(rows: Rows, plans: Sequence[Plan]) -> pl.Expr:
    terms = {n: t for plan in plans if isinstance(plan, Summed) for n, t in plan.terms.items()}
    sums = {name: term.total(rows) for name, term in terms.items()}
    swept = [plan for plan in plans if isinstance(plan, Swept)]
    if not swept:
        return record(sums)
    ranked = (searched_sums if can_search(rows, swept) else swept_sums)(rows, swept)
    if not sums:
        return ranked
    names = ("positives", "negatives", *(name for plan in swept for name in plan.terms))
    flat = {name: field("ranked").struct.field(name) for name in names}
    return let(record({"ranked": ranked, **sums}), record(flat | {n: field(n) for n in sums}))
