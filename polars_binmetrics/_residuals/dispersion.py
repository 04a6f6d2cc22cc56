"""How much deviance a term could remove by chance, under weights, clusters and uneven periods."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from polars_binmetrics._inference.heterogeneity import Heterogeneity, Pooled
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._reductions.arithmetic import mask_unless
from polars_binmetrics._residuals.blocks import RowBlock, added, sums_by
from polars_binmetrics._residuals.model import RegionTerm, ResidualModel, Residuals
from polars_binmetrics._residuals.regions import OVERALL, Region, SearchSpace
from polars_binmetrics._study.staged import Staged

# A region's design effect is never below what the other rows predict, so it borrows their df.
_BORROWED_DF = 30


class Dispersion(NamedTuple):
    effect: float
    """The design effect, by which a deviance is divided (Rao and Scott 1984)."""
    df: float
    """The degrees of freedom of that estimate."""


def squared_errors(block: RowBlock, residuals: Residuals) -> tuple[Floats, Floats]:
    """Return each row's squared residual times its observations' squared weights, and weights.

    The ratio of their sums is the design effect of unequal weights.
    """
    squares = residuals.negative**2, residuals.positive**2
    twice, once = (
        block.power("tp", order) * squares[0] + block.power("fp", order) * squares[1]
        for order in (2, 1)
    )
    return twice, once


def of_weights(rows: Staged[RowBlock], model: ResidualModel, term: RegionTerm) -> Dispersion:
    """Return the design effect of sampling weights in a region, under a model without its term."""

    def read(block: RowBlock) -> Floats:
        block = block[np.flatnonzero(block.holds(term.region))]
        return np.array([part.sum() for part in squared_errors(block, model.residuals(block))])

    twice, once = rows.gather(read, added)
    return Dispersion(float(twice / once) if once > 0 else 1.0, np.inf)


def of_clusters(
    block: RowBlock, model: ResidualModel, term: RegionTerm, unclustered: float, least: int
) -> Dispersion:
    """Return the largest design effect of a term's coefficients, under a model that has it.

    That is the largest eigenvalue of the cluster-robust variance over the model's own. A region
    whose few clusters are all lucky looks steady, so it is at least Kish's design effect at the
    ICC of all rows. It is infinite with fewer than `least` clusters.
    """
    assert block.cluster is not None
    residuals, holds = model.residuals(block), block.holds(term.region)
    deviation = np.sqrt(residuals.information * block.weight)

    def by_cluster(values: Floats) -> Floats:
        assert block.cluster is not None
        return sums_by(block.cluster, values)

    everywhere, within = by_cluster(deviation) ** 2, by_cluster(deviation * holds) ** 2
    if np.count_nonzero(within) < max(least, term.df + 1):
        return Dispersion(np.inf, np.inf)
    independent = squared_errors(block, residuals)[0].sum()
    room = everywhere.sum() - independent
    excess = (by_cluster(residuals.gradient) ** 2).sum() - independent
    icc = np.clip(excess / room, 0, 1) if room > 0 else 0.0
    covariates = term.covariates(block) * holds
    information = (covariates * residuals.information) @ covariates.T
    kish = unclustered + icc * max(within.sum() / information[0, 0] - unclustered, 0)
    scores = np.array([by_cluster(residuals.gradient * covariate) for covariate in covariates])
    ratio = np.linalg.pinv(information, 1e-9, hermitian=True) @ scores @ scores.T
    clusters, all_clusters = (v.sum() ** 2 / (v**2).sum() for v in (within, everywhere))
    df = min(clusters + _BORROWED_DF, all_clusters) - 1
    return Dispersion(float(max(np.linalg.eigvals(ratio).real.max(), kish)), float(max(df, 1)))


@dataclass(frozen=True, eq=False)
class BetweenPeriods:
    """The design effect of the ordinary variance between periods, on terms that begin at one."""

    rows: Staged[RowBlock]
    """Their bins are their own, and not those of cells pooled for some regions."""
    space: SearchSpace
    min_per_class: int
    _known: dict[Region, tuple[Heterogeneity, Floats]] = field(default_factory=dict, init=False)

    def of(self, model: ResidualModel, region: Region) -> Dispersion:
        """Estimate it from each period's shift in log odds, under a model without the term."""
        if (span := self.space.period_of(region)) is None:
            return Dispersion(1.0, np.inf)
        if (place := region[:-1]) not in self._known:
            self._known[place] = self._estimated(model, place)
        (low, high), (found, weight) = self.space.local(span), self._known[place]
        is_inside = np.isin(np.arange(len(weight)), range(low, high))
        sides = Pooled.of(weight, is_inside.astype(np.intp), 2)
        tested = found.take(np.array([low or high]))
        effect, df = tested.design_effect(*(sides.take(np.array([side])) for side in (0, 1)))
        return Dispersion(np.asarray(effect).item(), df.item())

    def _estimated(self, model: ResidualModel, place: Region) -> tuple[Heterogeneity, Floats]:
        first, count = int(self.space.offsets[-2]), self.space.columns[-1].n_bins

        def read(block: RowBlock) -> Floats:
            residuals, period = model.residuals(block), block.codes[:, -1].astype(np.intp) - first
            terms = residuals.gradient, squared_errors(block, residuals)[0], residuals.information
            # The last bin holds the rows without a time.
            places = [block.holds(own) & (period < count - 1) for own in (OVERALL, place)]
            return np.array([[sums_by(period, t * own, count) for own in places] for t in terms])

        gradient, squares, information = self.rows.gather(read, added).reshape(3, -1)
        variance = mask_unless(2 * information >= self.min_per_class, squares / information**2)
        offsets = np.arange(3) * count
        found = Heterogeneity.of(gradient / information, variance, information, offsets)
        return found.take(np.arange(count, 2 * count)), information[count:]
