"""Propose regions by score tests of every run of bins at once, in a beam search."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from polars_binmetrics._kernel.arrays import Booleans, Floats, Integers
from polars_binmetrics._residuals.blocks import RowBlock
from polars_binmetrics._residuals.dispersion import squared_errors
from polars_binmetrics._residuals.model import RegionTerm, ResidualModel
from polars_binmetrics._residuals.penalty import NOISE_TESTS, Penalty
from polars_binmetrics._residuals.regions import (
    OVERALL,
    Region,
    SearchSpace,
    parents_of,
    region_of,
)
from polars_binmetrics._residuals.runs import BinSums
from polars_binmetrics._study.staged import Staged

BEAM = 6
# The score statistic can be as little as half of the drop in deviance.
_LEAST_SHARE_OF_PENALTY = 0.5
# That is so in small regions. Of a drop that is a share of all the deviance, it is at least this.
_MOST_SHORTFALL = 0.7


class Proposal(NamedTuple):
    merit: float
    """The score statistic less the penalty."""
    term: RegionTerm
    is_promising: bool
    """Whether its drop in deviance could exceed the penalty."""


class _Tests(NamedTuple):
    merit: Floats
    has_noise: Booleans
    is_promising: Booleans


@dataclass(frozen=True, eq=False)
class RegionScan:
    rows: Staged[RowBlock]
    space: SearchSpace
    penalty: Penalty
    has_slope: bool
    design_effect: float = 1.0
    """That of clusters over all rows, which stands in for each region's own."""

    def proposals(
        self,
        model: ResidualModel,
        start: Sequence[Region] = (OVERALL,),
        barred: Collection[Region] = (),
        beam: int = BEAM,
    ) -> list[RegionTerm]:
        """Return the most promising terms, best first.

        Each pass tries one more condition inside the best regions so far, and inside their parents,
        which lets an earlier condition be chosen again.
        """
        found: dict[Region, Proposal] = {}
        scanned: set[Region] = set()
        best: list[Proposal] = []
        parents = list(start)
        for _ in range(self.space.depth + 3):
            parents = [
                parent
                for parent in dict.fromkeys(parents)
                if parent not in scanned and np.isfinite(self.space.log_tests_within(parent)).any()
            ]
            if not parents:
                break
            scanned.update(parents)
            each = BinSums.within(parents, self.rows, self.space, partial(_statistics, model))
            for parent, sums in zip(parents, each, strict=True):
                found |= {p.term.region: p for p in self._within(parent, sums, beam)}
            best = sorted(found.values(), key=lambda p: (-round(p.merit, 6), p.term))
            best = [proposal for proposal in best if proposal.term.region not in barred]
            leaders = [p.term.region for p in best[:2] if p.is_promising]
            is_first = len(scanned) == len(start)
            parents = [p.term.region for p in best[:beam]] if is_first else list(leaders)
            parents += [parent for region in leaders for parent in parents_of(region) if parent]
        return [proposal.term for proposal in best if proposal.is_promising][:beam]

    def _within(self, parent: Region, sums: BinSums, beam: int) -> Iterator[Proposal]:
        space = self.space
        by_features = space.is_given_as_feature | space.uses_features(parent)

        def merit(own: Floats, log_tests: Floats, columns: Integers) -> Floats:
            return self._tests(own, log_tests, by_features[columns]).merit

        if not (found := list(sums.best(parent, merit, beam))):
            return
        regions, (columns, low, high) = [region_of((*parent, c)) for c in found], np.array(found).T
        log_tests = np.array(list(map(space.log_tests, regions)))
        tests = self._tests(sums.of(low, high), log_tests, by_features[columns])
        for region, value, has_noise, is_promising in zip(
            regions, *(t.tolist() for t in tests), strict=True
        ):
            yield Proposal(
                value, RegionTerm(region, self.has_slope, has_noise=has_noise), is_promising
            )

    def _tests(self, sums: Floats, log_tests: Floats, by_features: Booleans) -> _Tests:
        """Run Rao's score tests of an intercept and a slope, and of a noise coefficient too.

        `sums` has a row for each sum of `_statistics`, and a column for each region.
        """
        penalty, ridge = self.penalty, self.penalty.ridge
        r, v, loss, positives, negatives, expected, rx, vx, vxx, *rest = sums
        effect = self.design_effect
        if penalty.has_unequal_weights:
            *rest, twice, once = rest
            effect = effect * twice / once
        v, loss = v.clip(0) + ridge, loss.clip(0)
        # Each covariate is made orthogonal to those before it, so that their statistics add up.
        rx, vxx = rx - r * vx / v, (vxx - vx * vx / v).clip(0) + ridge
        statistic = r * r / v + self.has_slope * rx * rx / vxx
        critical = penalty.approximate(log_tests) * effect
        has_noise = np.zeros(len(r), np.bool_)
        if rest:
            rd, vd, vxd, vdd = rest
            vxd = vxd - vx * vd / v
            rd = rd - r * vd / v - rx * vxd / vxx
            further = rd.clip(0) ** 2 / ((vdd - vd * vd / v - vxd * vxd / vxx).clip(0) + ridge)
            price = (2 * np.log(NOISE_TESTS) + 3) * effect
            has_noise = further > price
            statistic, critical = statistic + further * has_noise, critical + price * has_noise
        # The statistic explodes where a few rows are wrong with certainty. No region can remove
        # more than its own deviance.
        statistic = statistic * 2 * loss / (statistic + 2 * loss + ridge)
        statistic -= penalty.negligible(v)
        can_test = penalty.has_enough(positives, negatives, expected) & np.isfinite(critical)
        least = _LEAST_SHARE_OF_PENALTY * critical / self.design_effect
        is_promising = statistic > np.maximum(
            least, _MOST_SHORTFALL * penalty.least_of_features * by_features
        )
        return _Tests(np.where(can_test, statistic - critical, -np.inf), has_noise, is_promising)


def _statistics(model: ResidualModel, block: RowBlock) -> Floats:
    """Return the sums that score tests need, with shape (rows, sums).

    With r the residual, v its variance and d the smoothed score less x, these are: r, v, the loss,
    the positive, negative and expected positive observations, r x, v x and v x x; with a smoothed
    score r d, v d, v x d and v d d; and with sampling weights the two `squared_errors`.
    """
    residuals, x = model.residuals(block), block.x
    r, v = residuals.gradient, residuals.information
    positives, negatives = block.power("tp", 0), block.power("fp", 0)
    expected, vx = (positives + negatives) * residuals.positive, v * x
    found = [r, v, residuals.loss, positives, negatives, expected, r * x, vx, vx * x]
    if block.smoothed is not None:
        d = block.smoothed - x
        found += [r * d, v * d, vx * d, v * d * d]
    if "tp^2" in block.sums:
        found += squared_errors(block, residuals)
    return np.ascontiguousarray(np.array(found).T)
