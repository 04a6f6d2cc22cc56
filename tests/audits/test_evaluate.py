import datetime as dt
import json
from decimal import Decimal

import polars as pl
import polars.selectors as cs
import pytest
from polars.testing import assert_frame_equal

import polars_binmetrics as binm
from tests.audits.samples import (
    EVERY_METRIC,
    UNTESTED,
    WEIGHTINGS,
    by_metric,
    in_slice,
    on_rows,
    predictions,
    rows_of,
)

FRAME = predictions()
AUC = ["roc_auc"]


@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_every_metric_equals_the_expression_and_lies_in_its_interval(weighting):
    result = binm.evaluate(
        FRAME,
        "new",
        "y",
        metrics=EVERY_METRIC,
        slices=["g"],
        confidence=0.9,
        resamples=60,
        **weighting,
    )
    parts = [(result.filter(slice="overall"), FRAME)]
    parts += [(rows_of(result, value), in_slice(FRAME, value)) for value in ("a", "b", None)]
    for found, rows in parts:
        expected = on_rows(rows, "new", EVERY_METRIC, weighting.get("weight"))
        assert by_metric(found) == pytest.approx(expected, abs=1e-12)
    untested = pl.col("metric").is_in(UNTESTED)
    assert set(result.filter(untested).select(cs.starts_with("ci_")).rows()) == {(None,) * 3}
    inside = pl.col("value").is_between(pl.col("ci_low"), pl.col("ci_high"), closed="none")
    assert result.filter(~untested).select(inside.all(ignore_nulls=False)).item()


@pytest.mark.parametrize("weighting", WEIGHTINGS)
@pytest.mark.parametrize(
    ("metric", "method"), [("gini", "delong"), ("fpr", "wilson"), ("brier", "t")]
)
def test_closed_form_intervals_are_those_of_ci(metric, method, weighting):
    found = binm.evaluate(FRAME, "new", "y", metrics=[metric], confidence=0.8, **weighting)
    expected = FRAME.select(binm.score("new").ci("y", metric, confidence=0.8, **weighting)).item()
    assert found["ci_method"].item() == method
    assert found.select("ci_low", "ci_high").row(0) == pytest.approx(
        (expected["ci_low"], expected["ci_high"])
    )


def test_columns_and_order():
    result = binm.evaluate(
        FRAME, ["old", "new"], "y", metrics=["mcc", "brier"], slices=["h", "g"], depth=2
    )
    assert result.schema == {
        "slice_by": pl.String,
        "slice": pl.String,
        "keys": pl.Struct({"h": pl.Int64, "g": pl.String}),
        "model": pl.String,
        "metric": pl.String,
        "n": pl.Int64,
        "n_positive": pl.Int64,
        "n_missing": pl.Int64,
        "too_small": pl.Boolean,
        "value": pl.Float64,
    }
    assert result["slice_by"].unique(maintain_order=True).to_list() == ["overall", "h", "g", "h, g"]
    assert result.select("model", "metric").rows()[:4] == [
        ("old", "mcc"),
        ("old", "brier"),
        ("new", "mcc"),
        ("new", "brier"),
    ]
    assert result.select("slice", "keys").row(-1) == ("h=1, g=null", {"h": 1, "g": None})
    assert result.filter(slice="g=a")["keys"][0] == {"h": None, "g": "a"}
    assert "keys" not in binm.evaluate(FRAME, "new", "y").columns


def test_counts_follow_the_kind_of_weight():
    frame = pl.DataFrame(
        {
            "s": [0.9, 0.8, None, 0.3, 0.2, 0.6],
            "y": [1, 0, 1, 1, 0, 1],
            "w": [20, 30, 5, None, 1, 0],
            "t": [0.5, 0.5, 0.5, 0.5, None, 0.5],
            "g": list("aaaaab"),
        }
    )

    def counts(metric="roc_auc", **options):
        result = binm.evaluate(frame, "s", "y", metrics=[metric], **options)
        return result.select("n", "n_positive", "n_missing", "too_small").rows()

    assert counts() == [(5, 3, 1, True)]
    assert counts("recall", threshold="t", min_per_class=3) == [(4, 3, 2, False)]
    assert counts("fpr", min_per_class=3) == [(5, 3, 1, True)]
    assert counts("brier", min_per_class=5) == [(5, 3, 1, False)]
    assert counts(weight="w", weight_kind="sampling") == [(3, 1, 2, True)]
    # The slice g=b has only a row of weight 0, so it is not there.
    assert counts(weight="w", weight_kind="frequency", slices=["g"]) == [(51, 20, 6, False)] * 2


def test_default_metrics_depend_on_each_score():
    frame = FRAME.with_columns(logit=pl.col("new") * 10 - 5)

    def metrics(model, **options):
        result = binm.evaluate(frame, ["new", "logit"], "y", **options)
        return result.filter(model=model)["metric"].to_list()

    ranking, cut = ["roc_auc", "average_precision"], ["precision", "recall", "fpr", "mcc"]
    assert metrics("new") == [*ranking, *cut, "log_loss", "brier"]
    assert metrics("logit") == ranking
    assert metrics("logit", threshold={"logit": 0}) == [*ranking, *cut]


def test_thresholds_by_model_metric_and_column():
    frame = FRAME.with_columns(cut=pl.col("h") * 0.3 + 0.2)
    wanted = ["recall", binm.metric("recall", alias="per_row", threshold="cut")]
    result = binm.evaluate(frame, ["new", "old"], "y", metrics=wanted, threshold={"new": 0.7})
    for model, threshold in (("new", 0.7), ("old", None)):
        expected = on_rows(frame, model, wanted, threshold=threshold)
        assert by_metric(result.filter(model=model)) == pytest.approx(expected)


def test_a_selector_skips_the_other_inputs():
    frame = FRAME.drop("copies")
    result = binm.evaluate(frame, cs.numeric(), "y", metrics=AUC, slices=["h"], weight="w")
    assert result["model"].unique(maintain_order=True).to_list() == ["new", "old"]


@pytest.mark.parametrize(
    "name",
    ["model", "metric", "value", "n", "slice", "keys", "label", "weight", "key 0", "*", "^g$"],
)
def test_slice_columns_may_be_called_anything(name):
    frame = FRAME.rename({"g": name})
    options = {"metrics": ["mcc", "average_precision"], "resamples": 20}
    for audit in (binm.evaluate, binm.gaps):
        found = audit(frame, "new", "y", slices=[name], **options)
        expected = audit(FRAME, "new", "y", slices=["g"], **options)
        assert found["value"].equals(expected["value"])
        assert found["keys"][-1] == {name: None}
        assert found["slice"][-1] == f"{name}=null"


@pytest.mark.parametrize(
    "values",
    [
        pl.Series([False, True]),
        pl.Series([-0.0, float("nan")]),
        pl.Series([dt.date(2025, 1, 1), dt.date(2025, 2, 1)]),
        pl.Series([dt.datetime(2025, 1, d, tzinfo=dt.UTC) for d in (1, 2)]),
        pl.Series([dt.timedelta(1), dt.timedelta(2)]),
        pl.Series([dt.time(1), dt.time(2)]),
        pl.Series([Decimal("1.5"), Decimal("2.5")]),
        pl.Series([b"\x00", b"\xff"]),
        pl.Series(["u", "v"], dtype=pl.Categorical),
        pl.Series(["z", "a"], dtype=pl.Enum(["z", "a"])),
        pl.Series([[1], [1, 2]]),
        pl.Series([[1, 1], [1, 2]], dtype=pl.Array(pl.Int8, 2)),
        pl.Series([{"u": 1}, {"u": 2}]),
    ],
    ids=lambda values: str(values.dtype),
)
@pytest.mark.filterwarnings("ignore:.*each whole list is one slice")
def test_slices_of_any_dtype(values):
    frame = FRAME.with_columns(h=values.gather(FRAME["h"]))
    options = {"metrics": ["roc_auc", "mcc"], "slices": ["h"], "confidence": 0.9, "resamples": 20}
    found = binm.evaluate(frame, "new", "y", **options)
    named = ["slice", "keys"]
    assert_frame_equal(found.drop(named), binm.evaluate(FRAME, "new", "y", **options).drop(named))
    assert found["keys"].struct["h"].gather([2, 4]).equals(values, check_dtypes=True)
    assert found["slice"].n_unique() == 3


def test_every_kind_of_frame(tmp_path):
    FRAME.head(400).write_parquet(tmp_path / "0.parquet")
    FRAME.tail(-400).write_parquet(tmp_path / "1.parquet")
    expected = binm.evaluate(FRAME, "new", "y", slices=["g"])
    sources = [FRAME.lazy(), FRAME.to_pandas(), FRAME.to_arrow(), FRAME.to_dict(as_series=False)]
    for source in (*sources, tmp_path / "*.parquet", sorted(map(str, tmp_path.iterdir()))):
        assert_frame_equal(binm.evaluate(source, "new", "y", slices=["g"]), expected)


def test_only_the_needed_columns_are_read():
    poisoned = FRAME.lazy().with_columns(other=pl.col("g").cast(pl.Int8))
    assert binm.evaluate(poisoned, "new", "y", metrics=AUC, slices=["h"]).height == 3


def test_a_seed_gives_identical_results():
    frame = binm.demo_data(400_000)

    def run(seed):
        return binm.evaluate(
            frame, "forest", "y", slices=["region"], confidence=0.95, resamples=8, seed=seed
        )

    assert run(1).equals(run(1))
    assert not run(1)["ci_low"].equals(run(2)["ci_low"])


def test_progress_goes_to_stderr_when_asked_for(capsys):
    binm.evaluate(FRAME, "new", "y", metrics=AUC)
    assert capsys.readouterr() == ("", "")
    binm.evaluate(FRAME, "new", "y", metrics=AUC, progress=True)
    shown = capsys.readouterr()
    assert shown.out == ""
    assert "evaluate" in shown.err


def test_nfl_decades_match_scikit_learn(reference_data):
    expected = json.loads((reference_data / "reference.json").read_text())["nfl_sklearn"]
    games = pl.scan_csv(reference_data / "nfl_elo.csv", schema_overrides={"result1": pl.Float64})
    with pytest.raises(ValueError, match=r"more than two values: 0.0, 0.5, 1.0"):
        binm.evaluate(games, "elo_prob1", "result1")
    decided = games.filter(pl.col("result1") != 0.5)
    result = binm.evaluate(decided, "elo_prob1", "result1", slices=["decade"])
    for decade, values in expected["by_decade"].items():
        found = result.filter(slice=f"decade={decade}")
        assert found.select("n", "n_positive").row(0) == (values["n"], values["n_pos"])
        for metric in ("roc_auc", "average_precision", "log_loss", "brier"):
            assert by_metric(found)[metric] == pytest.approx(values[metric], abs=1e-9)


def test_a_score_that_a_slice_or_threshold_is_computed_from_is_still_a_model():
    options = {"slices": [(pl.col("new") > 0.5).alias("high")], "threshold": pl.col("old").median()}
    result = binm.evaluate(FRAME, pl.col("new", "old"), "y", metrics=["recall"], **options)
    assert set(result["model"]) == {"new", "old"}


@pytest.mark.parametrize("dtype", [pl.Int16, pl.UInt64, pl.Float32, pl.Decimal(6, 2), pl.Boolean])
def test_scores_of_any_dtype_are_bootstrapped_alike(dtype):
    whole = FRAME.with_columns(new=(pl.col("new") * (1 if dtype == pl.Boolean else 100)).round())
    options = {"threshold": 1 if dtype == pl.Boolean else 50, "confidence": 0.9, "resamples": 20}
    found = binm.evaluate(whole.cast({"new": dtype}), "new", "y", slices=["g"], **options)
    assert_frame_equal(found, binm.evaluate(whole, "new", "y", slices=["g"], **options))


def test_pandas_bins_periods_and_mixed_objects():
    import pandas as pd

    frame = pd.DataFrame({"s": [0.9, 0.2, 0.7, None], "y": [1, 0, 0, 1], 7: [1, "a", None, 2.5]})
    frame["band"] = pd.cut([50, 7, float("nan"), 7], [5, 10, 100])
    frame["quarter"] = pd.to_datetime(["2025-05-01"] * 3 + ["2025-01-01"]).to_period("Q")
    frame.index = [9, 3, 3, 0]
    found = binm.evaluate(frame, "s", "y", metrics=["accuracy"], slices=["band", "quarter"])
    assert found.select("slice", "n", "value").rows() == [
        ("overall", 3, 2 / 3),
        ("band=(5, 10]", 1, 1),
        ("band=(10, 100]", 1, 1),
        ("band=null", 1, 0),
        ("quarter=2025Q1", 0, None),
        ("quarter=2025Q2", 3, 2 / 3),
    ]


@pytest.mark.parametrize("dtype", [pl.Float32, pl.Float64])
def test_negative_zero_never_names_a_slice(dtype):
    frame = pl.DataFrame({"s": [0.9, 0.1], "y": [1, 0], "k": pl.Series([-0.0, -0.0], dtype=dtype)})
    found = binm.evaluate(frame, "s", "y", metrics=AUC, slices=["k"])
    assert found["slice"].to_list() == ["overall", "k=0.0"]
    assert found["keys"].struct["k"].dtype == dtype
