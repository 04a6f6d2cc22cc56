"""The same result in every context, on both engines, however the frame is laid out."""

from datetime import date

import numpy as np
import polars as pl
import pytest

from tests.expressions.calls import (
    BINARY,
    ENGINES,
    ROUTES,
    SCALARS,
    assert_same,
    calls,
    of_kind,
    per_partition,
    row,
)
from tests.expressions.frames import awkward, sample

FRAME = awkward()


@pytest.fixture(scope="module", params=[None, "w"])
def weight(request):
    return request.param


@pytest.fixture(scope="module")
def partitioned(weight):
    return per_partition(FRAME, calls(BINARY, weight=weight))


def test_eager_group_by(weight, partitioned):
    found = FRAME.group_by("g").agg(calls(BINARY, weight=weight))
    assert_same(found.sort("g"), partitioned)


@pytest.mark.parametrize("engine", ENGINES)
class TestLazy:
    def test_select(self, engine, weight, partitioned):
        query = FRAME.lazy().filter(g=3).select(calls(BINARY, weight=weight))
        assert_same(query.collect(engine=engine), partitioned.filter(g=3).drop("g"))

    def test_group_by(self, engine, weight, partitioned):
        query = FRAME.lazy().group_by("g").agg(calls(BINARY, weight=weight)).sort("g")
        assert_same(query.collect(engine=engine), partitioned)
        assert query.collect_schema() == partitioned.schema

    def test_over(self, engine, weight, partitioned):
        query = FRAME.lazy().select("g", *(expr.over("g") for expr in calls(weight=weight)))
        right = FRAME.select("g").join(partitioned, on="g", maintain_order="left")
        assert_same(query.collect(engine=engine), right.select("g", *ROUTES))

    def test_group_by_dynamic(self, engine, weight, partitioned):
        dated = FRAME.sort("g").with_columns(day=date(2025, 1, 1) + pl.duration(days="g"))
        query = dated.lazy().group_by_dynamic("day", every="1d").agg(calls(weight=weight))
        assert_same(query.collect(engine=engine).drop("day"), partitioned.select(ROUTES))

    def test_rolling(self, engine, weight):
        # Overlapping windows, some of them empty.
        frame = FRAME.head(40).with_columns(t=pl.int_range(pl.len()) // 10)
        everything = calls(weight=weight)
        windows = [frame.filter(pl.col("t").is_between(t - 2, t - 1)) for t in range(4)]
        right = pl.concat(window.select(everything) for window in windows)[frame["t"]]
        query = frame.lazy().rolling("t", period="2i", closed="left").agg(everything)
        assert_same(query.collect(engine=engine).drop("t"), right)

    def test_sliding_sums_leave_no_residue(self, engine, weight):
        # Short windows often lose a cell, every non-zero score or every row.
        rng, height = np.random.default_rng(0), 150
        frame = pl.DataFrame(
            {
                "t": range(height),
                "score": rng.choice([0, 0, 0, 0.1, 0.3, 0.6, 0.7, np.nan, np.nan], height),
                "y": rng.random(height) < 0.4,
                "w": rng.lognormal(0, 2, height),
            }
        ).fill_nan(None)
        summed = calls([*of_kind("threshold", "probability"), "recall_ci"], weight=weight)
        windows = pl.concat(frame[max(t - 2, 0) : t + 1].with_columns(g=t) for t in range(height))
        right = windows.group_by("g", maintain_order=True).agg(summed).drop("g")
        query = frame.lazy().rolling("t", period="3i").agg(summed)
        assert_same(query.collect(engine=engine).drop("t"), right)

    def test_no_rows(self, engine, weight, partitioned):
        empty, everything = FRAME.clear().lazy(), calls(weight=weight)
        # Group 0 has rows, but none of them counts.
        right = partitioned.filter(g=0).select("g", *ROUTES)
        assert_same(empty.select(everything).collect(engine=engine), right.drop("g"))
        assert_same(empty.group_by("g").agg(everything).collect(engine=engine), right.clear())


def test_an_empty_group_is_null(weight):
    found = row(FRAME.clear(), calls(BINARY, weight=weight))
    assert found.pop("confusion_matrix") == {"tp": 0, "fp": 0, "fn": 0, "tn": 0}
    for key, value in found.items():
        assert set(value.values() if isinstance(value, dict) else [value]) == {None}, key


def test_scalars_are_float64_and_counts_follow_the_weight(weight, partitioned):
    schema = partitioned.schema
    assert {schema[key] for key in SCALARS} == {pl.Float64}
    count = pl.Int64 if weight is None else pl.Float64
    assert set(schema["confusion_matrix"].to_schema().values()) == {count}
    assert schema["threshold_table"].inner.to_schema()["tn"] == count
    assert schema["calibration_curve"].inner.to_schema()["n"] == count
    assert schema["best_threshold"].to_schema()["tp"] == count


def test_a_large_sliced_frame_of_many_chunks(weight):
    whole = awkward(30_000)
    chunks = [whole.slice(start, 3_001) for start in range(0, whole.height, 3_001)]
    frame = pl.concat(chunks, rechunk=False).slice(1_003, 27_000)
    assert frame.n_chunks() > 1
    everything, packed = calls(weight=weight), frame.rechunk()
    grouped, overall = per_partition(packed, everything), packed.select(everything)
    for engine in ENGINES:
        query = frame.lazy().group_by("g").agg(everything).sort("g")
        assert_same(query.collect(engine=engine), grouped)
        assert_same(frame.lazy().select(everything).collect(engine=engine), overall)


def test_many_groups_of_one_or_two_rows(weight):
    frame, everything = awkward(600, groups=400), calls(weight=weight)
    chosen = pl.col("g").is_in([3, 50, 51, 200, 398, 399])
    right = per_partition(frame.filter(chosen), everything)
    for engine in ENGINES:
        found = frame.lazy().group_by("g").agg(everything).collect(engine=engine)
        assert_same(found.filter(chosen).sort("g"), right)


@pytest.mark.parametrize("descending", [False, True])
def test_a_frame_flagged_as_sorted(weight, descending):
    # Polars skips sorts that it thinks are done, and keys flip the order of negative floats' bits.
    keys = ["roc_auc", "precision_at_top", "roc_curve", "auc_ci", "compare_auc"]
    frame = sample().with_columns(pl.col("score") - 0.5)
    everything = calls(keys, weight=weight)
    ordered = frame.sort("score", descending=descending)
    assert_same(ordered.select(everything), frame.select(everything))
    for engine in ENGINES:
        query = ordered.lazy().group_by("g").agg(everything).sort("g")
        assert_same(query.collect(engine=engine), per_partition(frame, everything))


def test_scanned_parquet(tmp_path, weight, partitioned):
    FRAME.write_parquet(tmp_path / "rows.parquet", row_group_size=16)
    query = pl.scan_parquet(tmp_path / "rows.parquet").group_by("g").agg(calls(weight=weight))
    assert_same(query.collect(engine="streaming").sort("g"), partitioned.select("g", *ROUTES))
