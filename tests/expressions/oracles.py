"""Each metric's right value, from scikit-learn where it has one and else from the definition.

An oracle takes labels, scores and positive weights, and gives None where the metric is undefined.
"""

import math
import warnings
from fractions import Fraction
from itertools import pairwise

import numpy as np
import sklearn
from scipy.integrate import quad
from scipy.optimize import brentq
from scipy.special import expit, logit
from sklearn import metrics as sk


def expected(name, y, score, w, **options):
    if len(y) == 0:
        return None
    # scikit-learn warns about undefined values, which are wanted here.
    with (
        warnings.catch_warnings(action="ignore"),
        sklearn.config_context(skip_parameter_validation=True),
    ):
        if name in AT_THRESHOLD:
            threshold = options.pop("threshold", 0.5)
            selected = (score >= threshold).astype(int)
            options |= {"t": threshold} if name == "net_benefit" else {}
            value = AT_THRESHOLD[name](y, selected, w, **options)
        else:
            value = OF_SCORES[name](y, score, w, **options)
    return None if value is None or math.isnan(value) else float(value)


def cells(y, selected, w):
    """tp, fp, fn and tn."""
    return [w[(y == a) & (selected == b)].sum() for a, b in ((1, 1), (0, 1), (1, 0), (0, 0))]


def _ratio(top, bottom):
    return top / bottom if bottom else math.nan


def _of_cells(formula):
    return lambda y, selected, w, **options: formula(*cells(y, selected, w), **options)


def _sk(function, **fixed):
    return lambda y, score, w, **options: function(y, score, sample_weight=w, **fixed, **options)


def _needs(classes, oracle):
    return lambda y, *rest, **options: oracle(y, *rest, **options) if classes <= set(y) else None


def _both(oracle):
    return _needs({0, 1}, oracle)


def _mcc(y, selected, w):
    if len(set(y)) == len(set(selected)) == 2:
        return sk.matthews_corrcoef(y, selected, sample_weight=w)
    return None


def _jaccard(y, selected, w):
    return sk.jaccard_score(y, selected, sample_weight=w) if (y | selected).any() else None


AT_THRESHOLD = {
    "accuracy": _sk(sk.accuracy_score),
    "balanced_accuracy": _both(_sk(sk.balanced_accuracy_score)),
    "precision": _sk(sk.precision_score, zero_division=np.nan),
    "recall": _sk(sk.recall_score, zero_division=np.nan),
    "specificity": _sk(sk.recall_score, pos_label=0, zero_division=np.nan),
    "npv": _sk(sk.precision_score, pos_label=0, zero_division=np.nan),
    "fpr": _of_cells(lambda tp, fp, fn, tn: _ratio(fp, fp + tn)),
    "fnr": _of_cells(lambda tp, fp, fn, tn: _ratio(fn, tp + fn)),
    "f1": _sk(sk.f1_score, zero_division=np.nan),
    "f_beta": _sk(sk.fbeta_score, zero_division=np.nan),
    "g_mean": _of_cells(lambda tp, fp, fn, tn: _ratio(tp * tn, (tp + fn) * (tn + fp)) ** 0.5),
    "mcc": _mcc,
    "cohen_kappa": _sk(sk.cohen_kappa_score, labels=[0, 1]),
    "youden_j": _both(_sk(sk.balanced_accuracy_score, adjusted=True)),
    "jaccard": _jaccard,
    "positive_likelihood_ratio": _of_cells(
        lambda tp, fp, fn, tn: _ratio(tp * (fp + tn), fp * (tp + fn))
    ),
    "negative_likelihood_ratio": _of_cells(
        lambda tp, fp, fn, tn: _ratio(fn * (fp + tn), tn * (tp + fn))
    ),
    "selection_rate": lambda y, selected, w: np.average(selected, weights=w),
    "net_benefit": _of_cells(
        lambda tp, fp, fn, tn, t: (tp - fp * t / (1 - t)) / (tp + fp + fn + tn)
    ),
    "expected_cost": _of_cells(
        lambda tp, fp, fn, tn, cost_fp, cost_fn: (cost_fp * fp + cost_fn * fn) / (tp + fp + fn + tn)
    ),
}


def _roc(y, score, w):
    return sk.roc_curve(y, score, sample_weight=w, drop_intermediate=False)[:2]


def _partial_auc(y, score, w, max_fpr, min_fpr=0.0, standardize=True):
    if standardize and min_fpr == 0:
        return sk.roc_auc_score(y, score, sample_weight=w, max_fpr=max_fpr)
    area = 0.0
    for (x0, y0), (x1, y1) in pairwise(zip(*_roc(y, score, w), strict=True)):
        left, right = max(x0, min_fpr), min(x1, max_fpr)
        if left < right:
            area += (right - left) * np.interp((left + right) / 2, [x0, x1], [y0, y1])
    chance = (max_fpr**2 - min_fpr**2) / 2
    return (1 + (area - chance) / (max_fpr - min_fpr - chance)) / 2 if standardize else area


def _pr_auc(y, score, w):
    precision, recall, _ = sk.precision_recall_curve(y, score, sample_weight=w)
    return sk.auc(recall, precision)


def _keras_auc(y, score, w, curve="ROC", num_thresholds=200):
    bucket = np.maximum(np.ceil(score.astype(np.float32) * np.float32(num_thresholds - 1)) - 1, 0)
    if curve == "ROC":
        return _both(_sk(sk.roc_auc_score))(y, bucket, w)
    # Precision is integrated numerically, along straight lines between the buckets' counts.
    area = tp = selected = 0.0
    for level in np.unique(bucket)[::-1]:
        hits, size = (w * y)[bucket == level].sum(), w[bucket == level].sum()
        line = (tp, hits, selected, size)
        area += hits * quad(lambda t, a, b, c, d: (a + t * b) / (c + t * d), 0, 1, args=line)[0]
        tp, selected = tp + hits, selected + size
    return _ratio(area, tp)


def top_cells(y, score, w, k=None, fraction=None):
    """The positives' weight among the top rows, and those rows' whole weight."""
    room = size = min(k, w.sum()) if fraction is None else fraction * w.sum()
    hits = 0.0
    for level in np.unique(score)[::-1]:
        tied = score == level
        taken = min(room, w[tied].sum())
        hits += taken * np.average(y[tied], weights=w[tied])
        room -= taken
    return hits, size


def _at_top(formula):
    return lambda y, score, w, **cut: formula(*top_cells(y, score, w, **cut), w @ y, w.sum())


def _log_loss(y, score, w, eps=2**-52):
    if eps == 2**-52:
        return sk.log_loss(y, score, sample_weight=w, labels=[0, 1])
    return np.average(-np.log(np.where(y, score, 1 - score).clip(eps, 1 - eps)), weights=w)


def quantile_edges(score, w, bins):
    """Exact interpolated quantiles of the rows repeated by their whole weights."""
    ordered = [Fraction(value) for value in np.sort(np.repeat(score, w.astype(int)))]
    ranks = (Fraction((len(ordered) - 1) * j, bins) for j in range(bins + 1))
    return [
        ordered[int(rank)] + (rank % 1) * (ordered[math.ceil(rank)] - ordered[int(rank)])
        for rank in ranks
    ]


def calibration_bins(y, score, w, bins=10, strategy="uniform"):
    """Rows of (low, high, n, mean_score, positive_rate)."""
    if strategy == "quantile":
        edges = quantile_edges(score, w, bins)
    else:
        edges = np.linspace(0, 1, bins + 1) if isinstance(bins, int) else [0, *bins, 1]
    index = np.array([sum(edge < float(value) for edge in edges[1:-1]) for value in score])
    return [
        (
            float(edges[i]),
            float(edges[i + 1]),
            w[index == i].sum(),
            *(np.average(values[index == i], weights=w[index == i]) for values in (score, y)),
        )
        for i in np.unique(index)
    ]


def _ece(y, score, w, **options):
    found = calibration_bins(y, score, w, **options)
    return sum(n * abs(mean - rate) for _, _, n, mean, rate in found) / w.sum()


def _root(falling):
    reach = 1.0
    while falling(-reach) * falling(reach) > 0:
        reach *= 2
    return brentq(falling, -reach, reach, xtol=1e-14)


def _calibration_line(y, score, w, free_slope):
    """By bracketing the roots of the likelihood equations, one inside the other."""
    inside = (score > 0) & (score < 1)
    y, x, w = y[inside], logit(score[inside]), w[inside]
    if len(set(y)) < 2:
        return None

    def residuals(intercept, slope):
        return w * np.where(y, expit(-intercept - slope * x), -expit(intercept + slope * x))

    def intercept_at(slope):
        return _root(lambda intercept: residuals(intercept, slope).sum())

    if not free_slope:
        return intercept_at(1.0)
    if x[y == 1].min() >= x[y == 0].max() or x[y == 0].min() >= x[y == 1].max():
        return None
    return _root(lambda slope: residuals(intercept_at(slope), slope) @ x)


def _recall_at_fpr(y, score, w, fpr):
    fprs, recalls = _roc(y, score, w)
    return recalls[fprs <= fpr + 1e-12].max()


def _fpr_at_recall(y, score, w, recall):
    fprs, recalls = _roc(y, score, w)
    return fprs[recalls >= recall - 1e-12].min()


def _precision_at_recall(y, score, w, recall):
    precisions, recalls, _ = sk.precision_recall_curve(y, score, sample_weight=w)
    return precisions[:-1][recalls[:-1] >= recall - 1e-12].max()


def _recall_at_precision(y, score, w, precision):
    precisions, recalls, _ = sk.precision_recall_curve(y, score, sample_weight=w)
    return recalls[precisions >= precision - 1e-12].max()


OF_SCORES = {
    "recall_at_fpr": _both(_recall_at_fpr),
    "fpr_at_recall": _both(_fpr_at_recall),
    "precision_at_recall": _needs({1}, _precision_at_recall),
    "recall_at_precision": _needs({1}, _recall_at_precision),
    "calibration_slope": lambda *rows: _calibration_line(*rows, free_slope=True),
    "calibration_intercept": lambda *rows: _calibration_line(*rows, free_slope=False),
    "normalized_entropy": _both(lambda *rows: 1 - _sk(sk.d2_log_loss_score)(*rows)),
    "prevalence": lambda y, score, w: np.average(y, weights=w),
    "roc_auc": _both(_sk(sk.roc_auc_score)),
    "group_auc": _both(lambda y, score, w, by: sk.roc_auc_score(y, score, sample_weight=w)),
    "gini": _both(lambda y, score, w: 2 * sk.roc_auc_score(y, score, sample_weight=w) - 1),
    "partial_auc": _both(_partial_auc),
    "average_precision": _needs({1}, _sk(sk.average_precision_score)),
    "pr_auc": _needs({1}, _pr_auc),
    "keras_auc": _keras_auc,
    "ks": _both(lambda *rows: np.abs(np.subtract(*_roc(*rows))).max()),
    "precision_at_top": _at_top(lambda hits, size, positives, total: hits / size),
    "recall_at_top": _at_top(lambda hits, size, positives, total: _ratio(hits, positives)),
    "lift_at_top": _at_top(
        lambda hits, size, positives, total: _ratio(hits * total, size * positives)
    ),
    "log_loss": _log_loss,
    "brier": _sk(sk.brier_score_loss, pos_label=1),
    "d2_log_loss": _both(_sk(sk.d2_log_loss_score)),
    "d2_brier": _both(_sk(sk.d2_brier_score)),
    "observed_expected_ratio": lambda y, score, w: _ratio(w @ y, w @ score),
    "ece": _ece,
}


def pairwise_auc(y, score, w, baseline=None, sampling=False):
    """The AUC, or its gain over `baseline`, and DeLong's variance, from every pair of rows."""

    def wins(values):
        positives, negatives = values[y == 1][:, None], values[y == 0][None, :]
        return (positives > negatives) + (positives == negatives) / 2

    if len(set(y)) < 2:
        return None, None
    table = wins(score) if baseline is None else wins(score) - wins(baseline)
    rows, columns = w[y == 1], w[y == 0]
    placements = ((table @ columns / columns.sum(), rows), (rows @ table / rows.sum(), columns))
    parts = [variance_of_mean(*part, sampling) for part in placements]
    return rows @ table @ columns / rows.sum() / columns.sum(), None if None in parts else sum(
        parts
    )


def variance_of_mean(values, w, sampling):
    count = len(w) if sampling else w.sum()
    if count < 2:
        return None
    deviations = (values - np.average(values, weights=w)) ** 2
    return (w**2 if sampling else w) @ deviations / w.sum() ** 2 * count / (count - 1)
