"""Intervals and the paired test, against SciPy and against sums over every pair of rows."""

from math import sqrt

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

import polars_binmetrics as binm
from polars_binmetrics._inference.placements import placements_of
from polars_binmetrics._kernel import sweep
from polars_binmetrics._kernel.ranking import Sample
from tests.expressions import oracles
from tests.expressions.calls import CATALOG, assert_same, calls, close, row
from tests.expressions.frames import arrays, frames, sample

SCORE = binm.score("score")
INTERVALS = ["auc_ci", "recall_ci", "brier_ci", "compare_auc"]
KINDS = pytest.mark.parametrize("kind", [None, "frequency", "sampling"])
CONFIDENCE = st.sampled_from([0.95, 0.5, 0.999])
# The cells that count as a success, and as a failure.
PROPORTIONS = {
    "accuracy": ("tp tn", "fp fn"),
    "precision": ("tp", "fp"),
    "recall": ("tp", "fn"),
    "specificity": ("tn", "fp"),
    "npv": ("tn", "fn"),
    "fpr": ("fp", "tn"),
    "fnr": ("fn", "tp"),
    "jaccard": ("tp", "fp fn"),
    "selection_rate": ("tp fp", "fn tn"),
    "prevalence": ("tp fn", "fp tn"),
}


def weighting(kind):
    return {"weight": kind and "w", "weight_kind": kind}


def interval(frame, *arguments, **options):
    return frame.select(SCORE.ci("y", *arguments, **options)).item()


def fields(value, se=None, low=None, high=None):
    return close({"value": value, "se": se, "ci_low": low, "ci_high": high})


def standard_error(variance):
    """The oracle's own rounding residue is taken for the 0 that it stands for."""
    return None if variance is None else sqrt(variance) * (variance > 1e-25)


def test_exactly_these_metrics_have_an_interval():
    def has_interval(name):
        try:
            SCORE.ci("y", name)
        except (ValueError, TypeError):
            return False
        return True

    right = {*PROPORTIONS, "roc_auc", "gini", "log_loss", "brier"}
    right |= {"observed_expected_ratio", "calibration_slope", "calibration_intercept"}
    assert set(filter(has_interval, CATALOG)) == right


@KINDS
@settings(max_examples=20)
@given(frame=frames(), confidence=CONFIDENCE)
def test_delong(frame, kind, confidence):
    auc, variance = oracles.pairwise_auc(*arrays(frame, kind and "w"), sampling=kind == "sampling")
    se, options = standard_error(variance), {"confidence": confidence, **weighting(kind)}
    wald = logit = [None, None]
    if se:
        margins = np.array(stats.norm.interval(confidence)) * se
        wald = np.clip(auc + margins, 0, 1)
        logit = special.expit(special.logit(auc) + margins / (auc * (1 - auc)))
    assert interval(frame, method="wald", **options) == fields(auc, se, *wald)
    assert interval(frame, **options) == fields(auc, se, *logit)
    gini = [None if value is None else 2 * value - 1 for value in (auc, *logit)]
    assert interval(frame, "gini", **options) == fields(gini[0], se and 2 * se, *gini[1:])


@KINDS
@settings(max_examples=20)
@given(frame=frames(), confidence=CONFIDENCE)
def test_compare_auc(frame, kind, confidence):
    shared, weight = frame.drop_nulls(["score", "other"]), kind and "w"
    baseline = arrays(shared, weight, "other")[1]
    gain, variance = oracles.pairwise_auc(*arrays(shared, weight), baseline, kind == "sampling")
    se, low, high, p_value = standard_error(variance), None, None, None
    if se:
        low, high = np.clip(stats.norm.interval(confidence, gain, se), -1, 1)
        p_value = 2 * stats.norm.sf(abs(gain) / se)
    test = SCORE.compare_auc("y", baseline="other", confidence=confidence, **weighting(kind))
    right = {"difference": gain, "se": se, "ci_low": low, "ci_high": high, "p_value": p_value}
    assert frame.select(test).item() == close(right)


@KINDS
def test_scores_that_rank_alike_have_no_p_value(kind):
    frame = sample(500).with_columns(other=(pl.col("score") * 16).cast(pl.Int8), w="other")
    found = frame.select(SCORE.compare_auc("y", baseline="other", **weighting(kind))).item()
    assert found == {"difference": 0, "se": 0, "ci_low": None, "ci_high": None, "p_value": None}


@pytest.mark.parametrize("block_rows", [64, 10_000])
def test_placement_values_by_position_equal_those_by_step_to_the_bit(block_rows, monkeypatch):
    monkeypatch.setattr(sweep, "BLOCK_ROWS", block_rows)
    rng, offsets = np.random.default_rng(0), np.array([0, 20, 50, 600])
    score, y = rng.normal(size=600), rng.random(600) < 0.3
    by_position, by_step = (
        placements_of(Sample(score, y, weight, offsets), 2) for weight in (None, np.ones(600))
    )
    assert by_position.tolist() == by_step.tolist()
    assert by_position[50:][y[50:]] == pytest.approx(
        (score[50:][~y[50:]] > score[50:][y[50:], np.newaxis]).mean(axis=1)
    )


@KINDS
@pytest.mark.parametrize(("score", "auc"), [(pl.col("y") * 1.0, 1), (-pl.col("y"), 0), (0.3, 0.5)])
def test_an_auc_that_cannot_vary_has_no_bounds(score, auc, kind):
    frame = sample(500).with_columns(score=score, w=pl.col("other") + 0.1)
    for method in ("logit", "wald"):
        found = interval(frame, method=method, **weighting(kind))
        assert found == {"value": close(auc), "se": 0, "ci_low": None, "ci_high": None}


def outcomes(frame, name, weight, threshold=0.5):
    """Whether each row in the proportion's denominator is a success, and its weight."""
    y, score, w = arrays(frame, weight)
    cell = np.array(["tn", "fp", "fn", "tp"])[2 * y + (score >= threshold)]
    hit, miss = (np.isin(cell, cells.split()) for cells in PROPORTIONS[name])
    return hit[hit | miss], w[hit | miss]


@settings(max_examples=10)
@given(frames(), CONFIDENCE)
def test_wilson_equals_scipy(frame, confidence):
    for name in PROPORTIONS:
        hit, _ = outcomes(frame, name, None, threshold=0.3)
        right = fields(None)
        if len(hit):
            bounds = stats.binomtest(hit.sum(), len(hit)).proportion_ci(confidence, "wilson")
            right = fields(hit.mean(), hit.std() / sqrt(len(hit)), *bounds)
        assert interval(frame, name, threshold=0.3, confidence=confidence) == right


@pytest.mark.parametrize("name", PROPORTIONS)
def test_wilson_with_sampling_weights_uses_the_effective_size(name):
    hit, w = outcomes(sample(), name, "w")
    share, size, z = np.average(hit, weights=w), w.sum() ** 2 / (w @ w), stats.norm.ppf(0.975)
    # The bounds are the shares p at which (share - p)^2 = z^2 p (1 - p) / size.
    bounds = sorted(np.roots([1 + z**2 / size, -2 * share - z**2 / size, share**2]))
    right = fields(share, sqrt(share * (1 - share) / size), *bounds)
    assert interval(sample(), name, **weighting("sampling")) == right


def test_wilson_reaches_the_ends_exactly():
    frame = pl.DataFrame({"score": [0.9] * 7, "y": 1})
    assert (interval(frame, "recall")["ci_high"], interval(frame, "fnr")["ci_low"]) == (1, 0)


@pytest.mark.parametrize("rows", [2, 3, 30, 1001, 1002, 5000])
@pytest.mark.parametrize("confidence", [0.95, 0.9999])
def test_student_equals_scipy(rows, confidence):
    frame = sample(rows).with_columns(score=np.random.default_rng(0).random(rows))
    y, score, _ = arrays(frame)
    losses = {"brier": (y - score) ** 2, "log_loss": -np.log(np.where(y, score, 1 - score))}
    for name, loss in losses.items():
        bounds = stats.ttest_1samp(loss, 0).confidence_interval(confidence)
        right = fields(loss.mean(), stats.sem(loss), *np.clip(bounds, 0, CATALOG[name]["max"]))
        assert interval(frame, name, confidence=confidence) == right


def test_student_with_sampling_weights():
    y, score, w = arrays(sample(), "w")
    loss = (y - score) ** 2
    mean, se = np.average(loss, weights=w), sqrt(oracles.variance_of_mean(loss, w, sampling=True))
    right = fields(mean, se, *stats.t.interval(0.95, len(y) - 1, mean, se))
    assert interval(sample(), "brier", **weighting("sampling")) == right


@pytest.mark.parametrize(
    ("scores", "right"),
    [([0.5], [np.log(2)]), ([0.0, 0.5], [np.inf]), ([0.1] * 7, [np.log(10), 0, *[np.log(10)] * 2])],
    ids=["one row", "infinite", "constant"],
)
def test_student_on_degenerate_losses(scores, right):
    frame = pl.DataFrame({"score": scores, "y": 1})
    assert interval(frame, binm.metric("log_loss", eps=0)) == fields(*right)


@pytest.mark.parametrize("count", [2, 3, 5])
def test_fractional_frequencies_count_as_the_rows_they_add_up_to(count):
    whole = pl.DataFrame({"score": [0.61, 0.6], "y": 1, "w": [1.0, count - 1.0]})
    split = pl.concat([whole.with_columns(pl.col("w") * (0.1 - 1e-15))] * 10)
    options = weighting("frequency")
    assert interval(split, "brier", **options) == close(interval(whole, "brier", **options))


@pytest.mark.parametrize("scale", [1e-100, 0.3, 1e100])
def test_sampling_weights_have_no_scale(scale):
    def found(weight):
        return sample().select(calls(INTERVALS, weight=weight, weight_kind="sampling"))

    assert_same(found(pl.col("w") * scale), found("w"))
    assert_same(found(scale), sample().select(calls(INTERVALS)))


@pytest.mark.parametrize("scale", [1e-200, 1e-160, 1e153, 1e200])
def test_sampling_weights_whose_squares_do_not_fit_give_no_interval(scale):
    found = row(sample(), calls(INTERVALS, weight=pl.col("w") * scale, weight_kind="sampling"))
    for key, right in row(sample(), calls(INTERVALS, weight="w")).items():
        value, *rest = found[key].values()
        assert value == close(next(iter(right.values())))
        assert set(rest) == {None}
