"""Average precision's errors: the delta method in a slice of many positives, else the bootstrap.

The delta method gives the standard error and the bias that the bootstrap tends to, so the two share
their intervals and tests, and one slicing may hold slices of both kinds.

Average precision is the positives' mean of T / (T + F), where T and F are the sums of weights of
the positives and negatives at a score and above. So a row moves the precision at its own score and
at all lower ones, and a positive also adds its own precision to the mean.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from polars_binmetrics._inference.bootstrap import Bootstrap
from polars_binmetrics._inference.clustered import ClusteredRows
from polars_binmetrics._inference.clusters import ClusteredVariance, RowTerms
from polars_binmetrics._inference.contrasts import ReferenceGroups
from polars_binmetrics._inference.estimate import is_representable, undefined, zero_if_tiny
from polars_binmetrics._inference.evidence import Evidence, SlicedRows
from polars_binmetrics._inference.method import Baseline, Side
from polars_binmetrics._inference.sampling import Sampling
from polars_binmetrics._kernel import arrays
from polars_binmetrics._kernel.arrays import Booleans, Floats, Integers
from polars_binmetrics._kernel.ranking import Ranked, Sample
from polars_binmetrics._kernel.sweep import Needs, SweptCounts, sweep
from polars_binmetrics._kernel.threads import in_parallel, threads_calling_polars
from polars_binmetrics._reductions.aggregation import Plan
from polars_binmetrics._reductions.arithmetic import Sums, fill_nan, mask_unless
from polars_binmetrics._reductions.held import HeldRows
from polars_binmetrics._reductions.sums import Summed, Term
from polars_binmetrics._rows.binary import Rows

MANY_POSITIVES = 100

_SQUARES = {
    "positives' squared weights": Term(lambda rows: rows.positive, True, 2),
    "negatives' squared weights": Term(lambda rows: ~rows.positive, True, 2),
}
_SQUARED_WEIGHTS = Summed(_SQUARES, lambda sums: [sums[name] for name in _SQUARES])


class DeltaOrBootstrap(Bootstrap):
    """The delta method from `MANY_POSITIVES` positives in a slice, and the bootstrap below."""

    def interval_plans(self) -> Sequence[Plan]:
        return [self.request.plan, *self._weight_plans]

    def paired_plans(self, baseline: Baseline) -> Sequence[Plan]:
        return self._weight_plans

    def interval_names(self, evidence: Evidence) -> pl.Expr:
        uses_delta = pl.lit(pl.Series(self._uses_delta(evidence)))
        return pl.when(uses_delta).then(pl.lit("delta")).otherwise(pl.lit(self.name))

    def row_terms(self, rows: ClusteredRows, *, paired: bool) -> RowTerms:
        """Linearise average precision for a cluster-robust variance, by its influence function.

        Each class is weighted equally. Unlike the AUC's, the influence is not centred within each
        class: the share of positives matters.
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
    def has_influences(self) -> bool:
        return True

    def influences(self, rows: Rows, sliced: SlicedRows) -> Floats:
        return influences(sliced.ranked(rows), 1) * sliced.held.weights(rows)

    @property
    def _weight_plans(self) -> list[Plan]:
        return [_SQUARED_WEIGHTS] if self.sampling.has_unequal_observations else []

    def _uses_delta(self, evidence: Evidence) -> Booleans:
        """Return whether each slice has enough positives and clusters for the delta method."""
        has_many = self._has_many_positives(evidence.sums)
        if evidence.rows.cluster is None:
            return has_many
        # One cluster cannot show how its class varies.
        return has_many & ~self.sizes.too_small(evidence.sums, min_per_class=2)

    def _has_many_positives(self, sums: Sums) -> Booleans:
        """Return whether each slice has `MANY_POSITIVES`.

        Sampling weights count the positives in units of the heavier class's typical weight. Where
        one negative outweighs many positives, the precision is far from linear in it.
        """
        if not self.sampling.has_unequal_observations:
            return self.sizes.counts(sums).positives >= MANY_POSITIVES
        ours, theirs = _SQUARED_WEIGHTS.formula(sums)
        typical = np.fmax(ours / sums["positives"], theirs / sums["negatives"])
        count = mask_unless(is_representable(ours + theirs), sums["positives"] / typical)
        return np.asarray(count.round(6) >= MANY_POSITIVES)

    def _se_and_mean(
        self, evidence: Evidence, wanted: Booleans, baseline: Baseline | None = None
    ) -> Floats:
        """Return the delta method's error and mean where it applies, else the bootstrap's."""
        uses_delta = self._uses_delta(evidence)
        resampled = super()._se_and_mean(evidence, wanted & ~uses_delta, baseline)
        if not (by_delta := wanted & uses_delta).any():
            return resampled
        variance, bias = self._delta_variance_and_bias(evidence, by_delta, baseline)
        if evidence.rows.cluster is not None:
            variance = _uncorrected(self._variance(evidence, baseline))
        se, mean = np.sqrt(variance), self.request.value(evidence.sums) + bias
        return np.where(by_delta, [zero_if_tiny(se), mean], resampled)

    def _joint_se_and_mean(
        self, evidence: Evidence, wanted: Booleans, own: Side, others: ReferenceGroups
    ) -> Floats:
        """Return the errors and means of a clustered gap, of shape (3, 2, n_slices).

        In a slicing with a slice of many positives, the influences give the two sides' covariance.
        """
        by_delta = wanted & evidence.in_whole_slicings(self._uses_delta(evidence))
        resampled = super()._joint_se_and_mean(evidence, wanted & ~by_delta, own, others)
        if not by_delta.any():
            return resampled
        se, mean = self._se_and_mean(replace(evidence, advance=lambda _done: None), by_delta)
        ours, theirs, covariance = self._contrast(evidence, others)
        correlation = fill_nan(covariance / np.sqrt(ours.variance * theirs.variance), 0.0)
        other_se, unused = np.sqrt(_uncorrected(theirs)), undefined(se)
        gap_se = np.sqrt(se**2 + other_se**2 - 2 * correlation.clip(-1, 1) * se * other_se)
        return np.where(by_delta, [[se, mean], [other_se, unused], [gap_se, unused]], resampled)

    def _delta_variance_and_bias(
        self, evidence: Evidence, wanted: Booleans, baseline: Baseline | None
    ) -> Floats:
        """Return the variance and bias for independent rows, of shape (2, n_slices).

        Only the slicings that have a wanted slice are computed. A gain gets no bias.
        """
        found = np.full((2, len(wanted)), np.nan)
        for slicing, span in evidence.slicings():
            if not wanted[span].any():
                continue
            sliced = evidence.sliced(slicing)
            slices, count = sliced.slice_of_rows(), sliced.count
            if baseline is None:
                ranked = sliced.held.ranked(evidence.rows, slices, count, numbered=False)
                found[:, span] = variance_and_bias(ranked, self.sampling, pl.thread_pool_size())
            else:
                found[0, span] = self._variance_of_gain(
                    evidence, baseline, sliced.held, slices, count
                )
        return found

    def _variance_of_gain(
        self, evidence: Evidence, baseline: Baseline, held: HeldRows, slices: Integers, count: int
    ) -> Floats:
        """Return the infinitesimal jackknife variance of two models' difference in one slicing."""
        weight = evidence.rows.weight
        gain, theirs = in_parallel(
            lambda rows: influences(held.ranked(rows, slices, count, numbered=True), 1),
            [evidence.rows, baseline.rows],
            threads_calling_polars(),
        )
        gain -= theirs
        if weight is not None:
            # The weight of a row that is left out was not checked.
            kept_weight = pl.when(evidence.rows.kept).then(weight).otherwise(0.0)
            gain *= held.array(kept_weight) ** (self.sampling.power(2) / 2)
        return np.asarray(np.bincount(slices, np.square(gain, out=gain), count), np.float64)


def _uncorrected(clustered: ClusteredVariance) -> Floats:
    """Undo the small-sample correction, since the bootstrap's intervals and tests add it."""
    return clustered.variance / clustered.bias_correction


class _Derivatives:
    """The derivatives of average precision with respect to a row's weight.

    Let step k hold a_k of the P positives, with T_k positives, F_k negatives and S_k = T_k + F_k at
    or above it. Summing over k >= j, P times the derivative at step j is
    T_j / S_j - AP + sum(a_k F_k / S_k^2) for a positive, and -sum(a_k T_k / S_k^2) for a negative.

    Arrays have one value for each step that holds a positive. The steps must be whole groups.
    """

    def __init__(self, steps: SweptCounts) -> None:
        self.steps, selected = steps, steps.selected
        self.precision = steps.inclusive("tp") / selected
        # Not 1 - precision: this is exactly 0 in a perfect ranking, and so is the variance.
        self.fdr = steps.inclusive("fp") / selected
        share = steps.at("tp") / steps.total("tp")
        self.scale = share / selected

        # How far one more true or false positive at or above a step moves that step's term.
        per_tp, self.per_fp = self.scale * self.fdr, self.scale * self.precision
        own = steps.per_step(steps.sum(share * self.fdr)) - self.fdr
        self.of_positive = own / steps.total("tp") + per_tp + _sums_below(per_tp, steps)
        self.of_negative_below = -_sums_below(self.per_fp, steps)
        self.of_negative_at = self.of_negative_below - self.per_fp

    def variance(self, squares: str) -> Floats:
        """Return each group's infinitesimal jackknife variance (Jaeckel 1972).

        `squares` is the suffix that names the sums of squared weights.
        """
        steps = self.steps
        positives = steps.at("tp" + squares) * self.of_positive * self.of_positive
        # Summed by parts, so that only the steps with a positive add anything.
        negatives = steps.inclusive("fp" + squares) * self.per_fp
        return steps.sum(positives - negatives * (self.of_negative_at + self.of_negative_below))

    def bias(self, squares: str) -> Floats:
        """Return each group's infinitesimal jackknife bias: half the sum of second derivatives."""
        steps, positives = self.steps, self.steps.at("tp" + squares)
        second_derivative = (
            self.precision * steps.inclusive("fp" + squares)
            - self.fdr * steps.inclusive("tp" + squares)
        ) * self.scale
        own = self.fdr / steps.selected - self.of_positive
        return steps.sum(second_derivative / steps.selected + positives * own / steps.total("tp"))

    def per_row(self) -> Floats:
        """Return the first derivatives in ranked order, of shape (n_rows,)."""
        negatives = -self.steps.sum(self.per_fp), self.of_negative_at, self.of_negative_below
        return self.steps.rows.per_row(self.of_positive, negatives)


def variance_and_bias(rows: Ranked, sampling: Sampling, threads: int) -> Floats:
    """Return average precision's delta-method variance and bias, of shape (2, n_groups).

    Rows are taken to be independent.
    """
    squares = "^2" if sampling.has_unequal_observations else ""

    def read(steps: SweptCounts) -> Floats:
        found = _Derivatives(steps)
        return np.array([found.variance(squares), found.bias(squares)])

    quantities = tuple(dict.fromkeys(("tp", "fp", "tp" + squares, "fp" + squares)))
    needs = Needs(quantities, only_positives=True, whole_groups=True)
    return np.concatenate([block.results[0] for block in sweep(rows, read, needs, threads)], axis=1)


def influences(rows: Sample | Ranked, threads: int) -> Floats:
    """Return average precision's empirical influence function, of shape (n_rows,).

    That is the derivative with respect to each row's weight, in the sample's order, and 0 for a row
    in no group.
    """
    found = np.zeros(len((rows if isinstance(rows, Sample) else rows.sample).positive))

    def read(steps: SweptCounts) -> None:
        found[steps.rows.ranked.rows] = _Derivatives(steps).per_row()

    sweep(rows, read, Needs(numbered=True, only_positives=True, whole_groups=True), threads)
    return found


def _sums_below(values: Floats, steps: SweptCounts) -> Floats:
    """Return, for each step, the sum of `values` over the later steps of its group."""
    backwards = len(values) - steps.offsets[::-1]
    ahead = arrays.running_position(np.arange(len(values)), arrays.group_of(backwards))
    return arrays.running_sums(values[::-1], backwards).take(ahead)[::-1]
