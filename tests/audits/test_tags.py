"""Slices of tags overlap. Each must equal what a Boolean column of that tag gives."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.special import expit

import polars_binmetrics as binm

TOPICS = ["art", "news", "sport"]
TOPIC = binm.tags("topic")


def documents(rows=3000, seed=0):
    random = np.random.default_rng(seed)
    x = 1.5 * random.normal(size=rows)
    drawn = [pl.Series(random.choice([*TOPICS, "", ""], rows)) for _ in range(3)]
    frame = pl.DataFrame(
        {
            "p": expit(x),
            "old": expit(x + random.normal(size=rows)),
            "y": random.random(rows) < expit(x),
            "site": random.choice(["a", "b"], rows),
            "user": random.integers(400, size=rows),
            "w": random.uniform(0.5, 2, rows),
            "week": np.arange(rows) * 8 // rows,
        }
    )
    lists = pl.concat_list(drawn).list.filter(pl.element() != "")
    return frame.with_columns(topic=pl.when(pl.row_index() % 20 > 0).then(lists))


FRAME = documents()
WEEKLY = {"time": "week", "every": 1}
RESAMPLED = ["roc_auc", "average_precision", "recall", "log_loss", "calibration_slope"]
AUDITS = {
    "evaluate": partial(binm.evaluate, score="p", label="y", metrics=RESAMPLED, confidence=0.9),
    "gaps": partial(binm.gaps, score="p", label="y", metrics=RESAMPLED, adjust=None),
    "compare": partial(
        binm.compare, score="p", label="y", baseline="old", metrics=RESAMPLED, adjust=None
    ),
    "calibration": partial(binm.calibration, score="old", label="y", adjust=None),
    "impact_ratios": partial(binm.impact_ratios, score="p", threshold=0.5, adjust=None),
    "leaderboard": partial(binm.leaderboard, score=["p", "old"], label="y", metric="brier"),
    "monitor": partial(binm.monitor, score="p", label="y", reference=(0, 4), adjust=None, **WEEKLY),
    "drift": partial(binm.drift, features=["old"], reference=(0, 4), adjust=None, **WEEKLY),
}


def has(topic):
    return pl.col("topic").list.contains(topic).fill_null(False)


def assert_as_boolean_columns(audit, *crossed, **options):
    found = audit(FRAME, slices=[(TOPIC, *crossed)], **options)
    labels = set(found["slice"]) - {"overall"}
    assert {label.split(",")[0] for label in labels} == {f"topic has {t}" for t in TOPICS}
    topic = pl.col("keys").struct.field("topic")
    expected = audit(FRAME, slices=[(has("news"), *crossed)], **options).filter(topic)
    ignored = ["slice", "keys", "mix_effect", *["p_adjusted"] * ("rank" in found.columns)]
    own = found.filter(topic == "news")
    assert_frame_equal(own.drop(ignored, strict=False), expected.drop(ignored, strict=False))


@pytest.mark.parametrize("name", AUDITS)
def test_a_tag_is_as_its_boolean_column(name):
    assert_as_boolean_columns(AUDITS[name])
    assert_as_boolean_columns(AUDITS[name], "site", weight="w", weight_kind="sampling")


@pytest.mark.parametrize("name", ["evaluate", "gaps", "compare"])
def test_with_clusters(name):
    assert_as_boolean_columns(AUDITS[name], cluster_by="user", metrics=["roc_auc", "recall"])


@pytest.mark.parametrize("kind", [None, "frequency", "sampling"])
@pytest.mark.parametrize("score", ["p", "tied", "perfect but for news"])
def test_the_rest_by_subtraction_is_the_rest_by_a_column(kind, score):
    is_news, few = has("news"), pl.col("topic").list.head(1)
    scores = {
        "p": pl.when(pl.col("user") > 20).then("p"),
        "tied": pl.col("p").round(1),
        "perfect but for news": pl.when(is_news).then("p").otherwise(pl.col("y") * 0.8 + 0.1),
    }
    frame = FRAME.with_columns(topic=few).with_columns(p=scores[score])
    options = {"metrics": ["roc_auc", "gini", "fpr", "brier"], "adjust": None}
    options |= {} if kind is None else {"weight": "w", "weight_kind": kind}
    found = binm.gaps(frame, "p", "y", slices=[TOPIC], **options).filter(slice="topic has news")
    due = binm.gaps(frame, "p", "y", slices=[is_news], **options).filter(slice="topic=true")
    assert_frame_equal(found.drop("slice", "keys"), due.drop("slice", "keys"), rel_tol=1e-9)


def test_each_row_counts_once_overall_and_once_for_each_distinct_tag():
    frame = pl.DataFrame({"p": 0.5, "y": 1, "topic": [["a", "a", "b"], ["a", None], [], None]})
    found = binm.evaluate(frame, "p", "y", metrics=["brier"], slices=TOPIC)
    assert found["slice", "n"].rows() == [("overall", 4), ("topic has a", 2), ("topic has b", 1)]


def test_crosses_by_depth_and_of_two_columns_of_tags():
    frame = FRAME.with_columns(other=pl.col("topic").reverse())
    slices = ["site", TOPIC, binm.tags("other")]
    found = binm.gaps(frame, "p", "y", metrics=["brier"], slices=slices, depth=2)
    assert found["slice_by"].unique_counts().to_list() == [2, 3, 3, 6, 6, 9]
    inside = has("art") & has("news").reverse()
    row = found.filter(slice="topic has art, other has news")
    brier = pl.col("p").binm.brier("y")
    expected = [frame.filter(rows).select(brier).item() for rows in (inside, ~inside)]
    assert row["value", "reference_value"].row(0) == pytest.approx(expected)


def test_a_named_reference_holds_the_tag_equal_and_is_no_tag():
    options = {"metrics": ["brier"], "slices": [(TOPIC, "site")]}
    found = binm.gaps(FRAME, "p", "y", reference={"site": "a"}, **options)
    assert found["slice"].to_list() == [f"topic has {topic}, site=b" for topic in TOPICS]
    with pytest.raises(ValueError, match="share rows"):
        binm.gaps(FRAME, "p", "y", reference={"topic": "art"}, **options)


def blinded(where, rows=12_000):
    frame = documents(rows)
    return frame.with_columns(p=pl.when(where).then(pl.col("p").shuffle(1)).otherwise("p"))


def test_searches_name_a_blind_tag_once():
    frame = blinded(has("sport"))
    assert binm.worst_slices(frame, "p", "y", features=[TOPIC, "site"])["slice"].to_list() == [
        "topic has sport"
    ]
    found = binm.diagnose(frame, "p", "y", slices=[TOPIC, "site"])
    assert found["slice", "kind"].rows() == [("topic has sport", "ranking")]
    assert found["keys"].struct.field("topic").to_list() == ["sport"]


def test_a_tag_whose_true_probabilities_rank_badly():
    frame = documents(12_000).with_columns(u=np.random.default_rng(1).random(12_000))
    flat = pl.when(has("art")).then(0.4 + pl.col("p") / 5).otherwise("p")
    frame = frame.with_columns(p=flat, y=pl.col("u") < flat)
    found = binm.diagnose(frame, "p", "y", slices=[TOPIC])
    assert found["slice", "kind"].rows() == [("topic has art", "ranking")]


def test_a_change_in_a_tag():
    frame = blinded(has("sport") & (pl.col("week") >= 5))
    found = binm.change_points(frame, "p", "y", slices=[TOPIC], **WEEKLY)
    assert found.filter(slice="topic has sport")["period"].to_list() == [5]
    found = binm.diagnose(frame, "p", "y", slices=[TOPIC], **WEEKLY)
    assert found["slice", "kind", "period"].rows() == [("topic has sport", "change", 5)]


def test_a_correction_and_an_estimate_by_tag():
    high = pl.when(has("art")).then(pl.col("p").sqrt()).otherwise("p")
    frame = documents(12_000).with_columns(p=high)
    fixed = frame.with_columns(q=binm.recalibrate(frame, "p", "y", slices=[TOPIC]).expr())
    art = fixed.filter(has("art"))
    assert art["q"].mean() == pytest.approx(art["y"].mean(), abs=0.02)
    options = {"reference": (0, 6), "slices": [TOPIC], "metrics": ["brier"], **WEEKLY}
    row = binm.estimate(frame, "p", "y", **options).filter(slice="topic has art", period=7)
    assert row["n"].item() == art.filter(week=7).height
    assert row["ci_low"].item() < row["realized"].item() < row["ci_high"].item()


def test_few_audits_of_many_overlapping_tags_hold_a_finding():
    def has_finding(seed):
        drawn = np.random.default_rng(seed).integers(12, size=(1500, 3))
        frame = documents(1500, seed).with_columns(topic=drawn)
        found = binm.gaps(frame, "p", "y", metrics=["roc_auc"], slices=[TOPIC])
        return found["verdict"].is_in(["better", "worse"]).any()

    assert sum(map(has_finding, range(20))) <= 2


@pytest.mark.parametrize("name", ["evaluate", "gaps", "drift"])
def test_the_same_on_every_engine(name, tmp_path, client):
    FRAME.write_parquet(path := tmp_path / "rows.parquet")
    options = {"slices": [TOPIC]} | ({} if name == "drift" else {"metrics": ["roc_auc", "recall"]})
    expected = AUDITS[name](FRAME, **options)
    for engine in [{"memory_limit": "64MB"}, *[{"client": client}] * (name == "gaps")]:
        assert_frame_equal(AUDITS[name](path, **options, **engine), expected)


@pytest.mark.parametrize(
    "cells",
    [
        ["a b|é", " a b | a b ", "", None],
        ['["a b", "\\u00e9"]', '["a b",null]', "[]", None],
        ["['a b', 'é']", "['a b' 'a b']", "[ ]", "[None]"],
        ['{"a b",é}', "[a b]", "{}", None],
        pl.Series([["a b", "é"], ["a b"], [], None], dtype=pl.List(pl.Categorical)),
    ],
)
def test_tags_as_users_store_them(cells):
    frame = pl.DataFrame({"p": 0.5, "y": 1, "topic": cells})
    found = binm.evaluate(frame, "p", "y", metrics=["brier"], slices=[TOPIC])
    assert found["slice", "n"].rows()[1:] == [("topic has a b", 2), ("topic has é", 1)]


@pytest.mark.parametrize(
    ("cells", "error", "message"),
    [(['["a", "b"'], ValueError, "cannot be read"), ([[0.5]], TypeError, "List of text")],
)
def test_what_is_no_list_of_tags_is_refused(cells, error, message):
    with pytest.raises(error, match=message):
        binm.evaluate(pl.DataFrame({"p": 0.5, "y": 1, "topic": cells}), "p", "y", slices=[TOPIC])


@pytest.mark.parametrize("engine", [{}, {"memory_limit": "64MB"}])
def test_a_column_without_any_tag_makes_no_slice(engine):
    frame = FRAME.with_columns(pl.col("topic").list.head(0))
    found = binm.evaluate(frame, "p", "y", metrics=["roc_auc"], slices=[TOPIC], **engine)
    assert found["slice"].to_list() == ["overall"]
    with pytest.raises(ValueError, match="no row has a tag"):
        binm.gaps(frame, "p", "y", metrics=["roc_auc"], slices=[TOPIC], **engine)


def test_tags_that_look_like_a_list_get_a_warning():
    frame = pl.DataFrame({"p": 0.5, "y": 1, "topic": ["a", "b", "a, b"]})
    with pytest.warns(UserWarning, match="'a, b' as one tag"):
        binm.evaluate(frame, "p", "y", metrics=["brier"], slices=[TOPIC])


def test_a_bare_list_is_sliced_by_whole_lists_with_a_warning():
    with pytest.warns(UserWarning, match=r"binm\.tags\('topic'\)"):
        found = binm.evaluate(FRAME, "p", "y", metrics=["brier"], slices=["topic"])
    assert found.height == 1 + FRAME["topic"].n_unique()
