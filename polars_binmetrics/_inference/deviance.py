"""How much evidence two confusion matrices hold that they differ at all."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._metrics import threshold
from polars_binmetrics._reductions.arithmetic import fill_nan
from polars_binmetrics._reductions.counts import Counts


class Side(NamedTuple):
    cells: Counts
    positives: Floats
    """Observations, which sampling weights do not change."""
    negatives: Floats


def largest_z(own: Side, other: Side) -> Floats:
    """The root of the two matrices' deviance, which no likelihood-ratio test of a metric exceeds.

    A stretched scale can: with one false positive where eight are usual, a likelihood ratio is
    five standard errors out, although that happens to one slice in 300.
    """
    base_rate, weighted_base_rate, recall, fpr = map(_deviance, _shares(own), _shares(other))
    # The two base rates differ only under sampling weights, when either may carry the evidence.
    return np.sqrt(np.maximum(base_rate, weighted_base_rate) + recall + fpr)


class _Share(NamedTuple):
    value: Floats
    size: Floats


def _shares(side: Side) -> list[_Share]:
    rows = side.positives + side.negatives
    return [
        _Share(side.positives / rows, rows),
        _Share(threshold.prevalence(side.cells), rows),
        _Share(threshold.recall(side.cells), side.positives),
        _Share(threshold.fpr(side.cells), side.negatives),
    ]


def _deviance(first: _Share, second: _Share) -> Floats:
    pooled = (first.value * first.size + second.value * second.size) / (first.size + second.size)
    # An empty cell or class gives NaN, and holds no evidence.
    terms = [
        fill_nan(2 * share.size * found * np.log(found / expected), 0.0)
        for share in (first, second)
        for found, expected in ((share.value, pooled), (1 - share.value, 1 - pooled))
    ]
    return np.asarray(np.sum(terms, axis=0).clip(0.0))
