"""Wald's intervals and tests, for the calibration slope and intercept."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from polars_binmetrics._inference.clustered import ClusteredRows
from polars_binmetrics._inference.clusters import RowTerms
from polars_binmetrics._inference.contrasts import ReferenceGroups
from polars_binmetrics._inference.estimate import Estimate, Test, student_test
from polars_binmetrics._inference.evidence import Evidence
from polars_binmetrics._inference.level import ConfidenceLevel
from polars_binmetrics._inference.method import Baseline, Method, Purpose, Side
from polars_binmetrics._kernel.arrays import Booleans, Floats, Integers, lengths_of
from polars_binmetrics._kernel.logistic import Fit, has_logit, logit, misses
from polars_binmetrics._kernel.ranking import Sample
from polars_binmetrics._kernel.threads import in_parallel
from polars_binmetrics._reductions.aggregation import Plan
from polars_binmetrics._reductions.arithmetic import Sums, fill_nan, mask_unless
from polars_binmetrics._reductions.fitted import Fitted, grouped_sample
from polars_binmetrics._rows.binary import Rows

# Keeps a row that the fit is sure of, and wrong about, in a mean weighted by information.
_TINY_SHARE = 1e-100


class Wald(Method):
    """The error is the model's own, or under sampling weights the sandwich."""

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

    def paired_plans(self, rival: Baseline) -> Sequence[Plan]:
        return [self.plan]

    def estimate(self, sums: Sums) -> Estimate:
        fit = self.plan.fit(sums)
        if self.sampling.has_unequal_observations:
            se = np.sqrt(fit.scatter) / fit.information
        else:
            se = 1 / np.sqrt(fit.information) / np.sqrt(fit.unit)
        return Estimate(self.request.value(sums), se, fit.information * fit.unit)

    def row_values(self, rows: Rows, rival: Baseline | None) -> Sequence[pl.Expr]:
        return [rows.probability, *([rival.rows.probability] if rival else [])]

    def row_terms(self, rows: ClusteredRows, *, paired: bool) -> RowTerms:
        """A coefficient is a mean over rows, each weighted by its share of the information."""
        group, count = rows.cells.group[rows.cells.of_row], rows.cells.groups
        weight = rows.weighted(np.ones(len(group)))
        found = [
            self._pulls(score, rows.positive, weight, group, count, rows.threads)
            for score in rows.values
        ]
        (value, pull, share, information), *rivals = found
        if paired:
            _, other_pull, other_share, _ = rivals[0]
            pull, share = pull - other_pull, (share + other_share) / 2
        return RowTerms(value + pull / share, fill_nan(weight * share * information, 0.0))

    def paired(
        self, evidence: Evidence, rival: Baseline, difference: Floats, level: ConfidenceLevel
    ) -> Test:
        size = self.sizes.information(evidence.sums) + 1
        change = Estimate(difference, self._se_of_change(evidence, rival), size)
        if self._has_clusters(evidence):
            level = level.under(self._dependence(self._variance(evidence, rival), change))
        return student_test(change, level)

    def _se_of_change(self, evidence: Evidence, rival: Baseline) -> Floats:
        held, errors = evidence.sliced.held, []
        (own, positive, weight), other = held.columns(evidence.rows), held.columns(rival.rows)[0]
        weight = held.array(evidence.rows.kept.fill_null(False)) * (
            1.0 if weight is None else weight
        )
        for slicing, span in evidence.slicings():
            group, count = evidence.sliced.slice_of_rows(slicing), span.stop - span.start
            ours, theirs = (
                self._pulls(score, positive, weight, group, count, pl.thread_pool_size())[1]
                for score in (own, other)
            )
            gain = weight * (ours - theirs)
            squares = gain * (gain if self.sampling.has_unequal_observations else ours - theirs)
            errors.append(np.sqrt(np.bincount(group, squares, count)))
        return np.concatenate(errors)

    def _pulls(
        self,
        score: Floats,
        positive: Booleans,
        weight: Floats,
        group: Integers,
        count: int,
        threads: int,
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """For each row: its group's value, its influence on that and its share of the information,
        both for a weight of 1, and the group's whole information."""
        is_used = has_logit(score) & (weight > 0)
        sample = grouped_sample(score, positive, weight, np.where(is_used, group, count), count)
        sums = self.plan.sums(sample, threads)
        fit = Fit(*(field[group] for field in self.plan.fit(sums)))
        x, sign = logit(np.where(is_used, score, 0.5)), positive * 2.0 - 1
        miss, variance, _ = misses(sign * (fit.intercept + fit.slope * x))
        arm = x - fit.centre if self.plan.free_slope else 1.0
        information = fit.information * fit.unit
        share = np.maximum(variance * arm**2, _TINY_SHARE) / information
        pull = sign * miss * arm / information
        return self.plan.formula(sums)[group], pull * is_used, share * is_used, information

    def _rows_behind(self, sums: Sums) -> Floats:
        return self.sizes.rows(sums)

    def _gap_test(self, own: Side, other: Side, level: ConfidenceLevel) -> Test:
        return self.scale.gap_test(own.estimate, other.estimate, level)

    def _sides(self, evidence: Evidence, others: ReferenceGroups) -> tuple[Side, Side]:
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
        """The fields of a `Fit`, by slices. Each slice takes a fit of its family's other rows."""
        found = np.full((len(Fit._fields), len(others.partners)), np.nan)
        for slicing, span in evidence.slicings():
            local, slices = others.within(span), evidence.sliced.slice_of_rows(slicing)
            sample = evidence.sliced.held.listed(evidence.rows, slices, len(local.partners))
            wanted = np.flatnonzero(local.is_rest)
            fit = partial(self._fit_without, sample, local.families)
            fits = in_parallel(fit, wanted.tolist(), pl.thread_pool_size())
            found[:, span.start + wanted] = np.reshape(fits, (-1, len(Fit._fields))).T
        return found

    def _fit_without(self, sample: Sample, families: Integers, index: int) -> Floats:
        is_other = families == families[index]
        is_other[index] = False
        kept = is_other.repeat(lengths_of(sample.offsets))
        weight = None if sample.weight is None else sample.weight[kept]
        rest = Sample(sample.scores[kept], sample.positive[kept], weight, np.array([0, kept.sum()]))
        return np.concatenate(self.plan.fit(self.plan.sums(rest, 1)))
