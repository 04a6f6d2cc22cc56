"""One name never stands for two terms."""

from functools import partial
from operator import eq

import polars as pl
import pytest

from polars_binmetrics._reductions.aggregation import terms_of
from polars_binmetrics._reductions.names import by_name, merge_sums
from polars_binmetrics._reductions.sums import Summed, Term
from polars_binmetrics._reductions.swept import Sweep, Swept
from polars_binmetrics._rows.binary import Rows
from polars_binmetrics._rows.columns import Column


def refused():
    return pytest.raises(AssertionError, match="two different terms are called 'x'")


def test_equal_terms_are_shared_and_others_refused():
    assert by_name([("x", [1]), ("y", [2]), ("x", [1])], eq) == {"x": [1], "y": [2]}
    with refused():
        by_name([("x", [1]), ("x", [2])], eq)
    with refused():
        merge_sums({"x": [1]}, {"x": [1]})


def test_summed_terms():
    rows = Rows.of(Column(pl.col("s"), pl.Float64()), Column(pl.col("y"), pl.Boolean()), None, None)

    def plan(power):
        return Summed({"x": Term(lambda rows: rows.probability**power)}, dict)

    assert list(terms_of(rows, [plan(2), plan(2)])) == ["x"]
    with refused():
        terms_of(rows, [plan(2), plan(3)])


def test_swept_terms():
    def weight_sum_at(steps, weight_sum):
        return steps.at(weight_sum)

    def plan(weight_sum, combine="sum"):
        return Swept({"x": partial(weight_sum_at, weight_sum=weight_sum)}, dict, combine)

    assert Sweep([plan("tp"), plan("tp")], pl.Float64()).needs.quantities == ("tp", "fp")
    for other in (plan("fp"), plan("tp", "max")):
        with refused():
            Sweep([plan("tp"), other], pl.Float64())
