"""The residual model's terms, and their fit by penalised maximum likelihood."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_binmetrics._binning.quantiles import Distribution
from polars_binmetrics._kernel import newton
from polars_binmetrics._kernel.arrays import Booleans, Floats, offsets_of
from polars_binmetrics._kernel.logistic import logistic_terms
from polars_binmetrics._kernel.threads import row_spans
from polars_binmetrics._residuals.blocks import RowBlock, added
from polars_binmetrics._residuals.regions import Region
from polars_binmetrics._study.staged import InMemory, Staged

LEAST_RIDGE = 0.01
_KNOT_LEVELS = np.array([0.1, 0.35, 0.65, 0.9])
_MOST_STEPS = 50
_DESIGN_ROWS = 8192
# A design matrix of up to this many entries is kept between Newton's steps.
_MOST_ENTRIES_KEPT = 2_000_000
# A fit is done when a further step would take less than this from the deviance.
_LEAST_DECREMENT = 1e-5

_Design = tuple[RowBlock, Floats]
"""Some rows, and their design matrix with shape (coefficients, rows)."""


class RegionTerm(NamedTuple):
    """A region's own intercept, and its coefficients on further covariates."""

    region: Region
    has_slope: bool = True
    knots: tuple[float, ...] = ()
    """The log odds at which its slope may change."""
    has_noise: bool = False
    """Whether it moves the scores toward their smoothed values."""

    @property
    def df(self) -> int:
        return 1 + self.has_slope + len(self.knots) + self.has_noise

    def covariates(self, block: RowBlock) -> Floats:
        """Return the covariates with shape (df, rows), also for rows outside the region."""
        found = [np.ones(len(block)), *[block.x] * self.has_slope]
        found += [np.maximum(block.x - knot, 0) for knot in self.knots]
        if self.has_noise:
            assert block.smoothed is not None
            found.append(block.smoothed - block.x)
        return np.array(found)


def spline_knots(scores: Floats, positives: Floats, negatives: Floats) -> Floats:
    """Return inner quantiles at which both classes weigh alike, so rare events get their share."""
    weight = sum(own / (own.sum() or 1) for own in (positives, negatives))
    found = Distribution.of(pl.Series(scores), np.asarray(weight))
    at = np.unique(found.quantiles(_KNOT_LEVELS)) if len(found.values) else np.zeros(0, np.int64)
    return found.values[at[(at > 0) & (at < len(found.values) - 1)]].to_numpy()


class Residuals(NamedTuple):
    """The parts of the log likelihood at given log odds. Arrays have shape (rows,)."""

    positive: Floats
    """The probability of a positive."""
    negative: Floats
    gradient: Floats
    """The weight of the positives, less the weight expected."""
    information: Floats
    loss: Floats

    @classmethod
    def at(cls, block: RowBlock, log_odds: Floats) -> Residuals:
        tp, fp, is_likely = block.sums["tp"], block.sums["fp"], log_odds > 0
        margin, weight = np.abs(log_odds), tp + fp
        small, variance, loss = logistic_terms(margin)
        positive, negative = (np.where(side, 1 - small, small) for side in (is_likely, ~is_likely))
        loss = weight * loss + np.where(is_likely, fp, tp) * margin
        return cls(positive, negative, tp * negative - fp * positive, weight * variance, loss)


@dataclass(frozen=True, eq=False)
class ResidualModel:
    """A logistic regression of the label on its terms, with the score's log odds as the offset."""

    terms: tuple[RegionTerm, ...] = ()
    coefficients: tuple[Floats, ...] = ()
    """Each term has an array of shape (df,)."""

    def of(self, term: RegionTerm) -> Floats:
        return self.coefficients[self.terms.index(term)]

    def with_term(self, term: RegionTerm) -> ResidualModel:
        """Add a term at 0, in place of any other on the same region."""
        rest = self.without(*(old for old in self.terms if old.region == term.region))
        return ResidualModel((*rest.terms, term), (*rest.coefficients, np.zeros(term.df)))

    def without(self, *terms: RegionTerm) -> ResidualModel:
        kept = tuple(term for term in self.terms if term not in terms)
        return ResidualModel(kept, tuple(map(self.of, kept)))

    def correction(self, term: RegionTerm, block: RowBlock) -> Floats:
        """Return what one term adds to each row's log odds."""
        return np.asarray(self.of(term) @ term.covariates(block) * block.holds(term.region))

    def log_odds(self, block: RowBlock) -> Floats:
        found = block.x.copy()
        for term in self.terms:
            found += self.correction(term, block)
        return found

    def residuals(self, block: RowBlock) -> Residuals:
        return Residuals.at(block, self.log_odds(block))

    def fitted(self, rows: Staged[RowBlock], ridge: float) -> Fit:
        """Fit the coefficients by Newton's method, starting from their present values.

        `ridge` is the precision of a normal prior on each, which keeps them finite and unique.
        """
        objective = _PenalisedLoss(self.terms, rows, ridge)
        start = np.concatenate([np.zeros(0), *self.coefficients])[:, None]
        found, _ = newton.minimize(objective, start, _MOST_STEPS)
        coefficients = tuple(found[a:b, 0] for a, b in pairwise(objective.offsets))
        return Fit(
            replace(self, coefficients=coefficients), 2 * objective.lowest, objective.hessian
        )


@dataclass(frozen=True, eq=False)
class Fit:
    model: ResidualModel
    deviance: float
    """Twice the summed log loss, with the ridge penalty."""
    hessian: Floats

    @cached_property
    def wald(self) -> dict[RegionTerm, float]:
        """Return each term's Wald statistic, which approximates the deviance that it removes."""
        return {
            term: float(own @ np.linalg.solve(self._covariance[span, span], own))
            for (term, span), own in zip(self._spans.items(), self.model.coefficients, strict=True)
        }

    def without(self, term: RegionTerm) -> Fit:
        """Approximate the fit without a term, from the quadratic expansion of the deviance."""
        span, point = self._spans[term], np.concatenate(self.model.coefficients)
        point -= self._covariance[:, span] @ np.linalg.solve(
            self._covariance[span, span], point[span]
        )
        moved = replace(self.model, coefficients=tuple(point[own] for own in self._spans.values()))
        hessian = np.delete(np.delete(self.hessian, span, 0), span, 1)
        return Fit(moved.without(term), self.deviance + self.wald[term], hessian)

    @cached_property
    def _covariance(self) -> Floats:
        return np.asarray(np.linalg.inv(self.hessian))

    @cached_property
    def _spans(self) -> dict[RegionTerm, slice]:
        ends = pairwise(offsets_of(np.array([term.df for term in self.model.terms])))
        return {term: slice(*own) for term, own in zip(self.model.terms, ends, strict=True)}


class _PenalisedLoss:
    """The penalised log loss as a Newton objective. It keeps the lowest point's Hessian."""

    def __init__(self, terms: Sequence[RegionTerm], rows: Staged[RowBlock], ridge: float) -> None:
        self._terms, self._rows = terms, rows
        # The overall line gets next to none, since the scores may be on any scale.
        each = [
            (ridge if t.region or at > 1 else min(ridge, LEAST_RIDGE))
            for t in terms
            for at in range(t.df)
        ]
        self._ridge = np.array(each)
        self.offsets = offsets_of(np.array([term.df for term in terms], np.int64))
        self.lowest, self.hessian = np.inf, np.zeros((0, 0))
        self._kept: list[_Design] | None = None
        n_rows = sum(map(len, rows.items)) if isinstance(rows, InMemory) else np.inf
        if isinstance(rows, InMemory) and n_rows * self.offsets[-1] <= _MOST_ENTRIES_KEPT:
            self._kept = [design for block in rows.items for design in _designs(terms, block)]

    def newton_step(self, coefficients: Floats) -> newton.NewtonStep:
        point, terms = coefficients[:, 0], self._terms
        if self._kept is None:
            sums = self._rows.gather(lambda rows: _derivatives(point, _designs(terms, rows)), added)
        else:
            sums = _derivatives(point, self._kept)
        hessian = sums[:-1, :-1] + np.diag(self._ridge)
        loss = sums[-1, -1] + self._ridge * point @ point / 2
        descent = sums[-1, :-1] - self._ridge * point
        step = np.asarray(np.linalg.solve(hessian, descent), np.float64)
        if loss <= self.lowest:
            self.lowest, self.hessian = float(loss), hessian
        # A covariate is seldom more than a few log odds, so the coefficients measure the step.
        length = 4 * np.abs(step).max(initial=0) * (descent @ step > _LEAST_DECREMENT)
        return newton.NewtonStep(
            np.array([loss]), step[:, None], np.array([length]), np.ones(1, bool)
        )

    def restricted(self, wanted: Booleans) -> None:
        return None


def _designs(terms: Sequence[RegionTerm], block: RowBlock) -> Iterator[_Design]:
    for span in row_spans(len(block), _DESIGN_ROWS):
        rows = block[span]
        each = (term.covariates(rows) * rows.holds(term.region) for term in terms)
        yield rows, np.concatenate([np.zeros((0, len(rows))), *each])


def _derivatives(point: Floats, designs: Iterable[_Design]) -> Floats:
    """Return the Hessian, bordered below by minus the gradient and in the corner by the loss."""
    found = np.zeros((len(point) + 1, len(point) + 1))
    for rows, design in designs:
        residuals = Residuals.at(rows, rows.x + point @ design)
        found[-1, :-1] += design @ residuals.gradient
        found[-1, -1] += residuals.loss.sum()
        weighted = design * np.sqrt(residuals.information)
        found[:-1, :-1] += weighted @ weighted.T
    return found
