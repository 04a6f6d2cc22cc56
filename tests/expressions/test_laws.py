"""Laws that hold for every metric of the catalogue, and for curves and intervals too."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings

import polars_binmetrics as binm
from polars_binmetrics._metrics.request import request
from tests.expressions.calls import (
    BINARY,
    CATALOG,
    ORDER_ONLY,
    SCALARS,
    assert_same,
    calls,
    close,
    row,
    scalars,
)
from tests.expressions.frames import awkward, frames, repeated, sample

WEIGHT = pytest.mark.parametrize("weight", [None, "w"])
# Planning a query costs more than running it, so one frame holds many small cases as groups.
GROUPS = awkward(600, groups=50)


def per_group(frame, weight=None):
    return frame.group_by("g").agg(calls(BINARY, weight=weight)).sort("g")


@WEIGHT
def test_row_order_changes_nothing(weight):
    frame = GROUPS.with_columns(pl.col("w") / 7)
    shuffled = frame[np.random.default_rng(0).permutation(frame.height)]
    assert_same(per_group(shuffled, weight), per_group(frame, weight))


def test_whole_weights_are_repeated_rows():
    assert_same(per_group(GROUPS, "w"), per_group(repeated(GROUPS)), check_dtypes=False)


def test_rows_with_zero_weight_or_a_null_are_no_rows():
    extra = sample(200, seed=1, groups=50)
    gaps = (extra.with_columns(pl.when(False).then(name)) for name in ("score", "y", "w"))
    padded = pl.concat([extra.with_columns(w=0.0), GROUPS, *gaps])
    assert_same(per_group(padded, "w"), per_group(GROUPS, "w"))


@WEIGHT
def test_values_stay_in_range(weight):
    frame = awkward(2000, groups=500).with_columns(pl.col("w") / 7)
    found = frame.group_by("g").agg(calls(SCALARS, weight=weight))
    for key, (name, _) in SCALARS.items():
        assert found[key].is_between(CATALOG[name]["min"], CATALOG[name]["max"]).all(), key


@WEIGHT
@settings(max_examples=5)
@given(frame=frames())
def test_monotone_transforms_keep_ranking_metrics(frame, weight):
    score = pl.col("score")
    plain = close(scalars(frame, ORDER_ONLY, weight=weight))
    # The logit sends 0 and 1 to the infinities.
    for transform in ((score / (1 - score)).log(), score.rank("dense"), score * 1e-300 - 5e-301):
        assert scalars(frame.with_columns(transform), ORDER_ONLY, weight=weight) == plain


@pytest.mark.parametrize("scale", [1e-300, 1e-9, 1e12, 1e299])
def test_scaling_all_weights_changes_nothing(scale):
    # These two count rows, and a weight is a number of rows.
    keys = [key for key in SCALARS if key not in ("precision_at_top", "quantile_ece")]
    frame = sample()
    found = scalars(frame, keys, weight=pl.col("w") * scale)
    assert found == close(scalars(frame, keys, weight="w"))


def test_subnormal_weights_give_the_right_value_or_null():
    # Polars 2.0 divides by way of the total's reciprocal, which overflows here.
    keys = ["average_precision", "pr_auc", "keras_pr", "lift_at_top", "roc_auc", "ks"]
    found = scalars(sample(), keys, weight=pl.col("w") * 2.0**-1040)
    right = close(scalars(sample(), keys, weight="w"))
    assert found in (right, right | {"roc_auc": None})


@WEIGHT
def test_rates_reach_exactly_one(weight):
    # 49 * (1 / 49) is not 1.
    frame = pl.DataFrame({"score": range(98), "y": [0] * 49 + [1] * 49, "w": 1})
    found = row(frame, calls(["ks", "roc_curve", "pr_curve", "auc_ci"], weight=weight))
    assert found["ks"] == found["pr_curve"][-1]["recall"] == 1
    assert found["roc_curve"][-1] == {"threshold": 0, "fpr": 1, "tpr": 1}
    assert found["auc_ci"] == {"value": 1, "se": 0, "ci_low": None, "ci_high": None}


@WEIGHT
def test_a_perfect_model_scores_exactly_one(weight):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 1000)
    frame = pl.DataFrame({"score": 0.6 * y + 0.4 * rng.random(1000), "y": y, "w": rng.random(1000)})
    keys = [
        key
        for key, entry in CATALOG.items()
        if (entry["direction"], entry["max"]) == ("higher", 1)
        and entry["kind"] != "probability"
        and key not in ("recall_at_top", "net_benefit")
    ]
    assert row(frame, calls(keys, weight=weight)) == dict.fromkeys(keys, 1.0)


def test_direction_prefers_the_better_model():
    keys = [key for key, entry in CATALOG.items() if entry["direction"] != "none"]
    frame = sample(400)
    good, bad = scalars(frame, keys), scalars(frame.with_columns(score=1 - pl.col("score")), keys)
    found = {key: "higher" if good[key] > bad[key] else "lower" for key in keys}
    assert found == {key: CATALOG[key]["direction"] for key in keys}


OVER_POSITIVES = [
    key
    for key, (name, options) in SCALARS.items()
    if getattr(request(binm.metric(name, **options)).plan, "over_positives", False)
]


@given(frames())
def test_leaving_out_steps_without_a_positive_changes_nothing(frame):
    # One metric that needs every step makes all of them see every step.
    every_step = scalars(frame, [*OVER_POSITIVES, "precision_at_top"])
    assert scalars(frame, OVER_POSITIVES) == close(
        {k: every_step[k] for k in OVER_POSITIVES}, 1e-12
    )
    assert scalars(frame, OVER_POSITIVES) == close(scalars(frame, OVER_POSITIVES, weight=1), 1e-12)
