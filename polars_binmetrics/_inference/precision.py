"""Average precision's errors: the delta method in a slice of many positives, else the bootstrap.

The delta method gives the standard error and the bias that the bootstrap tends to, so the two share
their intervals and tests, and one slicing may hold slices of both kinds.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import polars as pl

from polars_binmetrics._inference.bootstrap import Bootstrap
from polars_binmetrics._inference.clustered import ClusteredRows
from polars_binmetrics._inference.clusters import RowTerms, Variance
from polars_binmetrics._inference.estimate import undefined
from polars_binmetrics._inference.evidence import Evidence
from polars_binmetrics._inference.method import Rival, Side
from polars_binmetrics._inference.others import Others
from polars_binmetrics._inference.precision_influence import influences, variance_and_bias
from polars_binmetrics._inference.resampling import ROUNDING
from polars_binmetrics._kernel.arrays import Booleans, Floats, Integers
from polars_binmetrics._kernel.threads import in_parallel
from polars_binmetrics._reductions.arithmetic import or_else

MANY_POSITIVES = 100


class DeltaOrBootstrap(Bootstrap):
    def interval_names(self, evidence: Evidence) -> pl.Expr:
        has_many = pl.lit(pl.Series(self._has_many(evidence)))
        return pl.when(has_many).then(pl.lit("delta")).otherwise(pl.lit(self.name))

    def row_terms(self, rows: ClusteredRows, *, paired: bool) -> RowTerms:
        """The influences, as a mean over rows in which each class has half of a slice's weight.

        Unlike the AUC's, they are not centred within each class: the share of positives matters.
        """
        influence = influences(rows.by_slice(0), rows.threads)
        if paired:
            influence -= influences(rows.by_slice(1), rows.threads)
        slices = rows.cells.group.take(rows.cells.of_row)
        classes = 2 * slices + rows.positive
        of_class = np.bincount(classes, rows.weight).take(classes)
        of_slice = np.bincount(slices, rows.weight).take(slices)
        weight = np.nan_to_num(rows.weighted(1 / of_class) * of_slice / 2)
        return RowTerms(2 * of_class * influence, weight)

    def _has_many(self, evidence: Evidence) -> Booleans:
        return self.sizes.counts(evidence.sums).positives >= MANY_POSITIVES

    def _own_spread(
        self, evidence: Evidence, wanted: Booleans, rival: Rival | None = None
    ) -> Floats:
        has_many = self._has_many(evidence)
        resampled = super()._own_spread(evidence, wanted & ~has_many, rival)
        if not (by_delta := wanted & has_many).any():
            return resampled
        variance, bias = self._of_independent_rows(evidence, by_delta, rival)
        if evidence.rows.cluster is not None:
            variance = _as_resampled(self._variance(evidence, rival))
        se, mean = np.sqrt(variance), self.request.value(evidence.sums) + bias
        return np.where(by_delta, [np.where(se < ROUNDING, 0.0, se), mean], resampled)

    def _joint_spreads(
        self, evidence: Evidence, wanted: Booleans, own: Side, others: Others
    ) -> Floats:
        """Beside a slice of many positives, the influences give what clusters the sides share."""
        by_delta = wanted & evidence.in_whole_slicings(self._has_many(evidence))
        resampled = super()._joint_spreads(evidence, wanted & ~by_delta, own, others)
        if not by_delta.any():
            return resampled
        se, mean = self._own_spread(replace(evidence, advance=lambda _done: None), by_delta)
        ours, theirs, covariance = self._contrast(evidence, others)
        correlation = or_else(covariance / np.sqrt(ours.variance * theirs.variance), 0.0)
        other_se, unused = np.sqrt(_as_resampled(theirs)), undefined(se)
        gap_se = np.sqrt(se**2 + other_se**2 - 2 * correlation.clip(-1, 1) * se * other_se)
        return np.where(by_delta, [[se, mean], [other_se, unused], [gap_se, unused]], resampled)

    def _of_independent_rows(
        self, evidence: Evidence, wanted: Booleans, rival: Rival | None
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
        self, evidence: Evidence, rival: Rival, slices: Integers, count: int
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
