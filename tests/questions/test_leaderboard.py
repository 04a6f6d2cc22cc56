from functools import partial

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from polars.testing import assert_frame_equal
from scipy import stats
from sklearn.metrics import roc_auc_score

import polars_binmetrics as binm

MODELS = cs.starts_with("m")
LONG = {"model": "variable", "row_id": "id"}


def contest(strengths, seed=0, rows=1500):
    random = np.random.default_rng(seed)
    y, ids = random.random(rows) < 0.4, np.arange(rows)
    logits = (s * (y - 0.5) + random.normal(size=rows) for s in strengths)
    scores = {f"m{i}": 1 / (1 + np.exp(-logit)) for i, logit in enumerate(logits)}
    return pl.DataFrame(
        {"id": ids, "y": y, "g": ids % 7, "fold": ids % 5, "w": ids % 3 + 1, **scores}
    )


def long(frame):
    return frame.unpivot(MODELS, index=~MODELS)


def test_a_clear_winner_is_best_and_equals_are_contenders():
    found = binm.leaderboard(contest([1, 1.6, 0.2]), MODELS, "y")
    assert found.columns[8:] == [
        *("rank", "value", "difference", "ci_low", "ci_high", "p_adjusted", "verdict")
    ]
    expected = [(1, "m1", "best"), (2, "m0", "worse"), (3, "m2", "worse")]
    assert found.select("rank", "model", "verdict").rows() == expected
    twins = binm.leaderboard(contest([1, 0.2]).with_columns(m2="m0"), MODELS, "y")
    expected = [(1, "contender"), (1, "contender"), (3, "worse")]
    assert twins.select("rank", "verdict").rows() == expected


@pytest.mark.parametrize(
    "options",
    [
        {"metrics": "roc_auc"},
        {"metrics": "gini", "weight": "w", "weight_kind": "sampling"},
        {"metrics": "roc_auc", "cluster_by": pl.col("id") // 3},
        {"metrics": "log_loss"},
        {"metrics": "accuracy", "threshold": {"m1": 0.6}},
    ],
)
def test_each_slice_is_compare_against_its_leader_on_the_shared_rows(options):
    frame = contest([1, 1.1, 0.9]).with_columns(m2=pl.when(pl.col("id") > 40).then("m2"))
    frame = frame.with_columns(pl.col("m1").round(1).clip(0.05, 0.95))
    found = binm.leaderboard(frame, MODELS, "y", slices=["g"], **options)
    leaders = found.group_by("slice", maintain_order=True).first()
    assert leaders["model"].n_unique() > 1 and found["n_missing"][0] == 41
    for (leader,), led in leaders.group_by("model"):
        pairs = binm.compare(
            frame.drop_nulls(), MODELS, "y", baseline=leader, slices=["g"], **options
        )
        expected = pairs.with_columns(p_adjusted=(pl.col("p_value") * 3 * 8).clip(0, 1))
        columns = ["slice", "model", "value", "difference", "ci_low", "ci_high", "p_adjusted"]
        ours, theirs = (
            rows.join(led, on="slice", how="semi").filter(pl.col("model") != leader)[columns]
            for rows in (found, expected)
        )
        assert_frame_equal(ours, theirs, check_row_order=False)
        assert (ours["difference"] * (-1 if options["metrics"] == "log_loss" else 1) <= 0).all()


def test_slices_of_several_blocks_agree_with_compare():
    frame = contest([1, 0.99, 0.98], rows=150_000).with_columns(pl.col("m2").round(2), m3="m0")
    options = {"slices": [pl.col("g").clip(0, 2)], "metrics": "roc_auc"}
    found = binm.leaderboard(frame, MODELS, "y", **options)
    columns = ["model", "difference", "ci_low", "ci_high"]
    board = found.filter(slice="g=2")
    pairs = binm.compare(frame, MODELS, "y", baseline=board["model"][0], **options)
    assert_frame_equal(board[1:][columns].sort("model"), pairs.filter(slice="g=2")[columns])


def test_a_bootstrapped_metric():
    frame, options = contest([0.2, 1.5]), {"metric": "average_precision", "resamples": 50}
    found = binm.leaderboard(frame, MODELS, "y", slices=[pl.col("g") > 3], **options)
    assert found.select("model", "verdict").rows() == [("m1", "best"), ("m0", "worse")] * 3


def test_few_boards_of_equal_models_hold_a_verdict():
    boards = (binm.leaderboard(contest([1] * 12, seed, 500), MODELS, "y") for seed in range(20))
    assert sum("worse" in board["verdict"] for board in boards) <= 2


def test_small_slices_have_no_verdict():
    frame = contest([0.1, 3]).with_columns(g=pl.col("id").clip(0, 1))
    small = binm.leaderboard(frame, MODELS, "y", slices=["g"]).filter(slice="g=0")
    assert small.select("rank", "p_adjusted", "verdict").rows() == [(None, None, "too small")] * 2
    unscored = binm.leaderboard(frame.with_columns(m1=None), MODELS, "y")
    assert unscored.select("n", "verdict").rows() == [(0, "too small")] * 2


@pytest.mark.parametrize(
    "options",
    [{}, {"fold": "fold"}, {"metric": "f1", "threshold": {"m1": 0.7}, "resamples": 20}],
)
def test_a_long_table_is_the_wide_one(options):
    frame = contest([1, 1.2, 0.5]).with_columns(m2=pl.when(pl.col("id") > 40).then("m2"))
    rows = long(frame).drop_nulls().sample(fraction=1.0, shuffle=True, seed=0)
    found = binm.leaderboard(rows, "value", "y", slices=["g"], **LONG, **options)
    assert_frame_equal(found, binm.leaderboard(frame, MODELS, "y", slices=["g"], **options))


def test_folds_have_nadeau_and_bengios_test():
    frame = contest([1.5, 0.5, 1])
    found = binm.leaderboard(frame, MODELS, "y", fold="fold").row(2, named=True)
    ahead, behind = (
        np.array([roc_auc_score(part["y"], part[model]) for part in frame.partition_by("fold")])
        for model in ("m0", "m1")
    )
    gap = behind - ahead
    se = np.sqrt(gap.var(ddof=1) * (1 / 5 + 1 / 4))
    assert found["value"] == pytest.approx(behind.mean())
    assert found["p_adjusted"] == pytest.approx(3 * 2 * stats.t.cdf(gap.mean() / se, 4))
    assert found["ci_high"] == pytest.approx(gap.mean() + stats.t.ppf(0.975, 4) * se)


def repeated(frame, rounds=4):
    return pl.concat(
        frame.with_columns(MODELS.shuffle(r).over("y"), round=r, fold=pl.col("id").shuffle(r) % 5)
        for r in range(rounds)
    )


def test_repeated_folds_use_the_true_ratio_of_test_to_training_rows():
    frame, fold = repeated(contest([1.2, 1], rows=500)), pl.struct("round", "fold")
    gap = np.array(
        [
            roc_auc_score(part["y"], part["m0"]) - roc_auc_score(part["y"], part["m1"])
            for part in frame.partition_by("round", "fold")
        ]
    )
    se = np.sqrt(gap.var(ddof=1) * (1 / 20 + 100 / 400))
    found = binm.leaderboard(frame, MODELS, "y", fold=fold, row_id="id")
    assert found["p_adjusted"][1] == pytest.approx(2 * stats.t.sf(abs(gap.mean()) / se, 19))
    assert_frame_equal(binm.leaderboard(long(frame), "value", "y", fold=fold, **LONG), found)
    with pytest.warns(UserWarning, match="500 ids of cluster_by 'id' are in more than one fold"):
        binm.leaderboard(frame, MODELS, "y", fold=fold, cluster_by="id")
    by_round = {"model": LONG["model"], "row_id": pl.struct("round", "id"), "cluster_by": "id"}
    with pytest.warns(UserWarning, match="more than one fold.*the same row_id in every round"):
        binm.leaderboard(long(frame), "value", "y", fold=fold, **by_round)
    for column, message in (("fold", "more than once"), ("round", "no cases to train on")):
        with pytest.raises(ValueError, match=message):
            binm.leaderboard(frame, MODELS, "y", fold=column, row_id="id")


def test_ids_change_nothing_in_one_round_of_folds():
    board = partial(binm.leaderboard, contest([1, 1.2], rows=300), MODELS, "y", fold="fold")
    assert_frame_equal(board(row_id="id"), board())


def test_few_repeated_cross_validations_of_equal_models_have_a_winner():
    winners = 0
    for seed in range(25):
        frame = contest([1, 1], seed, 200)
        splits = (pl.col("id").shuffle(r) % 5 + 5 * r for r in range(10))
        rounds = pl.concat(frame.with_columns(fold=split) for split in splits)
        board = binm.leaderboard(rounds, MODELS, "y", fold="fold", row_id="id")
        winners += "best" in board["verdict"]
    assert winners <= 3


def test_a_row_id_that_pairs_few_rows_is_named():
    ids = pl.when(pl.col("id") < 30).then("id").otherwise(pl.row_index() + 1000)
    rows = long(contest([1, 1], rows=100)).with_columns(id=ids)
    with pytest.warns(UserWarning, match="row_id 'id' pairs only 30 of 170 cases"):
        binm.leaderboard(rows, "value", "y", **LONG)


def changed(column, value):
    return lambda rows: rows.with_columns(
        pl.when(pl.row_index() == 3).then(value).otherwise(column).alias(column)
    )


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (changed("id", 4), LONG, "model 'm0' has row_id 4 more than once"),
        (changed("y", ~pl.col("y")), LONG, "disagree on label 'y' for row_id 3"),
        (changed("g", 99), {**LONG, "slices": ["g"]}, "disagree on 'g'"),
        (changed("id", None), LONG, "row_id 'id' has nulls"),
        (changed("fold", 4), {**LONG, "fold": "fold"}, "disagree on 'fold' for row_id 3"),
        (None, {**LONG, "row_id": pl.row_index("number")}, "row_id 'number' pairs no rows"),
        (None, {"model": "variable"}, "needs both model and row_id"),
        (None, {}, "two models or more"),
        (None, {**LONG, "memory_limit": "1GB"}, "cannot run in pieces"),
        (None, {**LONG, "metric": "selection_rate"}, "no better direction"),
        (None, {**LONG, "metric": "ece"}, "cannot be tested"),
        (None, {**LONG, "threshold": {"m7": 0.5}}, "threshold names 'm7'"),
        (None, {**LONG, "fold": pl.col("fold") * 0}, "only one value"),
        (None, {**LONG, "fold": pl.col("fold").replace(0, None)}, "fold 'fold' has nulls"),
    ],
)
def test_bad_input(change, options, message):
    rows = long(contest([1, 1], rows=100))
    with pytest.raises((ValueError, pl.exceptions.InvalidOperationError), match=message):
        binm.leaderboard(change(rows) if change else rows, "value", "y", **options)
