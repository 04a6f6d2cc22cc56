"""GAUC against a loop over users, and its interval against the users' own spread."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import polars_binmetrics as binm
from polars_binmetrics._kernel import sweep
from tests.expressions.calls import ENGINES, assert_same, close, first_line, per_partition
from tests.expressions.frames import awkward, repeated, sample

USERS = np.random.default_rng(0).integers(0, 25, 400)
FRAME = awkward(400, groups=5).with_columns(user=USERS)
SCORE = binm.score("score")


def by_user(frame, average, weight=None):
    """Each user's AUC and weight, for the users with both classes."""
    kept = frame.select("score", "y", "user", w=pl.col(weight) if weight else 1.0).drop_nulls()
    return np.array(
        [
            (
                roc_auc_score(rows["y"], rows["score"], sample_weight=rows["w"]),
                {"rows": rows["w"].sum(), "positives": rows["w"].dot(rows["y"]), "equal": 1}[
                    average
                ],
            )
            for rows in kept.filter(pl.col("w") > 0).partition_by("user")
            if rows["y"].n_unique() == 2
        ]
    ).T


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("average", ["rows", "positives", "equal"])
def test_it_is_the_weighted_mean_of_the_users_aucs(monkeypatch, average, weight):
    monkeypatch.setattr(sweep, "BLOCK_ROWS", 7)
    aucs, weights = by_user(FRAME, average, weight)
    found = FRAME.select(SCORE.group_auc("y", by="user", average=average, weight=weight))
    assert found.to_dicts() == [close({"score_group_auc": np.average(aucs, weights=weights)})]


@pytest.mark.parametrize("engine", ENGINES)
def test_inside_groups_windows_and_metrics(engine):
    wanted = ["mcc", "roc_auc", binm.metric("group_auc", by="user")]
    exprs = [SCORE.group_auc("y", by="user", weight="w"), SCORE.metrics("y", wanted)]
    right = per_partition(FRAME, exprs)
    assert_same(FRAME.lazy().group_by("g").agg(exprs).sort("g").collect(engine=engine), right)
    windowed = FRAME.lazy().select("g", *(expr.over("g") for expr in exprs)).unique("g").sort("g")
    assert_same(windowed.collect(engine=engine), right)
    assert right["score_group_auc"].is_null().to_list() == [True, True, True, False, False]


@pytest.mark.parametrize(
    "ids",
    [
        pl.col("user").cast(pl.String),
        pl.col("user").cast(pl.String).cast(pl.Categorical),
        pl.col("user").cast(pl.UInt64) + (2**64 - 30),
        pl.col("user") * 2**55 - 2**59,
        (pl.col("user") * 10 - 125).cast(pl.Int8),
        pl.col("user").cast(pl.Int128) * 2**62,
        pl.col("user") / 7,
        pl.struct(a=pl.col("user") // 5, b=(pl.col("user") % 5).cast(pl.String)),
    ],
    ids=str,
)
def test_ids_of_any_dtype(ids):
    found, right = (FRAME.select(SCORE.group_auc("y", by=by)) for by in (ids, "user"))
    assert_same(found, right)


def test_a_weight_is_that_many_copies_and_close_scores_are_no_ties():
    near = pl.when(pl.col("g") == 0).then(np.inf).otherwise(1 + pl.col("score") * 16 * 2.0**-52)
    frame = sample(400).with_columns(near.alias("score"), user=USERS)
    aucs, weights = by_user(frame.with_columns(pl.col("score").rank("dense")), "rows", "w")
    for rows, weight in ((frame, "w"), (repeated(frame), None)):
        found = rows.select(SCORE.group_auc("y", by="user", weight=weight)).item()
        assert found == close(np.average(aucs, weights=weights))


def test_a_null_id_is_refused():
    rows = FRAME.with_columns(pl.when(pl.col("user") > 0).then("user"))
    line = first_line(lambda: rows.select(SCORE.group_auc("y", by="user")))
    assert line.startswith("binm: by 'user' has null ids")


def test_its_error_is_that_of_a_mean_of_users():
    aucs, _ = by_user(FRAME, "equal")
    wanted = binm.metric("group_auc", by="user", average="equal")
    found = FRAME.select(SCORE.ci("y", wanted)).item()
    assert found["se"] == close(aucs.std(ddof=1) / np.sqrt(len(aucs)))
    audited = binm.evaluate(FRAME, "score", "y", metrics=[wanted], confidence=0.95)
    assert audited.select("ci_low", "ci_high").row(0) == close((found["ci_low"], found["ci_high"]))
