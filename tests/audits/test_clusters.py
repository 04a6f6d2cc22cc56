"""Clustered errors against independent calculations, and what `cluster_by` changes in an audit."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import stats

import polars_binmetrics as binm
from benchmarks import cluster_error_rates as simulation
from tests.audits.samples import EVERY_METRIC, UNTESTED, WEIGHTINGS, predictions

FIVE = ["roc_auc", "recall", "log_loss", "mcc", "average_precision"]
OLD = binm.score("old")


def users(clusters=150, spread=0.0, seed=0, gain=0.0):
    return simulation.clustered(np.random.default_rng(seed), clusters, spread, gain)


def balanced(clusters=40):
    """Every cluster has four rows of each class, so that all small-sample corrections agree."""
    frame = users(600).filter(pl.int_range(pl.len()).over("user", "y") < 4)
    full = frame.filter(pl.len().over("user") == 8)
    return full.filter(pl.col("user").rank("dense") <= clusters)


def obuchowski_covariance(frame, first, second):
    """Return the covariance of two scores' AUCs, term by term as in Obuchowski (1997)."""
    user, y = frame["user"].to_numpy(), frame["y"].to_numpy()
    ids = np.unique(user)
    m, n = (np.array([np.sum(rows & (user == i)) for i in ids]) for rows in (y, ~y))

    def components(name):
        score = frame[name].to_numpy()
        wins = (np.sign(score[y][:, None] - score[~y]) + 1) / 2
        v10 = np.array([wins[user[y] == i].sum() / n.sum() for i in ids])
        v01 = np.array([wins[:, user[~y] == i].sum() / m.sum() for i in ids])
        return v10 - m * wins.mean(), v01 - n * wins.mean()

    (a10, a01), (b10, b01) = components(first), components(second)
    i10, i01, i = np.sum(m > 0), np.sum(n > 0), len(ids)
    s10 = i10 / (i10 - 1) / m.sum() * np.sum(a10 * b10)
    s01 = i01 / (i01 - 1) / n.sum() * np.sum(a01 * b01)
    s11 = i / (i - 1) * (np.sum(a10 * b01) + np.sum(b10 * a01))
    return s10 / m.sum() + s01 / n.sum() + s11 / m.sum() / n.sum()


def clustered_fit(frame, outcome, *terms, weights=1.0):
    design = np.column_stack([np.ones(frame.height), *terms])
    model = sm.WLS(frame.select(outcome).to_series().cast(pl.Float64).to_numpy(), design, weights)
    return model.fit(cov_type="cluster", cov_kwds={"groups": frame["user"].to_numpy()})


LOSS = -pl.when("y").then("old").otherwise(1 - pl.col("old")).log()


@pytest.mark.parametrize(("frame", "tolerance"), [(balanced(), 1e-9), (users(120, 0.6), 0.02)])
def test_auc_errors_are_obuchowskis(frame, tolerance):
    old, new, both = (
        obuchowski_covariance(frame, *p) for p in (("old", "old"), ("new", "new"), ("old", "new"))
    )
    found = frame.select(
        auc=OLD.ci("y", cluster_by="user"),
        gini=OLD.ci("y", "gini", cluster_by="user"),
        paired=OLD.compare_auc("y", baseline="new", cluster_by="user"),
    )
    right = np.sqrt([old, 4 * old, old + new - 2 * both])
    assert [column.item()["se"] for column in found] == pytest.approx(right, rel=tolerance)


@pytest.mark.parametrize(("frame", "tolerance"), [(balanced(), 1e-9), (users(300, 0.6), 0.01)])
def test_errors_of_means_are_statsmodels(frame, tolerance):
    loss, recall = (
        frame.select(OLD.ci("y", m, cluster_by="user")).item() for m in ("log_loss", "recall")
    )
    fit = clustered_fit(frame, LOSS)
    assert loss["se"] == pytest.approx(fit.bse[0], rel=tolerance)
    hits = clustered_fit(frame.filter("y"), pl.col("old") >= 0.5)
    assert recall["se"] == pytest.approx(hits.bse[0], rel=tolerance)
    if tolerance < 1e-6:
        margin = stats.t.ppf(0.975, frame["user"].n_unique() - 1) * fit.bse[0]
        assert loss["ci_high"] - loss["value"] == pytest.approx(margin)


@pytest.mark.parametrize("kind", ["frequency", "sampling"])
def test_copies_stay_in_their_cluster(kind):
    frame = users(300, 0.5).with_columns(w=pl.int_range(pl.len()) % 3 + 1)
    copied = frame[np.repeat(np.arange(frame.height), frame["w"])]
    for metric in FIVE[:3]:
        found = frame.select(OLD.ci("y", metric, cluster_by="user", weight="w", weight_kind=kind))
        right = copied.select(OLD.ci("y", metric, cluster_by="user"))
        assert found.item()["se"] == pytest.approx(right.item()["se"])
    fit = clustered_fit(frame, LOSS, weights=frame["w"].to_numpy())
    assert found.item()["se"] == pytest.approx(fit.bse[0], rel=0.01)


@pytest.mark.parametrize("column", ["nested", "crossed"])
@pytest.mark.parametrize("reference", [False, True])
def test_a_gaps_error_allows_for_clusters_on_both_sides(column, reference):
    frame = users(600).with_columns(pl.col(column) % 3)
    against = {column: 1} if reference else None
    options = {"metrics": ["log_loss"], "cluster_by": "user", "reference": against}
    found = binm.gaps(frame, "old", "y", slices=[column], **options).row(0, named=True)
    rows = frame.filter(pl.col(column) < 2) if reference else frame
    fit = clustered_fit(rows, LOSS, (rows[column] == 0).to_numpy())
    assert found["difference"] == pytest.approx(fit.params[1])
    assert (found["ci_high"] - found["ci_low"]) / 2 == pytest.approx(1.97 * fit.bse[1], rel=0.07)


def widths(result):
    return (result["ci_high"] - result["ci_low"]).to_numpy()


@pytest.mark.parametrize("weighting", [{}, WEIGHTINGS[2]])
@pytest.mark.parametrize(
    ("audit", "options"),
    [(binm.evaluate, {"confidence": 0.95}), (binm.gaps, {}), (binm.compare, {"baseline": "old"})],
)
def test_one_row_in_each_cluster_changes_little(audit, options, weighting):
    frame = predictions(3000).with_row_index()
    shared = {"metrics": FIVE, "slices": ["g"], "resamples": 600, **options, **weighting}
    plain, clustered = (audit(frame, "new", "y", cluster_by=c, **shared) for c in (None, "index"))
    assert clustered["value"].equals(plain["value"])
    assert clustered["n_clusters"].equals(clustered["n"])
    assert widths(clustered) == pytest.approx(widths(plain), rel=0.12)


@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_every_metric_with_an_interval_gets_a_wider_one_from_repeated_rows(weighting):
    once = predictions(500).with_row_index()
    frame = pl.concat([once] * 9)
    metrics = [m for m in EVERY_METRIC if m._entry.name not in ("group_auc", "recall_at_top")]
    # Copies turn a curve into a staircase, on which an operating point's plain interval jumps.
    metrics = [m for m in metrics if m._entry.inference != "operating point"]
    shared = {"metrics": metrics, "slices": ["h"], "resamples": 150, **weighting}
    for audit, options in (
        (binm.evaluate, {"confidence": 0.95}),
        (binm.gaps, {}),
        (binm.compare, {"baseline": "old"}),
    ):
        plain, clustered = (
            audit(frame, "new", "y", cluster_by=c, **shared, **options).filter(
                ~pl.col("metric").is_in([*UNTESTED, "prevalence"])
            )
            for c in (None, "index")
        )
        assert (widths(clustered) > 2 * widths(plain)).all()


def test_too_small_counts_clusters_on_both_sides():
    frame = users(60).with_columns(
        part=pl.when(pl.col("user") < 4).then(pl.int_range(pl.len()) % 5).otherwise(9)
    )
    found = binm.gaps(frame, "old", "y", slices=["part"], metrics=["log_loss"], cluster_by="user")
    assert found["n"].min() >= 10
    # The five small slices are the rest of the large one, and share their four users.
    assert found.select("n_clusters", "too_small").rows() == [(4, True)] * 5 + [(56, False)]
    assert set(found["verdict"]) == {"too small"}


def test_clusters_of_one_class_and_a_lone_cluster():
    frame = users(80).filter(pl.col("y") == (pl.col("user") % 2 == 0))
    found = frame.select(OLD.ci("y", cluster_by="user")).item()
    assert found["se"] ** 2 == pytest.approx(obuchowski_covariance(frame, "old", "old"), rel=0.04)
    alone = binm.evaluate(frame, "old", "y", metrics=FIVE, confidence=0.95, cluster_by=pl.lit(1))
    assert alone["value"].null_count() == 0
    assert alone["ci_low"].null_count() == len(FIVE)


def test_an_expression_and_an_audit_agree_whatever_the_ids_and_row_order():
    frame = users(100, 1.0)
    ids = pl.format("user {}", "user")
    audited = binm.evaluate(
        frame, "old", "y", metrics=FIVE[:3], slices=["crossed"], confidence=0.95, cluster_by=ids
    )
    grouped = (
        frame.reverse().group_by("crossed").agg(OLD.ci("y", m, cluster_by="user") for m in FIVE[:3])
    )
    lows = (
        grouped.sort("crossed").drop("crossed").select(pl.all().struct.field("ci_low").name.keep())
    )
    assert audited["ci_low"][3:].to_numpy() == pytest.approx(lows.to_numpy().ravel())


def test_a_null_id_is_refused_with_a_remedy_that_works():
    frame = users(30).with_columns(pl.when(pl.col("user") > 0).then("user"))
    for call in (
        lambda ids: frame.select(OLD.ci("y", cluster_by=ids)),
        lambda ids: binm.evaluate(frame, "old", "y", confidence=0.95, cluster_by=ids),
    ):
        with pytest.raises(pl.exceptions.InvalidOperationError, match="'user' has null") as raised:
            call("user")
        remedy = str(raised.value).splitlines()[0].partition("cluster_by=")[2]
        found = call(eval(remedy))
    assert set(found["n_clusters"]) == {29 + frame["user"].null_count()}


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"cluster_by": "user"}, "cluster_by"),
        ({"metrics": [binm.metric("group_auc", by="u")]}, "group_auc"),
    ],
)
def test_partitions_are_refused_by_name_before_a_read(options, named):
    with pytest.raises(ValueError, match=f"{named} need.*cannot run in pieces"):
        binm.evaluate("none.parquet", "old", "y", memory_limit="1GB", **options)


def test_group_auc_finds_a_real_gain_and_a_weak_slice():
    frame = users(400, gain=0.4)
    wanted = [binm.metric("group_auc", by="user")]
    assert (
        binm.compare(frame, "new", "y", baseline="old", metrics=wanted)["verdict"].item()
        == "better"
    )
    blind = frame.with_columns(
        pl.when(pl.col("nested") == 3)
        .then(0.5 + pl.col("crossed") / 9)
        .otherwise("old")
        .alias("old")
    )
    found = binm.worst_slices(blind, "old", "y", features=["nested"], metrics=wanted)
    assert found["slice"].to_list() == ["nested=3"]


def test_a_nan_id_is_refused():
    frame = users(30).with_columns(pl.when(pl.col("user") > 5).then("user").otherwise(np.nan))
    with pytest.raises(pl.exceptions.InvalidOperationError, match="groups contain NaN"):
        frame.select(OLD.ci("y", cluster_by="user"))


def test_clusters_may_hold_groups_but_not_split_them():
    frame, gauc = users(40), binm.metric("group_auc", by="user")
    assert frame.select(OLD.ci("y", gauc, cluster_by=pl.col("user") // 2)).item()["se"] > 0
    for call in (
        lambda: frame.select(OLD.ci("y", gauc, cluster_by="crossed")),
        lambda: binm.gaps(frame, "old", "y", slices="nested", metrics=[gauc], cluster_by="crossed"),
    ):
        with pytest.raises(pl.exceptions.InvalidOperationError, match="in several clusters"):
            call()


def test_a_paired_t_test_is_that_of_the_clusters_means():
    frame, gauc = balanced(10), binm.metric("group_auc", by="user")
    for metric, name in ((gauc, "roc_auc"), ("log_loss", "log_loss")):
        each = frame.group_by("user").agg(getattr(pl.col("new", "old").binm, name)("y"))
        expected = stats.ttest_rel(each[f"new_{name}"], each[f"old_{name}"])
        found = binm.compare(frame, "new", "y", baseline="old", metrics=[metric], cluster_by="user")
        assert found.select("ci_low", "ci_high", "p_value").row(0) == pytest.approx(
            (*expected.confidence_interval(), expected.pvalue)
        )


@pytest.mark.parametrize("metric", ["precision", "positive_likelihood_ratio", "mcc"])
def test_rows_selected_in_one_cluster_give_no_test(metric):
    frame = balanced().with_columns(new=pl.when(pl.col("user") == pl.min("user")).then(0.9))
    frame = frame.fill_null(0.1)
    with pytest.warns(UserWarning, match="no slice could be tested"):
        found = binm.compare(frame, "new", "y", baseline="old", metrics=[metric], cluster_by="user")
    assert found["difference"].is_not_null().all()
    assert found["p_value"].is_null().all()


def test_one_heavy_cluster_of_independent_rows_widens_a_bootstrap_little():
    frame = predictions(10_000).with_columns(user=(pl.row_index() // 5).clip(100))
    widths = [
        binm.evaluate(frame, "old", "y", metrics=["f1"], confidence=0.95, cluster_by=ids)
        .select(pl.col("ci_high") - pl.col("ci_low"))
        .item()
        for ids in ("user", None)
    ]
    assert widths[0] == pytest.approx(widths[1], rel=0.25)


def test_the_report_names_every_column_of_a_computed_id(tmp_path):
    page = tmp_path / "report.html"
    binm.report(users(6), "old", "y", cluster_by=pl.struct("nested", "user")).save(page)
    text = " ".join(page.read_text(encoding="utf-8").split())
    assert "an id computed from <b>nested</b>, <b>user</b> are taken" in text
    assert "too few clusters of one class" in text


def test_simulated_coverage_and_false_alarms():
    assert simulation.coverage(40, 1.0, 300) == pytest.approx([0.96] * 4, abs=0.035)
    assert simulation.coverage(40, 1.0, 100, by=None)[0] < 0.7
    assert max(simulation.false_alarms(simulation.AUDITS["gaps"], 100, 1.0, 15)) <= 2 / 15
