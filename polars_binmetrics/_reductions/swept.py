"""Sums of a term per distinct score. They need the rows in order, so the kernel adds them up."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from polars_binmetrics._kernel.arrays import Floats, Integers
from polars_binmetrics._kernel.cumulative import CumulativeCounts, ScoredCounts
from polars_binmetrics._kernel.ranking import Ranked, Sample
from polars_binmetrics._kernel.sweep import Needs, SweptCounts, sweep
from polars_binmetrics._reductions.arithmetic import Sums
from polars_binmetrics._reductions.names import by_name
from polars_binmetrics._rows.binary import Check

CLASS_TOTALS = {"tp": "positives", "fp": "negatives"}
_COMBINE: dict[str, np.ufunc] = {"sum": np.add, "max": np.fmax}


@dataclass(frozen=True)
class Binning:
    """Merges neighbouring steps: `index` must never fall as the score rises."""

    key: str
    index: Callable[[ScoredCounts, pl.DataType], Integers]
    """Is also told the score's dtype."""


@dataclass(frozen=True, eq=False)
class Swept:
    """A formula over per-step terms, summed or maximised over the steps.

    The formula also reads `positives` and `negatives`, the classes' whole weights, and the totals
    of `quantities`. A term is a module's function, or a `partial` of one, so that equal terms can
    be told. A step of no weight must leave its result as it is: the bootstrap makes such steps.
    """

    terms: Mapping[str, Callable[[CumulativeCounts], Floats]]
    formula: Callable[[Sums], Floats]
    combine: Literal["sum", "max"] = "sum"
    binning: Binning | None = None
    checks: tuple[Check, ...] = ()
    quantities: tuple[str, ...] = ()
    """These cumulative sums are read besides `tp` and `fp`."""
    over_positives: bool = False
    """Whether steps without a positive add nothing."""
    limits: tuple[float, float] | None = None
    """The result's range, where options narrow the catalogue's."""


class _StepTerm(NamedTuple):
    value: Callable[[CumulativeCounts], Floats]
    combine: str
    binning: str | None

    @property
    def identity(self) -> object:
        value = self.value
        call = (value.func, value.args, value.keywords) if isinstance(value, partial) else value
        return call, self.combine, self.binning


class Sweep:
    """Plans that share one sort of a score."""

    def __init__(self, plans: Sequence[Swept], dtype: pl.DataType) -> None:
        self._dtype = dtype
        terms = (
            (name, _StepTerm(term, plan.combine, plan.binning.key if plan.binning else None))
            for plan in plans
            for name, term in plan.terms.items()
        )
        self._terms = by_name(terms, lambda one, two: one.identity == two.identity)
        self.binnings = {plan.binning.key: plan.binning for plan in plans if plan.binning}
        quantities = tuple(
            dict.fromkeys([*CLASS_TOTALS, *(q for plan in plans for q in plan.quantities)])
        )
        self.needs = Needs(
            quantities,
            numbered=bool(self.binnings),
            only_positives=all(plan.over_positives for plan in plans),
            whole_groups=bool(self.binnings),
        )

    def sums(
        self,
        rows: Sample | Ranked,
        threads: int,
        visit: Callable[[SweptCounts], None] | None = None,
    ) -> dict[str, Floats]:
        """Return each group's sums for the plans. `visit` gets the same steps, rows numbered."""

        def read(steps: SweptCounts) -> tuple[Sums, Sums]:
            if visit is not None:
                visit(steps)
            return self.terms(steps), self.totals(steps)

        needs = self.needs if visit is None else replace(self.needs, numbered=True)
        return concat_sums(
            {**reduce(self.combined, (terms for terms, _ in block.results)), **block.results[0][1]}
            for block in sweep(rows, read, needs, threads)
        )

    def terms(self, steps: ScoredCounts) -> dict[str, Floats]:
        found = self.terms_of(steps, None)
        for key in self.binnings:
            found |= self.terms_of(self.binned(steps, key)[0], key)
        return found

    def binned(self, steps: ScoredCounts, binning: str) -> tuple[CumulativeCounts, Integers]:
        return steps.merged(self.binnings[binning].index(steps, self._dtype))

    def terms_of(self, steps: CumulativeCounts, binning: str | None) -> dict[str, Floats]:
        """Return the combined terms of the plans with this binning, given its bins as steps."""
        return {
            name: (steps.max if term.combine == "max" else steps.sum)(term.value(steps))
            for name, term in self._terms.items()
            if term.binning == binning
        }

    def totals(self, steps: CumulativeCounts) -> dict[str, Floats]:
        return self.named_totals(
            {quantity: steps.group_total(quantity) for quantity in self.needs.quantities}
        )

    def named_totals(self, totals: Sums) -> dict[str, Floats]:
        return {
            CLASS_TOTALS.get(quantity, quantity): totals[quantity]
            for quantity in self.needs.quantities
        }

    def combined(self, terms: Sums, further: Sums) -> Sums:
        """Combine the terms of two score ranges of the same groups."""
        return dict(terms) | {
            name: _COMBINE[self._terms[name].combine](terms[name], values)
            for name, values in further.items()
        }


def concat_sums(parts: Iterable[Sums]) -> dict[str, Floats]:
    """Concatenate the sums of several runs of groups."""
    listed = list(parts)
    if len(listed) == 1:
        return dict(listed[0])
    return {name: np.concatenate([part[name] for part in listed], axis=-1) for name in listed[0]}
