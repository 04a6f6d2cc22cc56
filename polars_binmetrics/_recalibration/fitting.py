"""Fit a correction as the mean of residual models, each fitted without one fold of the rows.

Averaging is subsample aggregation (Bühlmann and Yu 2002). The folds that were left out then say
how far to shrink the overall curve and the regions' terms.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._kernel.threads import in_parallel, threads_calling_polars
from polars_binmetrics._recalibration.folds import FOLD, N_FOLDS
from polars_binmetrics._residuals.blocks import RowBlock, added
from polars_binmetrics._residuals.coding import CodedRows, Response, ResponseRows
from polars_binmetrics._residuals.model import RegionTerm, ResidualModel, Residuals
from polars_binmetrics._residuals.penalty import Penalty
from polars_binmetrics._residuals.regions import OVERALL, Region
from polars_binmetrics._residuals.selection import Selection

# Prediction wants more terms than a diagnosis does, each less certain and shrunk by a ridge.
_RIDGE, _LEAST_DROP, _MOST_TERMS = 4.0, 10.0, 10
# The mean of the fits has about this share of one fit's variance, so it needs less shrinking.
_VARIANCE_LEFT = 0.5
# Chance alone often gains this much held-out log loss, so each part must gain more.
_LEAST_GAIN = 3.0
_SHRINKAGES = np.linspace(0, 1, 5)
# Each piece of the curve keeps this share of the straight line's slope, and at least the second.
_LEAST_SHARE_OF_SLOPE, _LEAST_SLOPE = 0.05, 1e-4


class FoldFit(NamedTuple):
    curve: ResidualModel
    """The overall term alone, which is strictly monotone."""
    full: ResidualModel

    def shrunk(self, curve: float, regions: float) -> list[tuple[float, ResidualModel]]:
        return [(curve - regions, self.curve), (regions, self.full)]


class AveragedFit(NamedTuple):
    model: ResidualModel
    """Its overall term comes first, then the regions from the most important."""
    sizes: Floats
    """The observations in all rows, from each knot on, and in each region."""
    by_fold: list[ResidualModel]
    """Each saw nothing of the rows of its own fold."""


@dataclass(frozen=True, eq=False)
class Fitting:
    coded: CodedRows
    response: Response
    score_knots: Floats
    is_probability: bool

    @cached_property
    def knots(self) -> tuple[float, ...]:
        return tuple(self.response.scale(self.score_knots).tolist())

    @cached_property
    def rows(self) -> ResponseRows:
        return self.coded.rows_of(self.response)

    def fitted(self) -> AveragedFit:
        _ = self._direction
        threads = threads_calling_polars() if self.coded.study.holds_rows else 1
        fits, losses = zip(*in_parallel(self._of_fold, range(N_FOLDS), threads), strict=True)
        total = np.sum(losses, axis=0)

        def mean(fits: Sequence[FoldFit], loss: Floats, *, is_averaged: bool) -> ResidualModel:
            priced = loss + _LEAST_GAIN * np.sum(self._shrinkages, axis=1)
            curve, regions = self._shrinkages[int(priced.round(6).argmin())]
            if is_averaged:
                regions = regions / (regions + _VARIANCE_LEFT * (1 - regions))
            parts = [
                (w / len(fits), model) for fit in fits for w, model in fit.shrunk(curve, regions)
            ]
            return self._weighted_sum(parts)

        each = [
            mean([f], total - own, is_averaged=False) for f, own in zip(fits, losses, strict=True)
        ]
        return AveragedFit(*self._by_importance(mean(fits, total, is_averaged=True)), each)

    def _by_importance(self, model: ResidualModel) -> tuple[ResidualModel, Floats]:
        """Order the regions by their mean squared correction, times their Fisher information."""
        sizes, importance = self.rows.rows.gather(partial(_sizes_and_importance, model), added)
        order = 1 + np.argsort(-importance[1:].round(6), kind="stable")
        terms = tuple(model.terms[at] for at in (0, *order))
        above = self.coded.totals(
            [self.response.kept & (self.response.score >= k) for k in self.score_knots],
            of_observations=True,
        )
        return ResidualModel(terms, tuple(map(model.of, terms))), np.array(
            [sizes[0], *above, *sizes[order]]
        )

    def _of_fold(self, fold: int) -> tuple[FoldFit, Floats]:
        """Fit without a fold, and return its log loss under each pair of shrinkages."""
        kept, is_held_out = self.response.kept, pl.col(FOLD) == fold
        training, held_out = (
            self.coded.rows_of(replace(self.response, kept=kept & side.fill_null(True)))
            for side in (~is_held_out, is_held_out)
        )
        selection = self._selection(training)
        curve = self._monotone(selection)
        fit = FoldFit(curve, selection.forward(curve, _MOST_TERMS))
        return fit, held_out.rows.gather(partial(_losses, fit, self._shrinkages), added)

    def _selection(self, rows: ResponseRows) -> Selection:
        study = self.coded.study
        penalty = Penalty(
            np.nan,
            study.settings.min_per_class,
            study.sampling.has_unequal_observations,
            _RIDGE,
            flat=_LEAST_DROP,
        )
        overall = [RegionTerm(OVERALL)]
        return Selection(
            rows.rows, self.coded.space, rows.grid, penalty, overall, True, rows.clustered
        )

    def _monotone(self, selection: Selection) -> ResidualModel:
        """Fit the overall spline, dropping the knot by its flattest piece until none is flat."""
        cells, knots = selection.cells(), list(self.knots)

        def fitted(knots: Sequence[float]) -> ResidualModel:
            return selection.fit(
                ResidualModel().with_term(RegionTerm(OVERALL, knots=tuple(knots))), cells
            ).model

        line = fitted([])
        rise = self._direction * (1 + line.coefficients[0][1])
        if rise < _LEAST_SLOPE:
            level = line.coefficients[0] @ [1, self.rows.grid.centre] + self.rows.grid.centre
            return ResidualModel(
                line.terms, (np.array([level, self._direction * _LEAST_SLOPE - 1]),)
            )
        while knots:
            model = fitted(knots)
            slopes = self._direction * (1 + model.coefficients[0][1:].cumsum())
            if slopes.min() >= max(_LEAST_SHARE_OF_SLOPE * rise, _LEAST_SLOPE):
                return model
            del knots[max(int(slopes.argmin()) - 1, 0)]
        return line

    @cached_property
    def _direction(self) -> int:
        """Return 1 if high scores go with the positives, and else -1."""
        selection = self._selection(self.rows)
        line = selection.fit(ResidualModel().with_term(RegionTerm(OVERALL)), selection.cells())
        return 1 if line.model.coefficients[0][1] > -1 else -1

    @cached_property
    def _shrinkages(self) -> list[tuple[float, float]]:
        """Return the pairs to try. Only probabilities make a claim that a curve can shrink to."""
        has_claim = self.is_probability and self._direction > 0
        return list(product(_SHRINKAGES if has_claim else [1.0], _SHRINKAGES))

    def _weighted_sum(self, parts: Sequence[tuple[float, ResidualModel]]) -> ResidualModel:
        overall = np.zeros(2 + len(self.knots))
        regions: dict[Region, Floats] = defaultdict(lambda: np.zeros(2))
        for weight, model in parts:
            for term, own in zip(model.terms, model.coefficients, strict=True):
                if not term.region:
                    overall[[0, 1, *(2 + self.knots.index(k) for k in term.knots)]] += weight * own
                elif weight:
                    regions[term.region] += weight * own
        terms = RegionTerm(OVERALL, knots=self.knots), *map(RegionTerm, regions)
        return ResidualModel(terms, (overall, *regions.values()))


def _losses(fit: FoldFit, shrinkages: Sequence[tuple[float, float]], block: RowBlock) -> Floats:
    curve, full = (model.log_odds(block) for model in fit)
    each = (block.x + a * (curve - block.x) + b * (full - curve) for a, b in shrinkages)
    return np.array([Residuals.at(block, log_odds).loss.sum() for log_odds in each])


def _sizes_and_importance(model: ResidualModel, block: RowBlock) -> Floats:
    observations = block.power("tp", 0) + block.power("fp", 0)
    information = model.residuals(block).information
    each = (
        (block.holds(t.region) @ observations, model.correction(t, block) ** 2 @ information)
        for t in model.terms
    )
    return np.array(list(each)).T
