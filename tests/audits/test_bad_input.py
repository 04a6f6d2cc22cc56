from functools import partial

import polars as pl
import polars.selectors as cs
import pytest

import polars_binmetrics as binm
from tests.audits.samples import predictions

FRAME = predictions(200)
AUDITS = {
    "evaluate": partial(binm.evaluate, slices=["g"], confidence=0.95),
    "compare": partial(binm.compare, slices=["g"], baseline="old"),
    "gaps": partial(binm.gaps, slices=["g"]),
    "worst_slices": partial(binm.worst_slices, features=["g"]),
}
every_audit = pytest.mark.parametrize("audit", AUDITS.values(), ids=AUDITS)
WORDS = FRAME.with_columns(y=pl.col("y").replace_strict({0: "no", 1: "yes"}))


def one_row(name, value):
    return FRAME.drop_nulls().with_columns(
        pl.when(pl.int_range(pl.len()) == 3).then(value).otherwise(name).alias(name)
    )


@every_audit
def test_missing_columns_are_reported_together_with_near_matches(audit):
    frame = FRAME.rename({"g": "G", "y": "Y"})
    with pytest.raises(ValueError, match="missing columns") as error:
        audit(frame, "neww", "y")
    for hint in ("'neww' (did you mean 'new'", "'y' (did you mean 'Y'", "'g' (did you mean 'G'"):
        assert hint in str(error.value)


@every_audit
@pytest.mark.parametrize(
    ("frame", "options", "error", "message"),
    [
        (FRAME.clear(), {}, ValueError, "no rows"),
        (FRAME, {"weight": 0, "weight_kind": "frequency"}, ValueError, "no rows"),
        (FRAME, {"weight": "w"}, ValueError, "needs weight_kind"),
        (FRAME, {"weight": "g", "weight_kind": "sampling"}, TypeError, "weight 'g' has dtype"),
        (FRAME, {"metrics": ["auc"]}, ValueError, "did you mean 'roc_auc'"),
        (FRAME, {"metrics": []}, ValueError, "metrics is empty"),
        (FRAME, {"threshold": {"nwe": 0.3}}, ValueError, "'nwe' .did you mean 'new'"),
        (FRAME, {"threshold": {"w": 0.3}}, ValueError, "names none of the scores"),
        (FRAME, {"confidence": 95}, ValueError, "confidence"),
        (FRAME, {"depth": 0}, ValueError, "depth"),
        (FRAME, {"resamples": 1}, ValueError, "resamples"),
        (WORDS, {}, TypeError, "'no', 'yes'; name the positive with pos_label"),
        (WORDS, {"pos_label": "Yes"}, ValueError, "never equals .* 'no', 'yes'"),
        (one_row("y", 2), {"pos_label": 1}, ValueError, "more than two values: 0, 1, 2"),
    ],
)
def test_refusals(audit, frame, options, error, message):
    with pytest.raises(error, match=message):
        audit(frame, "new", "y", **options)


@every_audit
@pytest.mark.parametrize("metric", ["average_precision", "mcc"])
@pytest.mark.parametrize(
    ("column", "value", "message"),
    [("new", float("nan"), "score 'new' contains NaN"), ("w", -1.0, "weight 'w' has negative")],
)
def test_bad_values_name_the_users_column(audit, metric, column, value, message):
    options = {"metrics": [metric], "weight": "w", "weight_kind": "sampling"}
    with pytest.raises(pl.exceptions.InvalidOperationError) as error:
        audit(one_row(column, value), "new", "y", **options)
    assert f"binm: {message}" in str(error.value).splitlines()[0]


def test_the_baseline_is_checked_too():
    with pytest.raises(pl.exceptions.InvalidOperationError, match="score 'old' has values outside"):
        binm.compare(one_row("old", 7.0), "new", "y", baseline="old", metrics=["brier"])


@every_audit
def test_too_many_slices_name_the_column_and_how_to_bin_it(audit):
    frame = pl.select(g=pl.int_range(101_000).cast(pl.String), y=1, new=0.5, old=0.5)
    with pytest.raises(ValueError, match=r"limit of 100,000. 'g' has about .*bin_quantiles"):
        audit(frame, "new", "y", metrics=["mcc"])


def test_evaluate_allows_more_slices_without_a_bootstrap():
    frame = pl.select(id=pl.int_range(101_000), y=1, s=0.5)
    assert binm.evaluate(frame, "s", "y", metrics=["recall"], slices=["id"]).height == 101_001
    wide = pl.select(a=pl.int_range(6_000_000), y=1, s=0.5)
    with pytest.raises(ValueError, match="limit of 5,000,000"):
        binm.evaluate(wide, "s", "y", metrics=["recall"], slices=["a"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: binm.evaluate(FRAME, "y", "y"), "label column"),
        (lambda: binm.evaluate(FRAME, cs.date(), "y"), "matches no column"),
        (lambda: binm.evaluate(FRAME, ["new", "new"], "y"), "given twice"),
        (lambda: binm.evaluate(FRAME, "new", "y", slices=["h", pl.col("h") > 0]), "alias one"),
        (lambda: binm.evaluate("scores.CSV", "new", "y"), "scores.CSV: no such file"),
        (lambda: binm.evaluate({}, "new", "y"), "no rows"),
        (lambda: binm.gaps(FRAME, "new", "y", slices=[]), "nothing to slice by"),
        (lambda: binm.gaps(FRAME, "new", "y", slices="g", adjust="fdr"), "adjust"),
        (lambda: binm.gaps(FRAME, "new", "y", slices="g", reference={"G": "a"}), "mean 'g'"),
        (lambda: binm.gaps(FRAME, "new", "y", slices="g", reference={"g": "A"}), "a, b, null"),
        (lambda: binm.gaps(FRAME, "new", "y", slices="g", reference={"g": 1}), "never occurs"),
        (lambda: binm.worst_slices(FRAME, "new", "y", features="g", metric="ks"), "biased"),
        (lambda: binm.worst_slices(FRAME, "new", "y", features="g", metric="ece"), "biased"),
    ],
)
def test_arguments_that_make_no_sense(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@every_audit
def test_an_empty_file_in_a_glob_is_not_passed_over(audit, tmp_path):
    FRAME.write_parquet(tmp_path / "0.parquet")
    (tmp_path / "1.parquet").touch()
    with pytest.raises(pl.exceptions.ComputeError, match=r"1.parquet' is truncated"):
        audit(tmp_path / "*.parquet", "new", "y")
