"""A search lists each fault once, and a worse fault inside another as well."""

import numpy as np
import polars as pl
import pytest
from scipy.special import ndtri

import polars_binmetrics as binm

A, B, C = pl.col("a"), pl.col("b"), pl.col("c")
EACH_SEED = pytest.mark.parametrize("seed", range(3))


def findings(faults, seed, features="abc", rows=60_000, **options):
    """The AUC is 0.87, except where `faults` give another; a later one overrides an earlier."""
    rng = np.random.default_rng(seed)
    frame = pl.DataFrame({name: rng.integers(0, 5, rows) for name in "abc"}).with_columns(
        like_a=pl.when(pl.Series(rng.random(rows) < 0.7)).then(A).otherwise(C),
        within_a=3 * A + pl.Series(rng.integers(0, 3, rows)),
        x=pl.Series(rng.lognormal(size=rows) * (rng.random(rows) < 0.15)),
    )
    auc = pl.lit(0.87)
    for where, value in faults:
        auc = pl.when(where).then(value).otherwise(auc)
    y, shift = rng.random(rows) < 0.3, 2**0.5 * ndtri(frame.select(auc).to_series().to_numpy())
    frame = frame.with_columns(y=y, s=rng.normal(size=rows) + (y - 0.5) * shift)
    return binm.worst_slices(frame, "s", "y", features=list(features), **options)["slice"].to_list()


@EACH_SEED
def test_a_collapse_inside_a_weak_slice_is_listed_beside_it(seed):
    faults = [(A == 0, 0.81), ((A == 0) & (B == 0), 0.5)]
    assert sorted(findings(faults, seed, rows=200_000)) == ["a=0", "a=0, b=0"]


@EACH_SEED
@pytest.mark.parametrize(
    ("faults", "expected"),
    [
        ([], []),
        ([(A == 0, 0.7)], ["a=0"]),
        ([((A == 0) & (B == 1), 0.5)], ["a=0, b=1"]),
        ([(A == 0, 0.7), (B == 1, 0.7)], ["a=0", "b=1"]),
        ([(A == 0, 0.7), ((B == 1) & (C == 2), 0.55)], ["a=0", "b=1, c=2"]),
        ([((A == 0) & (B == 0), 0.5), ((A == 0) & (C == 3), 0.5)], ["a=0, b=0", "a=0, c=3"]),
    ],
    ids=["none", "single", "cross", "two singles", "single and cross", "two crosses"],
)
def test_each_fault_is_listed_once(faults, expected, seed):
    assert sorted(findings(faults, seed)) == expected


@EACH_SEED
def test_a_single_fault_has_no_redundant_slice_at_depth_three(seed):
    assert findings([(A == 0, 0.7)], seed, depth=3) == ["a=0"]


@EACH_SEED
def test_correlated_and_nested_features_give_no_redundant_slice(seed):
    features = ["a", "like_a", "within_a", "b"]
    assert findings([(A == 0, 0.7)], seed, features) == ["a=0"]
    assert findings([(pl.col("within_a") == 4, 0.6)], seed, features) == ["within_a=4"]


@EACH_SEED
def test_a_feature_of_mostly_zeros(seed):
    x = pl.col("x")
    assert findings([(x > 0, 0.7)], seed, "xa") == ["x=(0, inf)"]
    (top,) = findings([(x > x.filter(x > 0).quantile(0.75, "lower"), 0.5)], seed, "xa")
    assert top.startswith(("x=(1.9", "x=(2.0"))
    assert top.endswith(", inf)")


@EACH_SEED
def test_a_predictive_feature_with_common_values_is_no_fault(seed):
    """Pooling those values' rows would add easy pairs to the rest."""
    rng = np.random.default_rng(seed)
    kind, amount = rng.choice(4, 60_000, p=[0.35, 0.35, 0.15, 0.15]), rng.lognormal(size=60_000)
    odds = np.take([-2.0, 2.0, 3.0, 0.0], kind)
    y = rng.logistic(size=len(kind)) < odds
    x = pl.Series(np.where(kind == 3, 2 + amount, kind)).set(pl.Series(kind == 2), None)
    frame = pl.DataFrame({"x": x, "y": y, "s": odds + y + rng.normal(size=len(y))})
    assert binm.worst_slices(frame, "s", "y", features=["x"]).is_empty()


@EACH_SEED
def test_a_collapse_in_the_top_of_a_weak_bin_is_listed_beside_it(seed):
    x = pl.col("x")
    faults = [(x > 0, 0.66), (x > x.filter(x > 0).quantile(0.75, "lower"), 0.5)]
    whole, top = sorted(findings(faults, seed, "xa", rows=100_000))
    assert whole == "x=(0, inf)"
    assert top.startswith(("x=(1.9", "x=(2.0"))
