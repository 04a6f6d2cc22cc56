import numpy as np
import polars as pl
import pytest

import polars_binmetrics as binm
from polars_binmetrics._audit import bootstrap
from polars_binmetrics._inference.resampling import Spread, resample
from tests.audits.samples import EVERY_METRIC, OPTIONS, by_metric, in_slice, on_rows, predictions

FRAME = predictions()


def width(frame, metric, **options):
    found = binm.evaluate(frame, "new", "y", metrics=[metric], confidence=0.95, **options)
    return found["ci_high"].item() - found["ci_low"].item()


@pytest.mark.parametrize("weight", [None, "w"])
def test_a_replicate_equals_the_expression_under_its_weights(monkeypatch, weight):
    factors = np.random.default_rng(1).poisson(1, (FRAME.height, 2)).astype(float)
    seen = []

    def with_known_factors(statistics, *arguments):
        with np.errstate(all="ignore"):
            seen.append(statistics(factors))
        return resample(statistics, *arguments)

    monkeypatch.setattr(bootstrap, "resample", with_known_factors)
    monkeypatch.setattr(bootstrap.Task, "only_counts", False)
    metrics = [*EVERY_METRIC, binm.metric("keras_auc", alias="pr", curve="PR", num_thresholds=20)]
    options = {"weight": weight, "weight_kind": "sampling", "resamples": 2, "confidence": 0.9}
    result = binm.evaluate(FRAME, "new", "y", metrics=metrics, slices=["g"], **options)
    names = result.filter(slice="overall", ci_method="bootstrap")["metric"].to_list()
    assert {"mcc", "average_precision", "d2_log_loss", "pr", *OPTIONS} <= set(names)
    reweighted = FRAME.with_columns(
        k=pl.lit(pl.Series(factors[:, 1])) * (pl.col("w") if weight else 1)
    )
    for position, value in enumerate(("a", "b", None)):
        expected = on_rows(in_slice(reweighted, value), "new", metrics, "k")
        found = {name: values[position, 1] for name, values in zip(names, seen[1], strict=True)}
        assert found == pytest.approx({name: expected[name] for name in names}, abs=1e-9)


@pytest.mark.parametrize("weighting", [{}, {"weight": "w", "weight_kind": "sampling"}])
def test_it_agrees_with_closed_forms_of_the_same_quantity(weighting):
    full_area = binm.metric("partial_auc", max_fpr=1)
    error_rate = binm.metric("expected_cost", cost_fp=1, cost_fn=1)
    for resampled, exact in ((full_area, "roc_auc"), (error_rate, "accuracy")):
        assert width(FRAME, resampled, **weighting) == pytest.approx(
            width(FRAME, exact, **weighting), rel=0.08
        )


@pytest.mark.parametrize("metric", ["mcc", "average_precision", "d2_brier"])
def test_the_two_kinds_of_weight(metric):
    repeated = FRAME[np.repeat(np.arange(FRAME.height), FRAME["copies"])]
    frequency = width(FRAME, metric, weight="copies", weight_kind="frequency")
    assert frequency == pytest.approx(width(repeated, metric), rel=0.1)
    sampling = {"weight_kind": "sampling", "resamples": 50}
    assert width(FRAME, metric, weight="w", **sampling) == pytest.approx(
        width(FRAME, metric, weight=pl.col("w") * 1000, **sampling)
    )


def test_blocks_merge_to_the_moments_of_the_defined_replicates():
    values = np.random.default_rng(0).normal(5, 2, (2, 40))
    values[0, ::7], values[1, 10:] = np.nan, np.inf
    found = Spread.of(values[:, :9]).merged(Spread.of(values[:, 9:])).summary(40)
    assert found.row(0) == pytest.approx((np.nanstd(values[0], ddof=1), np.nanmean(values[0])))
    assert found.row(1) == (None, None)


def test_replicates_that_never_vary_give_no_interval():
    frame = pl.DataFrame({"y": [0, 1] * 30}).with_columns(new=pl.col("y") * 0.8)
    found = binm.evaluate(frame, "new", "y", metrics=["average_precision", "mcc"], confidence=0.95)
    assert by_metric(found) == {"average_precision": 1.0, "mcc": 1.0}
    assert found["ci_low"].null_count() == found["ci_high"].null_count() == 2


def test_a_slice_without_usable_rows_is_null():
    frame = FRAME.with_columns(new=pl.when(pl.col("g") != "b").then("new"))
    found = binm.evaluate(frame, "new", "y", slices=["g"], confidence=0.95, resamples=20)
    empty = pl.col("slice").is_in(["g=b", "g=null"])
    assert set(found.filter(empty).select("n", "too_small", "value", "ci_low").rows()) == {
        (0, True, None, None)
    }
    assert found.filter(~empty)["ci_low"].null_count() == 0


def test_a_raw_partial_area_keeps_its_bounds_inside_its_own_range():
    raw = binm.metric("partial_auc", max_fpr=0.05, standardize=False)
    by = (pl.int_range(pl.len()) // 40).alias("part")
    found = binm.evaluate(FRAME, "old", "y", metrics=[raw], slices=[by], confidence=0.99)
    assert 0 < found["ci_low"].min() < found["ci_high"].max() < 0.05
