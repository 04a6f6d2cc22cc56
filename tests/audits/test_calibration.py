"""The calibration audit, and the intervals of its metrics and of operating points."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

import polars_binmetrics as binm
from benchmarks import calibration_error_rates as simulation
from benchmarks.calibration_error_rates import FINDINGS, RATIO, SAMPLED, SLOPE, true_model

FRAME = true_model(0, 3, (1500, 1500))
P = pl.col("p")


def verdicts(frame, **options):
    return binm.calibration(frame, "p", "y", **options)["verdict"].to_list()


def sharpened(power, frame=FRAME):
    return frame.with_columns(p=1 / (1 + (1 / P - 1) ** power))


def test_columns_order_and_adjustment():
    found = binm.calibration(FRAME, ["p", "noisy"], "y", slices=["g"], bands=[0.1])
    plain = binm.evaluate(FRAME, ["p", "noisy"], "y", slices=["g"], metrics=[RATIO, SLOPE])
    assert found.columns == [
        *plain.columns,
        "ci_low",
        "ci_high",
        "p_value",
        "p_adjusted",
        "verdict",
    ]
    assert_frame_equal(found[plain.columns].head(16).drop("keys"), plain.drop("keys"))
    assert found[16:].select("slice", "model", "metric").rows() == [
        (f"band={band}", model, RATIO)
        for band in ("[0, 0.1]", "(0.1, 1]")
        for model in ("p", "noisy")
    ]
    assert found["n"][16:18].to_list() == [(FRAME[model] <= 0.1).sum() for model in ("p", "noisy")]
    for metric, tests in ((RATIO, 6), (SLOPE, 4)):
        family = found.filter(model="noisy", metric=metric)
        assert family["p_adjusted"].min() == pytest.approx(min(1, tests * family["p_value"].min()))


def test_each_verdict():
    even = true_model(1, 1, (20_000, 20_000), 0, 1.5)
    assert verdicts(even) == ["calibrated", "calibrated"]
    assert verdicts(even, tolerance=0.001) == ["inconclusive", "inconclusive"]
    assert verdicts(sharpened(1.5, even)) == ["calibrated", "overconfident"]
    assert verdicts(sharpened(0.6, even)) == ["calibrated", "underconfident"]
    assert verdicts(even.with_columns(P * 0.7), metrics=RATIO) == ["underpredicts"]
    assert verdicts(even.with_columns(P.sqrt()), metrics=RATIO) == ["overpredicts"]
    assert verdicts(FRAME.head(20)) == ["inconclusive", "too small"]


def test_halved_probabilities_are_found_in_every_band():
    found = verdicts(FRAME.with_columns(P / 2), bands=[0.05, 0.1, 0.2], metrics=RATIO)
    assert found == ["underpredicts"] * 5


@pytest.mark.parametrize("events", [0, 25, 60])
def test_constant_scores_get_the_exact_binomial_test(events):
    frame = pl.DataFrame({"p": 0.02, "y": np.arange(2000) < events})
    found = binm.calibration(frame, "p", "y").row(0, named=True)
    tail = min(stats.binom.cdf(events, 2000, 0.02), stats.binom.sf(events - 1, 2000, 0.02))
    assert found["p_value"] == pytest.approx(2 * tail)
    assert found["verdict"] == ("underpredicts" if events > 40 else "overpredicts")
    assert found["ci_low"] <= events / 40 < found["ci_high"]


def test_in_the_tails_the_ratio_test_is_no_bolder_than_the_exact_distribution():
    p = np.r_[np.full(5, 0.99), np.full(10, 0.5), np.full(60, 0.02)]
    exact = np.ones(1)
    for chance in p:
        exact = np.convolve(exact, [1 - chance, chance])
    frame = pl.concat(pl.DataFrame({"p": p, "y": np.arange(75) < k, "k": k}) for k in range(25))
    found = binm.calibration(frame, "p", "y", slices=["k"], metrics=RATIO)["p_value"][1:]
    right = 2 * np.minimum(exact.cumsum(), exact[::-1].cumsum()[::-1])[:25]
    assert (found.to_numpy() >= right)[right < 0.25].all()


def test_exact_zeros_and_ones_are_left_out_of_the_slope_and_excused_in_the_ratio():
    frame = simulation.certain_at_the_ends(true_model(0, 1, (50_000, 50_000), 0, 4))
    found = binm.calibration(frame, "p", "y", bands=[0, 0.011, 0.5, 0.999])
    assert found["n_missing"][:2].to_list() == [0, frame["p"].is_in([0.0, 1.0]).sum()]
    assert found.filter(slice="band=[0, 0]")["n_positive"].item() > 0
    assert not set(found["verdict"]) & set(FINDINGS)


def test_many_events_at_a_score_of_zero_are_a_finding():
    frame = FRAME.with_columns(P * (pl.col("g") > 0))
    found = binm.calibration(frame, "p", "y", slices=["g"], metrics=RATIO).filter(slice="g=0")
    assert found.select("value", "verdict").row(0) == (None, "underpredicts")


def test_frequency_weights_are_repeated_rows():
    frame = FRAME.with_columns(k=pl.row_index() % 3)
    copies = frame[np.arange(frame.height).repeat(frame["k"].to_numpy())]
    options = {"slices": ["g"], "bands": [0.2]}
    found = binm.calibration(frame, "noisy", "y", weight="k", weight_kind="frequency", **options)
    assert_frame_equal(found, binm.calibration(copies, "noisy", "y", **options))


@pytest.mark.parametrize("cluster_by", [None, pl.row_index() // 3])
def test_scaling_sampling_weights_changes_nothing(cluster_by):
    one, other = (
        binm.calibration(
            FRAME.with_columns(pl.col("w") * scale), "p", "y", cluster_by=cluster_by, **SAMPLED
        )
        for scale in (1, 1e6)
    )
    assert_frame_equal(one, other)


def test_copies_in_one_cluster_are_no_more_evidence():
    once = FRAME.with_row_index()
    plain = binm.calibration(once, "noisy", "y")
    copied = binm.calibration(pl.concat([once] * 5), "noisy", "y", cluster_by="index")
    assert copied["n_clusters"].to_list() == [once.height] * 2
    assert copied["p_value"].log().to_list() == pytest.approx(
        plain["p_value"].log().to_list(), rel=0.2
    )


def test_the_ratio_runs_in_partitions_and_the_slope_is_refused_by_name():
    frame = simulation.rounded(FRAME).with_columns(pl.when(pl.col("v") > 0.1).then("p"))
    options = {"slices": ["g"], "bands": [0.1], "metrics": [RATIO], **SAMPLED}
    found = binm.calibration(frame.lazy(), ["p", "noisy"], "y", memory_limit="64MB", **options)
    assert_frame_equal(found, binm.calibration(frame, ["p", "noisy"], "y", **options))
    with pytest.raises(ValueError, match=f"{SLOPE} needs .* cannot run in pieces"):
        binm.calibration(frame, "p", "y", memory_limit="64MB")
    with pytest.raises(ValueError, match=f"values for {SLOPE} need .* cannot run in pieces"):
        binm.evaluate(frame, "p", "y", metrics=[SLOPE], memory_limit="64MB")


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"tolerance": -1}, "tolerance must lie in"),
        ({"bands": [0.5, 0.1]}, "bands must ascend"),
        ({"metrics": ["roc_auc"]}, "not roc_auc"),
        ({"metrics": [SLOPE], "bands": [0.5]}, "add it to metrics"),
        ({"slices": [pl.col("g").alias("band")], "bands": [0.5]}, "alias it"),
        ({"weight": "w"}, "needs weight_kind"),
    ],
)
def test_bad_options(options, complaint):
    with pytest.raises(ValueError, match=complaint):
        verdicts(FRAME, **options)


@pytest.mark.parametrize("metric", [RATIO, SLOPE])
def test_logits_are_refused(metric):
    with pytest.raises(pl.exceptions.InvalidOperationError, match="outside"):
        verdicts(FRAME.with_columns(P.log()), metrics=metric)


def test_a_gap_in_slope_is_from_a_named_reference_or_a_refit_of_the_rest():
    frame = pl.concat([sharpened(2, FRAME.filter(g=0)), FRAME.filter(pl.col("g") > 0)])
    for reference, rows in ((None, pl.col("g") > 0), ({"g": 2}, pl.col("g") == 2)):
        found = binm.gaps(frame, "p", "y", slices=["g"], metrics=[SLOPE], reference=reference)
        right = frame.filter(rows).select(binm.score("p").calibration_slope("y")).item()
        assert found.select("reference_value", "verdict").row(0) == (
            pytest.approx(right),
            "different",
        )


def test_net_benefit_with_a_column_of_equal_risks_is_that_of_the_number():
    options = {"metrics": ["net_benefit"], "confidence": 0.95, "resamples": 400}
    frame = FRAME.with_columns(t=0.2)
    by_row, shared = (
        binm.evaluate(frame.lazy(), "p", "y", threshold=t, **options) for t in ("t", 0.2)
    )
    assert_frame_equal(by_row, shared, rel_tol=0.03)


def test_p_values_of_true_probabilities_hold_in_the_tail():
    found = binm.calibration(true_model(0, 5000, (30, 150)), "p", "y", slices=["g"], adjust=None)
    for metric in (RATIO, SLOPE):
        p_values = found.filter(metric=metric)["p_value"].drop_nulls()
        assert len(p_values) > 3000
        assert 0.015 < (p_values < 0.05).mean() < 0.05
        assert (p_values < 0.002).mean() < 0.002


def test_intervals_of_the_ratio_and_the_line_cover():
    _, *rows = simulation.coverage(600)
    assert all(92 <= float(cell.rstrip("%")) <= 98 for _, *cells in rows for cell in cells)


@pytest.mark.parametrize(
    ("name", "limit"),
    [
        ("recall_at_fpr", 0.1),
        ("fpr_at_recall", 0.9),
        ("precision_at_recall", 0.8),
        ("recall_at_precision", 0.8),
    ],
)
def test_intervals_of_operating_points_cover(name, limit):
    metric = simulation.operating_point(name, limit)
    frame = simulation.binormal(0, 1000, 100, 1.5)
    found = binm.evaluate(frame, "s", "y", slices=["g"], metrics=[metric], confidence=0.95)
    (covered,) = simulation.covered(found, {name: simulation.operating_truth(name, limit, 1.5)})
    assert 93 <= float(covered.rstrip("%")) <= 98


def test_with_coarse_scores_an_operating_point_has_the_interval_of_its_threshold():
    frame = pl.DataFrame({"s": [1, 0, 1, 0], "y": [1, 1, 0, 0], "k": [70, 30, 2, 198]})
    metrics = ["recall", binm.metric("recall_at_fpr", fpr=0.2)]
    options = {"weight": "k", "weight_kind": "frequency", "confidence": 0.95}
    found = binm.evaluate(frame, "s", "y", metrics=metrics, **options)
    wilson, chosen = found.select("value", "ci_low", "ci_high").rows()
    assert chosen == pytest.approx(wilson, abs=0.005)


@pytest.mark.parametrize("mirrored", [False, True])
def test_rounding_rare_events_to_two_decimals_is_no_finding_but_sharpening_them_is(mirrored):
    def verdicts_of(frame):
        flipped = frame.with_columns(p=1 - P, y=~pl.col("y")) if mirrored else frame
        return set(verdicts(simulation.rounded(flipped), bands=[0.005, 0.01, 0.05]))

    frame = true_model(0, 1, (400_000, 400_000), -5.3, 0.9)
    assert not verdicts_of(frame) & set(FINDINGS)
    assert "overconfident" in verdicts_of(sharpened(1.5, frame).with_columns(P * 10).filter(P < 1))
