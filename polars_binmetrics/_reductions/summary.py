"""Running several plans together: shared sums, and at most one sort."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import polars as pl

from polars_binmetrics._reductions.binding import field, let, record
from polars_binmetrics._reductions.pairs import MISORDERED, misordered_by_search
from polars_binmetrics._reductions.steps import Swept
from polars_binmetrics._reductions.sums import Summed
from polars_binmetrics._reductions.sweep import swept_sums
from polars_binmetrics._rows.binary import Rows

Plan = Summed | Swept


def checked_for(rows: Rows, plans: Iterable[Plan]) -> Rows:
    """The rows, with the range check if any of the plans needs it."""
    remedy = next(filter(None, (plan.unit_interval_remedy for plan in plans)), None)
    return rows if remedy is None else rows.within_unit_interval(remedy)


def summary(rows: Rows, plans: Sequence[Plan]) -> pl.Expr:
    """An aggregation that gives a struct of every sum the plans' formulas read."""
    rows = checked_for(rows, plans)
    terms = {n: t for plan in plans if isinstance(plan, Summed) for n, t in plan.terms.items()}
    sums = {name: term.total(rows) for name, term in terms.items()}
    swept = [plan for plan in plans if isinstance(plan, Swept)]
    if not swept:
        return record(sums)
    ranked = _ranked_sums(rows, swept)
    if not sums:
        return ranked
    names = ("positives", "negatives", *(name for plan in swept for name in plan.terms))
    flat = {name: field("ranked").struct.field(name) for name in names}
    return let(record({"ranked": ranked, **sums}), record(flat | {n: field(n) for n in sums}))


def _ranked_sums(rows: Rows, plans: Sequence[Swept]) -> pl.Expr:
    only_pairs = all(plan.terms == MISORDERED for plan in plans)
    shortcut = misordered_by_search(rows) if only_pairs else None
    return swept_sums(rows, plans) if shortcut is None else shortcut
