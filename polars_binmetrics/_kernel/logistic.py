"""Logistic regressions of the label on the score's logit: Newton steps for all groups at once."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from polars_binmetrics._kernel import arrays
from polars_binmetrics._kernel.arrays import Booleans, Floats, Integers
from polars_binmetrics._kernel.ranking import Sample
from polars_binmetrics._kernel.sweep import BLOCK_ROWS, blocks
from polars_binmetrics._kernel.threads import in_parallel

_MOST_STEPS = 200
# Steps are measured by how far they move any row's log odds. Errors square with each, so the
# last one leaves about 1e-12.
_LAST_STEP = 1e-6
_FIRST_RADIUS = 16.0
_STEEPEST_START = 2.0
_ROUNDING = 1e-14
_LARGEST_EXPONENT = 700.0
_TINY = 1e-290


class Fit(NamedTuple):
    """Each group's line, and what the errors of its tested coefficient need.

    That coefficient is the slope if it is free, else the intercept. All is NaN without a finite,
    converged fit.
    """

    intercept: Floats
    slope: Floats
    unit: Floats
    """The largest weight. The sums below count in it, so that they cannot overflow."""
    centre: Floats
    """The logit at which the errors of the line's height and slope are unrelated."""
    information: Floats
    scatter: Floats
    """The sum of the rows' squared scores: the middle of the sandwich."""
    loss: Floats


def has_logit(score: Any) -> Any:
    """Of an array, or of an expression."""
    return (score > 0) & (score < 1)


def logit(score: Floats) -> Floats:
    return np.log(score / (1 - score))


def misses(margin: Floats) -> tuple[Floats, Floats, Floats]:
    """From the log odds of a row's own class: the other's probability, the variance, the loss."""
    # In place, since fresh arrays would not stay in cache.
    could_overflow = not margin.min(initial=0) > -_LARGEST_EXPONENT
    bounded = np.maximum(margin, -_LARGEST_EXPONENT) if could_overflow else margin
    miss = np.negative(bounded)
    total = np.exp(miss, out=miss) + 1
    miss /= total
    variance, loss = miss / total, np.log(total, out=total)
    return miss, variance, loss + (bounded - margin) if could_overflow else loss


def fit(sample: Sample, *, free_slope: bool, with_errors: bool, threads: int) -> Fit:
    """Scores lie in [0, 1], and those at either end are left out."""

    def of_block(groups: range, threads: int = 1) -> Floats:
        return _fit_block(sample, groups, free_slope, with_errors, threads)

    def is_giant(groups: range) -> bool:
        return bool(sample.offsets[groups.stop] - sample.offsets[groups.start] > 2 * BLOCK_ROWS)

    found = blocks(sample.offsets)
    small, giants = [g for g in found if not is_giant(g)], list(filter(is_giant, found))
    done = in_parallel(of_block, small, threads)
    done += in_parallel(lambda groups: of_block(groups, threads), giants, 1)
    fits = dict(zip(small + giants, done, strict=True))
    return Fit(*np.concatenate([fits[groups] for groups in found], axis=1))


@dataclass(frozen=True, eq=False)
class _Rows:
    x: Floats
    sign: Floats
    """1 for a positive, -1 for a negative."""
    weight: Floats | None
    offsets: Integers

    def where(self, kept: Booleans, offsets: Integers) -> _Rows:
        return self._at(np.flatnonzero(kept), offsets)

    def of_groups(self, wanted: Booleans) -> _Rows:
        lengths = arrays.lengths_of(self.offsets)
        if wanted.all():
            return self
        return self.where(wanted.repeat(lengths), arrays.offsets_of(lengths[wanted]))

    def each(self, values: Floats) -> Floats:
        return arrays.per_element(values, self.offsets)

    def weighted(self, values: Floats) -> Floats:
        return values if self.weight is None else values * self.weight

    def sums(self, terms: Callable[[_Rows], list[Floats]], threads: int) -> Floats:
        """Terms by groups. A lone large group is cut into parts that stay in cache."""

        def added(rows: _Rows) -> Floats:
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
        """Of one class; NaN if it is absent."""
        x = np.where(self.sign == sign, self.x, np.nan)
        low, high = (arrays.per_group(f, x, self.offsets, np.nan) for f in (np.fmin, np.fmax))
        return low, high

    def _at(self, rows: slice | NDArray[Any], offsets: Integers) -> _Rows:
        weight = None if self.weight is None else self.weight[rows]
        return _Rows(self.x[rows], self.sign[rows], weight, offsets)


def _rows_of(sample: Sample, groups: range) -> tuple[_Rows, Floats]:
    """The rows that have a logit, and each group's unit of weight."""
    offsets = sample.offsets[groups.start : groups.stop + 1]
    span = slice(offsets[0], offsets[-1])
    scores = np.asarray((sample.scores if sample.values is None else sample.values)[span], float)
    weight = None if sample.weight is None else sample.weight[span]
    rows = _Rows(logit(scores), sample.positive[span] * 2.0 - 1, weight, offsets - offsets[0])
    if not (kept := has_logit(scores)).all():
        counts = arrays.group_sums(kept, rows.offsets).astype(np.int64)
        rows = rows.where(kept, arrays.offsets_of(counts))
    if rows.weight is None:
        return rows, np.ones(len(groups))
    unit = arrays.per_group(np.maximum, rows.weight, rows.offsets, 1.0)
    return _Rows(rows.x, rows.sign, rows.weight / rows.each(unit), rows.offsets), unit


def _fit_block(
    sample: Sample, groups: range, free_slope: bool, with_errors: bool, threads: int
) -> Floats:
    """The fields of `Fit`, by groups."""
    rows, unit = _rows_of(sample, groups)
    (low, high), (other_low, other_high) = rows.range_of(1), rows.range_of(-1)
    # The maximum is finite just when the classes overlap, so separation is known before a step.
    exists = (low < other_high) & (other_low < high) if free_slope else ~np.isnan(low + other_low)
    found = np.full((len(Fit._fields), len(groups)), np.nan)
    if not exists.any():
        return found
    rows = rows.of_groups(exists)
    low, high = np.fmin(low, other_low)[exists], np.fmax(high, other_high)[exists]
    origin, line = _first_guess(rows, free_slope, threads)
    rows = _Rows(rows.x - rows.each(origin), rows.sign, rows.weight, rows.offsets)
    line = _maximised(rows, line, np.maximum(high - origin, origin - low), free_slope, threads)
    found[:3, exists] = line[0] - line[1] * origin, line[1], unit[exists]
    if with_errors:
        centre, *sums = _errors(rows, line, free_slope, threads)
        found[3:, exists] = origin + centre, *sums
    return found


def _first_guess(rows: _Rows, free_slope: bool, threads: int) -> tuple[Floats, Floats]:
    """The mean logit, and the height there and slope of the linear discriminant."""

    def by_class(part: _Rows) -> list[Floats]:
        weight_sums = [part.weighted(np.maximum(sign, 0.0)) for sign in (part.sign, -part.sign)]
        return [
            *weight_sums,
            *(quantity * part.x for quantity in weight_sums),
            part.weighted(part.x * part.x),
        ]

    positives, negatives, first, second, squares = rows.sums(by_class, threads)
    quantity = positives + negatives
    origin, upper, lower = (first + second) / quantity, first / positives, second / negatives
    variance = (squares - first * upper - second * lower) / quantity
    steepest = _STEEPEST_START / np.sqrt(squares / quantity - origin**2)
    slope = np.nan_to_num(
        ((upper - lower) / variance).clip(-steepest, steepest), posinf=0, neginf=0
    )
    slope = slope if free_slope else np.ones_like(slope)
    height = np.log(positives / negatives) - slope * ((upper + lower) / 2 - origin)
    return origin, np.array([height, slope])


def _derivatives(rows: _Rows, line: Floats, threads: int) -> Floats:
    def terms(part: _Rows) -> list[Floats]:
        miss, variance, loss = map(part.weighted, _misses_at(part, line))
        residual, leverage = miss * part.sign, variance * part.x
        return [loss, residual, residual * part.x, variance, leverage, leverage * part.x]

    return rows.sums(terms, threads)


def _misses_at(rows: _Rows, line: Floats) -> tuple[Floats, Floats, Floats]:
    margin = rows.each(line[1]) * rows.x
    margin += rows.each(line[0])
    margin *= rows.sign
    return misses(margin)


def _newton_step(derivatives: Floats, free_slope: bool) -> tuple[Floats, Floats]:
    """The step, and the loss's least curvature along the line's height."""
    _, pull, tilt, curvature, leverage, spread = derivatives
    curvature = np.maximum(curvature, _TINY)
    centre = leverage / curvature
    information = np.maximum(spread - centre * leverage, np.maximum(_ROUNDING * spread, _TINY))
    turn = (tilt - centre * pull) / information if free_slope else np.zeros_like(pull)
    return np.array([pull / curvature - centre * turn, turn]), curvature


def _maximised(rows: _Rows, line: Floats, reach: Floats, free_slope: bool, threads: int) -> Floats:
    """Newton's method in a trust region. `reach` is each group's largest logit, without sign."""
    found = np.full_like(line, np.nan)
    groups: Integers = np.arange(len(reach))
    radius: Floats = np.full(len(reach), _FIRST_RADIUS)
    is_open, here = np.ones(len(reach), np.bool_), _derivatives(rows, line, threads)
    for _ in range(_MOST_STEPS):
        step, curvature = _newton_step(here, free_slope)
        length = np.abs(step[0]) + np.abs(step[1]) * reach
        # Where the loss is flat to within rounding, a short step is no sign of the maximum.
        is_curved = _ROUNDING * np.minimum(here[0], 1 / _ROUNDING) < _LAST_STEP * curvature
        is_done = is_open & (length <= _LAST_STEP) & is_curved
        found[:, groups[is_done]] = (line + step)[:, is_done]
        is_open &= length > _LAST_STEP
        if not is_open.any():
            break
        if 2 * arrays.lengths_of(rows.offsets)[is_open].sum() <= len(rows.x):
            rows, groups = rows.of_groups(is_open), groups[is_open]
            state = radius, reach, length, line, step, here
            radius, reach, length, line, step, here = (part[..., is_open] for part in state)
            is_open = is_open[is_open]
        taken = np.minimum(length, radius)
        trial = line + step * (taken / length)
        there = _derivatives(rows, trial, threads)
        # A short step always gains, though rounding may hide it: the curvature changes little.
        gains = (there[0] <= here[0]) | (taken <= 1)
        line, here = np.where(gains, trial, line), np.where(gains, there, here)
        radius = np.where(gains, np.maximum(radius, 2 * taken), taken / 4)
    return found


def _errors(rows: _Rows, line: Floats, free_slope: bool, threads: int) -> list[Floats]:
    loss, _, _, curvature, leverage, _ = _derivatives(rows, line, threads)
    centre = leverage / curvature

    def terms(part: _Rows) -> list[Floats]:
        miss, variance, _ = map(part.weighted, _misses_at(part, line))
        arm = part.x - part.each(centre) if free_slope else 1.0
        return [variance * arm**2, (miss * arm) ** 2]

    return [centre, *rows.sums(terms, threads), loss]
