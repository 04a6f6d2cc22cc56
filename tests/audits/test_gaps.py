import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

import polars_binmetrics as binm
from polars_binmetrics._inference import tails
from polars_binmetrics._inference.multiplicity import adjusted
from tests.audits.samples import (
    EVERY_METRIC,
    UNTESTED,
    WEIGHTINGS,
    by_metric,
    in_slice,
    on_rows,
    planted,
    predictions,
    rows_of,
)

FRAME = predictions()
RANKING = binm.catalog().filter(kind="ranking")["name"].to_list()
FIVE = ["roc_auc", "average_precision", "mcc", "recall", "log_loss"]


@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_the_rest_is_pooled_rows_or_for_ranking_a_weighted_mean(weighting):
    metrics = [*EVERY_METRIC, binm.metric("ece", alias="quantile", strategy="quantile")]
    result = binm.gaps(FRAME, "new", "y", slices=["g"], metrics=metrics, resamples=40, **weighting)
    weight = weighting.get("weight")
    expected = on_rows(FRAME.filter(pl.col("g").ne_missing("a")), "new", metrics, weight)
    others = [in_slice(FRAME, value).drop_nulls("new") for value in ("b", None)]
    values = [on_rows(rows, "new", metrics, weight) for rows in others]
    weight_sums = [rows[weight].sum() if weight else rows.height for rows in others]
    expected |= {
        name: np.average([v[name] for v in values], weights=weight_sums) for name in RANKING
    }
    found = rows_of(result, "a")
    assert by_metric(found, "reference_value") == pytest.approx(expected)
    assert by_metric(found) == pytest.approx(on_rows(in_slice(FRAME, "a"), "new", metrics, weight))
    assert (found["difference"] == found["value"] - found["reference_value"]).all()
    assert (found["ratio"] == found["value"] / found["reference_value"]).all()

    untested = pl.col("metric").is_in([*UNTESTED, "quantile"])
    assert set(result.filter(untested).select("ci_low", "p_value", "verdict").rows()) == {
        (None, None, "not tested")
    }
    sound = pl.col("difference").is_between(pl.col("ci_low"), pl.col("ci_high"))
    sound &= pl.col("p_adjusted").is_between(pl.col("p_value"), 1)
    assert result.filter(~untested).select(sound.all(ignore_nulls=False)).item()


def two_groups(hits, size, other_hits, other_size):
    counts = [hits, size - hits, other_hits, other_size - other_hits]
    frame = pl.DataFrame({"s": [1, 0, 1, 0], "y": 1, "g": list("aabb"), "k": counts})
    options = {"weight": "k", "weight_kind": "frequency", "metrics": ["recall"]}
    return binm.gaps(frame, "s", "y", slices=["g"], **options).row(0, named=True)


def test_proportions_get_newcombes_interval_and_fishers_test():
    found = two_groups(56, 70, 48, 80)
    first, second = (
        stats.binomtest(*n).proportion_ci(method="wilson") for n in ((56, 70), (48, 80))
    )
    assert found["ci_low"] == pytest.approx(0.2 - np.hypot(0.8 - first.low, second.high - 0.6))
    assert found["ci_high"] == pytest.approx(0.2 + np.hypot(first.high - 0.8, 0.6 - second.low))
    assert found["p_value"] == pytest.approx(stats.fisher_exact([[56, 14], [48, 32]]).pvalue)
    assert found["verdict"] == "better"


def test_fishers_test_equals_scipys():
    rng = np.random.default_rng(0)
    tables = np.concatenate([rng.integers(0, top, (100, 4)) for top in (4, 30, 3000)])
    a, b, c, d = tables[(tables[:, :2].sum(1) > 0) & (tables[:, 2:].sum(1) > 0)].T.astype(float)
    expected = [stats.fisher_exact([t[:2], t[2:]]).pvalue for t in np.c_[a, b, c, d].astype(int)]
    assert tails.fisher_exact(a, a + b, c, c + d) == pytest.approx(expected, rel=1e-7, abs=1e-250)


def test_a_mean_loss_gets_a_gamma_tail():
    frame = FRAME.drop_nulls("new").with_columns(error=(pl.col("new") - pl.col("y")) ** 2)
    frame = frame.with_columns(g=(pl.int_range(pl.len()) < 40) & (pl.col("error") > 0.02))
    own, rest = (frame.filter(g=side)["error"].to_numpy() for side in (True, False))
    pooled = frame["error"].to_numpy()
    se = np.sqrt(pooled.var(ddof=1) * (1 / len(own) + 1 / len(rest)))
    skew = stats.moment(pooled, 3) * (1 / len(own) ** 2 - 1 / len(rest) ** 2) / se**3
    z = (own.mean() - rest.mean()) / se
    expected = 2 * max(stats.pearson3.sf(z, skew), stats.norm.sf(abs(z))) if z > 0 else None
    found = binm.gaps(frame, "new", "y", slices=["g"], metrics=["brier"])
    assert found["p_value"].to_list() == pytest.approx([expected] * 2)


@pytest.mark.parametrize("metric", ["roc_auc", "recall", "log_loss"])
def test_weights_in_closed_form_tests(metric):
    def run(frame, **options):
        return binm.gaps(frame, "new", "y", slices=["g"], metrics=[metric], **options)

    repeated = FRAME[np.repeat(np.arange(FRAME.height), FRAME["copies"])]
    assert_frame_equal(run(FRAME, weight="copies", weight_kind="frequency"), run(repeated))
    assert_frame_equal(run(FRAME, weight=250.0, weight_kind="sampling"), run(FRAME))


def test_adjustments():
    p = np.random.default_rng(0).random(30).round(2) ** 3
    frame = pl.DataFrame({"p": [None, *p, None]})
    ordered = np.sort(p)
    holm = [min(1, max((30 - j) * ordered[j] for j in np.flatnonzero(ordered <= x))) for x in p]
    for method, expected in (("holm", holm), ("bh", stats.false_discovery_control(p)), (None, p)):
        found = frame.select(adjusted(pl.col("p"), method))["p"].to_list()
        assert found == pytest.approx([None, *expected, None])


def test_the_family_is_one_model_and_metric_over_all_slicings():
    result = binm.gaps(FRAME, ["new", "old"], "y", slices=["g", "h"], metrics=["fpr"], adjust="bh")
    for family in result.partition_by("model"):
        expected = stats.false_discovery_control(family["p_value"].to_numpy())
        assert family["p_adjusted"].to_numpy() == pytest.approx(expected)


def test_a_reference_slice():
    options = {"slices": ["g", "h"], "depth": 2, "metrics": ["roc_auc", "mcc"], "resamples": 30}
    result = binm.gaps(FRAME, "new", "y", reference={"g": "b"}, **options)
    assert not result["slice"].str.contains("g=b").any()
    references = {
        "g=null": FRAME.filter(g="b"),
        "g=a, h=1": FRAME.filter(g="b", h=1),
        "h=0": FRAME.filter(h=1),
    }
    for name, rows in references.items():
        expected = on_rows(rows, "new", options["metrics"])
        assert by_metric(result.filter(slice=name), "reference_value") == pytest.approx(expected)
    against_null = binm.gaps(FRAME, "new", "y", slices=["g"], metrics="fpr", reference={"g": None})
    assert against_null["slice"].to_list() == ["g=a", "g=b"]


def test_verdicts():
    frame = planted().with_columns(weak=(pl.col("a") == 1) & (pl.col("b") == 2))

    def verdicts(rows=frame, metrics=("roc_auc", "log_loss", "selection_rate"), **options):
        found = binm.gaps(rows, "s", "y", slices=["weak"], metrics=metrics, **options)
        return found["verdict"].to_list()

    assert verdicts() == ["better", "better", "different", "worse", "worse", "different"]
    assert verdicts(min_difference=5) == ["inconclusive"] * 6
    assert verdicts(metrics=["roc_auc"], min_per_class=1000) == ["too small"] * 2
    assert verdicts(frame.filter("weak")) == ["too small"] * 3


def test_a_significant_auc_gap_under_two_points_is_no_finding():
    cells = {"s": [1, 0, 1, 0] * 2, "y": [1, 1, 0, 0] * 2, "g": list("aaaabbbb")}
    frame = pl.DataFrame(cells).with_columns(k=pl.Series([80, 20, 20, 80, 79, 21, 21, 79]) * 10**4)
    options = {"slices": ["g"], "metrics": ["roc_auc"], "weight": "k", "weight_kind": "frequency"}
    assert binm.gaps(frame, "s", "y", **options)["verdict"][0] == "inconclusive"
    assert binm.gaps(frame, "s", "y", min_difference=0, **options)["verdict"][0] == "better"


@pytest.mark.parametrize("scores", [(0.99, 0.01), (0.45, 0.45), (0.4, 0.6)])
def test_a_small_slice_without_variance_is_not_the_most_significant(scores):
    frame = planted().select("y", "s", g=((pl.col("a") == 1) & (pl.col("b") == 2)).cast(pl.String))
    flat = pl.DataFrame({"y": [True, False] * 12, "s": scores * 12, "g": "flat"})
    result = binm.gaps(frame.vstack(flat), "s", "y", slices=["g"], metrics=FIVE, resamples=100)
    for family in result.partition_by("metric"):
        assert family.sort("p_value", nulls_last=True)["slice"][0] != "g=flat"


def test_a_large_slice_of_constant_scores_is_worse():
    frame = planted().with_columns(s=pl.when(a=0).then(0.3).otherwise("s"))
    result = binm.gaps(frame, "s", "y", slices=["a"], metrics=["roc_auc", "f1"], resamples=50)
    assert result.filter(slice="a=0")["verdict"].to_list() == ["worse", "worse"]


def test_many_small_sound_slices_raise_few_alarms():
    alarms = 0
    for seed in range(6):
        frame = planted(20_000, seed).filter(pl.col("a") != 1)
        by = (pl.int_range(pl.len()) // 60).alias("g")
        result = binm.gaps(frame, "s", "y", slices=[by], metrics=FIVE, resamples=100)
        alarms += result.filter(pl.col("verdict").is_in(["better", "worse"]))["metric"].n_unique()
    assert alarms <= 3


@pytest.mark.parametrize("seed", range(3))
def test_a_large_slice_is_not_worse_than_a_tail_of_tiny_ones(seed):
    rng = np.random.default_rng(seed)
    y = rng.random(20_000) < 0.1
    group = rng.choice(300, len(y), p=[0.6, 0.01, *[0.39 / 298] * 298])
    frame = pl.DataFrame({"y": y, "s": rng.normal(size=len(y)) + 1.2 * y, "g": group})
    metrics = ["roc_auc", "average_precision", "pr_auc"]
    found = binm.gaps(frame, "s", "y", slices=["g"], metrics=metrics, resamples=100, adjust=None)
    assert found.filter(slice="g=0")["p_value"].min() > 0.01


def test_slices_of_one_class_do_not_make_the_rest_large_enough():
    extra = {"y": [True, False] + [True] * 50 + [False] * 50, "s": [0.1] + [0.9] * 101}
    rest = pl.DataFrame(extra).with_columns(g=pl.Series([1, 1] + [2] * 50 + [3] * 50))
    frame = planted(2000).select("y", "s", g=pl.lit(0, pl.Int64)).vstack(rest)
    found = binm.gaps(frame, "s", "y", slices=["g"], metrics=FIVE[:2], resamples=50)
    assert set(found["verdict"]) == {"too small"}


def test_precision_allows_for_heavy_negatives_that_a_slice_happens_to_lack():
    frame = planted(90_000).filter(pl.col("a") != 1)
    frame = frame.with_columns(g=pl.int_range(pl.len()) // 300, w=30 - 29 * pl.col("y"))
    options = {"weight": "w", "weight_kind": "sampling", "threshold": 0.8}
    found = binm.gaps(frame, "s", "y", slices=["g"], metrics=["precision"], **options)
    assert (found["value"] == 1).sum() > 5
    assert set(found["verdict"]) == {"inconclusive"}


def test_nan_can_be_the_reference():
    frame = FRAME.with_columns(h=pl.col("h") / pl.col("h"))
    found = binm.gaps(frame, "new", "y", slices=["h"], metrics="fpr", reference={"h": np.nan})
    assert found["slice"].to_list() == ["h=1.0"]


@pytest.mark.parametrize(
    ("nested", "value"),
    [(pl.list("g"), ["b"]), (pl.concat_arr("g"), ["b"]), (pl.struct("g"), {"g": "b"})],
)
@pytest.mark.filterwarnings("ignore:.*each whole list is one slice")
def test_a_nested_value_can_be_the_reference(nested, value):
    found, right = (
        binm.gaps(FRAME, "new", "y", slices=[key.alias("k")], metrics="fpr", reference={"k": item})
        for key, item in ((nested, value), (pl.col("g"), "b"))
    )
    assert sorted(found["difference"]) == sorted(right["difference"])


@pytest.mark.parametrize(
    ("metric", "lucky"),
    [
        (binm.metric("positive_likelihood_ratio"), (12, 1, 8, 79)),
        (binm.metric("expected_cost", cost_fp=1, cost_fn=10), (10, 1, 0, 49)),
    ],
)
def test_a_nearly_empty_cell_is_no_stronger_evidence_than_the_counts_hold(metric, lucky):
    from scipy.stats import chi2, chi2_contingency

    usual = (12_000, 8_000, 8_000, 72_000)
    cells = {"s": [1, 1, 0, 0] * 2, "y": [1, 0, 1, 0] * 2, "g": [0] * 4 + [1] * 4}
    frame = pl.DataFrame({**cells, "w": [*lucky, *usual]})
    options = {"weight": "w", "weight_kind": "frequency", "adjust": None}
    found = binm.gaps(frame, "s", "y", slices=["g"], metrics=[metric], **options)["p_value"][0]
    deviance = chi2_contingency([lucky, usual], lambda_="log-likelihood").statistic
    assert chi2.sf(deviance, 1) <= found < 0.01
