from datetime import date

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
import vl_convert
from polars.testing import assert_frame_equal

import polars_binmetrics as binm
from benchmarks.monitoring_error_rates import stable_inputs
from tests.questions.samples import WEEKLY, copies, psi, weeks

EARLY = {**WEEKLY, "reference": (0, 4)}
week, is_late = pl.col("week"), pl.col("week") == 5


@pytest.fixture(scope="module")
def frame():
    day = pl.lit(date(2020, 1, 1)) + pl.duration(days=pl.row_index() % 400)
    return weeks(rows=9000, count=6).with_columns(
        amount=pl.col("p") * 100, opened=day, plan=pl.col("w").cast(pl.String)
    )


def drifted(frame, **options):
    found = binm.drift(frame, features=["amount", "opened", "plan", "y"], **EARLY, **options)
    return found.filter(verdict="different")


def test_columns_and_the_index_of_a_number(frame):
    found = binm.drift(frame, features=["amount", "segment"], slices=["segment"], **EARLY)
    assert found.columns == [
        *("slice_by", "slice", "keys", "feature", "period", "n", "value", "missing"),
        *("reference_missing", "unseen", "p_adjusted", "verdict"),
    ]
    assert found.height == 5 * 2 * 6
    assert found["verdict"][:6].to_list() == ["reference"] * 4 + ["inconclusive"] * 2
    expected = psi(frame.filter(is_late)["amount"], frame.filter(week < 4)["amount"])
    assert found["value"][5] == pytest.approx(expected)
    drawn = vl_convert.vegalite_to_svg(binm.plot.over_time(found.head(12)).to_json())
    assert "amount: overall" in drawn and "segment: overall" in drawn


def test_a_unit_change_in_one_slice(frame):
    factor = pl.when(is_late, segment="b").then(100).otherwise(1)
    found = drifted(frame.with_columns(pl.col("amount") * factor), slices=["segment"])
    assert found.select("slice", "feature", "period").rows()[-1] == ("segment=b", "amount", 5)
    assert set(found["slice"]) <= {"overall", "segment=b"} and found["unseen"][-1] > 0.9


def test_a_recoded_category(frame):
    plan = pl.when(is_late, plan="3").then(pl.lit("three")).otherwise("plan")
    (row,) = drifted(frame.with_columns(plan=plan)).rows(named=True)
    assert (row["feature"], row["period"]) == ("plan", 5)
    assert row["unseen"] == pytest.approx((frame.filter(is_late)["plan"] == "3").mean())


@pytest.mark.parametrize("feature", ["amount", "opened", "plan", "y"])
def test_a_column_gone_null(frame, feature):
    found = drifted(frame.with_columns(pl.when(~is_late).then(feature)))
    assert found.select("feature", "period", "missing", "reference_missing").rows() == [
        (feature, 5, 1, 0)
    ]


def test_nan_is_missing_and_a_column_may_come_alive(frame):
    found = drifted(frame.with_columns(amount=pl.when(is_late).then("amount").otherwise(np.nan)))
    assert found.select("missing", "reference_missing", "unseen").rows() == [(0, 1, 1)]


def test_a_reference_frame_and_the_columns_that_both_have(frame):
    early, late = frame.filter(week < 4), frame.filter(is_late).drop("y", "week")
    late = late.with_columns(pl.col("plan").cast(pl.Categorical), amount=None, extra=1)
    with pytest.warns(UserWarning, match="'y', 'week' was left out"):
        found = binm.drift(late, features=cs.all(), reference=early[early.columns[::-1]])
    assert found["feature"].to_list() == ["segment", "p", "w", "amount", "opened", "plan"]
    assert found.filter(verdict="different")["feature"].to_list() == ["amount"]


def test_frequency_weights_are_copies_and_clusters_are_not(frame):
    options = {"features": ["amount", "segment"], **EARLY}
    weighted = binm.drift(frame, weight="w", weight_kind="frequency", **options)
    assert_frame_equal(weighted, binm.drift(copies(frame), **options))
    repeated = copies(frame.head(500).with_row_index("user").with_columns(w=20))
    assert drifted(repeated).height and drifted(repeated, cluster_by="user").is_empty()


def test_ids_and_lists_are_skipped_by_name(frame):
    rows = frame.with_columns(id=pl.row_index().cast(pl.String), tags=pl.concat_list("plan"))
    with pytest.warns(UserWarning, match="'id' .* as in an id|'tags' .* has no bins"):
        found = binm.drift(rows, features=["id", "tags", "amount"], **EARLY)
    assert set(found["feature"]) == {"amount"}
    with pytest.raises(ValueError, match="no column that can be compared: feature 'id'"):
        binm.drift(rows, features=["id"], **EARLY)


def test_fifty_stable_inputs_rarely_drift():
    assert sum(stable_inputs(np.random.default_rng(seed), 100) for seed in range(8)) <= 1


@pytest.mark.parametrize(("values", "rows"), [(300, 3000), (50, 500), (1000, 1500)])
def test_many_thin_categories_are_no_drift(values, rows):
    drawn = np.random.default_rng(0).integers(values, size=(2, rows, 20))
    new, old = (pl.DataFrame(own).cast(pl.String) for own in drawn)
    found = binm.drift(new, features=new.columns, reference=old, adjust=None)
    assert (found["p_adjusted"] < 0.01).sum() <= 1


def test_a_unit_change_or_a_sentinel_in_few_rows_is_drift():
    random = np.random.default_rng(0)
    old = pl.DataFrame({"rain": random.exponential(size=5000) * (random.random(5000) < 0.08)})
    sentinel = pl.when(pl.row_index() % 12 == 0).then(-999.0).otherwise("rain").alias("rain")
    for broken in (pl.col("rain") * 25.4, sentinel):
        found = binm.drift(old.select(broken), features=["rain"], reference=old)
        assert found["verdict"].item() == "different"


def test_other_dtypes_of_the_same_values_are_no_drift_but_lost_values_are():
    old = pl.DataFrame({"x": pl.Series([0.0, 0.1, 0.2, 0.3] * 100, dtype=pl.Float32), "g": "a"})
    new = old.select(pl.col("x").cast(pl.String).cast(pl.Float64), g=pl.lit(None, pl.Float64))
    found = binm.drift(new, features=["x", "g"], reference=old)
    assert found["missing", "verdict"].rows() == [(0, "inconclusive"), (1, "different")]
    with pytest.warns(UserWarning, match="'g' was left out"):
        binm.drift(new.drop("g"), features=pl.all(), reference=old)


def test_too_few_clusters_in_every_period_get_a_warning():
    frame = pl.DataFrame({"x": np.arange(2800.0), "day": np.arange(2800) // 100})
    with pytest.warns(UserWarning, match="clusters of cluster_by"):
        binm.drift(frame, features=["x"], time="day", every=7, reference=(0, 14), cluster_by="day")
