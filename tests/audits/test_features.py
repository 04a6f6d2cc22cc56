"""A bin's name means exactly the rows that it counts, whatever the feature's shape or dtype."""

import re
from datetime import timedelta
from decimal import Decimal
from math import inf, nan, pi

import numpy as np
import polars as pl
import pytest

from polars_binmetrics._binning import quantiles
from polars_binmetrics._engines import budget
from polars_binmetrics._engines.opening import open_study
from polars_binmetrics._study.arguments import Columns, Settings
from polars_binmetrics._study.questions import Values

ROWS = 2000
RNG = np.random.default_rng(0)
SMOOTH, SHARE = RNG.normal(size=ROWS), RNG.random(ROWS)
WHOLE = pl.Series(RNG.integers(0, 900, ROWS))


def mostly(value, share, others):
    return pl.Series(np.where(share > SHARE, value, others))


def with_nulls(values):
    return values.set(pl.Series(SHARE > 0.95), None)


FEATURES = {
    "smooth": pl.Series(SMOOTH),
    "skewed": pl.Series(np.exp(20 * SMOOTH)),
    "tied minimum": mostly(0.0, 0.85, np.exp(SMOOTH)),
    "tied middle": mostly(0.1, 0.6, SMOOTH),
    "tied maximum": mostly(pi, 0.85, -np.exp(SMOOTH)),
    "tied neighbours": mostly(1.0, 0.35, mostly(2.0, 0.7, 1.5 + SMOOTH + np.sign(SMOOTH))),
    "zeros and a cap": mostly(0.0, 0.85, np.exp(SMOOTH).clip(max=pi / 3)),
    "zeros and nulls": with_nulls(mostly(0.0, 0.8, np.exp(SMOOTH))),
    "zeros and NaN": mostly(-0.0, 0.8, mostly(nan, 0.85, SMOOTH)),
    "infinities": mostly(-inf, 0.3, mostly(inf, 0.6, SMOOTH)),
    "huge floats": pl.Series(SMOOTH / 4 * 1.7e308),
    "close floats": 1e15 + WHOLE / 8,
    "tiny floats": WHOLE * 5e-324,
    "Float32": mostly(0.1, 0.3, SMOOTH).cast(pl.Float32),
    "Float16": pl.Series(SMOOTH).cast(pl.Float16),
    "huge integers": with_nulls(WHOLE + 2**62),
    "UInt64": WHOLE.cast(pl.UInt64) + pl.Series([2**63], dtype=pl.UInt64),
    "Int128": WHOLE.cast(pl.Int128) + pl.Series([2**100], dtype=pl.Int128),
    "Decimal": pl.Series([Decimal(f"0.5{n:030}") for n in WHOLE], dtype=pl.Decimal(38, 31)),
    "Date": with_nulls(mostly(500, 0.6, WHOLE).cast(pl.Date)),
    "Datetime": (WHOLE + 10**18).cast(pl.Datetime("ns")),
    "zoned Datetime": (WHOLE * 10**7).cast(pl.Datetime("ms", "Asia/Tokyo")),
    "Time": (WHOLE * 1001).cast(pl.Time),
    "Duration": (WHOLE * 10**6 + 1).cast(pl.Duration("ms")),
    "short Duration": (WHOLE - 400).cast(pl.Duration("ns")),
}


def bins_of(feature, memory_limit=None):
    """The rows of each slice that a search would test."""
    frame = pl.DataFrame({"x": feature, "s": SHARE, "y": SMOOTH > 0})
    columns = Columns("s", "y", None, 1, None, None, None, features=["x"])
    settings = Settings(["brier"], None, 10, 1000, 0, False)
    whole = open_study("", frame.lazy(), columns, settings, ["value"], memory_limit, hold_rows=True)
    study = whole.sliced()
    table = study.table(study.ask(list(map(Values, study.all_measures()))))
    return {
        s.removeprefix("x="): n
        for s, n in table.filter(~study.slices.is_filler)["slice", "n"].rows()
    }


def parsed(text, dtype):
    """As the feature stores it."""
    if dtype == pl.Duration:
        days, *clock = re.fullmatch(r"(?:(-?\d+) days?, )?(\d+):(\d+):([\d.]+)", text).groups(0)
        minutes = timedelta(int(days), hours=int(clock[0]), minutes=int(clock[1]))
        seconds = int(minutes.total_seconds()) + Decimal(clock[2])
        return seconds * {"ms": 10**3, "us": 10**6, "ns": 10**9}[dtype.time_unit]
    texts = pl.Series([text])
    if dtype.is_temporal():
        return texts.str.strptime(dtype, "%T%.f" if dtype == pl.Time else None).to_physical()[0]
    return (texts.cast(pl.Float64) if dtype.is_float() else texts).cast(dtype).to_physical()[0]


def rows_meant_by(name, feature):
    values = feature.drop_nulls().to_physical().to_list()
    if name in ("null", "NaN"):
        return feature.null_count() if name == "null" else sum(v != v for v in values)
    if not (found := re.fullmatch(r"([(\[])(.+?)(?<!day)(?<!days), (.+)([)\]])", name)):
        return values.count(parsed(name, feature.dtype))
    low, high = (float(t) if "inf" in t else parsed(t, feature.dtype) for t in found.group(2, 3))
    return sum(
        low < v < high or (v == low and found[1] == "[") or (v == high and found[4] == "]")
        for v in values
    )


@pytest.mark.parametrize("name", FEATURES)
def test_names_mean_the_rows_counted(name):
    found = bins_of(FEATURES[name])
    assert len(found) >= 3
    assert found == {label: rows_meant_by(label, FEATURES[name]) for label in found}


@pytest.mark.parametrize("name", FEATURES)
def test_batches_and_a_small_sketch_give_the_same_bins(name, monkeypatch):
    expected = bins_of(FEATURES[name])
    monkeypatch.setattr(budget, "_MIN_BATCH_ROWS", 700)
    monkeypatch.setattr(quantiles, "_SKETCH_SIZE", 16)
    assert bins_of(FEATURES[name].sort(), "1kB") == expected


@pytest.mark.parametrize("name", ["smooth", "skewed", "huge floats"])
def test_distinct_values_are_cut_into_quarters(name):
    assert list(bins_of(FEATURES[name]).values()) == [ROWS // 4] * 4


@pytest.mark.parametrize("name", ["tied minimum", "tied middle", "tied maximum"])
def test_the_rows_beside_a_common_value_are_cut_into_quarters_too(name):
    common = FEATURES[name].unique_counts().max()
    sizes = list(bins_of(FEATURES[name]).values())
    assert common in sizes
    assert sum(abs(size / (ROWS - common) - 0.25) < 0.05 for size in sizes) == 4


def test_neighbouring_common_values_each_have_a_bin():
    assert {"1", "2"} <= set(bins_of(FEATURES["tied neighbours"]))


def test_a_cap_that_fills_a_quarter_of_the_other_rows_has_a_bin():
    feature = FEATURES["zeros and a cap"]
    assert (feature == feature.max()).sum() in bins_of(feature).values()


def test_twenty_values_stay_uncut():
    assert list(bins_of(WHOLE % 20)) == list(map(str, range(20)))
    assert len(bins_of(WHOLE % 21)) == 4
