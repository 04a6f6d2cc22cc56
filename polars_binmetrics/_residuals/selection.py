"""Choose the model's terms by stepwise selection on the penalised deviance."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._residuals import dispersion
from polars_binmetrics._residuals.blocks import RowBlock, ScoreGrid, added, pooled_by_regions
from polars_binmetrics._residuals.dispersion import BetweenPeriods, Dispersion
from polars_binmetrics._residuals.model import Fit, RegionTerm, ResidualModel
from polars_binmetrics._residuals.penalty import Penalty
from polars_binmetrics._residuals.regions import OVERALL, Region, SearchSpace, parents_of
from polars_binmetrics._residuals.scan import RegionScan
from polars_binmetrics._study.staged import Staged

MOST_TERMS = 50
# A further proposal of one scan is taken if the terms before it leave it this share of its gain.
_UNDISTURBED = 0.8
# Wald's statistic only approximates a drop in deviance, so terms this near their penalty are refit.
_WALD_MARGIN = 1.2
_IDLE, _MOST_IDLE = 0.1, 4
_MOST_SPLINES = 2
_ROUNDING = 1e-3


class _Price(NamedTuple):
    cost: float
    dispersion: Dispersion


@dataclass(frozen=True, eq=False)
class Selection:
    """This adds, drops and swaps terms while that lowers the deviance plus their penalties.

    So a parent against its child, all rows against a slice, and a step against a standing fault
    are all one comparison.
    """

    rows: Staged[RowBlock]
    space: SearchSpace
    grid: ScoreGrid
    penalty: Penalty
    overall: Sequence[RegionTerm]
    """The forms that the term of all rows may take, the simplest first."""
    keeps_overall: bool = False
    """Whether that term is needed in any case, as it is for scores that are not probabilities."""
    clustered: RowBlock | None = None
    """With clusters, this holds all rows."""
    between_periods: BetweenPeriods | None = None
    _prices: dict[RegionTerm, _Price] = field(default_factory=dict, init=False)

    def select(
        self,
        start: ResidualModel | None = None,
        barred: Collection[Region] = (),
        most_terms: int = MOST_TERMS,
    ) -> ResidualModel:
        model = self._null if start is None else start
        seen, settled = {frozenset(model.terms)}, set(model.terms)
        while len(model.terms) < most_terms:
            taken = {*barred, *(term.region for term in model.terms)}
            proposed = self._scan.proposals(model, barred=taken)
            # On a straight line alone, a region would lose to a spline that bends to its scores.
            knots = self.overall[-1].knots
            proposed += [t._replace(knots=knots) for t in proposed[:_MOST_SPLINES] if knots]
            proposed += [t for t in self.overall if t not in model.terms and OVERALL not in barred]
            better = self._improved(model, proposed)
            # A term that was chosen before others may have been bent by their faults.
            for term in model.terms[:-1] if better is model else ():
                if term.region and term in better.terms and term not in settled:
                    settled.add(term)
                    better = self._chosen_again(better, term, barred)
            if frozenset(better.terms) in seen:
                break
            model = better
            seen.add(frozenset(model.terms))
        return model

    def forward(self, model: ResidualModel, most_terms: int) -> ResidualModel:
        """Add all of each scan's proposals at once, and drop terms by their Wald statistics.

        This takes one fit a round, for prediction, where no single term need be the right one.
        """
        tried = {term.region for term in model.terms}
        while len(model.terms) <= most_terms and (
            proposed := self._scan.proposals(model, barred=tried)
        ):
            tried.update(term.region for term in proposed)
            start = reduce(ResidualModel.with_term, proposed, model)
            cells = self.cells(*start.terms)
            fit = self.fit(start, cells)
            for term in proposed:
                self._prices[term] = self._price(term, model, fit.model, cells)
            while margins := {
                t: round(w - self.cost(t), 6) for t, w in fit.wald.items() if t.region
            }:
                if margins[weakest := min(margins, key=margins.__getitem__)] > 0:
                    break
                fit = fit.without(weakest)
            if set(fit.model.terms).isdisjoint(proposed):
                break
            model = fit.model
        return self.fit(model, self.cells(*model.terms)).model

    def cells(self, *terms: RegionTerm) -> Staged[RowBlock]:
        """Return the pooled rows on which models of these terms can be fitted and compared."""
        return pooled_by_regions(self.rows, [term.region for term in terms], self.grid)

    def fit(self, model: ResidualModel, cells: Staged[RowBlock]) -> Fit:
        return model.fitted(cells, self.penalty.ridge)

    def cost(self, term: RegionTerm) -> float:
        """Return the penalty of a term that has been tried."""
        return self._prices[term].cost

    def dispersion(self, term: RegionTerm) -> Dispersion:
        return self._prices[term].dispersion

    def criterion(self, fit: Fit) -> float:
        return fit.deviance + sum(map(self.cost, fit.model.terms))

    def p_value(self, term: RegionTerm, drop: float) -> float:
        log_tests = self.space.log_tests(term.region)
        return self.penalty.p_value(term, log_tests, self.dispersion(term), drop)

    def retested(self, model: ResidualModel, aside: Sequence[Region]) -> tuple[Selection, Fit]:
        """Fit a model again without the rows of some regions, and drop the terms that then fail."""
        cells = self.cells(*model.terms, *map(RegionTerm, aside)).map(
            lambda rows: rows.outside(aside)
        )
        clustered = None if self.clustered is None else self.clustered.outside(aside)
        other = replace(self, rows=cells, clustered=clustered)
        fit = other.fit(model, cells)
        for term in model.terms:
            other._prices[term] = other._price(term, fit.model.without(term), fit.model, cells)
        testable = fit.model.without(*(t for t in model.terms if np.isinf(other.cost(t))))
        return other, other._pruned(other.fit(testable, cells), cells)

    @cached_property
    def _null(self) -> ResidualModel:
        if not self.keeps_overall:
            return ResidualModel()
        return self.trial(ResidualModel(), self.overall[0], self.cells()).model

    @cached_property
    def _scan(self) -> RegionScan:
        term, effect = self.overall[0], 1.0
        if self.clustered is not None:
            cells, plain = self.cells(), RegionTerm(OVERALL, has_slope=False)
            self.trial(self._null.without(term), plain, cells)
            unclustered = dispersion.of_weights(cells, self._null, plain).effect
            effect = float(np.nan_to_num(self.dispersion(plain).effect / unclustered, posinf=1.0))
        return RegionScan(self.rows, self.space, self.penalty, term.has_slope, effect)

    def _chosen_again(
        self, model: ResidualModel, term: RegionTerm, barred: Collection[Region]
    ) -> ResidualModel:
        rest, start = model.without(term), [*parents_of(term.region), term.region]
        taken = {*barred, *(other.region for other in rest.terms)}
        proposed = self._scan.proposals(rest, start, taken, beam=2)
        if not proposed or proposed[0] == term:
            return model
        cells = self.cells(*model.terms, *proposed)
        trials = (self._pruned(self.trial(rest, new, cells), cells) for new in proposed)
        best = min(trials, key=self.criterion)
        is_better = self.criterion(best) < self.criterion(self.fit(model, cells)) - _ROUNDING
        return best.model if is_better else model

    def _improved(self, model: ResidualModel, proposed: Sequence[RegionTerm]) -> ResidualModel:
        """Add the best proposal and any that do not depend on it, and drop what they replace."""
        cells = self.cells(*model.terms, *proposed)
        start = fit = self.fit(model, cells)

        def with_term(term: RegionTerm) -> tuple[float, Fit]:
            trial = self._pruned(self.trial(fit.model, term, cells), cells, term)
            is_added = len(trial.model.terms) > len(fit.model.terms)
            least = self.penalty.least_of_features * self.space.uses_features(term.region)
            if is_added and fit.deviance - trial.deviance < least:
                return 0.0, trial
            return round(self.criterion(fit) - self.criterion(trial), 3), trial

        ranked = sorted(((*with_term(t), t) for t in proposed), key=lambda trial: -trial[0])
        for gain, trial, term in ranked:
            if gain <= _ROUNDING:
                break
            if fit is start:
                fit = trial
            elif (again := with_term(term))[0] >= _UNDISTURBED * gain:
                fit = again[1]
        return model if fit is start else fit.model

    def trial(self, model: ResidualModel, term: RegionTerm, cells: Staged[RowBlock]) -> Fit:
        """Fit the model with one more term, and find that term's penalty."""
        fit = self.fit(model.with_term(term), cells)
        if term not in self._prices:
            self._prices[term] = self._price(term, model, fit.model, cells)
        # Noise pulls the truth toward the smoothed score, never away from it.
        is_noise = not term.has_noise or fit.model.of(term)[-1] > 0
        return fit if is_noise else replace(fit, deviance=np.inf)

    def _pruned(self, fit: Fit, cells: Staged[RowBlock], newest: RegionTerm | None = None) -> Fit:
        """Drop terms by backward elimination, but not the newest."""
        while np.isfinite(self.criterion(fit)):
            shares = {
                term: round(wald / self.cost(term), 6)
                for term, wald in fit.wald.items()
                if term != newest and (term.region or not self.keeps_overall)
            }
            weak = sorted((t for t in shares if shares[t] < _WALD_MARGIN), key=shares.__getitem__)
            smaller: Iterator[Fit] = (self.fit(fit.model.without(term), cells) for term in weak)
            # Terms that together make up another all look idle, and the first to go decides which
            # others can follow.
            n_idle = min(sum(shares[term] < _IDLE for term in weak), _MOST_IDLE)
            smaller = chain(sorted(islice(smaller, n_idle), key=self._once_pruned), smaller)
            most = self.criterion(fit)
            if (better := next((f for f in smaller if self.criterion(f) < most), None)) is None:
                break
            fit = better
        return fit

    def _once_pruned(self, fit: Fit) -> float:
        """Predict the criterion after backward elimination, from the Wald statistics."""
        saved = sum(max(self.cost(term) - wald, 0) for term, wald in fit.wald.items())
        return round(self.criterion(fit) - saved, 3)

    def _price(
        self, term: RegionTerm, before: ResidualModel, after: ResidualModel, cells: Staged[RowBlock]
    ) -> _Price:
        penalty, found = self.penalty, Dispersion(1.0, np.inf)
        if penalty.has_unequal_weights:
            found = dispersion.of_weights(cells, before, term)
        unclustered = found.effect
        if self.clustered is not None:
            least = penalty.min_per_class
            found = dispersion.of_clusters(self.clustered, after, term, unclustered, least)
        if self.between_periods is not None:
            # Clusters within periods are part of the variance between them, so the larger counts.
            effect, df = self.between_periods.of(before, term.region)
            if effect > 1 and effect * unclustered > found.effect:
                found = Dispersion(effect * unclustered, df)
        if self.keeps_overall and term == self.overall[0]:
            return _Price(0.0, found)
        *counts, information = cells.gather(partial(_sizes, before, term.region), added)
        if not penalty.has_enough(*counts):
            return _Price(np.inf, found)
        critical = penalty.critical(term, self.space.log_tests(term.region), found)
        return _Price(critical + float(penalty.negligible(information)), found)


def _sizes(model: ResidualModel, region: Region, block: RowBlock) -> Floats:
    """Count a region's positives, negatives and expected positives, and its Fisher information."""
    block = block[np.flatnonzero(block.holds(region))]
    residuals, positives, negatives = (
        model.residuals(block),
        block.power("tp", 0),
        block.power("fp", 0),
    )
    expected = (positives + negatives) @ residuals.positive
    return np.array([positives.sum(), negatives.sum(), expected, residuals.information.sum()])
