import numpy as np
import polars as pl
import pytest
from scipy.stats import norm

import polars_binmetrics as binm
from polars_binmetrics._inference import average_precision, poisson
from polars_binmetrics._inference.resampling import RunningMoments
from polars_binmetrics._inference.scales import Scale
from polars_binmetrics._metrics.catalog import ENTRIES
from tests.audits.samples import (
    EVERY_METRIC,
    NAMES,
    WEIGHTINGS,
    by_metric,
    in_slice,
    on_rows,
    predictions,
)

FRAME = predictions()


def width(frame, metric, **options):
    found = binm.evaluate(frame, "new", "y", metrics=[metric], confidence=0.95, **options)
    return found["ci_high"].item() - found["ci_low"].item()


class Recorded:
    """A recorder of the bootstrap's counts, which makes it draw one for every row."""

    def __init__(self, monkeypatch):
        self.draws, draw = [], poisson.draw_single_counts

        def recorded(*arguments):
            self.draws.append(draw(*arguments))
            return self.draws[-1]

        monkeypatch.setattr(poisson, "draw_single_counts", recorded)
        monkeypatch.setattr(poisson, "_SHORTEST_MEAN_LENGTH", np.inf)
        monkeypatch.setattr(average_precision, "MANY_POSITIVES", np.inf)


def se_of(found):
    """Recover the standard errors from a result's intervals, on the metric's link scale."""
    low, high = binm.catalog().filter(name=found["metric"][0]).select("min", "max").row(0)
    scale, (value, bound) = Scale(low, high), found.select("value", "ci_high").to_numpy().T
    return (scale.link(bound) - scale.link(value)) / scale.derivative(value) / norm.ppf(0.975)


ROW_METRICS = [
    metric
    for metric, name in zip(EVERY_METRIC, NAMES, strict=True)
    if ENTRIES[name].inference == "resampled" and ENTRIES[name].kind != "threshold"
] + [binm.metric("average_precision"), binm.metric("keras_auc", curve="PR", num_thresholds=20)]


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("metric", ROW_METRICS, ids=repr)
def test_the_error_is_the_spread_of_the_expression_under_the_drawn_counts(
    monkeypatch, metric, weight
):
    frame, recorded = FRAME.drop_nulls("new"), Recorded(monkeypatch)
    options = {"weight": weight, "weight_kind": "sampling", "resamples": 5, "confidence": 0.95}
    found = binm.evaluate(frame, "new", "y", metrics=[metric], slices=["g"], **options)
    name, weights = found["metric"][0], frame[weight] if weight else 1
    overall, sliced = (
        [frame.with_columns(k=pl.Series(counts) * weights) for counts in draws.reshape(5, -1)]
        for draws in recorded.draws
    )
    samples = [overall, *([in_slice(rows, value) for rows in sliced] for value in ("a", "b", None))]
    values = [[on_rows(rows, "new", [metric], "k")[name] for rows in sample] for sample in samples]
    assert se_of(found) == pytest.approx(np.std(values, axis=1, ddof=1), rel=1e-7)


@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_cells_drawn_from_their_sums_agree_with_resampled_rows(weighting):
    rows, random = FRAME.drop_nulls(["new", "old"]), np.random.default_rng(0)
    weights = rows[weighting["weight"]].to_numpy() if weighting else np.ones(rows.height)
    if weighting.get("weight_kind") == "frequency":
        counts = random.poisson(weights, (1000, rows.height))
    else:
        counts = random.poisson(1, (1000, rows.height)) * weights
    resampled = pl.concat([rows] * 1000).with_columns(
        k=counts.ravel(), replicate=np.arange(counts.size) // rows.height
    )
    values = resampled.group_by("replicate").agg(
        binm.score(pl.col("new", "old")).mcc("y", weight="k")
    )
    options = {"metrics": ["mcc"], "confidence": 0.95, **weighting}
    assert se_of(binm.evaluate(rows, "new", "y", **options)) == pytest.approx(
        values["new_mcc"].std(), rel=0.1
    )
    paired = binm.compare(rows, "new", "y", baseline="old", **options)
    margin = 1.97 * (values["new_mcc"] - values["old_mcc"]).std()
    assert (paired["ci_high"] - paired["difference"]).item() == pytest.approx(margin, rel=0.1)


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
    found = RunningMoments.of(values.T[:9]).merged(RunningMoments.of(values.T[9:])).se_and_mean(40)
    assert found[:, 0] == pytest.approx((np.nanstd(values[0], ddof=1), np.nanmean(values[0])))
    assert np.isnan(found[:, 1]).all()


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
