"""`expr()`, `sql()` and `terms` are one formula, wherever it runs."""

import duckdb
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal, assert_series_equal
from scipy.special import expit, logit

import polars_binmetrics as binm
from tests.recalibration.conftest import FEATURES, SCORE, TEXT

POSTGRES_TYPES = {
    pl.Float32: "real",
    pl.Float64: "double precision",
    pl.Int8: "smallint",
    pl.Date: "date",
    pl.Datetime: "timestamptz",
    pl.Boolean: "boolean",
    pl.List: "text[]",
}


@pytest.fixture(scope="module", params=["probabilities", "points"])
def case(request, awkward, fix, new_rows):
    if request.param == "probabilities":
        return fix, new_rows
    points = (600 - 40 * (pl.col(SCORE) / (1 - pl.col(SCORE))).log()).round()
    rows = awkward.head(4000).with_columns(points)
    fitted = binm.recalibrate(rows, SCORE, "y", slices=["kind", "count", "flag"])
    return fitted, new_rows.with_columns(points)


def assert_agrees(values, fix, rows):
    expected = rows.select(fix.expr()).to_series()
    found = pl.Series(expected.name, values, dtype=pl.Float64)
    assert_series_equal(found, expected, rel_tol=0, abs_tol=1e-9)


def test_every_awkward_column_has_a_term(fix):
    assert all(fix.terms["slice"].str.contains(name, literal=True).any() for name in FEATURES)


def test_polars_sql_agrees(case):
    fix, rows = case
    assert_agrees(rows.select(pl.sql_expr(fix.sql())).to_series(), fix, rows)


def test_duckdb_agrees(case):
    fix, rows = case
    found = duckdb.from_arrow(rows.to_arrow()).select(fix.sql()).fetchall()
    assert_agrees([value for (value,) in found], fix, rows)


def test_postgresql_agrees(case, postgres):
    fix, rows = case
    types = (POSTGRES_TYPES.get(dtype.base_type(), "text") for dtype in rows.dtypes)
    names = ('"' + name.replace('"', '""') + '"' for name in rows.columns)
    columns = ", ".join(map(" ".join, zip(names, types, strict=True)))
    cells = rows.with_columns(tags="{" + pl.col("tags").list.join(",") + "}").with_row_index()
    script = f"""
        CREATE TEMPORARY TABLE scored (number integer, {columns});
        COPY scored FROM STDIN (FORMAT csv, HEADER);\n{cells.write_csv()}\\.
        SELECT {fix.sql()} FROM scored ORDER BY number;
    """
    lines = postgres(script).splitlines()
    assert_agrees([float(line) if line else None for line in lines], fix, rows)


def test_the_terms_add_up_to_the_correction(fix, new_rows):
    rows = new_rows.filter(pl.col(SCORE).is_between(0.001, 0.999))
    x = logit(rows[SCORE].to_numpy())
    total = x.copy()
    for where, intercept, slope in fix.terms["where", "intercept", "slope"].rows():
        holds = rows.with_columns(holds=pl.sql_expr(where).fill_null(False))["holds"].to_numpy()
        total += holds * (intercept + slope * x)
    assert rows.select(fix.expr()).to_series().to_numpy() == pytest.approx(expit(total), abs=1e-9)


def test_the_terms_count_their_rows(fix, awkward):
    assert fix.terms.columns == ["slice", "where", "n", "intercept", "slope"]
    counts = [awkward.filter(pl.sql_expr(where)).height for where in fix.terms["where"]]
    assert fix.terms["n"].to_list() == counts


def test_extreme_scores_stay_inside_and_invalid_ones_are_null(fix, new_rows):
    found = new_rows.select(fix.expr()).to_series()
    assert (found.name, found.dtype) == (f"{SCORE}_recalibrated", pl.Float64)
    assert found.is_null().arg_true().to_list() == [4, 5, 6, 7]
    assert found.is_between(0, 1, "none").all()


def test_an_unseen_category_gets_no_correction_of_its_own(awkward, new_rows):
    fix = binm.recalibrate(awkward, SCORE, "y", features=[TEXT])
    unseen = new_rows.with_columns(pl.lit("unseen").alias(TEXT))
    overall = fix.terms.filter(~pl.col("slice").str.starts_with(TEXT))
    assert overall.height < fix.terms.height
    counts = [unseen.filter(pl.sql_expr(where)).height for where in fix.terms["where"]]
    assert not any(counts[overall.height :])


def test_nan_among_whole_numbers_is_missing(awkward):
    fix = binm.recalibrate(awkward.with_columns(pl.col("count") % 4), SCORE, "y", features="count")
    rows = pl.DataFrame({SCORE: 0.3, "count": [np.nan, None, 3.0]})
    of_nan, of_null, of_three = rows.select(fix.expr()).to_series()
    assert of_nan == of_null != of_three


def test_it_streams_and_corrects_another_column(fix, new_rows):
    query = new_rows.lazy().rename({SCORE: "other"}).select(fix.expr("other"))
    assert "python" not in query.explain().lower()
    expected = new_rows.select(other_recalibrated=fix.expr())
    assert_frame_equal(query.collect(engine="streaming"), expected)


@pytest.mark.parametrize(
    "change",
    [
        pl.col("kind").cast(pl.String),
        pl.col(TEXT).cast(pl.Categorical),
        pl.col("ratio").cast(pl.String).cast(pl.Float64),
        pl.col("count").cast(pl.Float64),
        pl.col("moment").dt.convert_time_zone("America/Lima").dt.cast_time_unit("ns"),
    ],
    ids=str,
)
def test_a_dtype_that_means_the_same_gives_the_same(fix, new_rows, change):
    assert_frame_equal(
        new_rows.with_columns(change).select(fix.expr()), new_rows.select(fix.expr())
    )


@pytest.mark.parametrize(
    "change",
    [
        pl.col("kind").to_physical(),
        pl.col("count").cast(pl.String),
        pl.col("gappy").cast(pl.Float32),
        pl.col("day").cast(pl.Datetime),
        pl.col("moment").dt.replace_time_zone(None),
        pl.col("tags").list.len(),
        pl.col(SCORE).cast(pl.String),
    ],
    ids=str,
)
def test_another_dtype_and_a_missing_column_are_refused_by_name(fix, new_rows, change):
    name = change.meta.output_name()
    for rows in (new_rows.with_columns(change), new_rows.drop(name)):
        with pytest.raises((TypeError, pl.exceptions.PolarsError), match=name.split('"')[0]):
            rows.select(fix.expr())


@pytest.mark.parametrize(
    "score",
    [pl.col(SCORE), 1 - pl.col(SCORE), -(pl.col("x") ** 3), pl.col("gappy").fill_nan(0)],
    ids=str,
)
def test_without_features_the_correction_is_strictly_monotone(awkward, score):
    rows = awkward.head(3000).select("y", s=score)
    fix = binm.recalibrate(rows, "s", "y")
    grid = pl.DataFrame({"s": np.linspace(rows["s"].min(), rows["s"].max(), 2000)})
    steps = grid.select(fix.expr()).to_series().diff().drop_nulls()
    assert (steps > 0).all() or (steps < 0).all()


def test_a_notebook_shows_the_terms_as_text():
    rows = binm.demo_data(5000).with_columns(
        pl.col("region").cast(pl.String).replace("west", "<b>west")
    )
    fix = binm.recalibrate(rows, "boosted", "y", slices=["region", "channel"])
    page = fix._repr_html_()
    assert "&lt;b&gt;west" in page and "<b>west" not in page and "roc_auc" in page
    assert "roc_auc" in repr(fix)
