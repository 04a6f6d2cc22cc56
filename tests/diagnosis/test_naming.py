"""`diagnose` names the planted faults, and nothing else."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit

import polars_binmetrics as binm
from benchmarks import diagnosis_worlds as worlds
from benchmarks.diagnosis_error_rates import SCENARIOS, is_exact

SLOW = ("1M", "650", "clusters within", "pair: blind", "pair: over", "unseen")
QUICK = [name for name in SCENARIOS if not any(word in name for word in SLOW)]
pytestmark = pytest.mark.filterwarnings("ignore:.*scores are not probabilities")
REGION = pl.col("region")


@pytest.mark.parametrize("name", QUICK)
def test_a_simulated_model_gets_exactly_its_faults(name):
    assert is_exact(name, seed=1, show_misses=True)


def test_many_small_slices_rarely_give_a_false_row():
    shape = {"rows": 8000, "levels": {"region": 60}}
    assert sum(worlds.planted(seed, [], **shape).diagnosis().height for seed in range(20)) <= 1


def named(frame, score="p", **options):
    found = binm.diagnose(frame, score, "y", **{"slices": ["region", "channel"]} | options)
    return sorted(found.select("kind", "slice").rows())


@pytest.fixture(scope="module")
def healthy():
    frame = worlds.planted(0, [], rows=30_000).frame()
    return frame.with_columns(x=pl.Series(logit(frame["p"])), half=REGION < 2)


def shifted(where, by):
    return pl.when(where).then(1 / (1 + (-pl.col("x") - by).exp())).otherwise("p").alias("p")


@pytest.mark.parametrize("side", [True, False])
def test_of_two_slices_the_wrong_one_is_blamed(healthy, side):
    frame = healthy.with_columns(shifted(pl.col("half") == side, 0.7))
    assert named(frame, slices=["half"]) == [("calibration", f"half={str(side).lower()}")]


def test_one_true_slice_among_wrong_ones_makes_an_overall_fault(healthy):
    frame = healthy.with_columns(region=REGION * 2 + pl.col("age") % 2)
    assert named(frame.with_columns(shifted(REGION != 0, 0.7))) == [("calibration", "overall")]


def test_two_faulty_children_are_not_taken_for_their_parent(healthy):
    frame = healthy.with_columns(shifted((REGION == 1) & (pl.col("channel") != 0), 1.2))
    assert named(frame) == [("calibration", f"region=1, channel={c}") for c in (1, 2)]


def test_a_blind_cell_inside_a_segment_scored_too_high_is_a_second_fault(healthy):
    cell = (REGION == 1) & (pl.col("channel") == 0)
    blind = pl.when(cell).then(pl.col("p").shuffle(0).over(cell)).otherwise("p")
    frame = healthy.with_columns(shifted(REGION == 1, 1.5)).with_columns(p=blind)
    assert named(frame) == [("calibration", "region=1"), ("ranking", "region=1, channel=0")]


def test_a_slice_that_is_less_wrong_than_the_rest_is_no_fault(healthy):
    rescaling = pl.when(REGION == 1).then(0.4).otherwise(1.0) * pl.col("x")
    assert named(healthy.with_columns(shifted(pl.lit(True), rescaling))) == [
        ("calibration", "overall")
    ]


def test_a_slice_without_positives_where_many_were_due(healthy):
    loans = binm.demo_data(30_000).with_columns(pl.col("y") * (REGION != "east"))
    assert named(loans, "boosted") == [
        ("calibration", "region=east"),
        ("ranking", "region=west, channel=partner"),
    ]
    frame = healthy.with_columns(pl.col("y") & (REGION != 2))
    assert named(frame) == [("calibration", "region=2")]


@pytest.mark.parametrize("stuck_at", [0.0, 0.5])
def test_a_slice_stuck_at_one_score(healthy, stuck_at):
    frame = healthy.with_columns(p=pl.when(REGION == 2).then(stuck_at).otherwise("p"))
    assert named(frame) == [("data", "region=2")]


def test_logits_that_shrink_in_one_slice_are_on_another_scale(healthy):
    frame = healthy.with_columns(pl.when(REGION == 2).then(pl.col("x") / 1e4).otherwise("x"))
    (fault,) = binm.diagnose(frame, "x", "y", slices=["region", "channel"]).to_dicts()
    assert (fault["kind"], fault["slice"], fault["metric"]) == ("data", "region=2", "score_sd")
    own, other = (frame.filter(side)["x"].std(ddof=0) for side in (REGION == 2, REGION != 2))
    assert (fault["value"], fault["reference_value"]) == pytest.approx((own, other))


@pytest.mark.parametrize("score", [1 - pl.col("p"), -pl.col("x")], ids=["probabilities", "logits"])
def test_scores_the_wrong_way_round_are_one_fault(healthy, score):
    assert named(healthy, score.alias("s"), baseline="old") == [("ranking", "overall")]


def test_an_improvement_is_no_change_and_a_slide_is_one(healthy):
    week, over_time = pl.col("week"), {"time": "week", "every": 1}
    noise = pl.Series(np.random.default_rng(0).normal(size=healthy.height))
    assert named(healthy, pl.col("x") + (week < 10) * noise * 2, **over_time) == []
    sliding = healthy.with_columns(shifted(REGION == 1, week / 10))
    assert named(sliding, **over_time).count(("change", "region=1")) == 1


def test_a_gap_too_small_to_matter_is_no_fault_on_many_rows():
    """Counts of 50 million people, as near as can be to what the true probabilities give."""
    x = np.tile(np.linspace(-5, 2, 200), 3)
    region, chance = np.repeat([0, 1, 2], 200), expit(x)
    rows = pl.DataFrame({"region": region, "x": x})
    counted = pl.concat(
        rows.with_columns(y=y, n=pl.Series((83_000 * share).round()))
        for y, share in ((True, chance), (False, 1 - chance))
    ).with_columns(p=1 / (1 + (-pl.col("x")).exp()))
    options = {"slices": ["region"], "weight": "n", "weight_kind": "frequency"}
    assert named(counted.with_columns(shifted(REGION == 1, 0.1)), **options) == []
    assert named(counted.with_columns(shifted(REGION == 1, 0.3)), **options) == [
        ("calibration", "region=1")
    ]


def test_scores_that_say_nothing_are_one_fault(healthy):
    frame = healthy.with_columns(pl.col("p").shuffle(0))
    assert named(frame) == [("ranking", "overall")]
    assert named(frame, baseline="old") == [("regression", "overall")]


def test_a_blend_with_noise_is_one_regression_though_it_blurs_every_segment(healthy):
    noise = pl.Series(np.random.default_rng(0).random(healthy.height))
    frame = healthy.with_columns(p=0.6 * pl.col("p") + 0.4 * noise)
    (fault,) = binm.diagnose(frame, "p", "y", slices=["region"], baseline="old").to_dicts()
    assert (fault["kind"], fault["slice"]) == ("regression", "overall")
    assert " too (" in fault["summary"]


def test_half_of_the_segments_too_high_is_no_overall_fault(healthy):
    frame = healthy.with_columns(region=pl.col("age")).with_columns(shifted(REGION < 2, 0.8))
    assert named(frame) == [("calibration", "region=0"), ("calibration", "region=1")]


@pytest.mark.parametrize("score", [0.0, 0.999])
def test_a_few_false_certainties_in_one_slice(healthy, score):
    is_hit = (REGION == 1) & (pl.col("week") < 2)
    frame = healthy.with_columns(p=pl.when(is_hit).then(score).otherwise("p"))
    (fault,) = binm.diagnose(frame, "p", "y", slices=["region", "channel"]).to_dicts()
    assert fault["slice"] == "region=1"
    assert abs(fault["value"] - fault["reference_value"]) > 0.01


def test_hard_predictions_of_true_probabilities_have_no_fault(healthy):
    assert named(healthy, pl.col("p") > 0.5) == []


def test_a_lower_auc_that_a_higher_base_rate_explains_is_no_fault():
    """Risks are uniform up to twice the base rate, so the AUC rises with that rate."""
    rate = np.repeat([0.01, 0.49, 0.49], 200)
    p = rate * np.tile(np.linspace(0.005, 1.995, 200), 3)
    rows = pl.DataFrame({"region": np.repeat([0, 1, 2], 200), "p": p})
    counted = pl.concat(
        rows.with_columns(y=y, n=pl.Series((1e5 * share).round()))
        for y, share in ((True, p), (False, 1 - p))
    )
    options = {"slices": ["region"], "weight": "n", "weight_kind": "frequency"}
    gap = binm.gaps(counted, "p", "y", metrics="roc_auc", **options).filter(slice="region=0")
    assert gap["difference"].item() < -0.15
    assert named(counted, **options) == []


def test_the_most_harmful_fault_comes_first_though_it_has_the_fewest_rows(healthy):
    cell = (REGION == 1) & (pl.col("channel") == 0)
    frame = healthy.with_columns(
        shifted(cell | (REGION == 2), pl.when(cell).then(3).otherwise(0.6))
    )
    found = binm.diagnose(frame, "p", "y", slices=["region", "channel"], min_harm=0)
    assert found["slice"].to_list() == ["region=1, channel=0", "region=2"]
    assert found["n"][0] < found["n"][1]

    def loss(rows):
        return rows.select(pl.col("p").binm.log_loss("y") * pl.len()).item()

    added = [loss(frame.filter(own)) - loss(healthy.filter(own)) for own in (cell, REGION == 2)]
    assert found["harm"].to_list() == pytest.approx([a / loss(frame) for a in added], rel=0.1)
    assert named(frame, min_harm=0.05) == [("calibration", "region=1, channel=0")]


def test_a_weakness_of_all_models_says_so(healthy):
    frame = healthy.with_columns(shifted(REGION == 1, 1.0)).with_columns(twin=pl.col("p").round(3))
    for others, is_shared in ((["twin"], True), (["twin", "old"], False)):
        found = binm.diagnose(frame, ["p", *others], "y", slices=["region"])
        assert ["share this weakness" in text for text in found["summary"]] == [is_shared] * 2


def test_most_slices_without_skill_are_not_excused_by_each_other(healthy):
    jitter = pl.Series(np.random.default_rng(0).normal(0, 1e-3, healthy.height))
    flat = pl.when(REGION > 0).then(pl.col("y").mean().over(REGION) + jitter).otherwise("p")
    found = named(healthy.with_columns(p=flat), slices=["region"])
    assert found == [("ranking", f"region={region}") for region in (1, 2, 3)]


@pytest.mark.parametrize("score", [0.0, 0.25])
def test_one_score_for_every_row_has_no_skill(healthy, score):
    assert named(healthy.with_columns(p=score)) == [("ranking", "overall")]


def test_an_error_that_shrinks_is_no_change(healthy):
    frame = healthy.with_columns(shifted(pl.lit(True), 2 - pl.col("week") / 20))
    assert named(frame, time="week", every=1) == [("calibration", "overall")]
