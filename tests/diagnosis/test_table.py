"""The columns, figures and sentences of a diagnosis, and what it refuses."""

from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_binmetrics as binm
from polars_binmetrics._diagnosis import residual_faults

MODELS, SLICES = ["linear", "forest", "boosted"], ["region", "channel"]
CELL, BOOSTED = "region=west, channel=partner", pl.col("boosted")
LEADING = ["slice_by", "slice", "keys", "model", "metric", "n", "n_positive", "n_missing"]
OWN = ["too_small", "kind", "value", "reference_value", "p_adjusted", "summary"]
MONTHLY = {"time": "date", "every": "1mo"}
AUTUMN = pl.col("date") >= date(2025, 9, 1)


@pytest.fixture(scope="module")
def loans():
    return binm.demo_data(20_000)


@pytest.fixture(scope="module")
def broken(loans):
    """`linear` also halves its scores in the north from September on."""
    is_hit = AUTUMN & (pl.col("region") == "north")
    return loans.with_columns(pl.col("linear") / (1 + is_hit))


def test_the_demo_has_two_faults_whose_figures_the_other_audits_confirm():
    data = binm.demo_data()
    found = binm.diagnose(data, MODELS, "y", slices=[*SLICES, "age_band"])
    assert found.columns == LEADING + OWN
    assert found["summary"].to_list() == [
        "forest is overconfident overall (99,804 rows): its calibration slope is 0.56 against 1 "
        "for true probabilities, and it predicts 22% too many positives.",
        f"boosted separates the classes worse in {CELL} (3,089 rows): its AUC is 0.56 against "
        "0.85 elsewhere.",
    ]
    forest, boosted = found.to_dicts()
    slope = data.select(pl.col("forest").binm.calibration_slope("y")).item()
    assert (forest["kind"], forest["value"]) == ("calibration", pytest.approx(slope, rel=1e-6))
    gaps = binm.gaps(data, "boosted", "y", slices=[tuple(SLICES)], metrics="roc_auc")
    (gap,) = gaps.filter(slice=CELL).to_dicts()
    for column in ("n", "n_positive", "value", "reference_value"):
        assert boosted[column] == pytest.approx(gap[column], rel=1e-12)
    assert boosted["keys"] == {"region": "west", "channel": "partner", "age_band": None}
    assert binm.plot.forest(found).to_dict()


def test_a_change_has_its_period_and_the_figures_of_both_segments(broken):
    found = binm.diagnose(broken, "linear", "y", slices=SLICES, **MONTHLY)
    assert found.columns == [*LEADING, *OWN, "period"]
    (row,) = found.to_dicts()
    assert (row["kind"], row["slice"], row["period"]) == (
        "change",
        "region=north",
        date(2025, 9, 1),
    )
    ratio = pl.col("linear").binm.observed_expected_ratio("y")
    segments = broken.filter(region="north").group_by(AUTUMN).agg(ratio, pl.len()).sort("date")
    (_, before, _), (_, after, rows) = segments.rows()
    assert (row["reference_value"], row["value"], row["n"]) == pytest.approx((before, after, rows))
    assert row["summary"].startswith(
        "linear has been scoring too low in region=north since 2025-09-01"
    )
    healthy = binm.diagnose(broken.filter(~AUTUMN), "linear", "y", slices=SLICES, **MONTHLY)
    assert healthy.is_empty() and healthy.schema == found.schema


def test_the_baseline_is_diagnosed_only_if_it_is_listed(loans):
    alone = binm.diagnose(loans, "boosted", "y", slices=SLICES, baseline="forest")
    assert alone.select("model", "kind", "slice").rows() == [("boosted", "regression", CELL)]
    compared = binm.compare(
        loans, "boosted", "y", slices=[tuple(SLICES)], baseline="forest", metrics="roc_auc"
    ).filter(slice=CELL)
    assert alone.select("value", "reference_value").row(0) == pytest.approx(
        compared.select("value", "baseline_value").row(0)
    )
    listed = binm.diagnose(loans, ["boosted", "forest"], "y", slices=SLICES, baseline="forest")
    assert sorted(listed["model"]) == ["boosted", "forest"]


@pytest.mark.parametrize(
    "score",
    [(BOOSTED / (1 - BOOSTED)).log(), BOOSTED + 1e9, (BOOSTED * 10).cast(pl.Int8), BOOSTED > 0.3],
    ids=["logits", "far from 0", "deciles", "hard"],
)
def test_scores_that_are_no_probabilities_are_searched_with_a_warning(loans, score):
    with pytest.warns(UserWarning, match="calibration of boosted was not tested"):
        found = binm.diagnose(loans, score, "y", slices=SLICES)
    assert found.select("kind", "slice").rows() == [("ranking", CELL)]


def test_a_frequency_weight_is_so_many_copies(broken):
    counted = broken.with_columns(w=pl.int_range(pl.len()) % 3)
    copies = counted.filter(pl.col("w") > 0).with_columns(pl.col("w").repeat_by("w")).explode("w")
    options = {"slices": SLICES, **MONTHLY}
    weighted = binm.diagnose(counted, MODELS, "y", weight="w", weight_kind="frequency", **options)
    assert weighted.height >= 3 and "observations" in weighted["summary"][0]
    plain = binm.diagnose(copies, MODELS, "y", **options)
    assert_frame_equal(weighted.drop("summary"), plain.drop("summary"))


def test_the_same_on_every_engine(broken, tmp_path, client):
    for index, part in enumerate(broken.iter_slices(12_000)):
        part.write_parquet(tmp_path / f"{index}.parquet")
    options = {"slices": SLICES, **MONTHLY}
    expected = binm.diagnose(tmp_path, MODELS, "y", **options)
    assert sorted(expected["kind"]) == ["calibration", "change", "ranking"]
    for engine in ({"memory_limit": "30MB"}, {"client": client}):
        assert_frame_equal(binm.diagnose(tmp_path, MODELS, "y", **options, **engine), expected)


def test_a_fault_that_another_hides_still_has_the_figures_of_all_its_rows(loans):
    """Too low in the north, and so much too high elsewhere that the total is about right."""
    linear, is_north = pl.col("linear"), pl.col("region") == "north"
    frame = loans.with_columns(
        pl.when(is_north).then(linear / 2).otherwise((linear * 1.25).clip(0, 1))
    )
    found = binm.diagnose(frame, "linear", "y", slices=["region"])
    assert sorted(found["slice"]) == ["overall", "region=north"]
    (overall,) = found.filter(slice="overall").to_dicts()
    own = frame.select(getattr(linear.binm, overall["metric"])("y"), pl.len())
    assert (overall["value"], overall["n"]) == pytest.approx(own.row(0))


def test_rows_without_a_time_count_in_all_but_changes(broken):
    is_cell = (pl.col("region") == "west") & (pl.col("channel") == "partner")
    undated = broken.with_columns(pl.when(~is_cell).then("date"))
    with pytest.warns(UserWarning, match="null time"):
        found = binm.diagnose(undated, ["boosted", "linear"], "y", slices=SLICES, **MONTHLY)
    assert sorted(found.select("kind", "slice").rows()) == [
        ("change", "region=north"),
        ("ranking", CELL),
    ]


@pytest.mark.parametrize(
    ("rows", "options", "words"),
    [
        (15, {}, "10 rows of a class"),
        (2000, {"cluster_by": "region"}, "10 clusters with rows of a class"),
    ],
)
def test_an_empty_table_that_rests_on_no_test_says_so(loans, rows, options, words):
    with pytest.warns(UserWarning, match=f"boosted was not tested.*{words}"):
        assert binm.diagnose(loans.head(rows), "boosted", "y", slices=SLICES, **options).is_empty()


def test_a_search_that_is_cut_short_says_so(loans, monkeypatch):
    monkeypatch.setattr(residual_faults, "MOST_TERMS", 1)
    with pytest.warns(UserWarning, match="there may be more"):
        assert binm.diagnose(loans, "boosted", "y", slices=SLICES).height == 1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"time": "date"}, "time and every go together"),
        ({"every": "1w"}, "time and every go together"),
        ({"metrics": ["recall"]}, "takes no metrics"),
        ({"min_harm": 5}, "min_harm"),
        ({"features": ["amont"]}, "amont"),
        ({"confidence": 95}, "confidence"),
        ({"weight": "amount"}, "weight_kind"),
        ({"cluster_by": "amount", "memory_limit": "1GB"}, "cannot run in pieces"),
        ({"slices": [pl.col("amount") // 100], "time": "date", "every": "1d"}, "longer periods"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*too small to test")
def test_refusals(loans, options, words):
    with pytest.raises(ValueError, match=words):
        binm.diagnose(loans, "boosted", "y", **options)


def test_a_fault_in_scores_of_0_and_1_is_not_given_as_a_slope(loans):
    linear, is_late = pl.col("linear"), pl.col("date") >= date(2025, 7, 1)
    rounded = pl.when(is_late & ~linear.is_between(0.08, 0.65)).then(linear.round())
    score = rounded.otherwise(linear).alias("s")
    (row,) = binm.diagnose(loans, score, "y", time="date", every="1q").to_dicts()
    assert (row["kind"], row["period"], row["metric"]) == ("change", date(2025, 7, 1), "ece")
    assert row["value"] > row["reference_value"]
