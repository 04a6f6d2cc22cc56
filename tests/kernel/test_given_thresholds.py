"""`threshold_table` streams a few given thresholds and counts many. Both must be exact."""

from decimal import Decimal
from math import inf

import polars as pl
import pytest
from numpy.testing import assert_allclose

import polars_binmetrics as binm
from polars_binmetrics._curves import table
from tests.kernel import pairs
from tests.kernel.samples import POOLS, arrays, grouped_rows


@pytest.fixture(params=["streamed", "counted"], autouse=True)
def route(request, monkeypatch):
    monkeypatch.setattr(table, "MAX_STREAMED_THRESHOLDS", 99 * (request.param == "streamed"))
    monkeypatch.setattr(table, "_COUNTED_AT_ONCE", 50)


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("pool", POOLS)
def test_cells_in_every_dtype(pool, weight):
    frame = grouped_rows(pool).with_columns(s=pl.when(pl.int_range(pl.len()) % 9 > 0).then("s"))
    observed = [v if isinstance(v, float | Decimal) else int(v) for v in frame["other"].head(6)]
    thresholds = sorted({-inf, -1000, 0, 0.5, 1000, inf, *observed}, reverse=True)
    expr = binm.score("s").threshold_table("y", thresholds=thresholds, weight=weight)
    for engine in ("in-memory", "streaming"):
        results = frame.lazy().group_by("g").agg(expr).collect(engine=engine).rows()
        results.append((None, frame.lazy().select(expr).collect(engine=engine).item()))
        for group, points in results:
            rows = (frame if group is None else frame.filter(g=group)).drop_nulls()
            if rows.is_empty():
                assert points is None
                continue
            selected = pairs.counts_at(thresholds, *arrays(rows, weight))
            assert [p["threshold"] for p in points] == list(map(float, thresholds))
            assert_allclose([(p["tp"], p["fp"]) for p in points], selected, rtol=1e-13)
            wholes = [(p["tp"] + p["fn"], p["fp"] + p["tn"]) for p in points]
            assert_allclose(wholes, [selected[-1]] * len(points), rtol=1e-13)


@pytest.mark.parametrize("dtype", [pl.Float16, pl.Float32, pl.Float64, pl.Decimal(3, 1)], ids=str)
def test_a_score_meets_the_threshold_that_reads_the_same(dtype):
    frame = pl.DataFrame({"s": [0.1, 0.3, 0.7], "y": True}).cast({"s": dtype})
    points = frame.select(binm.score("s").threshold_table("y", thresholds=[0.1, 0.3, 0.7])).item()
    assert [point["tp"] for point in points] == [1, 2, 3]


def test_windows_and_a_literal_score():
    frame = pl.DataFrame({"i": range(4), "s": [0.1, 0.9, 0.8, 0.2], "y": True})

    def selected(score):
        return binm.score(score).threshold_table("y", thresholds=[0.5]).list.first().struct["tp"]

    assert frame.rolling("i", period="2i").agg(selected("s"))["tp"].to_list() == [0, 1, 2, 1]
    assert frame.select(selected("s").over(pl.col("i") < 3))["tp"].to_list() == [2, 2, 2, 0]
    assert frame.select(selected(pl.lit(0.6))).item() == 4
    assert frame.group_by(pl.col("i") % 2).agg(selected(pl.lit(0.6)))["tp"].to_list() == [2, 2]
