"""The forms that a receiver, label, weight, threshold or option may take, and output names."""

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest

import polars_binmetrics as binm
from tests.expressions.calls import (
    BINARY,
    ENGINES,
    ROUTES,
    SCALARS,
    assert_same,
    call,
    calls,
    close,
    of_kind,
    per_partition,
    row,
    scalars,
)
from tests.expressions.frames import sample

FRAME = sample()
SCORE = binm.score("score")


def assert_same_per_group(exprs, frame, plain):
    """`exprs` on `FRAME` give what `plain` give on each partition of `frame`."""
    right = frame.group_by("g").agg(plain).sort("g")
    assert_same(FRAME.filter(g=0).select(exprs), right.head(1).drop("g"))
    for engine in ENGINES:
        assert_same(FRAME.lazy().group_by("g").agg(exprs).sort("g").collect(engine=engine), right)


@pytest.mark.parametrize(
    ("argument", "value"),
    [
        ("score", pl.lit(0.4)),
        ("score", pl.col("y").mean()),
        ("label", pl.lit(1)),
        ("label", pl.col("other") > pl.col("other").median()),
        ("weight", 1 / pl.len()),
    ],
    ids=str,
)
def test_literals_and_aggregations_broadcast(argument, value):
    stored = pl.concat(part.with_columns(stored=value) for part in FRAME.partition_by("g"))
    assert_same_per_group(calls(**{argument: value}), stored, calls(**{argument: "stored"}))


def test_a_number_as_weight_broadcasts():
    assert_same(FRAME.select(calls(weight=3)), FRAME.with_columns(w=3).select(calls(weight="w")))
    assert_same(FRAME.select(calls(weight=0)), FRAME.clear().select(calls(weight=0)))


@pytest.mark.parametrize("cut", [pl.lit(0.25), pl.col("score").median(), pl.col("other")], ids=str)
def test_thresholds_as_expressions(cut):
    hard = FRAME.with_columns((pl.col("score") >= cut).over("g"))
    keys = ["mcc", "confusion_matrix", "recall_ci"]
    assert_same_per_group(calls(keys, threshold=cut), hard, calls(keys))


def test_a_null_threshold_leaves_its_row_out():
    frame, keys = FRAME.with_columns(cut=pl.when(pl.col("g") > 0).then(0.3)), of_kind("threshold")
    found = scalars(frame, keys, threshold="cut", weight="w")
    assert found == close(scalars(frame.drop_nulls(), keys, threshold=0.3, weight="w"))


def test_filtered_arguments():
    wanted, keys = pl.col("other") > 0.3, [key for key in ROUTES if key != "compare_auc"]
    score, label, weight = (pl.col(name).filter(wanted) for name in ("score", "y", "w"))
    filtered = calls(keys, score=score, label=label, weight=weight)
    assert_same_per_group(filtered, FRAME.filter(wanted), calls(keys, weight="w"))


@pytest.mark.parametrize("key", ["roc_auc", "mcc", "roc_curve"])
def test_filtering_only_the_score_fails(key):
    with pytest.raises(pl.exceptions.ShapeError):
        FRAME.group_by("g").agg(call(key, pl.col("score").filter(pl.col("w") > 0)))


def test_struct_fields():
    score, label, weight = (pl.col("row").struct.field(name) for name in ("score", "y", "w"))
    nested = FRAME.select("other", row=pl.struct("score", "y", "w"))
    found = nested.select(calls(score=score, label=label, weight=weight))
    assert_same(found, FRAME.select(calls(weight="w")))


def test_columns_named_like_internal_fields():
    frame = FRAME.rename({"score": "key", "y": "literal", "w": "tp"})
    found = frame.select(calls(score="key", label="literal", weight="tp"))
    assert_same(found, FRAME.select(calls(weight="w")))


@pytest.mark.parametrize("name", ["", "a b", "é{0}'\"", "^a.*$", "*"])
def test_odd_column_names(name):
    found = row(FRAME.rename({"score": name}), binm.score(pl.first()).roc_auc("y"))
    assert found == {f"{name}_roc_auc": FRAME.select(SCORE.roc_auc("y")).item()}


def test_output_names():
    for key, (method, options) in BINARY.items():
        metric = {"ci": options.get("metric", "roc_auc"), "best_threshold": "youden_j"}.get(method)
        query = FRAME.lazy().select(getattr(pl.col("score").binm, method)("y", **options))
        name = f"score_{metric}_{method}" if metric else f"score_{method}"
        assert query.collect_schema().names() == [name], key


def test_renaming_before_and_after():
    found = FRAME.select(
        pl.col("score").alias("model").binm.mcc("y"),
        (1 - pl.col("score")).alias("flipped").binm.mcc("y").name.to_uppercase(),
        pl.col("score", "other").binm.mcc("y").name.prefix("test_"),
        SCORE.ci("y", binm.metric("recall", alias="hits")),
    )
    assert found.columns == [
        *("model_mcc", "FLIPPED_MCC", "test_score_mcc", "test_other_mcc", "score_hits_ci")
    ]


@pytest.mark.parametrize(
    "receiver",
    [
        pl.col("score", "other"),
        pl.col("^(score|other)$"),
        cs.float() - cs.by_name("w"),
        pl.exclude("y", "w", "g"),
    ],
    ids=str,
)
def test_a_receiver_that_expands_gives_one_output_per_column(receiver):
    def outputs(score):
        return [
            getattr(binm.score(score), BINARY[key][0])("y", **BINARY[key][1]).name.suffix(key)
            for key in ("mcc", "roc_auc", "metrics", "roc_curve", "auc_ci", "compare_auc")
        ]

    frame = FRAME.cast({"other": pl.Float32})
    found = frame.group_by("g").agg(outputs(receiver)).sort("g")
    right = per_partition(frame, outputs("score") + outputs("other"))
    assert_same(found, right, check_column_order=False)


def test_several_models_unnest_with_a_separator():
    found = FRAME.select(binm.score(pl.col("score", "other")).metrics("y", ["ks", "f1"]))
    assert found.unnest(cs.struct(), separator="_").columns == [
        f"{model}_metrics_{name}" for model in ("score", "other") for name in ("ks", "f1")
    ]


def test_a_metric_keeps_its_own_threshold():
    own = {"low": 0.2, "column": "other", "halved": pl.col("other") / 2}
    wanted = [binm.metric("recall", alias=name, threshold=cut) for name, cut in own.items()]
    found = FRAME.select(SCORE.metrics("y", ["recall", *wanted], threshold=0.8)).item()
    cuts = {"recall": 0.8, **own}
    assert found == row(FRAME, (SCORE.recall("y", threshold=c).alias(n) for n, c in cuts.items()))
    assert len(set(found.values())) == len(cuts)


def test_each_method_equals_its_field_of_metrics():
    assert row(FRAME, calls(SCALARS, weight="w")) == close(scalars(FRAME, weight="w"))


@pytest.mark.parametrize(
    ("method", "options"),
    [
        # One more than these does not fit their dtype.
        ("ece", {"bins": np.uint8(255)}),
        ("ece", {"bins": np.int8(127), "strategy": np.str_("quantile")}),
        ("calibration_curve", {"bins": np.uint8(255)}),
        ("gains_table", {"bins": np.uint8(255)}),
        ("roc_curve", {"max_points": np.uint8(3)}),
        ("keras_auc", {"num_thresholds": np.uint8(255)}),
        ("partial_auc", {"max_fpr": np.float32(0.25), "standardize": np.False_}),
        ("f_beta", {"beta": np.uint8(20), "threshold": np.float32(0.25)}),
        ("lift_at_top", {"k": np.int64(5), "weight": np.float16(2), "pos_label": np.int8(0)}),
        ("threshold_table", {"thresholds": np.linspace(0, 1, 5)}),
        ("ci", {"confidence": np.float32(0.5)}),
    ],
    ids=str,
)
def test_numpy_values_as_options(method, options):
    plain = {name: value.tolist() for name, value in options.items()}
    found, right = (FRAME.select(getattr(SCORE, method)("y", **o)) for o in (options, plain))
    assert_same(found, right)


@pytest.mark.parametrize(
    "draw",
    [
        lambda column, **seed: column.shuffle(**seed),
        lambda column, **seed: column.sample(fraction=1, with_replacement=True, **seed),
        lambda column, **seed: column.sort_by(column.rank("random", **seed)),
    ],
)
@pytest.mark.parametrize("role", ["score", "label", "weight", "threshold"])
def test_a_random_argument_needs_a_seed(role, draw):
    columns = {"score": "score", "label": "y", "weight": "w", "threshold": "other"}

    def with_drawn(**seed):
        return columns | {role: draw(pl.col(columns[role]), **seed)}

    with pytest.raises(ValueError, match="give it a seed"):
        FRAME.select(call("mcc", **with_drawn()))
    with pytest.raises(ValueError, match="give it a seed"):
        binm.evaluate(FRAME, metrics=["mcc"], **with_drawn())
    right = FRAME.with_columns(with_drawn(seed=1)[role]).select(call("mcc", **columns))
    assert_same(FRAME.select(call("mcc", **with_drawn(seed=1))), right)


def test_a_plain_rank_is_not_random():
    frame = FRAME.with_columns(Random="score")
    ranked = pl.col("Random").rank() + 0 * pl.col("score").shuffle(seed=1).rank()
    assert_same(frame.select(call("roc_auc", ranked)), frame.select(call("roc_auc")))
