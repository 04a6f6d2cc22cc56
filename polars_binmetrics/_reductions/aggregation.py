"""Running plans in an aggregation: Polars groups the rows, and one callback finishes them all."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence

import polars as pl

from polars_binmetrics._reductions.arithmetic import Sums
from polars_binmetrics._reductions.callbacks import over_groups
from polars_binmetrics._reductions.fitted import Fitted, fits_among
from polars_binmetrics._reductions.listing import Groups, listed
from polars_binmetrics._reductions.names import by_name, merge_sums
from polars_binmetrics._reductions.nested import Nested
from polars_binmetrics._reductions.sums import Summed, Term
from polars_binmetrics._reductions.swept import Sweep, Swept
from polars_binmetrics._rows.binary import Rows

Plan = Summed | Swept | Nested | Fitted


def streamed(
    rows: Rows,
    totals: Mapping[str, pl.Expr],
    finish: Callable[[Sums], pl.Series],
    dtype: pl.DataType,
) -> pl.Expr:
    """Finish Polars' own `totals`, and fail if the rows hold a bad value."""

    def callback(fields: list[pl.Series]) -> pl.Series:
        codes, *sums = fields
        rows.guard.raise_for(codes.max())
        return finish({name: found.to_numpy() for name, found in zip(totals, sums, strict=True)})

    return over_groups([rows.highest_code, *totals.values()], callback, dtype)


def summary(
    rows: Rows, plans: Sequence[Plan], finish: Callable[[Sums], pl.Series], dtype: pl.DataType
) -> pl.Expr:
    """Finish the plans' sums. It streams if they are all `Summed`, and else sorts at most once."""
    if not all(isinstance(plan, Summed) for plan in plans):
        return summary_with_rows(rows, plans, lambda sums, _: finish(sums), dtype)
    rows = checked_for(rows, plans)
    totals = {name: term.total(rows) for name, term in terms_of(rows, plans).items()}
    return streamed(rows, totals, finish, dtype)


def summary_with_rows(
    rows: Rows,
    plans: Sequence[Plan],
    finish: Callable[[Sums, Groups], pl.Series],
    dtype: pl.DataType,
    carried: Sequence[pl.Expr] = (),
) -> pl.Expr:
    """Finish the plans' sums from listed rows, which `finish` gets too.

    The groups' `carried` columns start with those given here.
    """
    swept = [plan for plan in plans if isinstance(plan, Swept)]
    nested = list({plan.key: plan for plan in plans if isinstance(plan, Nested)}.values())
    sweep, fits = Sweep(swept, rows.dtype), fits_among(plans)

    def from_sums(groups: Groups) -> pl.Series:
        threads = pl.thread_pool_size()
        parts = [groups.sums, sweep.sums(groups.samples[0], threads)] if swept else [groups.sums]
        inner = [plan.sums(groups.samples[0], threads) for plan in fits]
        for plan, ids in zip(nested, groups.carried[len(carried) :], strict=True):
            cells = groups.cells(ids)
            inner.append(plan.sums(cells, cells.ranked(groups.samples[0], threads), threads))
        return finish(merge_sums(*parts, *inner), groups)

    rows = checked_for(rows, plans)
    ids = [plan.by for plan in nested]
    terms = terms_of(rows, plans)
    return listed(rows, [rows.score.expr], from_sums, dtype, terms=terms, carried=[*carried, *ids])


def checked_for(rows: Rows, plans: Iterable[Plan]) -> Rows:
    """Return the rows, with the checks that the plans need."""
    return rows.with_checks(check for plan in plans for check in plan.checks)


def terms_of(rows: Rows, plans: Iterable[object]) -> dict[str, Term]:
    """Return the terms of those plans that are `Summed`, each once."""

    def are_equal(one: Term, two: Term) -> bool:
        return one == two or str(one.per_row(rows)) == str(two.per_row(rows))

    terms = (item for plan in plans if isinstance(plan, Summed) for item in plan.terms.items())
    return by_name(terms, are_equal)
