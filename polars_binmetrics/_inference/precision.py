"""Average precision's errors: the delta method in a slice of many positives, else the bootstrap.

The delta method gives the standard error and the bias that the bootstrap tends to, so the two share
their intervals and tests, and one slicing may hold slices of both kinds.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from polars_binmetrics._inference.bootstrap import Bootstrap
from polars_binmetrics._inference.clustered import ClusteredRows
from polars_binmetrics._inference.clusters import RowTerms, Variance
from polars_binmetrics._inference.contrasts import ReferenceGroups
from polars_binmetrics._inference.estimate import is_representable, undefined
from polars_binmetrics._inference.evidence import Evidence
from polars_binmetrics._inference.method import Baseline, Side
from polars_binmetrics._inference.precision_influence import influences, variance_and_bias
from polars_binmetrics._inference.resampling import ROUNDING
from polars_binmetrics._kernel.arrays import Booleans, Floats, Integers
from polars_binmetrics._kernel.threads import in_parallel
from polars_binmetrics._reductions.aggregation import Plan
from polars_binmetrics._reductions.arithmetic import fill_nan, mask_unless
from polars_binmetrics._reductions.sums import Summed, Term

MANY_POSITIVES = 100

_SQUARES = {
    "positives' squared weights": Term(lambda rows: rows.positive, True, 2),
    "negatives' squared weights": Term(lambda rows: ~rows.positive, True, 2),
}
_SQUARED_WEIGHTS = Summed(_SQUARES, lambda sums: [sums[name] for name in _SQUARES])


class DeltaOrBootstrap(Bootstrap):
    def interval_plans(self) -> Sequence[Plan]:
        return [self.request.plan, *self._weight_plans]

    def paired_plans(self, rival: Baseline) -> Sequence[Plan]:
        return self._weight_plans

    def interval_names(self, evidence: Evidence) -> pl.Expr:
        has_many = pl.lit(pl.Series(self._has_many(evidence)))
        return pl.when(has_many).then(pl.lit("delta")).otherwise(pl.lit(self.name))

    def row_terms(self, rows: ClusteredRows, *, paired: bool) -> RowTerms:
        """The influences, as a mean over rows in which the classes share a slice's weight equally.

        Unlike the AUC's, they are not centred within each class: the share of positives matters.
        """
        influence = influences(rows.by_slice(0), rows.threads)
        if paired:
            influence -= influences(rows.by_slice(1), rows.threads)
        slices = rows.cells.group.take(rows.cells.of_row)
        classes = 2 * slices + rows.positive
        weight_sums = np.bincount(classes, rows.weight, 2 * rows.cells.groups).reshape(-1, 2)
        # A slice without positives has no value, and so no part in the other slices' rest.
        each = (
            weight_sums.sum(axis=1)
            / np.count_nonzero(weight_sums, axis=1)
            * (weight_sums[:, 1] > 0)
        )
        factor = np.where(weight_sums > 0, each[:, np.newaxis] / weight_sums, 0.0).take(classes)
        value = fill_nan(influence / factor * weight_sums.sum(axis=1).take(slices), 0.0)
        return RowTerms(value, rows.weighted(factor))

    @property
    def _weight_plans(self) -> list[Plan]:
        return [_SQUARED_WEIGHTS] if self.sampling.has_unequal_observations else []

    def _has_many(self, evidence: Evidence) -> Booleans:
        """Sampling weights count the positives in units of the heavier class's typical weight.

        Where one negative outweighs many positives, the precision is far from linear in it.
        """
        sums = evidence.sums
        if not self.sampling.has_unequal_observations:
            return self.sizes.counts(sums).positives >= MANY_POSITIVES
        ours, theirs = _SQUARED_WEIGHTS.formula(sums)
        typical = np.fmax(ours / sums["positives"], theirs / sums["negatives"])
        count = mask_unless(is_representable(ours + theirs), sums["positives"] / typical)
        return np.asarray(count.round(6) >= MANY_POSITIVES)

    def _own_spread(
        self, evidence: Evidence, wanted: Booleans, rival: Baseline | None = None
    ) -> Floats:
        has_many = self._has_many(evidence)
        resampled = super()._own_spread(evidence, wanted & ~has_many, rival)
        if not (by_delta := wanted & has_many).any():
            return resampled
        variance, bias = self._of_independent_rows(evidence, by_delta, rival)
        if evidence.rows.cluster is not None:
            # One cluster cannot show how its class varies.
            is_seen = ~self.sizes.too_small(evidence.sums, min_per_class=2)
            variance = mask_unless(is_seen, _as_resampled(self._variance(evidence, rival)))
        se, mean = np.sqrt(variance), self.request.value(evidence.sums) + bias
        return np.where(by_delta, [np.where(se < ROUNDING, 0.0, se), mean], resampled)

    def _joint_spreads(
        self, evidence: Evidence, wanted: Booleans, own: Side, others: ReferenceGroups
    ) -> Floats:
        """Beside a slice of many positives, the influences give what clusters the sides share."""
        by_delta = wanted & evidence.in_whole_slicings(self._has_many(evidence))
        resampled = super()._joint_spreads(evidence, wanted & ~by_delta, own, others)
        if not by_delta.any():
            return resampled
        se, mean = self._own_spread(replace(evidence, advance=lambda _done: None), by_delta)
        ours, theirs, covariance = self._contrast(evidence, others)
        correlation = fill_nan(covariance / np.sqrt(ours.variance * theirs.variance), 0.0)
        other_se, unused = np.sqrt(_as_resampled(theirs)), undefined(se)
        gap_se = np.sqrt(se**2 + other_se**2 - 2 * correlation.clip(-1, 1) * se * other_se)
        return np.where(by_delta, [[se, mean], [other_se, unused], [gap_se, unused]], resampled)

    def _of_independent_rows(
        self, evidence: Evidence, wanted: Booleans, rival: Baseline | None
    ) -> Floats:
        """The variance and bias in the slicings that have a wanted slice. A gain gets no bias."""
        found, sliced = np.full((2, len(wanted)), np.nan), evidence.sliced
        for slicing, span in evidence.slicings():
            if not wanted[span].any():
                continue
            slices, count = sliced.slice_of_rows(slicing), span.stop - span.start
            if rival is None:
                ranked = sliced.held.ranked(evidence.rows, slices, count, numbered=False)
                found[:, span] = variance_and_bias(ranked, self.sampling, pl.thread_pool_size())
            else:
                found[0, span] = self._variance_of_gain(evidence, rival, slices, count)
        return found

    def _variance_of_gain(
        self, evidence: Evidence, rival: Baseline, slices: Integers, count: int
    ) -> Floats:
        held, weight = evidence.sliced.held, evidence.rows.weight
        gain, theirs = in_parallel(
            lambda rows: influences(held.ranked(rows, slices, count, numbered=True), 1),
            [evidence.rows, rival.rows],
            pl.thread_pool_size(),
        )
        gain -= theirs
        if weight is not None:
            gain *= held.array(weight.fill_null(0.0)) ** (self.sampling.power(2) / 2)
        return np.asarray(np.bincount(slices, np.square(gain, out=gain), count), np.float64)


def _as_resampled(clustered: Variance) -> Floats:
    """Without the allowance for large clusters, which the bootstrap's intervals and tests add."""
    return clustered.variance / clustered.shortfall
