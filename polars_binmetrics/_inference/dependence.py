"""From clustered variances to design effects, for one slice and for a gap."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from polars_binmetrics._inference.clusters import Variance
from polars_binmetrics._inference.estimate import Estimate
from polars_binmetrics._inference.level import Dependence
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._reductions.arithmetic import only_if, or_else

_BORROWED_FREEDOM = 30


class Contrast(NamedTuple):
    own: Variance
    other: Variance
    covariance: Floats


def end_to_end(parts: Iterable[Variance]) -> Variance:
    return Variance(*map(np.concatenate, zip(*parts, strict=True)))


def of_value(clustered: Variance, independent: Estimate) -> Dependence:
    """Rows that do not vary say nothing of their likeness, so they are taken to be all alike."""
    effect = np.where(
        independent.se > 0,
        clustered.variance / independent.se**2,
        only_if(~np.isnan(clustered.variance), clustered.squares * independent.size),
    )
    return Dependence(effect, clustered.freedom(effect))


def of_gap(contrast: Contrast, own: Estimate, other: Estimate) -> Dependence:
    """Each side's effect is at least what the likeness of rows on both sides predicts for it.

    Its own estimate would not do in the tail: a slice whose few clusters are all lucky looks both
    extreme and steady.
    """
    sides = ((contrast.own, own), (contrast.other, other))
    effects = [only_if(e.se > 0, v.variance / e.se**2) for v, e in sides]
    # By how many rows a row's cluster exceeds it, on average.
    companions = [np.fmax(v.squares * e.size - 1, 0.0) for v, e in sides]
    trust = [
        or_else(v.freedom(f) * np.sign(f), 0.0) for (v, _), f in zip(sides, effects, strict=True)
    ]

    def pooled(term: Callable[[int], Floats]) -> Floats:
        return or_else(trust[0] * term(0), 0.0) + or_else(trust[1] * term(1), 0.0)

    likeness = or_else(pooled(lambda i: effects[i] - 1) / pooled(lambda i: companions[i]), 1.0)
    effects = [
        np.fmax(f, 1 + likeness.clip(0, 1) * c) for f, c in zip(effects, companions, strict=True)
    ]
    both_vary = (own.se > 0) & (other.se > 0)
    a, b = (np.where(both_vary, side.se**2, 1 / side.size) for side in (own, other))
    first, second = effects[0] * a, effects[1] * b
    correlation = contrast.covariance / np.sqrt(contrast.own.variance * contrast.other.variance)
    correlation = np.where(both_vary, or_else(correlation, 0.0).clip(-1, 1), 0.0)
    effect = (first + second - 2 * correlation * np.sqrt(first * second)) / (a + b)
    freedoms = contrast.own.freedom(effects[0]), contrast.other.freedom(effects[1])
    return Dependence(only_if(effect > 0, effect), welch(first, second, *freedoms))


def welch(first: Floats, second: Floats, own_freedom: Floats, other_freedom: Floats) -> Floats:
    """The degrees of freedom of the sum of two sides' variances.

    Neither is below what the other side predicts for it, so each borrows some of the other's.
    """
    share = or_else(first / (first + second), 0.5)
    ours = own_freedom + np.minimum(other_freedom, _BORROWED_FREEDOM)
    theirs = other_freedom + np.minimum(own_freedom, _BORROWED_FREEDOM)
    freedom = 1 / (share**2 / ours + (1 - share) ** 2 / theirs)
    return np.minimum(freedom, own_freedom + other_freedom)
