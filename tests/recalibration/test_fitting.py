"""`recalibrate` repairs what is wrong, leaves alone what is right, and says honestly which."""

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from polars.testing import assert_frame_equal
from scipy.special import expit

import polars_binmetrics as binm
from benchmarks import diagnosis_worlds as worlds
from tests.recalibration.conftest import FEATURES, SCORE, awkward_rows

SLICES = ["region", "channel"]


def log_loss(rows, score):
    return rows.select(score.binm.log_loss("y")).item()


@pytest.fixture(scope="module")
def faulty():
    return worlds.planted(0, [worlds.too_high, worlds.overconfidence], rows=16_000).frame()


def test_it_recovers_most_of_the_loss_on_new_rows_as_its_validation_says(fix):
    rows = awkward_rows(2, 20_000)
    truth = 1 / (1 + (-pl.col("x")).exp())
    true, raw, fixed = (
        log_loss(rows, s) for s in (truth, pl.col(SCORE).clip(5e-4, 1 - 5e-4), fix.expr())
    )
    assert fixed - true < 0.15 * (raw - true)
    validation = fix.validation
    assert validation.columns == ["metric", "before", "after", "difference", "ci_low", "ci_high"]
    assert validation["metric"].to_list() == ["log_loss", "brier", "roc_auc"]
    assert validation["after"][0] == pytest.approx(fixed, abs=0.02)
    assert validation["ci_high"][0] < 0 < validation["ci_low"][2]


def test_the_validation_starts_from_the_raw_metrics(fix, awkward):
    raw = awkward.select(pl.col(SCORE).binm.metrics("y", fix.validation["metric"].to_list()))
    assert fix.validation["before"].to_list() == pytest.approx(list(raw.item().values()))


def test_the_diagnosis_of_corrected_scores_is_empty(faulty):
    fix = binm.recalibrate(faulty.head(8000), "p", "y", slices=SLICES)
    rows = faulty.tail(8000).with_columns(fix.expr())
    assert binm.diagnose(rows, "p", "y", slices=SLICES).height == 2
    assert binm.diagnose(rows, "p_recalibrated", "y", slices=SLICES).is_empty()
    assert binm.plot.calibration(rows, ["p", "p_recalibrated"], "y").to_dict()


def test_a_true_model_is_hardly_touched_by_many_useless_features():
    rows = worlds.planted(0, [worlds.with_features], rows=44_000).frame()
    fix = binm.recalibrate(rows.head(4000), "p", "y", features=cs.starts_with("x"))
    new = rows.tail(40_000)
    assert log_loss(new, fix.expr()) < 1.002 * log_loss(new, pl.col("p"))


def test_true_scores_of_a_small_sample_are_mostly_left_alone():
    frames = (worlds.planted(seed, [], rows=300).frame() for seed in range(8))
    fits = [binm.recalibrate(rows, "p", "y").terms for rows in frames]
    assert sum((terms["slope"] != 0).any() for terms in fits) <= 1


def test_whole_clusters_are_held_out():
    """Each user has a luck of its own, which helps on that user's other rows and on no new user."""
    random, user = np.random.default_rng(0), np.repeat(np.arange(60), 100)
    x, luck = random.normal(size=6000), random.normal(0, 1.5, 60)[user]
    rows = pl.DataFrame(
        {"p": expit(0.75 * x), "y": random.random(6000) < expit(x + luck), "user": user}
    )
    rows = rows.with_columns(branch=pl.col("user").cast(pl.String))
    by_row, by_user = (
        binm.recalibrate(rows, "p", "y", features="branch", cluster_by=ids).validation.row(
            0, named=True
        )
        for ids in (None, "user")
    )
    assert by_row["ci_high"] < -0.02
    assert by_user["difference"] > -0.01 and by_user["ci_high"] > 0


@pytest.mark.parametrize(
    "score", [pl.col("p").bin_quantiles(5, labels=False), pl.col("p") > 0.3], ids=["grades", "hard"]
)
def test_a_few_grades_get_about_their_rates(faulty, score):
    rows = faulty.select("y", s=score)
    fix = binm.recalibrate(rows, "s", "y")
    rates = rows.group_by("s").agg(pl.col("y").mean(), fix.expr().first())
    assert rates["s_recalibrated"].to_list() == pytest.approx(rates["y"].to_list(), abs=0.01)
    assert fix.validation["after"][0] == pytest.approx(log_loss(rows, fix.expr()), abs=0.002)


def test_points_in_either_direction_are_as_good_as_probabilities(faulty):
    rows = faulty.with_columns(points=600 - 20 * (pl.col("p") / (1 - pl.col("p"))).log())
    of_points, of_probabilities = (
        binm.recalibrate(rows, s, "y").validation for s in ("points", "p")
    )
    assert of_points["after"].to_list() == pytest.approx(
        of_probabilities["after"].to_list(), abs=0.002
    )
    assert of_points["before"].to_list() == [
        None,
        None,
        pytest.approx(1 - of_probabilities["before"][2]),
    ]


def test_a_frequency_weight_is_so_many_copies_in_any_order(faulty):
    counted = faulty.head(6000).with_columns(w=pl.int_range(pl.len()) % 3 + 1)
    copies = counted.with_columns(pl.col("w").repeat_by("w")).explode("w").reverse()
    weighted = binm.recalibrate(
        counted, "p", "y", slices=SLICES, weight="w", weight_kind="frequency"
    )
    plain = binm.recalibrate(copies, "p", "y", slices=SLICES)
    assert_frame_equal(weighted.terms, plain.terms, abs_tol=2e-4)
    assert_frame_equal(weighted.validation, plain.validation, abs_tol=1e-5)


def test_sampling_weights_undo_a_sample_of_the_negatives():
    world = worlds.planted(0, [worlds.downsampled, worlds.overconfidence], rows=20_000)
    rows = world.frame()
    fix = binm.recalibrate(rows, "p", "y", slices=SLICES, weight="w", weight_kind="sampling")
    assert rows.select(fix.expr().binm.observed_expected_ratio("y")).item() == pytest.approx(
        1, abs=0.03
    )


def test_the_same_on_every_engine(faulty, tmp_path, client):
    rows = faulty.head(5000)
    for index, part in enumerate(rows.iter_slices(2500)):
        part.write_parquet(tmp_path / f"{index}.parquet")
    expected = binm.recalibrate(rows, "p", "y", features=SLICES, depth=1)
    for engine in ({"memory_limit": "30MB"}, {"client": client}):
        found = binm.recalibrate(tmp_path, "p", "y", features=SLICES, depth=1, **engine)
        assert_frame_equal(found.terms, expected.terms, abs_tol=2e-4)
        assert_frame_equal(found.validation, expected.validation, abs_tol=1e-5)


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        (lambda rows: rows.head(15), {}, "too few rows"),
        (lambda rows: rows.filter("y"), {}, "only one class"),
        (lambda rows: rows, {"cluster_by": "kind"}, "in 3 clusters"),
        (lambda rows: rows, {"features": [pl.col("ratio") * 2]}, "'ratio' is computed"),
        (lambda rows: rows, {"slices": ["tags"]}, "'tags' has dtype"),
        (
            lambda rows: rows.with_columns(pl.col("count").cast(pl.UInt64) + 2**60),
            {"slices": ["count"]},
            "more digits",
        ),
        (
            lambda rows: rows.cast({"count": pl.Datetime("ns")}),
            {"slices": ["count"]},
            "more digits",
        ),
        (lambda rows: rows, {"score": [SCORE, "x"]}, "one score"),
        (lambda rows: rows, {"score": -pl.col("x")}, "'x' is computed"),
        (lambda rows: rows, {"weight": "ratio"}, "weight_kind"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*each whole list is one slice")
def test_refusals(awkward, change, options, words):
    with pytest.raises(ValueError, match=words):
        binm.recalibrate(change(awkward), **{"score": SCORE, "label": "y"} | options)


def test_a_leak_is_not_corrected_for(awkward):
    rows = awkward.head(3000).with_columns(outcome="y")
    with pytest.warns(UserWarning, match="'outcome'.*leak"):
        fix = binm.recalibrate(rows, SCORE, "y", features=["outcome", FEATURES[0]])
    assert "outcome" not in fix.sql()
