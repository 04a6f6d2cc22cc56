"""The residual model's fit, tests and penalties, each against statsmodels or a direct count."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy.special import expit
from scipy.stats import chi2

from polars_binmetrics._engines.opening import open_study
from polars_binmetrics._residuals import dispersion
from polars_binmetrics._residuals.coding import CodedRows, Response
from polars_binmetrics._residuals.model import RegionTerm, ResidualModel
from polars_binmetrics._residuals.penalty import Penalty
from polars_binmetrics._residuals.regions import OVERALL, Condition, region_of
from polars_binmetrics._residuals.scales import LogOdds
from polars_binmetrics._residuals.scan import RegionScan
from polars_binmetrics._residuals.selection import Selection
from polars_binmetrics._study.arguments import Columns, Settings

ROWS, RIDGE = 6000, 1e-9
SECOND = (Condition(0, 1, 2),)
PENALTY = Penalty(0.05, 10, has_unequal_weights=False, ridge=RIDGE)


@pytest.fixture(scope="module")
def table():
    """Scores are too low where `g` is b, and rows share their luck in clusters of ten."""
    random = np.random.default_rng(0)
    x, cluster = random.normal(-1, 1.3, ROWS), np.arange(ROWS) // 10
    g = random.choice(["a", "b", "c"], ROWS // 10)[cluster]
    truth = x + 0.6 * (g == "b") + random.normal(0, 0.7, ROWS // 10)[cluster]
    columns = {"x": x, "p": expit(x), "y": random.random(ROWS) < expit(truth), "g": g}
    others = {"w": random.integers(1, 4, ROWS), "u": random.random(ROWS), "cluster": cluster}
    return pl.DataFrame(columns | others)


def coded_rows(table, weight=None, kind=None, cluster_by=None):
    columns = Columns("p", "y", (), 2, None, weight, None, cluster_by, searched=["g", "u"])
    settings = Settings(None, kind, 10, 1000, 0, False)
    coded = CodedRows(open_study("test", table, columns, settings, [], None, None), None, 16)
    rows = coded.study.models[0].rows
    return coded.space, coded.rows_of(Response.of(rows, LogOdds.of(coded.distribution(rows))))


def regression(table, design, **options):
    y, x = table["y"].cast(pl.Float64).to_numpy(), table["x"].to_numpy()
    return sm.GLM(y, np.column_stack(design), sm.families.Binomial(), offset=x, **options)


def line_in_b(table):
    is_b = (table["g"] == "b").to_numpy() * 1.0
    return [is_b, is_b * table["x"].to_numpy()]


@pytest.mark.parametrize("weight", [None, "w"])
def test_the_fit_is_a_logistic_regression_with_an_offset(table, weight):
    _, rows = coded_rows(table, weight, weight and "frequency")
    terms, x = (RegionTerm(OVERALL, knots=(-1.0,)), RegionTerm(SECOND)), table["x"].to_numpy()
    fit = ResidualModel().with_term(terms[0]).with_term(terms[1]).fitted(rows.rows, RIDGE)
    design = [1 + 0 * x, x, np.maximum(x + 1, 0), *line_in_b(table)]
    expected = regression(table, design, freq_weights=weight and table[weight].to_numpy()).fit()
    assert np.concatenate(fit.model.coefficients) == pytest.approx(expected.params, abs=1e-6)
    assert fit.deviance == pytest.approx(expected.deviance, abs=1e-4)
    wald = expected.wald_test(np.eye(5)[3:], scalar=True).statistic
    assert fit.wald[terms[1]] == pytest.approx(wald, rel=1e-3)


def test_pooled_cells_give_nearly_the_drop_in_deviance_of_the_rows(table):
    space, rows = coded_rows(table)
    selection = Selection(rows.rows, space, rows.grid, PENALTY, [RegionTerm(OVERALL)])
    models = ResidualModel(), ResidualModel().with_term(RegionTerm(SECOND))
    cells = selection.cells(RegionTerm(SECOND))
    pooled, exact = (
        np.diff([selection.fit(model, each).deviance for model in models])
        for each in (cells, rows.rows)
    )
    assert cells.gather(len, sum) < ROWS / 30
    assert pooled == pytest.approx(exact, rel=0.01)
    assert selection.select().terms == (RegionTerm(SECOND),)


def test_the_scan_has_raos_score_statistic(table, monkeypatch):
    space, rows = coded_rows(table)
    seen, within = {}, RegionScan._within

    def recording(*arguments):
        found = list(within(*arguments))
        seen.update({proposal.term.region: proposal.merit for proposal in found})
        return found

    monkeypatch.setattr(RegionScan, "_within", recording)
    assert RegionScan(rows.rows, space, PENALTY, True).proposals(ResidualModel())[0] == RegionTerm(
        SECOND
    )
    model, null = regression(table, line_in_b(table)), np.zeros(2)
    statistic = model.score(null) @ np.linalg.solve(-model.hessian(null), model.score(null))
    deviance = -2 * regression(own := table.filter(g="b"), line_in_b(own)).loglike(null)
    critical = PENALTY.critical(
        RegionTerm(SECOND), space.log_tests(SECOND), dispersion.Dispersion(1, np.inf)
    )
    assert seen[SECOND] + critical == pytest.approx(statistic * deviance / (statistic + deviance))


def test_the_design_effect_of_clusters_is_that_of_the_sandwich(table):
    _, rows = coded_rows(table, cluster_by="cluster")
    model = ResidualModel().with_term(RegionTerm(SECOND)).fitted(rows.rows, RIDGE).model
    found = dispersion.of_clusters(rows.clustered, model, RegionTerm(SECOND), 1.0, 10)
    glm, groups = regression(table, line_in_b(table)), table["cluster"].to_numpy()
    robust = glm.fit(cov_type="cluster", cov_kwds={"groups": groups, "use_correction": False})
    ratio = robust.cov_params() @ np.linalg.inv(glm.fit().cov_params())
    largest = np.linalg.eigvals(ratio).real.max()
    assert 1.3 < largest * 0.999 < found.effect < largest * 1.15


def test_the_regions_share_one_error_rate(table):
    """Bonferroni's correction holds if the reciprocals of the regions' factors add up to 1."""
    space, _ = coded_rows(table)
    first, top = int(space.offsets[1]), space.columns[1].top
    values = [Condition(0, low, low + 1) for low in range(3)]
    ends = [
        (low, high) for high in range(top + 1) for low in range(high) if (low, high) != (0, top)
    ]
    ranges = [Condition(1, first + low, first + high) for low, high in [*ends, (top, top + 1)]]
    pairs = [(value, run) for value in values for run in ranges]
    regions = [OVERALL, *((one,) for one in values + ranges), *map(region_of, pairs)]
    assert 0.9 < sum(np.exp(-space.log_tests(region)) for region in regions) <= 1 + 1e-9
    critical = PENALTY.critical(RegionTerm(OVERALL), 0.0, dispersion.Dispersion(1, np.inf))
    assert critical == pytest.approx(chi2.isf(0.05 / 1.4, 2))
