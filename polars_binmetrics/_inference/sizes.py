"""Sample sizes: how many observations stand behind a value, and whether they are enough."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_binmetrics._inference.sampling import Sampling
from polars_binmetrics._kernel.arrays import Booleans, Floats
from polars_binmetrics._kernel.logistic import has_logit
from polars_binmetrics._metrics.entry import Needs
from polars_binmetrics._metrics.request import Request
from polars_binmetrics._reductions.arithmetic import Sums
from polars_binmetrics._reductions.fitted import Fitted
from polars_binmetrics._reductions.sums import (
    NEGATIVE_WEIGHT_SUM,
    POSITIVE_WEIGHT_SUM,
    Summed,
    Term,
)
from polars_binmetrics._rows.binary import Rows

CLUSTERS = "clusters"


@dataclass(frozen=True)
class _LeftOut(Term):
    """Counts the rows that are not kept, or not usable. One without a weight counts once."""

    def per_row(self, rows: Rows) -> pl.Expr:
        left_out: pl.Expr = ~(rows.kept & self.value(rows))
        if rows.weight is None or not self.weight_power:
            return left_out
        return pl.when(left_out).then(rows.weight.fill_null(1.0))


@dataclass(frozen=True)
class Usable:
    """The kept rows that a metric can use. Its repr is equal for metrics that use the same."""

    suffix: str
    holds: Callable[[Rows], pl.Expr] = field(repr=False)

    @classmethod
    def of(cls, request: Request) -> Usable:
        if isinstance(request.plan, Fitted):
            return cls(" with a logit", lambda rows: has_logit(rows.probability))
        if request.threshold is not None and isinstance(cut := request.threshold.value, pl.Expr):
            return cls(f"@{request.threshold.key}", lambda _rows: cut.is_not_null())
        return cls("", _all_rows)


def _all_rows(_rows: Rows) -> pl.Expr:
    return pl.lit(True)


class RowCounts(NamedTuple):
    positives: Floats
    negatives: Floats
    left_out: Floats


@dataclass(frozen=True, eq=False)
class Sizes:
    """The counts of one metric's rows. Frequency weights count as the rows they stand for."""

    plan: Summed
    needs: Needs
    usable: Usable
    is_clustered: bool

    @classmethod
    def of(cls, request: Request, sampling: Sampling) -> Sizes:
        usable = Usable.of(request)
        holds, suffix, power = usable.holds, usable.suffix, int(sampling.repeats_rows)

        def usable_rows(of_class: Term) -> Term:
            if holds is _all_rows:
                return replace(of_class, weight_power=power)
            return Term(lambda rows: of_class.value(rows) & holds(rows), True, power)

        terms = {
            f"positive rows{suffix}": usable_rows(POSITIVE_WEIGHT_SUM["positive_weight_sum"]),
            f"negative rows{suffix}": usable_rows(NEGATIVE_WEIGHT_SUM["negative_weight_sum"]),
            f"rows left out{suffix}": _LeftOut(holds, True, power),
        }
        return cls(
            Summed(terms, lambda sums: [sums[name] for name in terms]),
            request.entry.needs,
            usable,
            sampling.is_clustered,
        )

    def counts(self, sums: Sums) -> RowCounts:
        return RowCounts(*self.plan.formula(sums))

    def rows(self, sums: Sums) -> Floats:
        positives, negatives, _ = self.counts(sums)
        return positives + negatives

    def cluster_kinds(self, rows: Rows) -> dict[str, pl.Expr]:
        """Return a mask for each kind of row whose clusters are counted."""
        classes = {"positive clusters": rows.positive, "negative clusters": ~rows.positive}
        kinds = classes | {CLUSTERS: rows.present}
        return {name: holds & self.usable.holds(rows) for name, holds in kinds.items()}

    def too_small(self, sums: Sums, min_per_class: int) -> Booleans:
        """Mark the slices with too few observations, or clusters, of a class that is needed."""
        positives, negatives, _ = self.counts(sums)
        rows = positives + negatives
        if self.is_clustered:
            positives, negatives, rows = (
                sums[n] for n in ("positive clusters", "negative clusters", CLUSTERS)
            )
        return (
            self._needed(positives, negatives, rows, np.minimum(positives, negatives))
            < min_per_class
        )

    def information(self, sums: Sums) -> Floats:
        """Return the count to which the metric's variance is roughly inverse.

        That is PN / (P + N) if it needs both classes, and otherwise the rows that it needs.
        """
        positives, negatives, _ = self.counts(sums)
        rows = positives + negatives
        return self._needed(positives, negatives, rows, positives * negatives / rows)

    def _needed(self, positives: Floats, negatives: Floats, rows: Floats, both: Floats) -> Floats:
        counts = {"both": both, "positives": positives, "negatives": negatives, "rows": rows}
        return counts[self.needs]
