"""Design effects (Kish 1965): the cluster-robust variance over that of independent rows.

ICC stands for the intraclass correlation of the rows in a cluster.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from polars_binmetrics._inference.clusters import ClusteredVariance
from polars_binmetrics._inference.critical_values import DesignEffect
from polars_binmetrics._inference.estimate import Estimate
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._reductions.arithmetic import fill_nan, mask_unless

_BORROWED_DF = 30


class Contrast(NamedTuple):
    """The cluster-robust variances and covariance of a gap's two sides."""

    own: ClusteredVariance
    other: ClusteredVariance
    covariance: Floats


def of_value(clustered: ClusteredVariance, independent: Estimate) -> DesignEffect:
    """Return the design effect of each slice's value.

    Rows that do not vary say nothing of their ICC, so it is then taken to be 1.
    """
    effect = np.where(
        independent.se > 0,
        clustered.variance / independent.se**2,
        mask_unless(~np.isnan(clustered.variance), clustered.squares * independent.size),
    )
    return DesignEffect(effect, clustered.df(effect))


def of_value_given_whole(clustered: ClusteredVariance, independent: Estimate) -> DesignEffect:
    """Return each value's design effect, but at least Kish's at the ICC of the first slice.

    The first slice must be the whole frame.
    """
    effect = _variance_ratio(clustered, independent)
    size = _cluster_size_less_one(clustered, independent)
    effect = _at_least_kish(effect, fill_nan((effect[:1] - 1) / size[:1], 1.0), size)
    return DesignEffect(effect, clustered.df(effect))


def of_gap(contrast: Contrast, own: Estimate, other: Estimate) -> DesignEffect:
    """Return the design effect of each gap, allowing for clusters that lie on both sides.

    Each side's effect is at least Kish's at the two sides' pooled ICC. Its own estimate would not
    do in the tail: a slice whose few clusters are all lucky looks both extreme and steady.
    """
    sides = ((contrast.own, own), (contrast.other, other))
    effects = [_variance_ratio(v, e) for v, e in sides]
    sizes = [_cluster_size_less_one(v, e) for v, e in sides]
    weights = [
        fill_nan(v.df(f) * np.sign(f), 0.0) for (v, _), f in zip(sides, effects, strict=True)
    ]

    def pooled(term: Callable[[int], Floats]) -> Floats:
        return fill_nan(weights[0] * term(0), 0.0) + fill_nan(weights[1] * term(1), 0.0)

    icc = fill_nan(pooled(lambda i: effects[i] - 1) / pooled(lambda i: sizes[i]), 1.0)
    effects = [_at_least_kish(f, icc, m) for f, m in zip(effects, sizes, strict=True)]
    both_vary = (own.se > 0) & (other.se > 0)
    a, b = (np.where(both_vary, side.se**2, 1 / side.size) for side in (own, other))
    first, second = effects[0] * a, effects[1] * b
    correlation = contrast.covariance / np.sqrt(contrast.own.variance * contrast.other.variance)
    correlation = np.where(both_vary, fill_nan(correlation, 0.0).clip(-1, 1), 0.0)
    effect = (first + second - 2 * correlation * np.sqrt(first * second)) / (a + b)
    dfs = contrast.own.df(effects[0]), contrast.other.df(effects[1])
    return DesignEffect(mask_unless(effect > 0, effect), welch_df(first, second, *dfs))


def welch_df(first: Floats, second: Floats, own_df: Floats, other_df: Floats) -> Floats:
    """Return the Welch-Satterthwaite degrees of freedom of the sum of two sides' variances.

    Neither variance is below what the other side predicts for it, so each side borrows up to
    `_BORROWED_DF` degrees of freedom from the other.
    """
    share = fill_nan(first / (first + second), 0.5)
    ours = own_df + np.minimum(other_df, _BORROWED_DF)
    theirs = other_df + np.minimum(own_df, _BORROWED_DF)
    df = 1 / (share**2 / ours + (1 - share) ** 2 / theirs)
    return np.minimum(df, own_df + other_df)


def _variance_ratio(clustered: ClusteredVariance, independent: Estimate) -> Floats:
    return mask_unless(independent.se > 0, clustered.variance / independent.se**2)


def _cluster_size_less_one(clustered: ClusteredVariance, independent: Estimate) -> Floats:
    """Return m - 1, where m is the size-weighted mean cluster size."""
    return np.fmax(clustered.squares * independent.size - 1, 0.0)


def _at_least_kish(effect: Floats, icc: Floats, size_less_one: Floats) -> Floats:
    """Raise a design effect to Kish's (1965) 1 + (m - 1) * ICC, with the ICC kept in [0, 1]."""
    return np.asarray(np.fmax(effect, 1 + icc.clip(0, 1) * size_less_one))
