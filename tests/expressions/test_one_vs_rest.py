"""Any binary metric for each class."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk

import polars_binmetrics as binm
from tests.expressions.calls import CATALOG, ENGINES, SCALARS, assert_same, close, first_line

CLASSES = ["a", "b", "c"]
STRUCT = binm.score(pl.struct(CLASSES))


def predictions(rows=150):
    random = np.random.default_rng(0)
    p = random.dirichlet([2, 1, 1], rows)
    index = (random.random((rows, 1)) > p.cumsum(axis=1)).sum(axis=1)
    columns = {"y": np.array(CLASSES)[index], "index": index, "w": random.random(rows)}
    return pl.DataFrame(dict(zip(CLASSES, p.T, strict=True)) | columns | {"g": np.arange(rows) % 3})


FRAME = predictions()


@pytest.mark.parametrize("name", CATALOG)
def test_each_field_is_the_binary_metric(name):
    options = SCALARS[name][1]
    found = FRAME.select(STRUCT.one_vs_rest("y", binm.metric(name, **options), weight="w"))
    each = (getattr(binm.score(c), name)("y", weight="w", pos_label=c, **options) for c in CLASSES)
    assert found.columns == ["a_one_vs_rest"]
    assert found.item() == close(dict(zip(CLASSES, FRAME.select(each).row(0), strict=True)))


@pytest.mark.parametrize("average", ["macro", "weighted"])
@pytest.mark.parametrize("dtype", [pl.List(pl.Float64), pl.Array(pl.Float64, 3)], ids=str)
def test_averages_equal_scikit_learn(dtype, average):
    score = binm.score(pl.concat_list(CLASSES).cast(dtype))
    found = FRAME.select(score.one_vs_rest("index", classes=range(3), average=average, weight="w"))
    options = {"multi_class": "ovr", "average": average, "sample_weight": FRAME["w"]}
    assert found.item() == close(sk.roc_auc_score(FRAME["y"], FRAME[CLASSES], **options))


@pytest.mark.parametrize("average", ["macro", "weighted"])
def test_multilabel_equals_scikit_learn(average):
    truth = np.random.default_rng(1).random((FRAME.height, 3)) < FRAME[CLASSES].to_numpy()
    frame = FRAME.with_columns(y=pl.Series([np.array(CLASSES)[row].tolist() for row in truth]))
    found = frame.select(STRUCT.one_vs_rest("y", "f1", average=average, threshold=0.3)).item()
    assert found == close(sk.f1_score(truth, FRAME[CLASSES].to_numpy() >= 0.3, average=average))


def test_hpc_folds_equal_scikit_learn(reference_data):
    frame, classes = pl.read_csv(reference_data / "hpc_cv.csv"), ["F", "L", "M", "VF"]
    macro = binm.score(pl.struct(classes)).one_vs_rest("obs", average="macro")
    right = {
        fold: sk.roc_auc_score(rows["obs"], rows[classes], multi_class="ovr")
        for (fold,), rows in frame.group_by("Resample")
    }
    assert dict(frame.group_by("Resample").agg(macro).rows()) == close(right)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("average", [None, "macro", "weighted"])
def test_contexts_agree(average, engine):
    expr = STRUCT.one_vs_rest("y", average=average)
    right = pl.concat(p.select(pl.col("g").first(), expr) for p in FRAME.partition_by("g"))
    grouped = FRAME.lazy().group_by("g").agg(expr).sort("g")
    assert_same(grouped.collect(engine=engine), right)
    assert_same(FRAME.lazy().select("g", expr.over("g")).collect(engine=engine).head(3), right)


def test_an_absent_class_is_null_and_left_out_of_averages():
    frame = FRAME.filter(pl.col("y") != "c")
    each = frame.select(STRUCT.one_vs_rest("y")).item()
    macro = STRUCT.one_vs_rest("y", average="macro")
    assert each["c"] is None
    assert frame.select(macro).item() == close((each["a"] + each["b"]) / 2)
    assert frame.clear().select(macro).item() is None


def test_a_row_with_any_null_score_is_left_out_of_every_class():
    holes = FRAME.with_columns(pl.when(pl.col("g") > 0).then("b"))
    expr = STRUCT.one_vs_rest("y")
    assert holes.select(expr).item() == close(FRAME.filter(pl.col("g") > 0).select(expr).item())


def test_scores_meet_the_threshold_in_their_own_dtype():
    frame = pl.DataFrame({"p": [[0.7, 0.3]], "y": [0]}).cast({"p": pl.Array(pl.Float32, 2)})
    found = frame.select(binm.score("p").one_vs_rest("y", "recall", threshold=0.7)).item()
    assert found == {"0": 1, "1": None}


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"p": [[0.5, 0.5]], "y": [2]}, "unknown class"),
        ({"p": [[0.5, 0.5]], "y": [[0, 2]]}, "unknown class"),
        ({"p": [[0.5]], "y": [0]}, "wrong length"),
        ({"p": [[0.5, 0.2, 0.3]], "y": [0]}, "wrong length"),
        ({"p": [[0.5, float("nan")]], "y": [0]}, "contains NaN"),
    ],
)
def test_bad_values_fail_whichever_class_is_read(columns, cause):
    expr = binm.score("p").one_vs_rest("y", classes=[0, 1])
    for read in (expr, expr.struct.field("0"), expr.struct.field("1")):
        assert cause in first_line(pl.LazyFrame(columns).select(read).collect)


def test_bad_options():
    with pytest.raises(ValueError, match="average must be one of"):
        STRUCT.one_vs_rest("y", average="micro")
    with pytest.raises(ValueError, match="pass classes"):
        FRAME.select(binm.score(pl.concat_list(CLASSES)).one_vs_rest("index"))
