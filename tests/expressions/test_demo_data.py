"""The synthetic data tells the story that its docstring promises."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_binmetrics as binm

MODELS = pl.col("linear", "forest", "boosted")


@pytest.fixture(scope="module")
def demo():
    return binm.demo_data()


def test_the_seed_decides_the_frame():
    assert_frame_equal(binm.demo_data(500, seed=3), binm.demo_data(500, seed=3))
    assert not binm.demo_data(500, seed=3).equals(binm.demo_data(500, seed=4))


@pytest.mark.parametrize("rows", [0, 1, 7])
def test_any_size_has_the_same_schema(demo, rows):
    frame = binm.demo_data(rows)
    assert (frame.height, frame.schema) == (rows, demo.schema)


@pytest.mark.parametrize("options", [{"rows": -1}, {"rows": 1e3}, {"seed": None}], ids=str)
def test_bad_options(options):
    with pytest.raises((TypeError, ValueError), match=r"^binm: "):
        binm.demo_data(**options)


def test_dates_and_nulls(demo):
    assert demo.height == 100_000
    assert demo["date"].dt.year().unique().to_list() == [2025]
    assert [column.name for column in demo if column.has_nulls()] == ["forest"]
    assert demo["forest"].null_count() < 0.01 * demo.height


def test_the_models_differ_in_quality(demo):
    linear, forest, boosted = demo.select(MODELS.binm.roc_auc("y")).row(0)
    assert 0.7 < linear < forest - 0.02 < boosted - 0.04


def test_only_the_forest_is_miscalibrated(demo):
    linear, forest, boosted = demo.select(MODELS.binm.ece("y")).row(0)
    assert max(linear, boosted) < 0.015 < 0.04 < forest


def test_the_best_model_fails_in_one_crossed_segment(demo):
    found = demo.group_by("region", "channel").agg(MODELS.binm.roc_auc("y"))
    beaten = found.filter(pl.col("boosted_roc_auc") < pl.col("forest_roc_auc"))
    assert beaten.select("region", "channel").rows() == [("west", "partner")]
    assert beaten["boosted_roc_auc"].item() < 0.65
