"""Logistic regressions of the label on the score's logit: Newton steps for all groups at once."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from polars_binmetrics._kernel import arrays, newton
from polars_binmetrics._kernel.arrays import Booleans, Floats, Integers
from polars_binmetrics._kernel.ranking import Sample
from polars_binmetrics._kernel.sweep import BLOCK_ROWS, blocks
from polars_binmetrics._kernel.threads import in_parallel

_MOST_STEPS = 200
_STEEPEST_START = 2.0
_ROUNDING = 1e-14
_LARGEST_EXPONENT = 700.0
_TINY = 1e-290


class LogisticFit(NamedTuple):
    """Each group's coefficients, and what the standard error of the tested one needs.

    That coefficient is the slope if it is free, else the intercept. All is NaN without a finite,
    converged fit.
    """

    intercept: Floats
    slope: Floats
    unit: Floats
    """The largest weight. The sums below count in it, so that they cannot overflow."""
    centre: Floats
    """The logit about which the estimates of the intercept and the slope are uncorrelated."""
    information: Floats
    """The Fisher information of the tested coefficient."""
    meat: Floats
    """The sum of the rows' squared gradients: the meat of the sandwich estimator."""
    loss: Floats
    """The summed log loss, which is half the deviance."""


def has_logit(score: Any) -> Any:
    """Return whether the logit is finite, for an array or an expression."""
    return (score > 0) & (score < 1)


def logit(score: Floats) -> Floats:
    return np.log(score / (1 - score))


def logistic_terms(margin: Floats) -> tuple[Floats, Floats, Floats]:
    """Return 1 - p, p(1 - p) and -log p for p = expit(margin), the probability of a row's class."""
    # In place, since fresh arrays would not stay in cache.
    could_overflow = not margin.min(initial=0) > -_LARGEST_EXPONENT
    bounded = np.maximum(margin, -_LARGEST_EXPONENT) if could_overflow else margin
    error = np.negative(bounded)
    total = np.exp(error, out=error) + 1
    error /= total
    variance, loss = error / total, np.log(total, out=total)
    return error, variance, loss + (bounded - margin) if could_overflow else loss


def fit(sample: Sample, *, free_slope: bool, with_errors: bool, threads: int) -> LogisticFit:
    """Fit each group's logistic calibration model (Cox 1958) by maximum likelihood.

    The model is logit P(positive) = intercept + slope * logit(score), with a slope of 1 unless it
    is free. Scores lie in [0, 1], and those at either end are left out. Fields are (groups,).
    """

    def of_block(groups: range, threads: int = 1) -> Floats:
        return _fit_block(sample, groups, free_slope, with_errors, threads)

    def is_giant(groups: range) -> bool:
        return bool(sample.offsets[groups.stop] - sample.offsets[groups.start] > 2 * BLOCK_ROWS)

    found = blocks(sample.offsets)
    small, giants = [g for g in found if not is_giant(g)], list(filter(is_giant, found))
    done = in_parallel(of_block, small, threads)
    done += in_parallel(lambda groups: of_block(groups, threads), giants, 1)
    fits = dict(zip(small + giants, done, strict=True))
    return LogisticFit(*np.concatenate([fits[groups] for groups in found], axis=1))


@dataclass(frozen=True, eq=False)
class _Logits:
    x: Floats
    sign: Floats
    """1 for a positive, -1 for a negative."""
    weight: Floats | None
    offsets: Integers

    def where(self, kept: Booleans, offsets: Integers) -> _Logits:
        return self._at(np.flatnonzero(kept), offsets)

    def of_groups(self, wanted: Booleans) -> _Logits:
        lengths = arrays.lengths_of(self.offsets)
        if wanted.all():
            return self
        return self.where(wanted.repeat(lengths), arrays.offsets_of(lengths[wanted]))

    def each(self, values: Floats) -> Floats:
        return arrays.per_element(values, self.offsets)

    def weighted(self, values: Floats) -> Floats:
        return values if self.weight is None else values * self.weight

    def sums(self, terms: Callable[[_Logits], list[Floats]], threads: int) -> Floats:
        """Return sums of shape (terms, groups). A lone large group goes in cache-sized parts."""

        def added(rows: _Logits) -> Floats:
            return np.array([arrays.group_sums(term, rows.offsets) for term in terms(rows)])

        def of_part(start: int) -> Floats:
            size = min(BLOCK_ROWS, len(self.x) - start)
            return added(self._at(slice(start, start + size), np.array([0, size])))

        if len(self.offsets) > 2 or len(self.x) <= BLOCK_ROWS:
            return added(self)
        return np.asarray(
            np.sum(in_parallel(of_part, range(0, len(self.x), BLOCK_ROWS), threads), 0)
        )

    def range_of(self, sign: int) -> tuple[Floats, Floats]:
        """Return each group's lowest and highest logit in one class, or NaN if it is absent."""
        x = np.where(self.sign == sign, self.x, np.nan)
        low, high = (arrays.per_group(f, x, self.offsets, np.nan) for f in (np.fmin, np.fmax))
        return low, high

    def _at(self, rows: slice | NDArray[Any], offsets: Integers) -> _Logits:
        weight = None if self.weight is None else self.weight[rows]
        return _Logits(self.x[rows], self.sign[rows], weight, offsets)


def _rows_of(sample: Sample, groups: range) -> tuple[_Logits, Floats]:
    """Return the rows that have a logit, and each group's unit of weight."""
    offsets = sample.offsets[groups.start : groups.stop + 1]
    span = slice(offsets[0], offsets[-1])
    scores = np.asarray((sample.scores if sample.values is None else sample.values)[span], float)
    weight = None if sample.weight is None else sample.weight[span]
    rows = _Logits(logit(scores), sample.positive[span] * 2.0 - 1, weight, offsets - offsets[0])
    if not (kept := has_logit(scores)).all():
        counts = arrays.group_sums(kept, rows.offsets).astype(np.int64)
        rows = rows.where(kept, arrays.offsets_of(counts))
    if rows.weight is None:
        return rows, np.ones(len(groups))
    unit = arrays.per_group(np.maximum, rows.weight, rows.offsets, 1.0)
    return _Logits(rows.x, rows.sign, rows.weight / rows.each(unit), rows.offsets), unit


def _fit_block(
    sample: Sample, groups: range, free_slope: bool, with_errors: bool, threads: int
) -> Floats:
    """Return the fields of `LogisticFit` as one array of shape (fields, groups)."""
    rows, unit = _rows_of(sample, groups)
    (low, high), (other_low, other_high) = rows.range_of(1), rows.range_of(-1)
    # The maximum is finite just when the classes overlap, so separation is known before a step.
    exists = (low < other_high) & (other_low < high) if free_slope else ~np.isnan(low + other_low)
    found = np.full((len(LogisticFit._fields), len(groups)), np.nan)
    if not exists.any():
        return found
    rows = rows.of_groups(exists)
    low, high = np.fmin(low, other_low)[exists], np.fmax(high, other_high)[exists]
    origin, line = _first_guess(rows, free_slope, threads)
    rows = _Logits(rows.x - rows.each(origin), rows.sign, rows.weight, rows.offsets)
    objective = _LogLoss(rows, np.maximum(high - origin, origin - low), free_slope, threads)
    line, converged = newton.minimize(objective, line, _MOST_STEPS)
    line[:, ~converged] = np.nan
    found[:3, exists] = line[0] - line[1] * origin, line[1], unit[exists]
    if with_errors:
        centre, *sums = _sandwich(rows, line, free_slope, threads)
        found[3:, exists] = origin + centre, *sums
    return found


def _first_guess(rows: _Logits, free_slope: bool, threads: int) -> tuple[Floats, Floats]:
    """Return the mean logit, and the intercept there and slope of Fisher's linear discriminant."""

    def by_class(part: _Logits) -> list[Floats]:
        weights = [part.weighted(np.maximum(sign, 0.0)) for sign in (part.sign, -part.sign)]
        return [
            *weights,
            *(weight * part.x for weight in weights),
            part.weighted(part.x * part.x),
        ]

    positives, negatives, first, second, squares = rows.sums(by_class, threads)
    total = positives + negatives
    origin, upper, lower = (first + second) / total, first / positives, second / negatives
    variance = (squares - first * upper - second * lower) / total
    steepest = _STEEPEST_START / np.sqrt(squares / total - origin**2)
    slope = np.nan_to_num(
        ((upper - lower) / variance).clip(-steepest, steepest), posinf=0, neginf=0
    )
    slope = slope if free_slope else np.ones_like(slope)
    intercept = np.log(positives / negatives) - slope * ((upper + lower) / 2 - origin)
    return origin, np.array([intercept, slope])


def _derivatives(rows: _Logits, line: Floats, threads: int) -> Floats:
    """Return the loss, the log-likelihood's gradient and the loss's Hessian: (6, groups).

    The rows are the loss, then g0, g1, h00, h01 and h11, where 0 is the intercept and 1 the slope.
    """

    def terms(part: _Logits) -> list[Floats]:
        error, variance, loss = map(part.weighted, _terms_at(part, line))
        residual, cross = error * part.sign, variance * part.x
        return [loss, residual, residual * part.x, variance, cross, cross * part.x]

    return rows.sums(terms, threads)


def _terms_at(rows: _Logits, line: Floats) -> tuple[Floats, Floats, Floats]:
    margin = rows.each(line[1]) * rows.x
    margin += rows.each(line[0])
    margin *= rows.sign
    return logistic_terms(margin)


@dataclass(frozen=True, eq=False)
class _LogLoss:
    """The objective of each group's intercept and slope."""

    rows: _Logits
    largest_logit: Floats
    """Each group's, without its sign."""
    free_slope: bool
    threads: int

    def newton_step(self, coefficients: Floats) -> newton.NewtonStep:
        """Solve each 2 by 2 system by centring the logits, which makes its Hessian diagonal."""
        loss, g0, g1, h00, h01, h11 = _derivatives(self.rows, coefficients, self.threads)
        h00 = np.maximum(h00, _TINY)
        centre = h01 / h00
        information = np.maximum(h11 - centre * h01, np.maximum(_ROUNDING * h11, _TINY))
        slope = (g1 - centre * g0) / information if self.free_slope else np.zeros_like(g0)
        intercept = g0 / h00 - centre * slope
        length = np.abs(intercept) + np.abs(slope) * self.largest_logit
        is_curved = _ROUNDING * np.minimum(loss, 1 / _ROUNDING) < newton.TOLERANCE * h00
        return newton.NewtonStep(loss, np.array([intercept, slope]), length, is_curved)

    def restricted(self, wanted: Booleans) -> _LogLoss | None:
        if 2 * arrays.lengths_of(self.rows.offsets)[wanted].sum() > len(self.rows.x):
            return None
        rows = self.rows.of_groups(wanted)
        return _LogLoss(rows, self.largest_logit[wanted], self.free_slope, self.threads)


def _sandwich(rows: _Logits, line: Floats, free_slope: bool, threads: int) -> list[Floats]:
    """Return the centre, the information and meat of the sandwich (White 1982), and the loss."""
    loss, _, _, h00, h01, _ = _derivatives(rows, line, threads)
    centre = h01 / h00

    def terms(part: _Logits) -> list[Floats]:
        error, variance, _ = map(part.weighted, _terms_at(part, line))
        centred = part.x - part.each(centre) if free_slope else 1.0
        return [variance * centred**2, (error * centred) ** 2]

    return [centre, *rows.sums(terms, threads), loss]
