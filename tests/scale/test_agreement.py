"""A partitioned run gives what a run in memory gives."""

import datetime

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

import polars_binmetrics as binm
from tests.scale.samples import (
    BINNED,
    CLOSED_FORM,
    EVERY_METRIC,
    TINY,
    assert_as_in_memory,
    assert_same,
    predictions,
)

P = pl.col("p")
RANKING = ["roc_auc", "average_precision", "pr_auc", "ks"]


@pytest.mark.parametrize("weight", [None, "w", "copies"])
def test_every_metric_of_two_models_on_crossed_slices(weight):
    options = {"metrics": EVERY_METRIC, "slices": ["segment", ("segment", "day")]}
    assert_as_in_memory(predictions(3500), ["p", "other"], weight=weight, **options)


@pytest.mark.parametrize(
    ("weight", "kind"), [(None, None), ("w", "sampling"), ("copies", "frequency"), (2, "frequency")]
)
def test_closed_form_intervals(weight, kind):
    options = {"metrics": CLOSED_FORM, "slices": ["segment"], "confidence": 0.9}
    found = assert_as_in_memory(predictions(), weight=weight, weight_kind=kind, **options)
    assert set(found["ci_method"]) == {"delong", "wilson", "t", None}


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize(
    "score",
    [
        pytest.param(P * 0 + 0.25, id="constant"),
        pytest.param((P > 0.4).cast(pl.Float64), id="two values"),
        pytest.param(P.round(1), id="deciles"),
        pytest.param(P**60, id="skewed"),
        pytest.param(P.clip(0.3, 0.5), id="ties at both ends"),
        pytest.param(pl.when(P.is_between(0.2, 0.6)).then(0.4).otherwise(P), id="tie inside"),
        pytest.param(P.sort(), id="sorted"),
        pytest.param(pl.when(P > 1).then(P), id="all null"),
    ],
)
def test_awkward_scores(score, weight):
    frame = predictions().with_columns(p=score)
    metrics = [*RANKING, binm.metric("recall_at_top", fraction=0.5), *BINNED]
    assert_as_in_memory(frame, metrics=metrics, slices=["segment"], weight=weight)


@pytest.mark.parametrize(
    "score",
    [
        P > 0.4,
        P.cast(pl.Float16),
        P.cast(pl.Decimal(10, 1)),
        P.cast(pl.Decimal(38, 30)),
        (P * 700).clip(upper_bound=255).cast(pl.UInt8),
        (P * 9).cast(pl.Int64) - 2**62,
        pl.lit(2**64 - 1, dtype=pl.UInt64) - (P * 3).cast(pl.UInt64),
        (P * 5000).cast(pl.Int128) + pl.lit(2**100, dtype=pl.Int128),
        pl.when(P < 0.2).then(-np.inf).when(P > 0.6).then(np.inf).otherwise((P - 0.4).round(0)),
    ],
    ids=["bool", "f16", "decimal", "wide decimal", "u8", "i64", "u64", "i128", "inf and -0.0"],
)
def test_scores_rank_in_their_own_dtype(score):
    assert_as_in_memory(predictions().with_columns(p=score), metrics=RANKING)


@pytest.mark.parametrize(
    "key",
    [
        pl.col("segment").cast(pl.Categorical),
        pl.col("segment").cast(pl.Enum(["unscored", "small", "giant", "fraud", "clean"])),
        pl.col("day").replace_strict({0: float("nan"), 1: -0.0, 2: 0.0}),
        pl.lit(datetime.date(2024, 1, 1)) + pl.duration(days="day"),
        pl.struct("day", "segment"),
        pl.concat_list("day"),
        pl.lit(None),
        pl.int_range(pl.len()) % 700,
    ],
    ids=["categorical", "enum", "nan", "date", "struct", "list", "null", "many"],
)
@pytest.mark.filterwarnings("ignore:.*each whole list is one slice")
def test_slice_dtypes(key):
    frame = predictions(3000).with_columns(key=key)
    assert_as_in_memory(frame, metrics=["roc_auc", "mcc"], slices=["key"])


def test_expressions_that_need_the_whole_frame_see_it_across_batches():
    assert_as_in_memory(
        predictions(60_000).sort("cut"),
        label=pl.col("other") > pl.col("other").mean(),
        metrics=["roc_auc", "mcc"],
        slices=[(pl.col("cut") > pl.col("cut").median()).alias("half")],
        threshold=P.quantile(0.8),
    )


def test_default_metrics_threshold_column_and_named_positive():
    frame = predictions().with_columns(y=pl.col("y").replace_strict({True: "yes", False: "no"}))
    assert_as_in_memory(frame, threshold="cut", pos_label="yes", slices=["segment", "day"], depth=2)


def test_matches_scikit_learn_over_several_batches():
    frame = predictions(120_000).drop_nulls()
    metrics = ["roc_auc", "average_precision"]
    found = binm.evaluate(frame.lazy(), "p", "y", metrics=metrics, weight="w", memory_limit="4MB")
    expected = [
        score(frame["y"], frame["p"], sample_weight=frame["w"])
        for score in (roc_auc_score, average_precision_score)
    ]
    assert found["value"].to_list() == pytest.approx(expected, abs=1e-12)


def test_perfect_ranking_with_weights_is_exactly_one_and_has_no_interval():
    frame = predictions().with_columns(y=P > 0.4)
    options = {"weight": "w", "weight_kind": "sampling", "confidence": 0.95, "slices": ["day"]}
    found = assert_as_in_memory(frame, metrics=["roc_auc", "ks"], **options)
    assert set(found["value"]) == {1.0}
    assert set(found["ci_low"]) == {None}


def test_same_bits_in_every_run():
    frame = predictions(110_000).lazy()
    options = {"weight": "w", "slices": ["segment"], "memory_limit": "4MB"}
    assert binm.evaluate(frame, "p", "y", **options).equals(
        binm.evaluate(frame, "p", "y", **options)
    )


def test_scores_that_differ_only_in_their_last_bits():
    near = 1 + np.random.default_rng(0).integers(0, 50, 600) * 2.0**-52
    frame = pl.DataFrame({"p": [-1e300, *near], "y": [True, *(near > np.roll(near, 1))]})
    assert_as_in_memory(frame, metrics=RANKING)


def test_several_threads():
    frame = predictions(700_000)
    options = {"metrics": [*RANKING, *BINNED], "slices": ["segment"]}
    found = binm.evaluate(frame.lazy(), "p", "y", memory_limit="200MB", **options)
    assert_same(found, binm.evaluate(frame, "p", "y", **options))


def test_one_row():
    assert_as_in_memory(pl.DataFrame({"p": [0.3], "y": [1]}), metrics=EVERY_METRIC)


def test_counts_as_frequency_weights_equal_the_rows():
    rows = predictions().select(P.round(3), "y", "segment")
    counts = rows.group_by(pl.all()).len()
    options = {"metrics": CLOSED_FORM, "slices": ["segment"], "confidence": 0.95}
    found = assert_as_in_memory(counts, weight="len", weight_kind="frequency", **options)
    expected = binm.evaluate(rows.lazy(), "p", "y", memory_limit=TINY, **options)
    assert found["n"].equals(expected["n"])
    assert found["ci_low"].to_list() == pytest.approx(expected["ci_low"].to_list())
