"""The calibration line, explicit bins, band counts and net benefit."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit

import polars_binmetrics as binm
from polars_binmetrics._kernel import logistic
from tests.expressions import oracles
from tests.expressions.calls import close, first_line, points

SCORE = binm.score("score")


def overconfident(rows=600, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(-1, 1.5, rows)
    y, w = random.random(rows) < expit(0.3 + 0.7 * x), random.integers(1, 5, rows)
    return pl.DataFrame({"score": expit(x), "y": y, "w": w, "g": random.integers(0, 3, rows)})


def line(frame, **options):
    fits = SCORE.calibration_slope("y", **options), SCORE.calibration_intercept("y", **options)
    return frame.select(fits).row(0)


@pytest.mark.parametrize("kind", [None, "frequency", "sampling"])
@pytest.mark.parametrize("metric", ["calibration_slope", "calibration_intercept"])
def test_values_and_errors_equal_statsmodels(metric, kind):
    sm = pytest.importorskip("statsmodels.api")
    frame = overconfident()
    x, y, w = logit(frame["score"].to_numpy()), frame["y"].to_numpy(), frame["w"].to_numpy()
    options = {"frequency": {"freq_weights": w}, "sampling": {"var_weights": w}}.get(kind, {})
    if metric == "calibration_slope":
        design = sm.add_constant(x)
    else:
        design, options["offset"] = np.ones((len(x), 1)), x
    model = sm.GLM(y.astype(float), design, family=sm.families.Binomial(), **options)
    fit = model.fit(tol=1e-13, cov_type="HC0" if kind == "sampling" else "nonrobust")
    found = frame.select(SCORE.ci("y", metric, weight=kind and "w", weight_kind=kind)).item()
    assert list(found.values()) == close([fit.params[-1], fit.bse[-1], *fit.conf_int()[-1]], 1e-7)


@pytest.mark.parametrize(
    ("score", "y"),
    [
        ([0.1, 0.2, 0.8, 0.9], [0, 0, 1, 1]),
        ([0.1, 0.2, 0.8, 0.9], [1, 1, 0, 0]),
        ([0.1, 0.5, 0.5, 0.9], [0, 0, 1, 1]),
        ([0.3, 0.3, 0.3], [0, 1, 1]),
        ([0.0, 0.2, 0.8, 1.0], [1, 0, 1, 0]),
    ],
)
def test_separated_classes_have_an_intercept_but_no_slope(score, y):
    slope, intercept = line(pl.DataFrame({"score": score, "y": y}))
    right = oracles.expected("calibration_intercept", np.array(y), np.array(score), np.ones(len(y)))
    assert (slope, intercept) == (None, close(right))


@pytest.mark.parametrize(
    "odds",
    [
        np.r_[np.linspace(-5, -0.01, 200), 0.001, -0.001, np.linspace(0.01, 5, 200)],
        np.r_[np.linspace(-690, -600, 201), np.linspace(-640, -550, 201)],
        np.r_[np.linspace(-2, 1, 201), -700, np.linspace(-1, 2, 200)],
    ],
    ids=["nearly separated", "far from 0", "an outlier"],
)
def test_hard_fits_converge(odds):
    y, score = np.arange(402) > 200, expit(odds)
    names = ("calibration_slope", "calibration_intercept")
    right = tuple(oracles.expected(name, y, score, np.ones(402)) for name in names)
    assert line(pl.DataFrame({"score": score, "y": y})) == close(right, 1e-7)


def test_an_unfinished_fit_is_null(monkeypatch):
    monkeypatch.setattr(logistic, "_MOST_STEPS", 1)
    assert line(overconfident()) == (None, None)


def test_a_giant_group_and_its_small_neighbours():
    frame = overconfident()
    giant = pl.concat([frame.with_columns(g=pl.lit(9, pl.Int64))] * 250)
    slopes = pl.concat([frame, giant]).group_by("g").agg(SCORE.calibration_slope("y")).sort("g")
    right = [line(part)[0] for part in [*frame.sort("g").partition_by("g"), frame]]
    assert slopes[:, 1].to_list() == close(right)


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32, pl.Decimal(4, 2)], ids=str)
def test_a_score_on_a_given_edge_is_in_the_bin_below(dtype):
    frame = pl.DataFrame({"score": [0.0, 0.1, 0.3, 0.31], "y": [0, 0, 1, 1]}).cast({"score": dtype})
    found = points(frame, SCORE.calibration_curve("y", bins=iter([0.1, 0.2, 0.3])))
    assert found.select("low", "high", "n").rows() == [(0, 0.1, 2), (0.2, 0.3, 1), (0.3, 1, 1)]
    error = frame.select(SCORE.ece("y", bins=iter([0.1, 0.2, 0.3]))).item()
    assert error == close((0.1 + 0.7 + 0.69) / 4, 1e-6)


def test_many_given_edges_equal_uniform_bins():
    edges = np.linspace(0, 1, 51)[1:-1]
    given, uniform = (overconfident().select(SCORE.ece("y", bins=b)).item() for b in (edges, 50))
    assert given == close(uniform)


@pytest.mark.parametrize("method", ["ece", "calibration_curve"])
@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"bins": []}, "at least one edge"),
        ({"bins": [0.5, 0.2]}, "must ascend"),
        ({"bins": [0.2, 0.2]}, "must ascend"),
        ({"bins": [10, 20]}, "must lie in"),
        ({"bins": [float("nan")]}, "must lie in"),
        ({"bins": [0.5], "strategy": "quantile"}, "finds its own edges"),
    ],
)
def test_bad_edges(method, options, complaint):
    with pytest.raises(ValueError, match=complaint):
        getattr(SCORE, method)("y", **options)


def test_band_counts_share_a_tie_pro_rata():
    frame = pl.DataFrame({"score": [9, 5, 5, 5, 5, 1], "y": [1, 1, 0, 0, 0, 0]})
    found = points(frame, SCORE.gains_table("y", bins=3, counts=True))
    assert found.columns[5:] == ["n", "n_positive", "positive_rate"]
    assert found[:, 5:].rows() == close([(2, 1.25, 0.625), (2, 0.5, 0.25), (2, 0.25, 0.125)])


def test_the_decision_curve_is_net_benefit_at_each_percent():
    frame = overconfident().with_columns(pl.col("score").round(2).cast(pl.Float32))
    curve = points(frame, SCORE.decision_curve("y", weight="w"))
    assert curve["threshold"].to_list() == [percent / 100 for percent in range(1, 100)]
    everybody = binm.score(pl.col("score") * 0 + 1)
    for risk, benefit, treat_all in curve.gather_every(7).rows():
        found = (s.net_benefit("y", threshold=risk, weight="w") for s in (SCORE, everybody))
        assert [frame.select(expr).item() for expr in found] == close([benefit, treat_all])


def test_a_table_prices_each_threshold_at_its_own_odds():
    frame, risks = overconfident(), [0.1, 0.4]
    table = points(frame, SCORE.threshold_table("y", "net_benefit", thresholds=[*risks, 1]))
    curve = points(frame, SCORE.decision_curve("y", thresholds=risks))
    assert table["net_benefit"].to_list() == close([None, *curve["net_benefit"].reverse()])


def test_each_row_may_have_its_own_risk():
    frame = pl.DataFrame(
        {"score": [0.6, 0.6, 0.3, 0.1, 0.9], "y": [1, 0, 0, 1, 1], "t": [0.5, 0.5, 0.2, 0.2, None]}
    )
    benefit = SCORE.net_benefit("y", threshold="t")
    assert frame.select(benefit).item() == close((1 - 1 - 0.25) / 4)
    certain = frame.with_columns(t=1.0)
    assert "'t' has values outside [0, 1)" in first_line(lambda: certain.select(benefit))


def test_net_benefit_refuses_what_is_no_risk():
    with pytest.raises(ValueError, match=r"must lie in \[0, 1\)"):
        SCORE.net_benefit("y", threshold=1)
    with pytest.raises(ValueError, match=r"must lie in \[0, 1\)"):
        SCORE.decision_curve("y", thresholds=[0.5, 20])
    with pytest.raises(ValueError, match="cannot be compared"):
        SCORE.best_threshold("y", "net_benefit")


def test_operating_points_at_their_limits():
    frame = pl.DataFrame({"score": [9, 8, 7, 6], "y": [0, 1, 1, 0]})
    found = frame.select(
        SCORE.recall_at_fpr("y", fpr=0.49),
        SCORE.fpr_at_recall("y", recall=0),
        SCORE.precision_at_recall("y", recall=0),
        SCORE.recall_at_precision("y", precision=0.7),
    )
    assert found.row(0) == close((0, 0, 2 / 3, 0))
