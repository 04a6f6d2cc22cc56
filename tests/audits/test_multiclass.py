"""A multiclass score is audited as each class against the rest, and as all classes together."""

import json
from functools import partial

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn import metrics as sk

import polars_binmetrics as binm
from benchmarks import multiclass_error_rates as simulation
from tests.presentation import pages

NAMES = ["cat", "dog", "fox"]
FRAME = simulation.classified(np.random.default_rng(0), 1200, simulation.EVEN, 3).with_columns(
    pl.col("p", "a", "b").arr.to_struct(NAMES),
    pet=pl.col("y").replace_strict(range(3), NAMES),
    w=pl.row_index() % 3 + 1,
)
IS_WHOLE = pl.col("class").is_null()
METRICS = ["roc_auc", "recall", "log_loss"]
AUDITS = {
    "evaluate": partial(binm.evaluate, metrics=[*METRICS, "mcc"], confidence=0.9),
    "gaps": partial(binm.gaps, metrics=METRICS),
    "compare": partial(binm.compare, metrics=METRICS),
    "calibration": partial(binm.calibration, metrics=["observed_expected_ratio"], bands=[0.5]),
    "monitor": partial(binm.monitor, time="week", every=3, reference=(0, 6)),
}


def run(name, frame=FRAME, of=pl.col, label="pet", **options):
    baseline = {"baseline": of("b")} if name == "compare" else {}
    return AUDITS[name](frame, of("a"), label, slices=["g"], **baseline, **options)


@pytest.mark.parametrize("name", AUDITS)
def test_a_class_is_a_binary_model_whose_tests_are_adjusted_with_the_others(name):
    found = run(name)
    alone = run(name, of=lambda s: pl.col(s).struct["dog"].alias(s), label=pl.col("pet") == "dog")
    assert found.columns.index("class") == found.columns.index("model") + 1
    own, adjusted = found.filter(pl.col("class") == "dog"), ["class", "p_adjusted", "verdict"]
    assert_frame_equal(own.drop(adjusted, strict=False), alone.drop(adjusted, strict=False))
    if name != "evaluate":
        p = pl.col("p_value")
        least = (p.min() * p.count()).clip(upper_bound=1)
        families = found.group_by("metric").agg(found=pl.min("p_adjusted"), holm=least)
        assert families["found"].to_list() == pytest.approx(families["holm"].to_list())


@pytest.mark.parametrize("name", AUDITS)
def test_the_same_on_every_engine(name, tmp_path, client):
    FRAME.write_parquet(path := tmp_path / "rows.parquet")
    for engine in [{"memory_limit": "64MB"}, *[{"client": client}] * (name == "evaluate")]:
        assert_frame_equal(run(name, path, **engine), run(name))


def test_frequency_weights_are_copies():
    copies = FRAME[np.arange(FRAME.height).repeat(FRAME["w"].to_numpy())]
    for name in ("gaps", "compare"):
        assert_frame_equal(run(name, weight="w", weight_kind="frequency"), run(name, copies))


def test_the_values_of_yardstick_on_each_fold(reference_data):
    due = json.loads((reference_data / "reference.json").read_text())["hpc_cv_yardstick"]
    frame, score = reference_data / "hpc_cv.csv", pl.struct("VF", "F", "M", "L")
    found = binm.evaluate(frame, score, "obs", slices=["Resample"]).filter(IS_WHOLE)
    for name, values in {"overall": due["overall"], **due["by_resample"]}.items():
        own = dict(found.filter(pl.col("slice").str.ends_with(name))["metric", "value"].rows())
        assert own["multiclass_accuracy"] == pytest.approx(values["accuracy"], rel=1e-12)
        assert own["multiclass_log_loss"] == pytest.approx(values["mn_log_loss"], rel=1e-9)
        assert own["brier"] * 4 / 2 == pytest.approx(values["brier_class"], rel=1e-9)


def test_the_values_of_scikit_learn_on_diamonds(reference_data):
    frame = pl.read_parquet(reference_data / "predictions" / "diamonds_multiclass.parquet")
    cuts = sorted(frame["cut"].unique())
    y, p = frame["cut"].to_numpy(), frame[cuts].cast(pl.Float64).to_numpy()
    found = binm.evaluate(frame, pl.struct(cuts), "cut")
    whole = dict(found.filter(IS_WHOLE)["metric", "value"].rows())
    indicators = y[:, None] == np.array(cuts)
    assert whole["roc_auc"] == pytest.approx(sk.roc_auc_score(indicators, p))
    assert whole["average_precision"] == pytest.approx(sk.average_precision_score(indicators, p))
    assert whole["recall"] == pytest.approx(sk.recall_score(indicators, p >= 0.5, average="macro"))
    assert whole["multiclass_accuracy"] == sk.accuracy_score(y, np.take(cuts, p.argmax(axis=1)))
    each = found.filter(~IS_WHOLE, metric="roc_auc")["value"].to_numpy()
    assert each == pytest.approx(sk.roc_auc_score(indicators, p, average=None))


def test_every_layout_gives_the_same():
    values = pl.concat_list(pl.col("a").struct.unnest()).alias("a")
    expected = binm.evaluate(FRAME, "a", "pet")
    for score in (values, values.list.to_array(3)):
        assert_frame_equal(binm.evaluate(FRAME, score, "pet", classes=NAMES), expected)
        by_position = binm.evaluate(FRAME, score, "y")
        assert_frame_equal(by_position.drop("class"), expected.drop("class"))
        assert by_position["class"].unique(maintain_order=True).to_list() == ["0", "1", "2", None]
    backwards = pl.struct(pl.col("a").struct.field(NAMES[::-1])).alias("b")
    both = binm.evaluate(FRAME, ["a", backwards], "pet")
    assert_frame_equal(both.filter(model="b").drop("model"), expected.drop("model"))


@pytest.mark.parametrize("dtype", [pl.Int64, pl.Float64])
@pytest.mark.parametrize("classes", [[0, 1, 2], ["0", "1", "2"]])
def test_whole_numbers_as_the_labels_of_a_text_file(classes, dtype, tmp_path):
    rows = FRAME.select(pl.col("a").struct.unnest(), pl.col("y").cast(dtype))
    rows.write_csv(path := tmp_path / "rows.csv")
    found = binm.evaluate(path, pl.struct(NAMES).alias("a"), "y", classes=classes)
    assert_frame_equal(found, binm.evaluate(FRAME, "a", "y", classes=range(3)))


def test_ties_and_nulls_count_as_in_the_expressions():
    scores = [[0.5, 0.5], [0.5, 0.5], [0.5, 0.5], [0.2, None], None, [0.1, 0.9]]
    frame = pl.DataFrame({"p": scores, "y": [0, 0, 1, 0, 1, None]})
    found = binm.evaluate(frame, "p", "y", metrics=["multiclass_accuracy"])
    assert found["class", "n", "n_positive", "n_missing"].rows() == [(None, 3, None, 3)]
    assert found["value"][0] == frame.select(pl.col("p").binm.multiclass_accuracy("y")).item()


def test_a_class_without_rows_in_a_slice_is_too_small_there():
    frame = FRAME.filter((pl.col("g") != 0) | (pl.col("pet") != "fox"))
    found = binm.gaps(frame, "p", "pet", slices=["g"]).filter(slice="g=0")
    is_small = pl.col("class").ne_missing("cat") & pl.col("class").ne_missing("dog")
    is_small &= ~pl.col("metric").str.starts_with("multiclass")
    assert found.select(pl.col("too_small") == is_small).to_series().all()
    assert set(found.filter("too_small")["verdict"]) == {"too small"}
    macro = found.filter(IS_WHOLE, metric="roc_auc")
    expected = frame.filter(g=0).select(pl.col("p").binm.one_vs_rest("pet", average="macro")).item()
    assert macro["value", "ci_low"].row(0) == (pytest.approx(expected), None)


def test_two_classes_share_all_of_their_error():
    frame = simulation.classified(np.random.default_rng(1), 2000, simulation.TWO)
    found = binm.evaluate(frame, "p", "y", metrics=["roc_auc", "log_loss"], confidence=0.95)
    bounds = found["value", "ci_low", "ci_high"].to_numpy().reshape(3, 2, 3)
    assert bounds[2] == pytest.approx(bounds[0], rel=1e-6)


@pytest.mark.parametrize("metric", ["roc_auc", "mcc"])
def test_macro_intervals_have_the_spread_of_the_values(metric):
    frame = simulation.classified(np.random.default_rng(2), 200, simulation.EVEN, 160)
    options = {"metrics": [metric], "slices": ["g"], "confidence": 0.95, "resamples": 200}
    macro = binm.evaluate(frame, "p", "y", **options).filter(IS_WHOLE, slice_by="g")
    se = (macro["ci_high"] - macro["ci_low"]).mean() / (2 * 1.96)
    assert se == pytest.approx(macro["value"].std(), rel=0.12)


def test_repeated_rows_are_one_cluster_in_a_macro_average():
    options = {"metrics": ["roc_auc", "brier"], "confidence": 0.95}
    once = binm.evaluate(FRAME, "p", "pet", **options)
    twice = binm.evaluate(pl.concat([FRAME] * 2), "p", "pet", cluster_by="user", **options)
    widths = [(t["ci_high"] - t["ci_low"]).to_numpy() for t in (once, twice)]
    assert widths[1] == pytest.approx(widths[0], rel=0.01)


def swapped(where):
    cat, dog, fox = (pl.col("p").struct[name] for name in NAMES)
    exchanged = pl.struct(cat=fox, dog=dog, fox=cat)
    return FRAME.with_columns(p=pl.when(where).then(exchanged).otherwise("p"))


@pytest.mark.parametrize(
    ("where", "label", "options"),
    [
        (pl.col("g") == 1, "g=1", {"slices": ["g"]}),
        (pl.col("g") == 1, "g=1", {"slices": ["g"], "baseline": "a", "memory_limit": "64MB"}),
        (pl.col("g") >= 0, "overall", {"slices": ["g"]}),
        (pl.col("week") >= 8, "week=[8, inf)", {"features": ["week", "g"]}),
    ],
)
def test_swapped_columns_are_one_fault_that_names_both(where, label, options):
    found = binm.diagnose(swapped(where), "p", "pet", **options)
    assert found["slice"].to_list() == [label]
    pairs = ("cat and fox", "fox and cat")
    assert any(f"the columns of {pair} look swapped" in found["summary"][0] for pair in pairs)


def test_a_fault_of_all_classes_is_one_row_and_true_probabilities_get_none():
    squares = pl.col("p").struct.unnest() ** 2
    frame = FRAME.with_columns(sharp=pl.struct(squares / pl.sum_horizontal(squares)))
    found = binm.diagnose(frame, ["p", "sharp"], "pet", slices=["g"], min_harm=0)
    assert found["model", "slice", "kind"].rows() == [("sharp", "overall", "calibration")]
    assert all(name in found["summary"][0] for name in NAMES)
    assert "swapped" not in found["summary"][0]
    loss = binm.evaluate(frame, ["p", "sharp"], "pet", metrics=["log_loss"]).filter(IS_WHOLE)
    assert found["harm"][0] == pytest.approx(1 - loss["value"][0] / loss["value"][1], rel=0.1)


def test_monitor_reads_scores_that_have_no_label_yet():
    late = pl.col("week") >= 9
    frame = swapped(late).with_columns(
        pet=pl.when(~late).then("pet"), p=pl.when(~late | (pl.col("w") > 1)).then("p")
    )
    options = {"time": "week", "every": 3, "reference": (0, 6)}
    with pytest.warns(UserWarning, match="pending"):
        found = binm.monitor(frame, "p", "pet", metrics=["missing_rate", "roc_auc"], **options)
    newest = found.filter(IS_WHOLE, period=9)
    assert newest["metric", "verdict"].rows() == [("missing_rate", "worse"), ("roc_auc", "pending")]
    unlabelled = binm.monitor(frame.drop_nulls("p"), "p", **options)
    assert unlabelled["class"].unique(maintain_order=True).to_list() == NAMES


@pytest.mark.parametrize("engine", [{}, {"memory_limit": "64MB"}])
@pytest.mark.parametrize(
    ("row", "label"),
    [
        ([0.7, 0.7], 0),
        ([0.5, 0.5], 2),
        ([0.2, 0.3, 0.5], 0),
        ([1.0], 0),
        ([np.nan, 0.5], 0),
        ([2.0, -1.0], 1),
    ],
)
def test_bad_values_get_the_errors_of_the_expressions(row, label, engine):
    frame = pl.DataFrame({"p": [[0.5, 0.5], row], "y": [0, label]})
    with pytest.raises(pl.exceptions.InvalidOperationError) as due:
        frame.select(pl.col("p").binm.multiclass_log_loss("y"))
    with pytest.raises(pl.exceptions.InvalidOperationError) as found:
        binm.evaluate(frame, "p", "y", **engine)
    assert str(due.value).startswith(str(found.value))


def test_rounded_probabilities_are_taken():
    frame = pl.DataFrame({"p": [[0.17] * 6], "y": [0]})
    assert binm.evaluate(frame, "p", "y", metrics=["multiclass_log_loss"]).height == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: binm.evaluate(FRAME, ["p", "w"], "pet"), "other scores are binary"),
        (lambda: binm.evaluate(FRAME, "p", "pet", pos_label="cat"), "drop pos_label"),
        (lambda: binm.evaluate(FRAME, "w", "y", classes=NAMES), "classes is for a multiclass"),
        (lambda: binm.evaluate(FRAME, "p", "pet", classes=["cat", "dog"]), "names 2 classes"),
        (lambda: binm.evaluate(FRAME, "p", "pet", classes=NAMES[::-1]), "in another order"),
        (
            lambda: binm.worst_slices(FRAME, "p", "pet", features=["g"]),
            "take out the positive class",
        ),
        (
            lambda: binm.evaluate(FRAME, "w", pl.col("y") > 0, metrics=["multiclass_accuracy"]),
            "needs a multiclass score",
        ),
        (
            lambda: binm.evaluate(FRAME, ["p", pl.col("a").struct.rename_fields([*"xyz"])], "pet"),
            "has the classes",
        ),
    ],
)
def test_calls_that_cannot_be_meant_are_refused(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_charts_draw_each_class_apart():
    series = {f"a: {name}" for name in NAMES} | {"a, all classes"}
    assert set(binm.plot.forest(run("gaps")).vconcat[0].data["model"]) == series
    drawn = binm.plot.over_time(run("monitor")).vconcat[0].data.values
    assert {row["model"] for row in drawn} == series


def test_the_report_judges_whole_models_and_counts_alike_out_of_core():
    frame = swapped(pl.col("g") == 1).with_columns(topic=pl.concat_list("g", pl.col("w") + 5))
    options = {"baseline": "a", "slices": ["g", binm.tags("topic")], "weight": "w"}
    reports = [
        binm.report(frame, "p", "pet", weight_kind="frequency", **options, **engine)
        for engine in ({}, {"memory_limit": "64MB"})
    ]
    auc = frame.select(pl.col("a").binm.one_vs_rest("pet", average="macro", weight="w")).item()
    verdict = pages.text(reports[0], "verdict")
    assert "a wins overall" in verdict and f"{auc:.3f} AUC" in verdict
    found, in_pieces = (pages.data(report) for report in reports)
    assert found["confusion"] == in_pieces["confusion"]
    at = found["confusion"]["slices"].index(found["table"]["names"].index("topic has 7"))
    rows = frame.filter(w=2)
    predicted = rows["p"].struct.unnest().to_numpy().argmax(axis=1)
    due = 2 * sk.confusion_matrix(rows["y"], predicted)
    assert found["confusion"]["cells"][0][9 * at : 9 * at + 9] == due.ravel().tolist()
