"""The population stability index, and a chi-squared test of homogeneity over its bins."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf

import numpy as np
import polars as pl

from polars_binmetrics._binning.edges import Edges
from polars_binmetrics._inference import design_effects, tails
from polars_binmetrics._inference.clustered import ClusteredRows
from polars_binmetrics._inference.clusters import RowTerms
from polars_binmetrics._inference.contrasts import ReferenceGroups
from polars_binmetrics._inference.critical_values import ConfidenceLevel, DesignEffect
from polars_binmetrics._inference.estimate import Estimate, Test, undefined
from polars_binmetrics._inference.evidence import Evidence
from polars_binmetrics._inference.method import Baseline, Gap, Method
from polars_binmetrics._inference.sampling import Sampling
from polars_binmetrics._kernel.arrays import Booleans, Floats
from polars_binmetrics._metrics.entry import Entry
from polars_binmetrics._metrics.request import Request
from polars_binmetrics._reductions.arithmetic import Sums, effective_size, fill_nan, mask_unless
from polars_binmetrics._reductions.sums import WEIGHT_SUM, Summed, Term, every_row
from polars_binmetrics._rows.binary import Rows
from polars_binmetrics._rows.elementwise import Values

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
"""It is not in the catalogue, since it has no value without a reference."""

PSI_BINS = 10
_SQUARES = "squared weights"
# The largest design effect of these contrasts of the bins stands for that of the whole histogram.
_CONTRASTS = ("position", "distance from the middle", "alternation")


def stability_index(counts: Floats, reference: Floats, is_used: Booleans | bool = True) -> Floats:
    """Compute the population stability index, which is Jeffreys' (1946) divergence.

    The counts have shape (..., bins), and each that `is_used` gets half an observation more.
    """
    padded = (c + 0.5 * is_used for c in (counts, reference))
    ours, theirs = (np.where(is_used, c / c.sum(axis=-1, keepdims=True), 1.0) for c in padded)
    index = ((ours - theirs) * np.log(ours / theirs)).sum(axis=-1)
    return mask_unless((counts.sum(axis=-1) > 0) & (reference.sum(axis=-1) > 0), index)


def homogeneity_p_value(observed: Floats, design_effect: DesignEffect | None = None) -> Floats:
    """Test whether two samples fill their bins alike, given counts of shape (2, n_bins, n_tests).

    The statistic is the smaller of Pearson's chi-squared and the likelihood-ratio G: Pearson's
    overshoots on a few rows in a rare bin, and G on empty bins. It is divided by any design effect
    and referred to F, after Rao and Scott (1984).
    """
    from scipy.special import xlogy

    in_bin, on_side = observed.sum(axis=0), observed.sum(axis=1, keepdims=True)
    expected = on_side * in_bin / on_side.sum(axis=0)
    pearson = np.nansum((observed - expected) ** 2 / expected, axis=(0, 1))
    ratio = 2 * np.nansum(xlogy(observed, observed / expected), axis=(0, 1))
    statistic = mask_unless((on_side > 0).all(axis=(0, 1)), np.minimum(pearson, ratio).clip(0))
    effect, df = design_effect or (1.0, np.inf)
    return tails.f_tail(statistic / effect, np.maximum((in_bin > 0).sum(axis=0) - 1, 1), df)


@dataclass(frozen=True, eq=False)
class PopulationStability(Method):
    """The test of whether a slice and its reference fill the score bins alike."""

    edges: Edges = field(kw_only=True)
    bin_contrast: str = _CONTRASTS[0]

    name = "chi-square"

    @classmethod
    def of(cls, edges: Edges, sampling: Sampling) -> PopulationStability:
        """Return the test for these bins, whose plan sums the weights in each bin."""

        def in_bin(rows: Rows, index: int) -> Values:
            return edges.holds(rows.score.expr, index)

        terms = {f"bin {i}": Term(partial(in_bin, index=i), True) for i in range(edges.n_bins)}
        terms |= WEIGHT_SUM | {_SQUARES: every_row(sampling.power(2))}
        plan = Summed(terms, lambda sums: undefined(sums["weight_sum"]))
        return cls(Request(PSI, PSI.name, plan), sampling, edges=edges)

    def counts(self, sums: Sums) -> Floats:
        """Return counts of shape (slices, bins). Sampling weights share out a slice's rows."""
        positives, negatives, _ = self.sizes.counts(sums)
        rows = (
            positives + negatives if self.sampling.has_unequal_observations else sums["weight_sum"]
        )
        return (self._shares(sums) * rows).T

    def gap(self, evidence: Evidence, others: ReferenceGroups, level: ConfidenceLevel) -> Gap:
        """Test homogeneity, under the design effect of clusters or else the level's.

        Only the p-value is defined.
        """
        sides = evidence.sums, self._added(evidence, others)
        observed = np.array([self._shares(sums) * self._effective_size(sums) for sums in sides])
        if self._has_clusters(evidence):
            level = level.under(self._largest_design_effect(evidence, others, sides))
        p_value = homogeneity_p_value(observed, level.design_effect)
        is_small = self.sizes.too_small(sides[1], evidence.min_per_class)
        return Gap(np.zeros(len(p_value)), is_small, Test.none(p_value)._replace(p_value=p_value))

    def on_link_scale(self, evidence: Evidence) -> Estimate:
        """Return the scores' mean position among the bins, which stands for their histogram."""
        return self._mean(evidence.sums)

    def row_values(self, rows: Rows, baseline: Baseline | None) -> Sequence[pl.Expr]:
        return [self.edges.number(rows.score.expr, null=0)]

    def row_terms(self, rows: ClusteredRows, *, paired: bool) -> RowTerms:
        """Linearise the bins' contrast for a cluster-robust variance: each row's coefficient."""
        return RowTerms(self._bin_scores[rows.values[0].astype(np.intp)], rows.weight)

    def _largest_design_effect(
        self, evidence: Evidence, others: ReferenceGroups, sides: Sequence[Sums]
    ) -> DesignEffect:
        """Return the largest design effect (Kish 1965) of the bins' contrasts, at least 1."""
        effects, dfs = zip(
            *(
                design_effects.of_gap(method._contrast(evidence, others), *map(method._mean, sides))
                for method in (
                    replace(self, bin_contrast=bin_contrast) for bin_contrast in _CONTRASTS
                )
            ),
            strict=True,
        )
        return DesignEffect(np.fmax(np.fmax.reduce(effects), 1.0), np.fmin.reduce(dfs))

    def _mean(self, sums: Sums) -> Estimate:
        """Estimate the contrast of the bins, with its multinomial standard error."""
        shares, size = self._shares(sums), self._effective_size(sums)
        mean = self._bin_scores @ shares
        variance = (shares * (self._bin_scores[:, None] - mean) ** 2).sum(axis=0)
        return Estimate(mean, np.sqrt(variance / size), size)

    @property
    def _bin_scores(self) -> Floats:
        """Return the contrast's coefficient for each bin, of shape (n_bins,)."""
        position = np.arange(self.edges.n_bins, dtype=np.float64)
        each = position, np.abs(position - position.mean()), position % 2
        return each[_CONTRASTS.index(self.bin_contrast)]

    def _shares(self, sums: Sums) -> Floats:
        """Return each bin's share of the weight, of shape (n_bins, n_slices)."""
        weight_sums = np.array([sums[f"bin {index}"] for index in range(self.edges.n_bins)])
        return fill_nan(weight_sums / sums["weight_sum"], 0.0)

    def _effective_size(self, sums: Sums) -> Floats:
        """Return Kish's (1965) effective sample size."""
        return fill_nan(effective_size(sums["weight_sum"], sums[_SQUARES]), 0.0)
