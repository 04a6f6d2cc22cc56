"""The period at which each slice changes most, and whether that change lasts."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polars_binmetrics._diagnosis.curve import Curve
from polars_binmetrics._diagnosis.histograms import ScoreHistogram, in_parts
from polars_binmetrics._diagnosis.lines import Lines
from polars_binmetrics._diagnosis.separation import Separation
from polars_binmetrics._kernel.arrays import Booleans, Floats, Integers
from polars_binmetrics._reductions.arithmetic import fill_nan

# A change has passed if less than this share of it is left in its later half, or if some last
# periods clearly show less of it and do not clearly show any.
_LEFT_OVER, _CLEARLY = 1 / 3, 3.2


class Onsets(NamedTuple):
    start: Integers
    lasts: Booleans
    splits: Integers
    """How many places were tried."""


class _SplitScan(NamedTuple):
    """A vector that describes the rows before each split and from it on: slices, splits, parts."""

    is_candidate: Booleans
    before: Floats
    after: Floats
    before_variance: Floats
    after_variance: Floats

    @property
    def strength(self) -> Floats:
        squares = (self.after - self.before) ** 2 / (self.before_variance + self.after_variance)
        return np.where(self.is_candidate, fill_nan(squares, 0.0).sum(-1), 0.0)

    def lasts(self, split: Integers) -> Booleans:
        def at(values: Floats) -> Floats:
            return values[np.arange(len(split)), split][:, None]

        step = at(self.after) - at(self.before)
        weight = fill_nan(step / (at(self.before_variance) + at(self.after_variance)), 0.0)
        whole = fill_nan(step * weight, 0.0).sum(-1)
        left = fill_nan((self.after - at(self.before)) * weight, 0.0).sum(-1) / whole
        variance = fill_nan(self.after_variance * weight**2, 0.0).sum(-1) / whole**2
        has_shrunk = 1 - left > _CLEARLY * np.sqrt(variance - at(variance))
        is_gone = has_shrunk & (left < np.minimum(2 * _LEFT_OVER, _CLEARLY * np.sqrt(variance)))
        is_gone |= (variance <= 2 * at(variance)) & (left < _LEFT_OVER)
        is_later = (np.arange(left.shape[1]) > split[:, None]) & (variance > at(variance))
        return np.asarray(~(is_later & is_gone).any(axis=1))


def onsets(dated: ScoreHistogram, separation: Separation, curve: Curve | None) -> Onsets:
    """Find each slice's likeliest change point, from (slices, two or more periods, bins)."""
    slices, periods = dated.total.shape
    none = np.zeros(slices, np.int64)
    found = Onsets(start=none + 1, lasts=none > 0, splits=none)
    # A split needs `min_per_class` observations on each side, at the very least.
    can_split = np.add(*dated.observations).sum(axis=1) >= 2 * separation.min_per_class
    for at in in_parts(np.flatnonzero(can_split), periods):
        for column, part in zip(found, _onsets(dated[at], separation, curve), strict=True):
            column[at] = part
    return found


def before_each(values: Floats) -> Floats:
    """Return the sums before each period but the first, from the shape (slices, periods, ...)."""
    return values[:, :-1].cumsum(axis=1)


def from_each(values: Floats) -> Floats:
    return values[:, :0:-1].cumsum(axis=1)[:, ::-1]


def _onsets(dated: ScoreHistogram, separation: Separation, curve: Curve | None) -> Onsets:
    sides = dated.map(before_each), dated.map(from_each)
    least = max(separation.min_per_class, 1)
    scans = [_of_auc(*sides, separation, dated.total[:, 1:] > 0)]
    is_split = np.minimum.reduce([*sides[0].observations, *sides[1].observations]) >= least
    if curve is not None:
        scans.append(_of_lines(dated, curve, least))
        is_split |= scans[-1].is_candidate
    strengths = np.array([scan.strength for scan in scans])
    split = strengths.max(axis=0).argmax(axis=1)
    stronger = strengths.max(axis=2).argmax(axis=0)
    lasts = np.choose(stronger, [scan.lasts(split) for scan in scans])
    return Onsets(split + 1, lasts, (is_split & (dated.total[:, 1:] > 0)).sum(axis=1))


def _of_auc(
    before: ScoreHistogram, after: ScoreHistogram, separation: Separation, has_rows: Booleans
) -> _SplitScan:
    """Scan the AUC with a pooled variance, since a short segment may by luck not vary."""
    first, second = separation.estimate(before), separation.estimate(after)
    per_row = sum(fill_nan((side.se * side.size) ** 2, 0.0) for side in (first, second))
    per_row = per_row / (fill_nan(first.size, 0.0) + fill_nan(second.size, 0.0))
    is_sizeable = np.minimum.reduce([*before.observations, *after.observations])
    is_drop = (is_sizeable >= separation.min_per_class) & (second.value < first.value) & has_rows
    parts = np.array([first.value, second.value, per_row / first.size, per_row / second.size])
    return _SplitScan(is_drop, *parts[..., None])


def _of_lines(dated: ScoreHistogram, curve: Curve, least: int) -> _SplitScan:
    """Scan an intercept and a centred slope, each estimated by one Newton step from the curve."""
    lines = Lines.of(dated, curve)
    centre = (lines.variances * lines.log_odds).sum((1, 2)) / lines.information.sum(1)
    covariates = np.ones(1), lines.log_odds - centre[:, None, None]
    gradient = np.stack(
        [(lines.residuals * covariate).sum(-1) for covariate in covariates], axis=-1
    )
    information = np.stack(
        [(lines.variances * covariate**2).sum(-1) for covariate in covariates], axis=-1
    )
    # All scores of a slice may be alike, and their centred logits mere rounding.
    information[..., 1] *= information[..., 1] > 1e-12 * information[..., 0]
    weight = fill_nan(lines.unit * lines.weight_sum, 0.0).sum(1) / lines.weight_sum.sum(1)
    sides = [
        (add(gradient), add(information) / weight[:, None, None])
        for add in (before_each, from_each)
    ]
    levels = [
        np.where(i > 0, gradient / weight[:, None, None] / i, np.nan) for gradient, i in sides
    ]
    is_sizeable = 2 * np.minimum(sides[0][1], sides[1][1])[..., 0] >= least
    variances = (1 / information for _, information in sides)
    return _SplitScan(is_sizeable & (lines.weight_sum[:, 1:] > 0), *levels, *variances)
