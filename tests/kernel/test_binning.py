"""Quantiles, bin numbers and histograms agree with NumPy's, however the rows come in batches."""

from dataclasses import dataclass
from datetime import date
from functools import reduce

import numpy as np
import polars as pl
import pytest

from polars_binmetrics._binning import quantiles
from polars_binmetrics._binning.edges import Edges
from polars_binmetrics._binning.histogram import Histogram
from polars_binmetrics._binning.quantiles import Variable, distributions, quantile_edges

RNG = np.random.default_rng(0)
ROWS = 900
SMOOTH = RNG.normal(size=ROWS)
VALUES = {
    "smooth": SMOOTH,
    "sorted": np.sort(SMOOTH),
    "tied": SMOOTH.round(1),
    "mostly zero": SMOOTH * (RNG.random(ROWS) < 0.2),
}
WEIGHTS = RNG.lognormal(sigma=2, size=ROWS)
WEIGHTED = Variable(lambda batch: batch, ["value", "weight"])


@dataclass
class InBatches:
    frame: pl.DataFrame
    size: int

    def gather(self, read, merge, columns):
        found = map(read, self.frame.select(columns).iter_slices(self.size))
        return reduce(lambda *two: merge(two), found)


@pytest.mark.parametrize("size", [250, ROWS])
@pytest.mark.parametrize("name", VALUES)
def test_weighted_quantiles_are_exact(name, size, monkeypatch):
    monkeypatch.setattr(quantiles, "_SKETCH_SIZE", 8)
    values, levels = VALUES[name], np.arange(1, 32) / 32
    batches = InBatches(pl.DataFrame({"value": values, "weight": WEIGHTS}), size)
    found = distributions(batches, {"x": WEIGHTED}, lambda coarse: coarse.quantiles(levels))["x"]
    expected = np.quantile(values, levels, weights=WEIGHTS, method="inverted_cdf")
    assert found.values[found.quantiles(levels)].to_list() == expected.tolist()
    assert found.weight == pytest.approx([WEIGHTS[values == v].sum() for v in found.values])
    assert found.cumulative == pytest.approx([WEIGHTS[values <= v].sum() for v in found.values])


def test_a_value_that_fills_a_bin_has_it_to_itself():
    frame = pl.DataFrame({"x": [1, 2, 3, 3, 3, 3, 4, 5, None], "empty": None})
    variables = {name: Variable.of_column(name) for name in frame.columns}
    found = quantile_edges(InBatches(frame.cast(pl.Int64), 4), variables, 4)
    assert list(found) == ["x"]
    assert found["x"].number(frame["x"]).to_list() == [0, 0, 2, 2, 2, 2, 3, 3, None]


@pytest.mark.parametrize(
    "values",
    [
        pl.Series([-np.inf, 0.1, 0.2, 0.3, np.inf], dtype=pl.Float32),
        pl.Series([2**62 + n for n in range(5)]),
        pl.Series([date(2025, 1, day) for day in range(1, 6)]),
        pl.Series(list("abcde")),
        pl.Series(list("edcba"), dtype=pl.Enum(list("edcba"))),
    ],
    ids=["floats", "huge integers", "dates", "text", "categories"],
)
@pytest.mark.parametrize(
    ("positions", "opens", "expected"),
    [
        ([], [], [0, 0, 0, 0, 0]),
        ([1, 3], [False, False], [0, 0, 1, 1, 2]),
        ([1, 3], [True, True], [0, 1, 1, 2, 2]),
        ([1, 1, 3], [True, False, False], [0, 1, 2, 2, 3]),
    ],
)
def test_every_way_to_number_bins_agrees(values, positions, opens, expected):
    edges = Edges(values.gather(positions), np.array(opens, np.bool_))
    frame, x = values.extend_constant(None, 1).to_frame("x"), pl.col("x")
    assert edges.number(frame["x"], null=9).to_list() == [*expected, 9]
    for number in (edges.number(x, null=9), edges.number_by_search(x, null=9)):
        assert frame.select(number).to_series().to_list() == [*expected, 9]
    for number in range(edges.n_bins):
        holds = frame.select(edges.holds(x, number)).to_series().to_list()
        assert holds == [*(own == number for own in expected), None]
    if values.dtype.is_numeric():
        on_arrays = Edges(edges.values.to_numpy(), edges.opens)
        assert on_arrays.number(values.to_numpy()).tolist() == expected


def test_merged_histograms_equal_numpys():
    shape = 3, 200, 2
    index = np.array([RNG.integers(0, length, ROWS) for length in shape], np.uint8)
    parts = [
        Histogram.zeros(["weight"], shape).add(index[:, rows], {"weight": WEIGHTS[rows]})
        for rows in (slice(100), slice(100, None))
    ]
    expected, _ = np.histogramdd(index.T, [np.arange(n + 1) for n in shape], weights=WEIGHTS)
    assert Histogram.merged(parts).sums["weight"] == pytest.approx(expected)
