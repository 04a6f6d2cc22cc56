"""A worker may evaluate only row-by-row expressions on its own rows."""

import polars as pl
import pytest

from polars_binmetrics._engines.separable import refuse_unless_row_by_row

A, B = pl.col("a"), pl.col("b")


@pytest.mark.parametrize(
    "expr",
    [
        A - A.median(),
        A.shift() + 1,
        A.mean().over(B) > 0,
        pl.int_range(pl.len()) % 2,
        A + pl.Series([1, 2]),
        ~A.is_in(B),
        (A + 1).replace(B, A),
    ],
    ids=str,
)
def test_an_expression_that_needs_other_rows_is_refused(expr):
    with pytest.raises(ValueError, match="each worker sees only some rows"):
        refuse_unless_row_by_row(expr)


@pytest.mark.parametrize(
    "expr",
    [
        pl.nth(0).alias("a"),
        pl.lit(2.0),
        A.is_in([1, 2]) & B.is_in([3]),
        A.replace_strict({1: 2}, default=0) * B,
        pl.when(A > B).then(A.dt.year()),
    ],
    ids=str,
)
def test_a_row_by_row_expression_is_accepted(expr):
    assert refuse_unless_row_by_row(expr) is None
