import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.stats import fisher_exact
from statsmodels.stats.proportion import confint_proportions_2indep

import polars_binmetrics as binm
from tests.questions.samples import copies, weeks


def decisions(groups):
    """Make rows from each group's numbers of hires and of applicants."""
    rows = [(name, i < hired) for name, (hired, count) in groups.items() for i in range(count)]
    return pl.DataFrame(rows, schema=["g", "hired"], orient="row")


def ratios(groups, **options):
    return binm.impact_ratios(decisions(groups), "hired", slices=["g"], **options)


def test_each_verdict():
    found = ratios(
        {"a": (500, 1000), "b": (315, 1000), "c": (480, 1000), "d": (14, 40), "e": (4, 4)}
    )
    assert found.columns == [
        *("slice_by", "slice", "keys", "model", "n", "n_missing", "too_small", "value"),
        *("reference_value", "ratio", "ci_low", "ci_high", "p_value", "p_adjusted", "verdict"),
    ]
    assert found["ratio"].to_list() == pytest.approx([1, 0.63, 0.96, 0.7, 2])
    expected = ["reference", "adverse", "within", "inconclusive", "too small"]
    assert found["verdict"].to_list() == expected


def test_a_named_reference_has_fishers_test_and_nearly_the_score_interval():
    groups = {"a": (90, 200), "b": (45, 150), "c": (190, 200), "d": (50, 100)}
    row = ratios(groups, reference={"g": "a"}).row(1, named=True)
    assert row["p_value"] == pytest.approx(fisher_exact([[45, 105], [90, 110]]).pvalue)
    bounds = confint_proportions_2indep(45, 150, 90, 200, method="score", compare="ratio")
    assert (row["ci_low"], row["ci_high"]) == pytest.approx(bounds, abs=0.004)
    picked, named = ratios(groups), ratios(groups, reference={"g": "c"})
    assert picked["p_value"][0] == pytest.approx(2 * named["p_value"][0], rel=1e-9, abs=0)
    assert picked["ci_high"][0] > named["ci_high"][0]


def test_the_reference_is_neither_null_nor_rare():
    groups = {"a": (500, 1000), "b": (12, 15), None: (90, 100)}
    with pytest.warns(UserWarning, match="g=b, has only 15 rows.*min_share"):
        assert ratios(groups).filter(verdict="reference")["slice"].to_list() == ["g=b"]
    assert ratios(groups, reference={"g": "b"}).filter(verdict="reference")["n"].item() == 15
    assert ratios(groups, min_share=0.02).filter(verdict="reference")["slice"].to_list() == ["g=a"]
    assert set(ratios({"a": (1, 3), "b": (2, 4)})["verdict"]) == {"too small"}


def test_rates_of_zero():
    nobody = ratios({"a": (0, 50), "b": (0, 40)})
    assert nobody.select("ratio", "verdict").rows() == [(None, "reference"), (None, "inconclusive")]
    named = ratios({"a": (0, 50), "b": (30, 40)}, reference={"g": "a"})
    assert named.select("ratio", "ci_low", "verdict").row(1) == (None, None, "inconclusive")
    shut_out = ratios({"a": (30, 50), "b": (0, 40)})
    assert shut_out.select("ratio", "ci_low", "verdict").row(1) == (0, 0, "adverse")
    assert 0 < shut_out["ci_high"][1] < 0.2


def test_exactly_four_fifths_is_not_adverse():
    assert ratios({"a": (3500, 5000), "b": (2800, 5000)})["verdict"][1] == "inconclusive"


def test_a_low_score_is_favourable_only_under_the_threshold():
    frame = pl.DataFrame(
        {"g": ["a"] * 40 + ["b"] * 41, "decile": [4] * 30 + [5] * 40 + [4] * 10 + [None]}
    )
    found = binm.impact_ratios(frame, "decile", slices=["g"], threshold=5, favorable="low")
    assert found.select("value", "n", "n_missing").rows() == [(0.75, 40, 0), (0.25, 40, 1)]


def test_the_highest_of_many_equal_groups_makes_none_adverse():
    def audit(seed):
        hired = np.random.default_rng(seed).random(3000) < 0.3
        frame = pl.DataFrame({"g": np.arange(3000) % 30, "hired": hired})
        return "adverse" in binm.impact_ratios(frame, "hired", slices=["g"])["verdict"]

    assert sum(map(audit, range(60))) <= 4


def test_weights_and_clusters():
    frame, options = weeks(rows=1500).with_row_index("user"), {"slices": ["segment"]}
    counted = binm.impact_ratios(frame, "p", weight="w", weight_kind="frequency", **options)
    assert_frame_equal(counted, binm.impact_ratios(copies(frame), "p", **options))
    repeated = copies(frame.with_columns(w=9))
    clustered = binm.impact_ratios(repeated, "p", cluster_by="user", **options)
    bounds = ["ratio", "ci_low", "ci_high"]
    assert_frame_equal(
        clustered[bounds], binm.impact_ratios(frame, "p", **options)[bounds], abs_tol=0.01
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"favorable": "up"}, "favorable must be one of"),
        ({"min_ratio": 80}, "min_ratio must lie"),
        ({"min_share": 2}, "min_share must lie"),
        ({"reference": {"g": "z"}}, "never occurs"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        ratios({"a": (1, 3)}, **options)
