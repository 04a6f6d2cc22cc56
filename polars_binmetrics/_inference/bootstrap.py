"""The bootstrap, for metrics without a closed form."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from polars_binmetrics._inference import deviance
from polars_binmetrics._inference.cells import (
    JOINT_CELLS,
    among,
    joint_terms,
    own_terms,
    vital_sides,
)
from polars_binmetrics._inference.clustered import each_slicing
from polars_binmetrics._inference.clusters import Influences, RowTerms, Variance
from polars_binmetrics._inference.contrasts import ReferenceGroups
from polars_binmetrics._inference.design_effects import concat_sums, welch
from polars_binmetrics._inference.estimate import Estimate, Interval, Test, student_test
from polars_binmetrics._inference.evidence import Evidence
from polars_binmetrics._inference.level import ConfidenceLevel, DesignEffect
from polars_binmetrics._inference.method import Baseline, Gap, Method, Purpose, Side
from polars_binmetrics._inference.replicates import CellReplicates, RowReplicates
from polars_binmetrics._inference.resampling import Replicates, resample
from polars_binmetrics._kernel.arrays import Booleans, Floats
from polars_binmetrics._reductions.aggregation import Plan
from polars_binmetrics._reductions.arithmetic import Sums, fill_nan, mask_unless
from polars_binmetrics._reductions.counts import Counts, read_counts
from polars_binmetrics._reductions.sums import Summed, Term

Statistics = Callable[[slice, Sequence[Sums]], Sequence[Floats]]
"""From a slicing's span among all slices, and each model's replicated sums."""
# The design effect sets only the degrees of freedom, so it may be rough.
_RESAMPLES_FOR_EFFECT = 200


class Bootstrap(Method):
    name = "bootstrap"
    rows_needed_for = "a bootstrap of the rows"

    def needs_rows(self, purpose: Purpose) -> bool:
        return purpose != "value" and not self._has_cells

    def resamples(self, purpose: Purpose) -> bool:
        return purpose != "value"

    def interval_plans(self) -> Sequence[Plan]:
        return [self.request.plan, *self._cell_plans(None)]

    def paired_plans(self, rival: Baseline) -> Sequence[Plan]:
        return self._cell_plans(rival)

    def interval(self, evidence: Evidence, level: ConfidenceLevel) -> Interval:
        found = self.estimate(evidence.sums)
        se, level = self._error(evidence, self.scale.is_inside(found.value), level)
        return Interval(found.value, se, *self.bounds(found._replace(se=se), level))

    def paired(
        self, evidence: Evidence, rival: Baseline, difference: Floats, level: ConfidenceLevel
    ) -> Test:
        wanted = self._can_vary(evidence, difference)
        se, level = self._error(evidence, wanted, level, rival)
        # In a small slice the models part on a few rows, so the standard error is itself noisy.
        size = self.sizes.information(evidence.sums) + 1
        return student_test(Estimate(difference, se, size), level)

    def gap(self, evidence: Evidence, others: ReferenceGroups, level: ConfidenceLevel) -> Gap:
        plan, own = self.request.plan, self._side(evidence, evidence.sums)
        value, is_clustered = own.estimate.value, evidence.rows.cluster is not None
        wanted = self._can_vary(evidence, value)
        if isinstance(plan, Summed) or is_clustered:
            # Each slice is in the others' rest, so a slicing is resampled whole or not at all.
            whole = evidence.in_whole_slicings(wanted)
            ours, theirs, (gap_se, _) = self._joint_spreads(evidence, whole, own, others)
        else:
            ours = self._own_spread(evidence, wanted)
            ours = np.where(wanted, ours, [0 * value, value])
        own = _with_spread(own, ours)
        if isinstance(plan, Summed):
            other = _with_spread(self._side(evidence, self._added(evidence, others)), theirs)
        else:
            other = self._doubting_small_slices(evidence, own, others)
        if is_clustered:
            sizes = self._contrast(evidence, others)
            first, second = own.estimate.se**2, other.estimate.se**2
            # Shared clusters make the gap's variance differ from the sum of the two sides'.
            sharing = fill_nan(mask_unless(first * second > 0, gap_se**2 / (first + second)), 1.0)
            weight = fill_nan(mask_unless(first * second > 0, first / (first + second)), 1.0)
            shortfall = weight * sizes.own.shortfall + (1 - weight) * sizes.other.shortfall
            fewest = _fewest([sizes.own, *self._vital_sizes(evidence, None)], np.inf)
            df = welch(weight, 1 - weight, fewest, sizes.other.df(np.inf))
            level = level.under(DesignEffect(sharing * shortfall, df))
        test = self._gap_test(own, other, level).under(level)
        return Gap(other.estimate.value, other.too_small, test)

    def _own_spread(
        self, evidence: Evidence, wanted: Booleans, rival: Baseline | None = None
    ) -> Floats:
        """The standard error and the mean of each slice's value, or of its gain over a rival."""

        def statistic(_span: slice, sums: Sequence[Sums]) -> list[Floats]:
            value = self.request.plan.formula(sums[0])
            return [value - rival.request.plan.formula(sums[1]) if rival else value]

        return np.asarray(self._spreads(evidence, wanted, statistic, rival)[0])

    def _joint_spreads(
        self, evidence: Evidence, wanted: Booleans, own: Side, others: ReferenceGroups
    ) -> Floats:
        """The same of each slice's value, of the other side's, and of the gap."""
        return self._spreads(evidence, wanted, partial(self._both_sides, own, others), count=3)

    def _both_sides(
        self, own: Side, others: ReferenceGroups, span: slice, sums: Sequence[Sums]
    ) -> list[Floats]:
        """Replicates of each slice's value, of the other side's, and of the gap."""
        plan, local = self.request.plan, others.within(span)
        value = plan.formula(sums[0])
        if isinstance(plan, Summed):
            other = plan.formula({name: local.added(sums[0][name]) for name in plan.terms})
        else:
            observed = own.estimate.value[span]
            weight_sum = np.where(np.isnan(observed), 0.0, self._weight_sum(own.sums)[span])
            other = local.added(
                fill_nan(weight_sum * fill_nan(value, observed), 0.0)
            ) / local.added(weight_sum)
        return [value, other, value - other]

    def _error(
        self,
        evidence: Evidence,
        wanted: Booleans,
        level: ConfidenceLevel,
        rival: Baseline | None = None,
    ) -> tuple[Floats, ConfidenceLevel]:
        """A cluster bootstrap's errors are small and noisy where few clusters hold most rows."""
        se, _ = self._own_spread(evidence, wanted, rival)
        if evidence.rows.cluster is None:
            return se, level
        as_independent = replace(
            evidence,
            rows=replace(evidence.rows, cluster=None),
            resamples=min(evidence.resamples, _RESAMPLES_FOR_EFFECT),
            advance=lambda _done: None,
        )
        plain_se, _ = self._own_spread(as_independent, wanted, rival)
        sizes = [self._variance(evidence), *self._vital_sizes(evidence, rival)]
        shortfall = np.max([size.shortfall for size in sizes], axis=0)
        effect = fill_nan(shortfall * (se / plain_se) ** 2, np.inf)
        return se, level.under(DesignEffect(shortfall, _fewest(sizes, effect)))

    def _vital_sizes(self, evidence: Evidence, rival: Baseline | None) -> Iterator[Variance]:
        """A precision rests on the clusters that hold selected rows, however many others exist."""
        if not self._has_cells or (ids := evidence.rows.cluster) is None:
            return
        for request, rows in [Baseline(self.request, evidence.rows), *([rival] if rival else [])]:
            for side in vital_sides(request):
                parts = each_slicing(evidence, ids, [evidence.rows], [among(request, rows, side)])
                yield concat_sums(
                    Influences(part.cells, RowTerms(None, part.weighted(part.values[0]))).own
                    for _, part in parts
                )

    def _doubting_small_slices(
        self, evidence: Evidence, own: Side, others: ReferenceGroups
    ) -> Side:
        """The other slices' mean, with what the too-small ones do to it counted as bias.

        On a handful of rows average precision is far too high, by more than the bootstrap can tell.
        A large, sound slice would look worse than a long tail of tiny ones.
        """
        sizeable = own.estimate._replace(value=mask_unless(~own.too_small, own.estimate.value))
        side = self._averaged(evidence, own, others)
        trusted = self._averaged(evidence, own._replace(estimate=sizeable), others).estimate
        bias = side.estimate.value - trusted.value + trusted.bias
        doubted = side.estimate._replace(se=np.fmax(side.estimate.se, trusted.se), bias=bias)
        return Side(doubted, side.sums, side.too_small | np.isnan(trusted.value))

    def _gap_test(self, own: Side, other: Side, level: ConfidenceLevel) -> Test:
        if not self._has_cells:
            return self.scale.gap_test(own.estimate, other.estimate, level)
        ours, theirs = (
            deviance.Side(read_counts(sums, own_terms(self.request)), *self.sizes.counts(sums)[:2])
            for sums in (own.sums, other.sums)
        )
        largest_z = deviance.largest_z(ours, theirs)
        return self.scale.gap_test(own.estimate, other.estimate, level, largest_z)

    def _can_vary(self, evidence: Evidence, value: Floats) -> Booleans:
        """Resampling gives an undefined value no definition, and a lone row no other value."""
        return ~np.isnan(value) & (self.sizes.rows(evidence.sums) > 1)

    def _spreads(
        self,
        evidence: Evidence,
        wanted: Booleans,
        statistics: Statistics,
        rival: Baseline | None = None,
        count: int = 1,
    ) -> Floats:
        """`count` statistics, by standard error and mean, by slices; undefined unless `wanted`."""
        found = np.full((count, 2, len(wanted)), np.nan)
        share = 1 / (len(evidence.offsets) - 1)
        for slicing, span in evidence.slicings():
            if not wanted[span].any():
                evidence.advance(share)
                continue
            found[..., span][..., wanted[span]] = resample(
                self._replicates(evidence, slicing, span, wanted[span], rival),
                partial(statistics, span),
                evidence.resamples,
                evidence.seed,
                lambda done: evidence.advance(done * share),
            )
        return found

    def _replicates(
        self,
        evidence: Evidence,
        slicing: int,
        span: slice,
        wanted: Booleans,
        rival: Baseline | None,
    ) -> Replicates:
        if not self._has_cells or evidence.rows.cluster is not None:
            sides = [(evidence.rows, self.request.plan)]
            sides += [(rival.rows, rival.request.plan)] if rival else []
            return RowReplicates(evidence.sliced, slicing, wanted, sides, self.sampling)
        weight_sums, squares = (
            np.array([evidence.sums[name][span][wanted] for name in self._cells(rival, power)])
            for power in (1, self.sampling.power(2))
        )
        cells = JOINT_CELLS if rival else [(cell,) for cell in Counts._fields]
        parts = [
            {
                name: [index for index, joint in enumerate(cells) if joint[side] == cell]
                for cell, name in zip(Counts._fields, own_terms(request), strict=True)
            }
            for side, request in enumerate([self.request, *([rival.request] if rival else [])])
        ]
        return CellReplicates(weight_sums, squares, parts)

    @property
    def _has_cells(self) -> bool:
        return self.request.counts_formula is not None

    def _cells(self, rival: Baseline | None, power: int) -> dict[str, Term]:
        return joint_terms(self.request, rival, power) if rival else own_terms(self.request, power)

    def _cell_plans(self, rival: Baseline | None) -> list[Plan]:
        if not (self._has_cells and isinstance(plan := self.request.plan, Summed)):
            return []
        powers = sorted({1, self.sampling.power(2)})
        return [replace(plan, terms=self._cells(rival, power)) for power in powers]


def _fewest(sizes: Sequence[Variance], effect: Floats | float) -> Floats:
    return np.asarray(np.min([size.df(effect) for size in sizes], axis=0))


def _with_spread(side: Side, spread: Floats) -> Side:
    se, mean = spread
    bias = fill_nan(mean - side.estimate.value, 0.0)
    return side._replace(estimate=side.estimate._replace(se=se, bias=bias))
