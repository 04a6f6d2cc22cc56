"""One currency for all faults: the log loss that they add."""

from __future__ import annotations

import numpy as np

from polars_binmetrics._kernel.logistic import logistic_terms

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(31)


def separation(auc: float) -> float:
    """Return d', the distance between two unit normal classes that gives this AUC."""
    from scipy.special import ndtri

    return float(np.sqrt(2) * ndtri(np.clip(auc, 0.5, 1 - 1e-9)))


def entropy(positives: float, negatives: float) -> float:
    """Return the summed log loss of giving every row the base rate."""
    from scipy.special import xlogy

    total = positives + negatives
    return float(xlogy(total, total) - xlogy(positives, positives) - xlogy(negatives, negatives))


def of_ranking(positives: float, negatives: float, auc: float, reference: float) -> float:
    """Return the log loss added when the AUC falls from `reference`, in the binormal model."""

    def loss(distance: float) -> float:
        margin, prior = distance * (_NODES + distance / 2), np.log(positives / negatives)
        each = (
            positives * logistic_terms(margin + prior)[2]
            + negatives * logistic_terms(margin - prior)[2]
        )
        return float(each @ _WEIGHTS / _WEIGHTS.sum())

    if not (positives > 0 and negatives > 0 and auc < reference):
        return 0.0
    return loss(separation(auc)) - loss(separation(reference))
