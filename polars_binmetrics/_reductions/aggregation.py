"""An aggregation: Polars groups the rows and adds up sums, and one callback finishes them all."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType

import numpy as np
import polars as pl

from polars_binmetrics._kernel.arrays import Floats, group_of, group_sums, offsets_of
from polars_binmetrics._kernel.cells import Cells
from polars_binmetrics._kernel.ranking import Sample
from polars_binmetrics._reductions.arithmetic import Sums
from polars_binmetrics._reductions.fitted import Fitted, fits_among
from polars_binmetrics._reductions.names import by_name, side_by_side
from polars_binmetrics._reductions.nested import Nested
from polars_binmetrics._reductions.samples import id_codes, sample_of
from polars_binmetrics._reductions.sums import Summed, Term
from polars_binmetrics._reductions.swept import Sweep, Swept
from polars_binmetrics._rows.binary import Rows
from polars_binmetrics._rows.guards import byte

Plan = Summed | Swept | Nested | Fitted

_NEGATIVE, _POSITIVE, _LEFT_OUT = range(3)


@dataclass(frozen=True, eq=False)
class Groups:
    """What the callback knows of the groups."""

    sums: dict[str, Floats]
    scores: Sequence[pl.Series]
    """The kept rows of each listed column, group after group."""
    samples: Sequence[Sample]
    carried: Sequence[pl.Series] = ()

    def cells(self, ids: pl.Series) -> Cells:
        offsets = self.samples[0].offsets
        count = len(offsets) - 1
        return Cells.of(group_of(offsets) if count > 1 else None, count, id_codes(ids))


def aggregation(
    rows: Rows,
    finish: Callable[[Groups], pl.Series],
    dtype: pl.DataType,
    *,
    totals: Mapping[str, pl.Expr] = MappingProxyType({}),
    listed: Sequence[pl.Expr] = (),
    carried: Sequence[pl.Expr] = (),
) -> pl.Expr:
    """Fails if the rows hold a bad value. With no `listed` scores, it streams.

    The columns `carried` are listed too, but never ranked.
    """
    guard = rows.guard
    if listed:
        # One byte a row tells its class or its problem, so the checks cost no pass of their own.
        state = pl.when(rows.kept & rows.positive).then(byte(_POSITIVE))
        states = guard.codes(state.when(rows.kept).then(byte(_NEGATIVE)).otherwise(byte(_LEFT_OUT)))
        columns = [*listed, *carried, *([] if rows.weight is None else [rows.weight])]
        # `when` also gives a literal the length of its group.
        inputs = [states.implode(), *(pl.when(rows.kept).then(c).implode() for c in columns)]
    else:
        inputs = [guard.codes().max()]
    sample_count = len(listed)

    def callback(fields: pl.Series) -> pl.Series:
        found = fields.struct.unnest().get_columns()
        codes, *lists = found[: len(inputs)]
        flat = _flat(codes) if sample_count else codes
        guard.raise_for(highest := flat.max())
        sums = {n: s.to_numpy() for n, s in zip(totals, found[len(inputs) :], strict=True)}
        groups = Groups(sums, (), ())
        if sample_count:
            offsets = offsets_of(codes.list.len().to_numpy())
            values = list(map(_flat, lists))
            if highest == _LEFT_OUT:
                kept = flat != _LEFT_OUT
                offsets = offsets_of(group_sums(kept.to_numpy(), offsets).astype(np.int64))
                flat, values = flat.filter(kept), [column.filter(kept) for column in values]
            weight = None if rows.weight is None else values.pop()
            scores, further = values[:sample_count], values[sample_count:]
            positive = flat.to_numpy().view(np.bool_)
            groups = Groups(
                sums, scores, [sample_of(s, positive, weight, offsets) for s in scores], further
            )
        with np.errstate(all="ignore"):
            return finish(groups)

    # Given lists and sums as separate inputs, Polars would call once for each group.
    fields = pl.struct(e.alias(str(i)) for i, e in enumerate([*inputs, *totals.values()]))
    return fields.map_batches(callback, dtype, is_elementwise=True)


def summary(
    rows: Rows, plans: Sequence[Plan], finish: Callable[[Sums], pl.Series], dtype: pl.DataType
) -> pl.Expr:
    """An aggregation of the plans' sums: shared where they can be, and with one sort of a group."""
    return summary_with_rows(rows, plans, lambda sums, _: finish(sums), dtype)


def summary_with_rows(
    rows: Rows,
    plans: Sequence[Plan],
    finish: Callable[[Sums, Groups], pl.Series],
    dtype: pl.DataType,
    carried: Sequence[pl.Expr] = (),
) -> pl.Expr:
    """`finish` also gets the groups, whose `carried` columns start with those given here."""
    swept = [plan for plan in plans if isinstance(plan, Swept)]
    nested = list({plan.key: plan for plan in plans if isinstance(plan, Nested)}.values())
    sweep, fits = Sweep(swept, rows.score.dtype), fits_among(plans)

    def from_sums(groups: Groups) -> pl.Series:
        threads = pl.thread_pool_size()
        parts = [groups.sums, sweep.sums(groups.samples[0], threads)] if swept else [groups.sums]
        inner = [plan.sums(groups.samples[0], threads) for plan in fits]
        for plan, ids in zip(nested, groups.carried[len(carried) :], strict=True):
            cells = groups.cells(ids)
            inner.append(plan.sums(cells, cells.ranked(groups.samples[0], threads), threads))
        return finish(side_by_side(*parts, *inner), groups)

    return aggregation(
        checked_for(rows, plans),
        from_sums,
        dtype,
        totals={name: term.total(rows) for name, term in terms_of(rows, plans).items()},
        listed=[rows.score.expr] if swept or nested or fits or carried else [],
        carried=[*carried, *(plan.by for plan in nested)],
    )


def checked_for(rows: Rows, plans: Iterable[Plan]) -> Rows:
    """The rows, with the checks that the plans need."""
    return rows.with_checks(check for plan in plans for check in plan.checks)


def terms_of(rows: Rows, plans: Iterable[object]) -> dict[str, Term]:
    """The terms of those plans that are `Summed`, each once."""
    terms = (item for plan in plans if isinstance(plan, Summed) for item in plan.terms.items())
    return by_name(terms, lambda one, two: str(one.per_row(rows)) == str(two.per_row(rows)))


def _flat(lists: pl.Series) -> pl.Series:
    return lists.explode(empty_as_null=False, keep_nulls=False)
