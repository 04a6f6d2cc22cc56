"""The cells of one model's confusion matrix or two models' joint one, and their deviance."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_binmetrics._inference.method import Baseline
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._metrics import threshold
from polars_binmetrics._metrics.request import Request
from polars_binmetrics._reductions.arithmetic import fill_nan
from polars_binmetrics._reductions.counts import Counts, cell_terms
from polars_binmetrics._reductions.sums import Term
from polars_binmetrics._rows.binary import Rows

JOINT_CELLS = (*product(("tp", "fn"), repeat=2), *product(("fp", "tn"), repeat=2))
"""The pairs of the model's cell and the baseline's. Both see the same label."""


def confusion_terms(request: Request, weight_power: int = 1) -> dict[str, Term]:
    """Return the terms that sum a power of the weights in each of the four cells."""
    assert request.threshold is not None
    return cell_terms(request.threshold, weight_power)


def cell_indicator(request: Request, rows: Rows, cells: Sequence[str]) -> pl.Expr:
    """Return 1 for the rows in these cells, else 0."""
    terms = dict(zip(Counts._fields, confusion_terms(request).values(), strict=True))
    return pl.any_horizontal(terms[c].value(rows) for c in cells).fill_null(False).cast(pl.Int8)


def required_margins(request: Request) -> list[tuple[str, str]]:
    """Return the margins (selected rows, other rows) without which the metric is undefined."""

    def value_without(margin: tuple[str, str]) -> float:
        counts = (np.array([float(cell not in margin)]) for cell in Counts._fields)
        return float(request.value(dict(zip(confusion_terms(request), counts, strict=True)))[0])

    return [margin for margin in (("tp", "fp"), ("fn", "tn")) if np.isnan(value_without(margin))]


def joint_terms(request: Request, baseline: Baseline, weight_power: int = 1) -> dict[str, Term]:
    """Return the terms that sum two models' joint cells, in the order of `JOINT_CELLS`."""
    ours, theirs = (
        dict(zip(Counts._fields, confusion_terms(side).items(), strict=True))
        for side in (request, baseline.request)
    )

    def holds(rows: Rows, own: Term, other: Term) -> pl.Expr:
        both: pl.Expr = own.value(rows) & other.value(baseline.rows)
        return both

    return {
        f"{ours[own][0]} and {theirs[other][0]} w^{weight_power}": Term(
            partial(holds, own=ours[own][1], other=theirs[other][1]), True, weight_power
        )
        for own, other in JOINT_CELLS
    }


class ConfusionSample(NamedTuple):
    """A confusion matrix, with the number of observations in each class."""

    cells: Counts
    positives: Floats
    """The count of observations, which sampling weights do not change."""
    negatives: Floats


def deviance_z(own: ConfusionSample, other: ConfusionSample) -> Floats:
    """Return the root of the G statistic (deviance) for the equality of two confusion matrices.

    No likelihood-ratio test of a metric exceeds it, but a Wald test on a log scale can: with one
    false positive where eight are usual, a positive likelihood ratio is five standard errors out,
    although that happens to one slice in 300.
    """
    base_rate, weighted_base_rate, recall, fpr = map(_deviance, _binomials(own), _binomials(other))
    # The two base rates differ only under sampling weights, when either may carry the evidence.
    return np.sqrt(np.maximum(base_rate, weighted_base_rate) + recall + fpr)


class _Binomial(NamedTuple):
    value: Floats
    size: Floats


def _binomials(side: ConfusionSample) -> list[_Binomial]:
    """Factor a confusion matrix into binomials: the base rate twice, recall and FPR."""
    rows = side.positives + side.negatives
    return [
        _Binomial(side.positives / rows, rows),
        _Binomial(threshold.prevalence(side.cells), rows),
        _Binomial(threshold.recall(side.cells), side.positives),
        _Binomial(threshold.fpr(side.cells), side.negatives),
    ]


def _deviance(first: _Binomial, second: _Binomial) -> Floats:
    """Return the G statistic for the equality of two binomial proportions."""
    pooled = (first.value * first.size + second.value * second.size) / (first.size + second.size)
    # An empty cell or class gives NaN, and holds no evidence.
    terms = [
        fill_nan(2 * share.size * found * np.log(found / expected), 0.0)
        for share in (first, second)
        for found, expected in ((share.value, pooled), (1 - share.value, 1 - pooled))
    ]
    return np.asarray(np.sum(terms, axis=0).clip(0.0))
