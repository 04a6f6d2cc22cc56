"""`diagnose` searches raw columns, and says in SQL where each fault is."""

from datetime import date, timedelta

import duckdb
import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from polars.testing import assert_frame_equal
from scipy.special import expit

import polars_binmetrics as binm
from benchmarks import diagnosis_real_models as real
from benchmarks import diagnosis_worlds as worlds

ROWS = 12_000
NAME = 'it\'s a "value"; -- \\'


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    x, day = random.normal(-1, 1.5, ROWS), random.integers(365, size=ROWS)
    noisy = random.normal(size=ROWS)
    return pl.DataFrame(
        {
            "x": x,
            "y": random.random(ROWS) < expit(x),
            "distance": random.integers(100, 2500, ROWS),
            "ratio": pl.Series(random.integers(10, size=ROWS) / 10, dtype=pl.Float32),
            "gappy": np.where(random.random(ROWS) < 0.2, np.nan, noisy),
            "day": [date(2025, 1, 1) + timedelta(int(d)) for d in day],
            "moment": pl.Series(random.integers(1e9, 1.03e9, ROWS) * 1000).cast(
                pl.Datetime("ms", "Asia/Tokyo")
            ),
            NAME: random.choice(["a", "b", "c", NAME], ROWS),
            "kind": pl.Series(random.choice(["u", "v", "w"], ROWS), dtype=pl.Enum(["w", "v", "u"])),
            "flag": pl.Series(random.choice([True, False, None], ROWS).tolist()),
            "tags": [["p", "q", "r"][: int(count)] for count in random.integers(4, size=ROWS)],
            "one": pl.Series(random.choice([1, None], ROWS).tolist()),
            "wait": pl.Series(random.integers(-60, 0, ROWS) * 1000).cast(pl.Duration("ms")),
        }
    )


def broken(table, where, shift=2.0):
    shifted = pl.col("x") + shift * where.fill_null(False).cast(pl.Float64)
    return table.with_columns(p=1 / (1 + (-shifted).exp())).drop("x")


@pytest.mark.parametrize(
    ("where", "label"),
    [
        (pl.col("distance").is_between(700, 1000, "left"), "distance=[700, 1000)"),
        (pl.col("ratio") >= pl.lit(0.7, pl.Float32), "ratio=[0.7, inf)"),
        (pl.col("gappy").is_nan(), "gappy=null"),
        (pl.col("gappy").is_between(0.5, np.inf), "gappy=[0.5, inf)"),
        (pl.col("day") < date(2025, 4, 1), "day=(-inf, 2025-04-01)"),
        (pl.col("moment").dt.date() >= date(2002, 5, 1), "moment=[2002-05-01, inf)"),
        (pl.col(NAME) == NAME, f"{NAME}={NAME}"),
        (pl.col("flag").is_null(), "flag=null"),
        (pl.col("tags").list.contains("r"), "tags has r"),
        (pl.col("tags").list.len() == 0, "tags lacks p"),
        (pl.col("one").is_null(), "one=null"),
        (pl.col("wait") >= timedelta(seconds=-20), "wait=[-1 day, 23:59:40, inf)"),
        ((pl.col("kind") == "v") & (pl.col("distance") < 1000), "distance=(-inf, 1000), kind=v"),
    ],
)
def test_a_region_of_any_dtype_is_named_and_its_where_gives_its_rows(table, where, label):
    frame = broken(table, where).with_row_index("row")
    (fault,) = binm.diagnose(frame.drop("row"), "p", "y", features=cs.all()).to_dicts()
    assert fault["slice"] == label
    rows = frame.filter(pl.sql_expr(fault["where"]))
    assert_frame_equal(rows, frame.filter(where))
    in_sql = duckdb.from_arrow(frame.to_arrow()).filter(fault["where"]).select('"row"').fetchall()
    assert sorted(row for (row,) in in_sql) == rows["row"].to_list()
    ratio = rows.select(pl.col("p").binm.observed_expected_ratio("y")).item()
    assert (fault["n"], fault["value"]) == (rows.height, pytest.approx(ratio))


def test_where_has_the_periods_and_the_slices_too(table):
    where = (pl.col("day") >= date(2025, 7, 1)) & (pl.col("kind") == "u")
    frame = broken(table, where & (pl.col("distance") >= 1500))
    options = {"features": ["distance"], "slices": ["kind"], "time": "day", "every": "1mo"}
    (fault,) = binm.diagnose(frame, "p", "y", **options).to_dicts()
    assert (fault["kind"], fault["period"]) == ("change", date(2025, 7, 1))
    assert fault["keys"] == {"distance": "[1500, inf)", "kind": "u"}
    assert_frame_equal(
        frame.filter(pl.sql_expr(fault["where"])), frame.filter(where, pl.col("distance") >= 1500)
    )


def test_a_computed_feature_has_no_where_though_a_column_has_its_name(table):
    frame = broken(table, pl.col("distance") >= 1500)
    found = binm.diagnose(frame, "p", "y", features=(pl.col("distance") / 100).alias("ratio"))
    assert found.select("slice", "where").rows() == [("ratio=[15, inf)", None)]


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.filterwarnings("ignore:.*scores are not probabilities")
def test_of_logits_the_smaller_side_of_a_shift_is_blamed(table, direction):
    logits = table.with_columns(pl.col("x") + 2 * direction * (pl.col("distance") >= 2000))
    found = binm.diagnose(logits, "x", "y", features=["distance"])
    assert found.select("slice", "metric").rows() == [("distance=[2000, inf)", "prevalence")]


def test_a_weak_model_without_scores_in_a_range_is_not_passed(table):
    weak = pl.col("y").mean() + (pl.col("x") + 4 * pl.col("gappy").fill_nan(0)) / 200
    frame = table.select("y", "distance", p=pl.when(pl.col("distance") < 2000).then(weak))
    found = binm.diagnose(frame, "p", "y", features=["distance"])
    assert ("data", "distance=[2000, inf)") in found.select("kind", "slice").rows()


def test_ids_free_text_and_leaks_are_skipped_with_a_warning(table):
    frame = broken(table, pl.lit(False)).with_columns(
        id=pl.int_range(pl.len()),
        note=pl.format("note {}", pl.int_range(pl.len())),
        paid_back=pl.when(pl.col("y")).then(0).otherwise("distance"),
        chased=pl.when("y", pl.col("distance") > 800).then("ratio"),
        nested=pl.struct("kind"),
    )
    with pytest.warns(UserWarning, match="was not searched") as notes:
        assert binm.diagnose(frame, "p", "y", features=cs.all()).is_empty()
    texts = {str(note.message).split("'")[1]: str(note.message) for note in notes}
    assert texts.keys() == {"id", "note", "paid_back", "chased", "nested"}
    assert [name for name, text in texts.items() if "leak" in text] == ["paid_back", "chased"]


def test_a_small_fault_among_features_needs_a_lower_min_harm():
    world = worlds.planted(0, [worlds.with_features], rows=60_000)
    world.score[world.columns["x0"] >= 1.5] += 0.55
    assert world.diagnosis().is_empty()
    (fault,) = world.diagnosis(min_harm=0).to_dicts()
    assert fault["slice_by"] == "x0" and 0 < fault["harm"] < 0.005


def test_many_features_rarely_give_a_false_row():
    plants = [worlds.with_features, worlds.any_harm]
    assert sum(worlds.planted(s, plants, rows=2000).diagnosis().height for s in range(10)) <= 1


@pytest.mark.parametrize("design", [worlds.sampled, worlds.clustered])
def test_a_range_is_found_under_weights_and_clusters(design):
    world = worlds.planted(0, [design], rows=20_000)
    world.columns["amount"] = world.random.uniform(0, 100, world.rows)
    world.options["features"] = ["amount"]
    assert world.diagnosis(min_harm=0).is_empty()
    world.score[world.columns["amount"] >= 70] += 1.5
    assert world.diagnosis()["slice"].to_list() == ["amount=[70, inf)"]


def test_the_same_on_every_engine(table, tmp_path, client):
    frame = broken(table, pl.col("distance") < 600).with_columns(
        pl.when(pl.col("kind") != "u").then("p"), pl.col("kind").cast(pl.Categorical)
    )
    for index, part in enumerate(frame.iter_slices(5000)):
        part.write_parquet(tmp_path / f"{index}.parquet")
    expected = binm.diagnose(frame, "p", "y", features=cs.all())
    assert sorted(expected["slice"]) == ["distance=(-inf, 600)", "kind=u"]
    for engine in ({"memory_limit": "30MB"}, {"client": client}):
        assert_frame_equal(binm.diagnose(tmp_path, "p", "y", features=cs.all(), **engine), expected)


def test_a_default_value_in_one_segment_is_one_row_of_the_broken_rows(table):
    """The scores of the broken rows lie apart, so a spline over all rows would mend them too."""
    random = np.random.default_rng(1)
    rows = table.select("distance", "day", delay=pl.Series(random.exponential(15, ROWS).round()))
    chance = expit((rows["delay"] / 6 - 4).to_numpy())
    rows = rows.with_columns(y=random.random(ROWS) < chance, half=pl.int_range(ROWS) % 2)
    served = real.Served(rows, real.LEARNERS[0])
    where = served.rows["distance"].is_between(700, 1200)
    breakage = real.broken(served, where, "delay", pl.lit(0))
    assert [real.outcome(served, breakage, seed) for seed in (0, 1)] == [(True, True)] * 2


def test_untouched_real_models_get_few_rows(reference_data):
    def faults(name, score):
        rows = reference_data / "predictions" / f"{name}.parquet"
        return binm.diagnose(rows, score, "y", features=cs.exclude(real.NO_FEATURES))

    assert faults("flights_random", "hgb").height <= 1
    found = faults("credit", "logit")
    assert found.height <= 6 and found["slice_by"].str.contains("PAY_0").any()
