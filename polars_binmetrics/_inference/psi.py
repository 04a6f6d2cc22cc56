"""The population stability index, and a test of whether two sides fill score bins alike."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import inf
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_binmetrics._inference import design_effects
from polars_binmetrics._inference.clustered import ClusteredRows
from polars_binmetrics._inference.clusters import RowTerms
from polars_binmetrics._inference.contrasts import ReferenceGroups
from polars_binmetrics._inference.estimate import Estimate, Test, undefined
from polars_binmetrics._inference.evidence import Evidence
from polars_binmetrics._inference.level import ConfidenceLevel, DesignEffect
from polars_binmetrics._inference.method import Baseline, Gap, Method
from polars_binmetrics._inference.sampling import Sampling
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._metrics.entry import Entry
from polars_binmetrics._metrics.request import Request
from polars_binmetrics._reductions.arithmetic import Sums, fill_nan, mask_unless
from polars_binmetrics._reductions.sums import WEIGHT_SUM, Summed, Term, every_row
from polars_binmetrics._rows.binary import Rows

PSI = Entry(
    "psi",
    "probability",
    "How far the scores' distribution has moved from a reference's.",
    lambda: Summed(WEIGHT_SUM, lambda sums: undefined(sums["weight_sum"])),
    "none",
    high=inf,
    needs="rows",
    min_difference=0.1,
)
"""Not in the catalogue: it has no value without a reference."""

_SQUARES = "squared weights"
# A variance for each of these ways to number the bins stands for that of the whole histogram.
_PATTERNS = ("position", "distance from the middle", "alternation")


class Edge(NamedTuple):
    value: pl.Series
    """One score, in its own dtype."""
    opens_with_value: bool
    """Whether that score lies in the bin above."""

    def is_passed(self, rows: Rows) -> pl.Expr:
        value, score = pl.lit(self.value).first(), rows.score.expr
        return score >= value if self.opens_with_value else score > value


def stability_index(counts: Floats, reference: Floats) -> Floats:
    """Of observations by bin, along the last axis."""
    ours, theirs = ((c + 0.5) / (c + 0.5).sum(axis=-1, keepdims=True) for c in (counts, reference))
    index = ((ours - theirs) * np.log(ours / theirs)).sum(axis=-1)
    return mask_unless((counts.sum(axis=-1) > 0) & (reference.sum(axis=-1) > 0), index)


@dataclass(frozen=True, eq=False)
class Stability(Method):
    edges: Sequence[Edge] = ()
    pattern: str = _PATTERNS[0]

    name = "chi-square"

    @classmethod
    def of(cls, edges: Sequence[Edge], sampling: Sampling) -> Stability:
        def in_bin(rows: Rows, index: int) -> pl.Expr:
            above = [edge.is_passed(rows) for edge in edges[max(index - 1, 0) : index]]
            below = [~edge.is_passed(rows) for edge in edges[index : index + 1]]
            return pl.all_horizontal(*above, *below)

        terms = {f"bin {i}": Term(partial(in_bin, index=i), True) for i in range(len(edges) + 1)}
        terms |= WEIGHT_SUM | {_SQUARES: every_row(sampling.power(2))}
        plan = Summed(terms, lambda sums: undefined(sums["weight_sum"]))
        return cls(Request(PSI, PSI.name, plan), sampling, edges)

    def counts(self, sums: Sums) -> Floats:
        """Slices by bins. Sampling weights share out the slice's number of rows."""
        positives, negatives, _ = self.sizes.counts(sums)
        rows = (
            positives + negatives if self.sampling.has_unequal_observations else sums["weight_sum"]
        )
        return (self._shares(sums) * rows).T

    def gap(self, evidence: Evidence, others: ReferenceGroups, level: ConfidenceLevel) -> Gap:
        """Only a p-value. The smaller of two statistics, which overshoot in opposite cases.

        Pearson's does on a few rows in a rare bin, and the likelihood ratio's on empty bins.
        """
        from scipy.special import chdtrc, fdtrc, xlogy

        sides = evidence.sums, self._added(evidence, others)
        observed = np.array([self._shares(sums) * self._effective_size(sums) for sums in sides])
        in_bin, on_side = observed.sum(axis=0), observed.sum(axis=1, keepdims=True)
        expected = on_side * in_bin / on_side.sum(axis=0)
        pearson = np.nansum((observed - expected) ** 2 / expected, axis=(0, 1))
        ratio = 2 * np.nansum(xlogy(observed, observed / expected), axis=(0, 1))
        statistic = mask_unless((on_side > 0).all(axis=(0, 1)), np.minimum(pearson, ratio).clip(0))
        df = np.maximum((in_bin > 0).sum(axis=0) - 1, 1)
        p_value = chdtrc(df, statistic)
        if self._has_clusters(evidence):
            effect, clusters = self._strongest_dependence(evidence, others, sides)
            p_value = fdtrc(df, clusters, statistic / effect / df)
        is_small = self.sizes.too_small(sides[1], evidence.min_per_class)
        return Gap(np.zeros(len(p_value)), is_small, Test.none(p_value)._replace(p_value=p_value))

    def row_values(self, rows: Rows, rival: Baseline | None) -> Sequence[pl.Expr]:
        return [pl.sum_horizontal(edge.is_passed(rows) for edge in self.edges)]

    def row_terms(self, rows: ClusteredRows, *, paired: bool) -> RowTerms:
        return RowTerms(self._numbers[rows.values[0].astype(np.intp)], rows.weight)

    def _strongest_dependence(
        self, evidence: Evidence, others: ReferenceGroups, sides: Sequence[Sums]
    ) -> DesignEffect:
        effects, dfs = zip(
            *(
                design_effects.of_gap(method._contrast(evidence, others), *map(method._mean, sides))
                for method in (replace(self, pattern=pattern) for pattern in _PATTERNS)
            ),
            strict=True,
        )
        return DesignEffect(np.fmax(np.fmax.reduce(effects), 1.0), np.fmin.reduce(dfs))

    def _mean(self, sums: Sums) -> Estimate:
        shares, size = self._shares(sums), self._effective_size(sums)
        mean = self._numbers @ shares
        variance = (shares * (self._numbers[:, None] - mean) ** 2).sum(axis=0)
        return Estimate(mean, np.sqrt(variance / size), size)

    @property
    def _numbers(self) -> Floats:
        position = np.arange(len(self.edges) + 1.0)
        each = position, np.abs(position - position.mean()), position % 2
        return each[_PATTERNS.index(self.pattern)]

    def _shares(self, sums: Sums) -> Floats:
        weight_sums = np.array([sums[f"bin {index}"] for index in range(len(self.edges) + 1)])
        return fill_nan(weight_sums / sums["weight_sum"], 0.0)

    def _effective_size(self, sums: Sums) -> Floats:
        return fill_nan(sums["weight_sum"] / sums[_SQUARES] * sums["weight_sum"], 0.0)
