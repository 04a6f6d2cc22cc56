"""What Keras, pROC, yardstick and scikit-learn themselves computed on public data sets."""

import json
from pathlib import Path

import polars as pl
import pytest

import polars_binmetrics as binm
from tests.expressions.calls import close, first_line, row

SCORE = binm.score("score")
WEIGHTINGS = pytest.mark.parametrize(("block", "weight"), [("unweighted", None), ("weighted", "w")])


@pytest.fixture(scope="module")
def reference(reference_data):
    return json.loads((reference_data / "reference.json").read_text())


@pytest.fixture(scope="module")
def two_class(reference_data):
    return pl.read_csv(reference_data / "two_class_example.csv").with_columns(
        score="Class1", y=pl.col("truth") == "Class1", w=1 + pl.int_range(pl.len()) % 3
    )


@pytest.fixture(scope="module")
def asah(reference_data):
    return pl.read_csv(reference_data / "asah.csv").with_columns(y=pl.col("outcome") == "Poor")


@pytest.fixture(scope="module")
def games(reference_data):
    return pl.read_csv(reference_data / "nfl_elo.csv", schema_overrides={"result1": pl.Float64})


@pytest.fixture(scope="module")
def nfl(games):
    return games.filter(pl.col("result1") != 0.5).rename({"result1": "y"})


def by_group(frame, by, **exprs):
    """Results keyed as the reference is: by the group's value as text."""
    found = frame.group_by(group=pl.col(by).cast(pl.String) if by else pl.lit("all")).agg(**exprs)
    return found.rows_by_key("group", named=True, unique=True)


def groups(block, by):
    return block[f"by_{by.lower()}"] if by else {"all": block["overall"]}


def assert_delong(found, right):
    assert found["se"] ** 2 == pytest.approx(right["var"], rel=1e-9)
    assert [found["value"], found["ci_low"], found["ci_high"]] == close(
        [right["auc"], right["ci_low"], right["ci_high"]]
    )


def assert_paired(found, right):
    assert found["p_value"] == pytest.approx(right["p"], rel=1e-9, abs=0)
    assert [found["difference"], found["difference"] / found["se"]] == close(
        [right["diff"], right["z"]]
    )
    assert [found["ci_low"], found["ci_high"]] == close([right["ci_low"], right["ci_high"]])


@WEIGHTINGS
@pytest.mark.parametrize("dtype", [pl.Float32, pl.Float64])
def test_keras(reference, two_class, block, weight, dtype):
    grid = pl.read_csv(Path(__file__).parents[1] / "data" / "keras_grid.csv")
    areas = {
        f"{curve}_{count}": SCORE.keras_auc("y", curve=curve, num_thresholds=count, weight=weight)
        for curve in ("ROC", "PR")
        for count in (10, 200)
    }
    data = {"keras_grid": grid.rename({"weight": "w"}), "two_class_example": two_class}
    for name, frame in data.items():
        found = frame.cast({"score": dtype}).select(**areas).row(0, named=True)
        assert found == close({key: reference["keras"][name][block][key] for key in areas}, 1e-6)


@WEIGHTINGS
def test_yardstick(reference, two_class, block, weight):
    ours = {
        "mn_log_loss": "log_loss",
        "brier_class": "brier",
        "kap": "cohen_kappa",
        "j_index": "youden_j",
        "f_meas": "f1",
        "bal_accuracy": "balanced_accuracy",
        "sens": "recall",
        "spec": "specificity",
    }
    right = reference["two_class_yardstick"][block]
    wanted = [binm.metric(ours.get(name, name), alias=name) for name in right]
    found = two_class.select(SCORE.metrics("truth", wanted, weight=weight, pos_label="Class1"))
    assert found.item() == close(right)


@pytest.mark.parametrize("by", [None, "Resample"])
def test_yardstick_multiclass(reference, reference_data, by):
    score = binm.score(pl.struct("VF", "F", "M", "L"))
    found = by_group(
        pl.read_csv(reference_data / "hpc_cv.csv"),
        by,
        accuracy=score.multiclass_accuracy("obs"),
        mn_log_loss=score.multiclass_log_loss("obs"),
    )
    for group, right in groups(reference["hpc_cv_yardstick"], by).items():
        assert found[group] == close({name: right[name] for name in found[group]})


@pytest.mark.parametrize("marker", ["s100b", "ndka", "wfns"])
def test_proc_on_one_marker(reference, asah, marker):
    block, score = reference["asah_proc"], binm.score(marker)
    interval = score.ci("y", method="wald")
    assert_delong(asah.select(interval).item(), block["overall"][marker])
    for gender, found in by_group(asah, "gender", ci=interval).items():
        assert_delong(found["ci"], block["by_gender"][marker][gender])

    for name, right in block["partial_auc"][marker].items():
        low, high = (float(specificity) for specificity in name.split("_")[1:])
        span = {"min_fpr": 1 - high, "max_fpr": 1 - low}
        raw = score.partial_auc("y", standardize=False, **span).alias("raw")
        assert row(asah, raw, score.partial_auc("y", **span).alias("mcclish")) == close(right)

    (youden,) = block["youden"][marker]
    best = asah.select(score.best_threshold("y")).item()
    assert best["threshold"] == youden["threshold_observed_ge"]
    assert best["value"] == close(youden["sensitivity"] + youden["specificity"] - 1)


def test_proc_paired(reference, asah):
    for pair, right in reference["asah_proc"]["paired"].items():
        score, baseline = pair.split("_vs_")
        found = asah.select(binm.score(score).compare_auc("y", baseline=baseline)).item()
        assert_paired(found, right)


@pytest.mark.parametrize("by", [None, "decade", "playoff"])
def test_proc_on_football(reference, nfl, by):
    found = by_group(
        nfl,
        by,
        paired=binm.score("elo_prob1").compare_auc("y", baseline="elo1"),
        **{name: binm.score(name).ci("y", method="wald") for name in ("elo_prob1", "elo1")},
    )
    for group, right in groups(reference["nfl_proc"], by).items():
        assert_delong(found[group]["elo_prob1"], right["elo_prob1"])
        assert_delong(found[group]["elo1"], right["elo1"])
        assert_paired(found[group]["paired"], right["paired"])


@pytest.mark.parametrize("by", [None, "decade", "playoff"])
def test_scikit_learn_on_football(reference, nfl, by):
    score = binm.score("elo_prob1")
    wanted = [
        *("roc_auc", "average_precision", "log_loss", "brier"),
        binm.metric("ks", alias="ks_two_sided"),
        binm.metric("partial_auc", alias="roc_auc_max_fpr_0.1", max_fpr=0.1),
    ]
    found = by_group(nfl, by, values=score.metrics("y", wanted), cells=score.confusion_matrix("y"))
    for group, right in groups(reference["nfl_sklearn"], by).items():
        ours = found[group]["values"] | found[group]["cells"]
        assert ours == close({name: right[name] for name in ours})


def test_drawn_games_are_refused(games):
    message = first_line(lambda: games.select(binm.score("elo_prob1").roc_auc("result1")))
    assert "binm: label 'result1' has values other than 0 and 1" in message
