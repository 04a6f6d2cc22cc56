"""Scores, labels, weights and thresholds of every dtype."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from math import inf

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polars_binmetrics as binm
from tests.expressions import oracles
from tests.expressions.calls import ROUTES, assert_same, calls, close, points, row
from tests.expressions.frames import arrays, frames, sample

SCORE = binm.score("score")
SIGNED = {pl.Int8: 8, pl.Int16: 16, pl.Int32: 32, pl.Int64: 64, pl.Int128: 128}
UNSIGNED = {pl.UInt8: 8, pl.UInt16: 16, pl.UInt32: 32, pl.UInt64: 64, pl.UInt128: 128}
FLOATS = {pl.Float16: np.float16, pl.Float32: np.float32, pl.Float64: np.float64}
NUMBERS = [*SIGNED, *UNSIGNED, *FLOATS, pl.Decimal(10, 4)]


def extremes(dtype):
    """Ascending values, with the dtype's ends and neighbours that a wider float would merge."""
    if dtype in FLOATS:
        info = np.finfo(FLOATS[dtype])
        sizes = [float(v) for v in (info.smallest_subnormal, 1, 1 + info.eps, info.max, inf)]
        return [*(-size for size in reversed(sizes)), 0.0, *sizes]
    if dtype == pl.Boolean:
        return [False, True]
    if dtype == pl.Decimal:
        return [Decimal(text) for text in ("-1e30", "0", "1e-4", "1e30", f"1{'0' * 30}.0001")]
    bits = (SIGNED | UNSIGNED)[dtype]
    low = -(2 ** (bits - 1)) if dtype in SIGNED else 0
    return [low, low + 1, low + 2 ** (bits - 1), low + 2**bits - 2, low + 2**bits - 1]


RANKED = [*SIGNED, *UNSIGNED, *FLOATS, pl.Decimal(38, 4), pl.Boolean]


@pytest.mark.parametrize("dtype", RANKED, ids=str)
@settings(max_examples=4)
@given(frame=frames(), weight=st.sampled_from(["w", None]))
def test_scores_rank_in_their_own_dtype(dtype, frame, weight):
    values = pl.Series(extremes(dtype), dtype=dtype)
    ranks = (frame["score"] * 1024).cast(pl.Int64) % len(values)
    rows = arrays(frame.with_columns(ranks), weight)
    names = ["roc_auc", "average_precision", "ks"]
    typed = frame.with_columns(score=values.gather(ranks))
    found = typed.select(SCORE.metrics("y", names, weight=weight)).item()
    assert found == close({name: oracles.expected(name, *rows) for name in names})


@pytest.mark.parametrize("dtype", RANKED, ids=str)
def test_each_score_as_a_threshold_selects_itself_and_those_above(dtype):
    values = extremes(dtype)
    frame = pl.DataFrame({"score": pl.Series(values, dtype=dtype), "y": True})
    right = list(range(len(values), 0, -1))
    for cuts in (values, [pl.lit(pl.Series([value], dtype=dtype)).first() for value in values]):
        cells = (SCORE.confusion_matrix("y", threshold=cut) for cut in cuts)
        found = frame.select(cell.struct.field("tp").alias(str(i)) for i, cell in enumerate(cells))
        assert list(found.row(0)) == right
    for thresholds in (values, None):
        table = points(frame, SCORE.threshold_table("y", thresholds=thresholds))
        assert table["tp"].to_list() == right[::-1]

    last_two = frame.with_columns(y=pl.int_range(pl.len()) >= len(values) - 1)
    best = last_two.select(SCORE.best_threshold("y").struct.field("threshold")).to_series()
    assert (best.dtype, best.item()) == (dtype, values[-1])


@pytest.mark.parametrize("dtype", [*SIGNED, *UNSIGNED, pl.Decimal(38, 37), pl.Boolean], ids=str)
def test_thresholds_that_the_dtype_cannot_hold(dtype):
    frame = pl.DataFrame({"score": [0, 1], "y": [0, 1]}).cast({"score": dtype})
    rates = {-inf: 1, -1e300: 1, -1: 1, 1e-9: 0.5, 0.5: 0.5, 1.5: 0, 300: 0, 2**70: 0, inf: 0}
    for wrap in (lambda cut: cut, pl.lit):
        found = (SCORE.selection_rate("y", threshold=wrap(cut)).alias(str(cut)) for cut in rates)
        assert frame.select(found).row(0) == tuple(rates.values())
    table = points(frame, SCORE.threshold_table("y", "selection_rate", thresholds=rates))
    assert dict(table.select("threshold", "selection_rate").rows()) == rates


@pytest.mark.parametrize(
    ("dtype", "levels"),
    [(pl.Float16, 16), (pl.Float32, 16), (pl.Decimal(10, 4), 16), (pl.Boolean, 1), (pl.UInt8, 1)],
    ids=str,
)
def test_every_route_reads_narrow_scores_exactly(dtype, levels):
    frame = sample().with_columns((pl.col("score") * levels).round() / levels)
    typed, everything = frame.cast({"score": dtype}), calls(weight="w")
    right = frame.select(everything)
    assert_same(typed.select(everything).cast(right.schema), right)


@pytest.mark.parametrize("dtype", [*FLOATS, pl.Decimal(6, 3)], ids=str)
def test_a_score_meets_the_threshold_or_edge_it_was_written_as(dtype):
    tenths = [step / 10 for step in range(1, 10)]
    frame = pl.DataFrame({"score": tenths, "cut": tenths, "y": 1}).cast({"score": dtype})
    recalls = frame.select(SCORE.recall("y", threshold=cut).alias(str(cut)) for cut in tenths)
    assert recalls.row(0) == close(tuple(count / 9 for count in range(9, 0, -1)))
    assert frame.select(SCORE.recall("y", threshold="cut")).item() == 1
    assert points(frame, SCORE.calibration_curve("y"))["high"].to_list() == tenths


@pytest.mark.parametrize("weight", [None, 2])
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_negative_zero_ties_with_zero(dtype, weight):
    frame = pl.DataFrame({"score": [0.0, -0.0], "other": [-0.0, 0.0], "y": [1, 0]})
    keys = ["roc_auc", "pr_curve", "compare_auc"]
    found = row(frame.cast({pl.Float64: dtype}), calls(keys, weight=weight))
    assert found["roc_auc"] == 0.5
    assert len(found["pr_curve"]) == 1
    assert found["compare_auc"]["difference"] == 0


@pytest.mark.parametrize("dtype", [*NUMBERS, pl.Boolean], ids=str)
def test_labels_and_weights_of_any_number_dtype(dtype):
    frame = sample().with_columns(pl.col("w").clip(0, 1 if dtype == pl.Boolean else 3))
    keys, typed = ["mcc", "log_loss", "roc_auc"], frame.cast({"y": dtype, "w": dtype})
    right = frame.select(calls(keys, weight="w"))
    assert_same(typed.select(calls(keys, weight="w")), right)
    flipped = frame.with_columns(y=1 - pl.col("y")).cast({"y": dtype})
    assert_same(flipped.select(calls(keys, weight="w", pos_label=0)), right)


@pytest.mark.parametrize(
    ("positive", "negatives", "dtype"),
    [
        ("a", ["b", "c"], pl.String),
        ("a", ["b", "c"], pl.Categorical),
        ("a", ["b", "c"], pl.Enum(["c", "a", "b"])),
        (-1, [1, 2], pl.Int8),
        (2**64 - 1, [2**64 - 2, 0], pl.UInt64),
        (0.1, [0.2, 1.0], pl.Float32),
        (Decimal("0.1"), [Decimal("0.2"), Decimal(1)], pl.Decimal(3, 1)),
        (b"a", [b"b", b""], pl.Binary),
        (date(2025, 1, 1), [date(2025, 1, 2), date(2024, 1, 1)], pl.Date),
        (time(1), [time(2), time(0)], pl.Time),
        (timedelta(1), [timedelta(2), timedelta(0)], pl.Duration("ms")),
        (datetime(2025, 1, 1), [datetime(2025, 1, 2)] * 2, pl.Datetime("ns")),
        (
            datetime(2025, 1, 1, tzinfo=UTC),
            [datetime(2025, 1, 1, 9, tzinfo=UTC)] * 2,
            pl.Datetime("ms", "Asia/Tokyo"),
        ),
    ],
    ids=str,
)
def test_pos_label_makes_every_other_value_negative(positive, negatives, dtype):
    labels = pl.Series([positive, *negatives, None, positive], dtype=dtype)
    frame = pl.DataFrame({"score": [0.9, 0.6, 0.1, 0.8, 0.4], "y": labels})
    found = frame.select(SCORE.metrics("y", ["roc_auc", "prevalence"], pos_label=positive))
    assert found.item() == {"roc_auc": 0.75, "prevalence": 0.5}


@pytest.mark.parametrize("column", ["score", "y", "w"])
def test_a_column_of_dtype_null_leaves_no_rows(column):
    frame, everything = sample(), calls(ROUTES, weight="w")
    found = frame.with_columns(pl.lit(None).alias(column)).select(everything)
    assert_same(found, frame.clear().select(everything))
