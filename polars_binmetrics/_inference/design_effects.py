"""From clustered variances to design effects, for one slice and for a gap."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from polars_binmetrics._inference.clusters import Variance
from polars_binmetrics._inference.estimate import Estimate
from polars_binmetrics._inference.level import DesignEffect
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._reductions.arithmetic import fill_nan, mask_unless

_BORROWED_DF = 30


class Contrast(NamedTuple):
    own: Variance
    other: Variance
    covariance: Floats


def concat_sums(parts: Iterable[Variance]) -> Variance:
    return Variance(*map(np.concatenate, zip(*parts, strict=True)))


def of_value(clustered: Variance, independent: Estimate) -> DesignEffect:
    """Rows that do not vary say nothing of their likeness, so they are taken to be all alike."""
    effect = np.where(
        independent.se > 0,
        clustered.variance / independent.se**2,
        mask_unless(~np.isnan(clustered.variance), clustered.squares * independent.size),
    )
    return DesignEffect(effect, clustered.df(effect))


def of_gap(contrast: Contrast, own: Estimate, other: Estimate) -> DesignEffect:
    """Each side's effect is at least what the likeness of rows on both sides predicts for it.

    Its own estimate would not do in the tail: a slice whose few clusters are all lucky looks both
    extreme and steady.
    """
    sides = ((contrast.own, own), (contrast.other, other))
    effects = [mask_unless(e.se > 0, v.variance / e.se**2) for v, e in sides]
    # By how many rows a row's cluster exceeds it, on average.
    companions = [np.fmax(v.squares * e.size - 1, 0.0) for v, e in sides]
    trust = [fill_nan(v.df(f) * np.sign(f), 0.0) for (v, _), f in zip(sides, effects, strict=True)]

    def pooled(term: Callable[[int], Floats]) -> Floats:
        return fill_nan(trust[0] * term(0), 0.0) + fill_nan(trust[1] * term(1), 0.0)

    icc = fill_nan(pooled(lambda i: effects[i] - 1) / pooled(lambda i: companions[i]), 1.0)
    effects = [np.fmax(f, 1 + icc.clip(0, 1) * c) for f, c in zip(effects, companions, strict=True)]
    both_vary = (own.se > 0) & (other.se > 0)
    a, b = (np.where(both_vary, side.se**2, 1 / side.size) for side in (own, other))
    first, second = effects[0] * a, effects[1] * b
    correlation = contrast.covariance / np.sqrt(contrast.own.variance * contrast.other.variance)
    correlation = np.where(both_vary, fill_nan(correlation, 0.0).clip(-1, 1), 0.0)
    effect = (first + second - 2 * correlation * np.sqrt(first * second)) / (a + b)
    dfs = contrast.own.df(effects[0]), contrast.other.df(effects[1])
    return DesignEffect(mask_unless(effect > 0, effect), welch(first, second, *dfs))


def welch(first: Floats, second: Floats, own_df: Floats, other_df: Floats) -> Floats:
    """The degrees of freedom of the sum of two sides' variances.

    Neither is below what the other side predicts for it, so each borrows some of the other's.
    """
    share = fill_nan(first / (first + second), 0.5)
    ours = own_df + np.minimum(other_df, _BORROWED_DF)
    theirs = other_df + np.minimum(own_df, _BORROWED_DF)
    df = 1 / (share**2 / ours + (1 - share) ** 2 / theirs)
    return np.minimum(df, own_df + other_df)
