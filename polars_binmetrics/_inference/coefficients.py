"""Wald intervals and tests for the calibration slope and intercept (Cox 1958)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from polars_binmetrics._inference.clustered import ClusteredRows
from polars_binmetrics._inference.clusters import RowTerms
from polars_binmetrics._inference.contrasts import ReferenceGroups
from polars_binmetrics._inference.critical_values import ConfidenceLevel
from polars_binmetrics._inference.estimate import Estimate, Test, t_test
from polars_binmetrics._inference.evidence import Evidence
from polars_binmetrics._inference.method import Baseline, Method, Purpose, Side
from polars_binmetrics._kernel.arrays import Booleans, Floats, Integers, lengths_of
from polars_binmetrics._kernel.logistic import LogisticFit, has_logit, logistic_terms, logit
from polars_binmetrics._kernel.ranking import Sample
from polars_binmetrics._kernel.threads import in_parallel, threads_calling_polars
from polars_binmetrics._reductions.aggregation import Plan
from polars_binmetrics._reductions.arithmetic import Sums, fill_nan, mask_unless
from polars_binmetrics._reductions.fitted import Fitted, grouped_sample
from polars_binmetrics._rows.binary import Rows

# Keeps a row that the fit is sure of, and wrong about, in a mean weighted by information.
_TINY_SHARE = 1e-100


class Wald(Method):
    """Wald's method for a coefficient of the logistic regression of the label on the logit."""

    name = "wald"
    variants = ("wald",)
    rows_needed_for = "a regression on all rows of each slice"

    @property
    def plan(self) -> Fitted:
        assert isinstance(self.request.plan, Fitted)
        return replace(self.request.plan, with_errors=True)

    def needs_rows(self, purpose: Purpose) -> bool:
        return True

    def interval_plans(self) -> Sequence[Plan]:
        return [self.plan]

    def paired_plans(self, baseline: Baseline) -> Sequence[Plan]:
        return [self.plan]

    def estimate(self, sums: Sums) -> Estimate:
        """Return the coefficient with its standard error from the Fisher information.

        Under sampling weights the error is the Huber-White sandwich.
        """
        fit = self.plan.fit(sums)
        if self.sampling.has_unequal_observations:
            se = np.sqrt(fit.meat) / fit.information
        else:
            se = 1 / np.sqrt(fit.information) / np.sqrt(fit.unit)
        return Estimate(self.request.value(sums), se, fit.information * fit.unit)

    def row_values(self, rows: Rows, baseline: Baseline | None) -> Sequence[pl.Expr]:
        return [rows.probability, *([baseline.rows.probability] if baseline else [])]

    def row_terms(self, rows: ClusteredRows, *, paired: bool) -> RowTerms:
        """Linearise the coefficient for a cluster-robust variance, by its influence function.

        Rows are weighted by their share of the Fisher information.
        """
        group, count = rows.cells.group[rows.cells.of_row], rows.cells.groups
        weight = rows.weighted(np.ones(len(group)))
        found = [
            self._row_influences(score, rows.positive, weight, group, count, rows.threads)
            for score in rows.values
        ]
        (value, influence, share, information), *baselines = found
        if paired:
            _, other_influence, other_share, _ = baselines[0]
            influence, share = influence - other_influence, (share + other_share) / 2
        return RowTerms(value + influence / share, fill_nan(weight * share * information, 0.0))

    def paired(
        self, evidence: Evidence, baseline: Baseline, difference: Floats, level: ConfidenceLevel
    ) -> Test:
        """Run a paired t test on the rows' influences on the two models' coefficients."""
        size = self.sizes.information(evidence.sums) + 1
        change = Estimate(difference, self._paired_se(evidence, baseline), size)
        if self._has_clusters(evidence):
            level = level.under(self._design_effect(self._variance(evidence, baseline), change))
        return t_test(change, level)

    def _paired_se(self, evidence: Evidence, baseline: Baseline) -> Floats:
        """Return the sandwich standard error of the difference of two models' coefficients."""
        rows, errors = evidence.rows, []
        for slicing, _ in evidence.slicings():
            sliced = evidence.sliced(slicing)
            held, group, count = sliced.held, sliced.slice_of_rows(), sliced.count
            (own, positive, _), other = held.columns(rows), held.columns(baseline.rows)[0]
            weight = held.weights(rows)
            ours, theirs = (
                self._row_influences(score, positive, weight, group, count, pl.thread_pool_size())[
                    1
                ]
                for score in (own, other)
            )
            gain = weight * (ours - theirs)
            squares = gain * (gain if self.sampling.has_unequal_observations else ours - theirs)
            errors.append(np.sqrt(np.bincount(group, squares, count)))
        return np.concatenate(errors)

    def _row_influences(
        self,
        score: Floats,
        positive: Booleans,
        weight: Floats,
        group: Integers,
        count: int,
        threads: int,
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """Compute the coefficient's influence function: each row's gradient over the information.

        Return four arrays of shape (n_rows,): the group's coefficient, the row's influence and its
        share of the information (both for a weight of 1), and the group's whole information.
        """
        is_used = has_logit(score) & (weight > 0)
        sample = grouped_sample(score, positive, weight, np.where(is_used, group, count), count)
        sums = self.plan.sums(sample, threads)
        fit = LogisticFit(*(field[group] for field in self.plan.fit(sums)))
        x, sign = logit(np.where(is_used, score, 0.5)), positive * 2.0 - 1
        miss, variance, _ = logistic_terms(sign * (fit.intercept + fit.slope * x))
        centred_logit = x - fit.centre if self.plan.free_slope else 1.0
        information = fit.information * fit.unit
        share = np.maximum(variance * centred_logit**2, _TINY_SHARE) / information
        influence = sign * miss * centred_logit / information
        return self.plan.formula(sums)[group], influence * is_used, share * is_used, information

    def _n_observations(self, sums: Sums) -> Floats:
        return self.sizes.rows(sums)

    def _gap_test(self, own: Side, other: Side, level: ConfidenceLevel) -> Test:
        """Run a two-sample t test of the coefficients, with a MOVER interval."""
        return self.scale.gap_test(own.estimate, other.estimate, level)

    def _sides(self, evidence: Evidence, others: ReferenceGroups) -> tuple[Side, Side]:
        """Return the logistic calibration fits of a Wald test's two samples.

        A reference group's fit is its partner's, or a leave-one-slice-out refit.
        """
        rest, partners = self._fits_of_the_rest(evidence, others), others.partners
        fits = {
            name: np.where(
                others.is_rest,
                found,
                mask_unless(partners >= 0, evidence.sums[name][partners.clip(0)]),
            )
            for name, found in zip(self.plan.names, rest, strict=True)
        }
        other = self._side(evidence, {**self._added(evidence, others), **fits})
        return self._side(evidence, evidence.sums), other

    def _fits_of_the_rest(self, evidence: Evidence, others: ReferenceGroups) -> Floats:
        """Fit the logistic calibration model to each family, leaving out one slice at a time.

        Return the fields of a `LogisticFit`, of shape (n_fields, n_slices).
        """
        found = np.full((len(LogisticFit._fields), len(others.partners)), np.nan)
        for slicing, span in evidence.slicings():
            local, sliced = others.within(span), evidence.sliced(slicing)
            sample = sliced.held.listed(evidence.rows, sliced.slice_of_rows(), sliced.count)
            wanted = np.flatnonzero(local.is_rest)
            fit = partial(self._fit_without, sample, local.families)
            fits = in_parallel(fit, wanted.tolist(), threads_calling_polars())
            found[:, span.start + wanted] = np.reshape(fits, (-1, len(LogisticFit._fields))).T
        return found

    def _fit_without(self, sample: Sample, families: Integers, index: int) -> Floats:
        """Fit the logistic calibration model to the family of slice `index`, without that slice."""
        is_other = families == families[index]
        is_other[index] = False
        kept = is_other.repeat(lengths_of(sample.offsets))
        weight = None if sample.weight is None else sample.weight[kept]
        rest = Sample(sample.scores[kept], sample.positive[kept], weight, np.array([0, kept.sum()]))
        return np.concatenate(self.plan.fit(self.plan.sums(rest, 1)))
