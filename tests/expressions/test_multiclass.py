"""Accuracy and log loss of a model with one probability per class."""

from functools import partial
from math import log, nan

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

import polars_binmetrics as binm
from tests.expressions.calls import ENGINES, assert_same, close, first_line, per_partition
from tests.expressions.frames import WEIGHTS

FRAME = pl.DataFrame(
    {
        "p": [[0.5, 0.25, 0.25], [0.25, 0.375, 0.375], [0.125, 0.125, 0.75], [0.0, 0.5, 0.5]],
        "y": [0, 1, 1, 2],
        "w": [1.0, 2.0, 0.5, 0.0],
        "g": [0, 0, 1, 2],
    }
)
RIGHT = close((0.5, -log(0.5 * 0.375 * 0.125 * 0.5) / 4))
LIST = pl.col("p")
LETTER = pl.col("y").replace_strict({0: "c", 1: "a", 2: "b"})


def struct(*names):
    return pl.struct(LIST.list.get(index).alias(name) for index, name in enumerate(names))


def both(score=LIST, label="y", **options):
    namespace = binm.score(score)
    return [
        namespace.multiclass_accuracy(label, **options),
        namespace.multiclass_log_loss(label, **options),
    ]


@given(st.data(), st.integers(2, 5), st.booleans())
def test_equal_scikit_learn(data, classes, weighted):
    votes = st.lists(st.integers(0, 3), min_size=classes, max_size=classes).filter(any)
    rows = st.tuples(votes, st.integers(0, classes - 1), WEIGHTS.filter(bool))
    votes, y, w = map(np.array, zip(*data.draw(st.lists(rows, min_size=1)), strict=True))
    p, weights = votes / votes.sum(axis=1, keepdims=True), w if weighted else None
    found = pl.DataFrame({"p": p, "y": y, "w": w}).select(both(weight="w" if weighted else None))
    assert found.columns == ["p_multiclass_accuracy", "p_multiclass_log_loss"]
    assert found.row(0) == close(
        (
            sk.accuracy_score(y, p.argmax(axis=1), sample_weight=weights),
            sk.log_loss(y, p, sample_weight=weights, labels=range(classes)),
        )
    )


@pytest.mark.parametrize(
    ("score", "label", "classes"),
    [
        (LIST, pl.col("y"), None),
        (LIST.cast(pl.List(pl.Float16)), pl.col("y").cast(pl.Float32), None),
        (LIST.cast(pl.Array(pl.Float32, 3)), pl.col("y").cast(pl.UInt8), None),
        (LIST.cast(pl.List(pl.Decimal(4, 3))), pl.col("y") * 10, np.array([0, 10, 20])),
        (LIST, LETTER.cast(pl.Categorical), ("c", "a", "b")),
        (struct("c", "a", "b"), LETTER, None),
        (struct("c", "a", "b"), LETTER.cast(pl.Enum(["a", "b", "c", "d"])), None),
        (struct("0", "1", "2"), pl.col("y"), None),
        (struct("x", "y", "z"), LETTER, ["c", "a", "b"]),
    ],
    ids=range(9),
)
def test_layouts_and_class_names(score, label, classes):
    frame = FRAME.select(p=score, y=label)
    assert frame.select(both(classes=classes)).row(0) == RIGHT


@pytest.mark.parametrize("classes", [None, [0, 1, 2]])
def test_rows_with_a_null_are_left_out_unchecked(classes):
    gaps = pl.DataFrame(
        {
            "p": [None, [0.5, None, 0.5], [nan, 7.0, 0.0, 0.0], [0.2] * 5],
            "y": [0, 9, None, 0],
            "w": [1.0, 1.0, 1.0, None],
        }
    )
    frame = pl.concat([gaps, FRAME.drop("g").with_columns(w=1.0)])
    assert frame.select(both(classes=classes, weight="w")).row(0) == RIGHT
    assert gaps.select(both(classes=classes, weight="w")).row(0) == (None, None)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("score", [LIST, struct("0", "1", "2")], ids=["list", "struct"])
def test_contexts(score, engine):
    exprs = both(score, weight="w")
    right = per_partition(FRAME, exprs)
    assert right.row(2) == (2, None, None)
    assert_same(FRAME.lazy().group_by("g").agg(exprs).sort("g").collect(engine=engine), right)
    windows = FRAME.lazy().select("g", *(expr.over("g") for expr in exprs))
    assert_same(windows.collect(engine=engine), right[FRAME["g"]])
    rolling = FRAME.lazy().rolling("g", period="1i").agg(exprs)
    assert_same(rolling.collect(engine=engine), right[FRAME["g"]])


def test_eps_clips_the_true_class():
    frame, loss = pl.DataFrame({"p": [[0.0, 1.0]], "y": [0]}), binm.score("p").multiclass_log_loss
    assert frame.select(loss("y", eps=0.01)).item() == close(-log(0.01))
    assert frame.select(loss("y", eps=0)).item() == float("inf")


@pytest.mark.parametrize("classes", [None, [0, 1]])
@pytest.mark.parametrize(
    ("p", "y", "w", "cause"),
    [
        ([nan, 0.5], 0, 1, "score 'p' contains NaN"),
        ([1.5, -0.5], 0, 1, "score 'p' has values outside [0, 1]"),
        ([0.5, 0.25, 0.25], 0, 1, "score 'p' has rows of the wrong length"),
        ([], 0, 1, "score 'p' has rows of the wrong length"),
        ([0.5, 0.5], 2, 1, "label 'y' has an unknown class"),
        ([0.5, 0.5], -1, 1, "label 'y' has an unknown class"),
        ([0.5, 0.5], 0.5, 1, "label 'y' has an unknown class"),
        ([0.5, 0.5], nan, 1, "label 'y' contains NaN"),
        ([0.5, 0.5], 0, -1, "weight 'w' has negative values"),
    ],
    ids=str,
)
def test_bad_values(p, y, w, cause, classes):
    rows = pl.LazyFrame({"p": [[0.5, 0.5], p], "y": [1.0, float(y)], "w": [1, w], "g": 0})
    for expr in both(classes=classes, weight="w"):
        for query in (rows.select(expr), rows.group_by("g").agg(expr)):
            for engine in ENGINES:
                assert f"binm: {cause}" in first_line(partial(query.collect, engine=engine))


def test_only_log_loss_needs_a_sum_of_one():
    accuracy, loss = both()
    near, far = (pl.DataFrame({"p": [[0.6, rest]], "y": [0]}) for rest in (0.4099, 0.4101))
    assert near.select(loss).item() == close(-log(0.6))
    assert far.select(accuracy).item() == 1
    assert "binm: score 'p' has rows that do not sum to 1" in first_line(lambda: far.select(loss))


@pytest.mark.parametrize("dtype", [pl.Float32, pl.Float64])
def test_a_sum_may_miss_one_by_exactly_the_tolerance(dtype):
    rows = [[k / 1000, (total - k) / 1000] for k in range(10, 990) for total in (990, 1010)]
    frame = pl.DataFrame({"p": pl.Series(rows, dtype=pl.List(dtype)), "y": 0})
    right = -np.log([row[0] for row in rows]).mean()
    assert frame.select(both()[1]).item() == close(right, 1e-6)


@pytest.mark.parametrize("classes", [2, 4, 30, 300])
@pytest.mark.parametrize("rounding", ["bfloat16", 2, 3, 4])
def test_rounded_probabilities_are_accepted_as_they_are(classes, rounding):
    random = np.random.default_rng(0)
    exact = random.dirichlet([0.5] * classes, 200).astype(np.float32)
    if rounding == "bfloat16":
        rounded = ((exact.view(np.uint32) + 0x8000) & 0xFFFF0000).view(np.float32)
    else:
        rounded = exact.round(rounding)
    frame = pl.DataFrame({"p": rounded, "y": exact.argmax(axis=1)})
    assert frame.select(both()[1]).item() == close(-np.log(rounded.max(axis=1)).mean(), 1e-6)


@pytest.mark.parametrize(
    "row",
    [
        *([0.33, 0.33, 0.32], [0.6, 0.5, *[0.0] * 98], [0.0323456] * 30, [0.0, 0.0]),
        *([0.55, *[0.0] * 99], [0.94, *[0.0] * 99], [0.0] * 200),
    ],
)
def test_a_miss_that_rounding_cannot_explain_is_refused(row):
    frame = pl.DataFrame({"p": [row], "y": [0]})
    assert "do not sum to 1" in first_line(lambda: frame.select(both()[1]))


def test_zeros_may_hide_a_twentieth_of_the_probability():
    frame = pl.DataFrame({"p": [[0.95, *[0.0] * 99]], "y": [0]})
    assert frame.select(both()[1]).item() == close(-np.log(0.95))


def test_one_probability_per_row_is_not_a_perfect_model():
    frame, (accuracy, _) = pl.DataFrame({"p": [[0.2], [0.6]], "y": [0, 0]}), both()
    assert "wrong length" in first_line(lambda: frame.select(accuracy))


@pytest.mark.parametrize(
    ("arguments", "error", "text"),
    [
        ({"score": pl.col("w")}, TypeError, "needs a List, Array or Struct"),
        ({"score": LIST.cast(pl.List(pl.String))}, TypeError, "needs a List, Array or Struct"),
        ({"score": struct("0")}, ValueError, "fewer than two probabilities"),
        ({"score": pl.struct(pl.exclude("p"))}, ValueError, "exclude the label"),
        ({"score": struct("a", "b"), "classes": [0, 1, 2]}, ValueError, "names 3 classes"),
        ({"label": LETTER}, TypeError, "pass classes"),
        ({"classes": ["a", "b", "c"]}, TypeError, "pass a value of the label's type"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_dtypes(arguments, error, text):
    for expr in both(**arguments):
        with pytest.raises(error, match=f"^binm: .*{text}"):
            FRAME.lazy().select(expr).collect_schema()
