"""Ranking results from a count over all pairs of rows, in Python's exact comparisons."""

import numpy as np


def _column(scores):
    return np.array(list(scores), dtype=object)[:, None]


def wins(scores, positive):
    """Positives by negatives: 1 where the positive is higher, a half at a tie."""
    above, below = _column(scores)[positive], _column(scores)[~positive].T
    return (above > below) + 0.5 * (above == below)


def auc(scores, positive, weight):
    if positive.all() or not positive.any():
        return np.nan
    ours, theirs = weight[positive], weight[~positive]
    return ours / ours.sum() @ wins(scores, positive) @ (theirs / theirs.sum())


def counts_at(thresholds, scores, positive, weight):
    """Thresholds by tp and fp."""
    selected = _column(thresholds) <= _column(scores).T
    return selected @ np.column_stack([weight * positive, weight * ~positive])


def steps(scores, positive, weight):
    """Distinct scores, descending, by tp and fp."""
    return counts_at(sorted(set(scores), reverse=True), scores, positive, weight)


def average_precision(scores, positive, weight):
    if not positive.any():
        return np.nan
    tp, fp = counts_at(_column(scores)[positive, 0], scores, positive, weight).T
    return weight[positive] / weight[positive].sum() @ (tp / (tp + fp))


def delong_variance(outcomes):
    """Of the mean of `wins`, or of a difference of two."""
    if min(outcomes.shape) < 2:
        return np.nan
    return sum(side.var(ddof=1) / len(side) for side in (outcomes.mean(1), outcomes.mean(0)))
