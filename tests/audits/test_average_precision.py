from functools import partial

import numpy as np
import polars as pl
import pytest
from scipy.stats import t
from sklearn.metrics import average_precision_score

import polars_binmetrics as binm
from benchmarks import precision_error_rates as simulation
from polars_binmetrics._inference import average_precision, poisson
from polars_binmetrics._inference.average_precision import variance_and_bias
from polars_binmetrics._inference.resampling import RowReplicates
from polars_binmetrics._inference.sampling import Sampling
from polars_binmetrics._kernel.ranking import Sample
from polars_binmetrics._metrics.request import request
from tests.audits.samples import WEIGHTINGS, predictions
from tests.audits.test_bootstrap import se_of

AP = {"metrics": "average_precision", "confidence": 0.95}
TINY = (
    predictions(30)
    .drop_nulls(["new", "old"])
    .with_columns(pl.col("new").round(1), pl.col("copies") + 1, user=pl.int_range(pl.len()) % 6)
)
"""`new` has ties within and across the classes."""
STEP = 1e-4


@pytest.fixture
def always_delta(monkeypatch):
    monkeypatch.setattr(average_precision, "MANY_POSITIVES", 0)


def weights_and_squares(weighting):
    weight = TINY[weighting["weight"]].to_numpy() * 1.0 if weighting else np.ones(TINY.height)
    return weight, weight**2 if weighting.get("weight_kind") == "sampling" else weight


def derivatives(score, weight):
    """Differentiate scikit-learn's value numerically by each weight, once and twice."""
    y, scores = TINY["y"].to_numpy(), TINY[score].to_numpy()

    def value(weights):
        return average_precision_score(y, scores, sample_weight=weights)

    up, down = (
        np.array([value(row) for row in weight + step * np.eye(len(weight))])
        for step in (STEP, -STEP)
    )
    return (up - down) / (2 * STEP), (up - 2 * value(weight) + down) / STEP**2


def widths(found):
    return (found["ci_high"] - found["ci_low"]).to_numpy()


@pytest.mark.usefixtures("always_delta")
@pytest.mark.parametrize("weighting", WEIGHTINGS)
def test_the_delta_method_agrees_with_numeric_derivatives(weighting):
    weight, squares = weights_and_squares(weighting)
    (first, second), (baseline, _) = derivatives("new", weight), derivatives("old", weight)
    found = binm.evaluate(TINY, "new", "y", **AP, **weighting)
    assert se_of(found) == pytest.approx(np.sqrt(squares @ first**2), rel=1e-6)

    paired = binm.compare(TINY, "new", "y", baseline="old", min_per_class=1, **AP, **weighting)
    n, positives, difference, p_value = paired["n", "n_positive", "difference", "p_value"].row(0)
    statistic = abs(difference) / np.sqrt(squares @ (first - baseline) ** 2)
    assert p_value == pytest.approx(2 * t.sf(statistic, positives * (n - positives) / n), rel=1e-6)

    rows = Sample(
        TINY["new"].to_numpy(), TINY["y"].to_numpy() == 1, weight, np.array([0, len(weight)])
    )
    sampling = Sampling.of(weighting.get("weight"), weighting.get("weight_kind"))
    _, bias = variance_and_bias(rows.ranked(), sampling, 1)
    assert bias == pytest.approx(squares @ second / 2, abs=1e-5)


@pytest.mark.usefixtures("always_delta")
def test_clusters_sum_their_rows_derivatives():
    first, _ = derivatives("new", np.ones(TINY.height))
    user, y = TINY["user"].to_numpy(), TINY["y"].to_numpy()
    share = (np.bincount(user, y) / y.sum() + np.bincount(user, 1 - y) / (1 - y).sum()) / 2
    variance = (np.bincount(user, first) ** 2 / (1 - share)).sum()
    found = binm.evaluate(TINY, "new", "y", cluster_by="user", **AP)
    wider = binm.evaluate(TINY, "new", "y", cluster_by="user", **{**AP, "confidence": 0.99})
    # The ratio of the two margins tells their degrees of freedom.
    df = np.linspace(1, 6, 5001)
    ratios = t.ppf(0.995, df) / t.ppf(0.975, df)
    df = df[np.abs(ratios - se_of(wider) / se_of(found)).argmin()]
    assert se_of(found) * 1.959964 == pytest.approx(t.ppf(0.975, df) * variance**0.5, rel=1e-3)


@pytest.mark.parametrize("options", [*WEIGHTINGS, {"cluster_by": pl.int_range(pl.len()) // 10}])
@pytest.mark.parametrize("audit", [binm.evaluate, binm.gaps, binm.compare])
def test_a_slicing_with_slices_on_both_sides_agrees_with_the_bootstrap(audit, options):
    frame = predictions(1500).with_columns(part=(pl.int_range(pl.len()) % 15 + 6) // 7)
    shared = {"slices": ["part"], "resamples": 600, **AP, **options}
    shared |= {"baseline": "old"} if audit is binm.compare else {}
    found = audit(frame, "new", "y", **shared)
    with simulation.always_bootstrapped():
        expected = audit(frame, "new", "y", **shared)
    assert found["n_positive"].min() < average_precision.MANY_POSITIVES < found["n_positive"].max()
    assert found["value"].equals(expected["value"])
    assert widths(found) == pytest.approx(widths(expected), rel=0.12)


def test_each_row_names_its_method_and_only_the_bootstrap_needs_a_seed():
    rows = predictions(1200).drop_nulls("new")
    frame = pl.concat(
        pl.concat([rows.filter(y=1).head(count), rows.filter(y=0)]).with_columns(part=count)
        for count in (99, 100)
    )
    one, again, two = (
        binm.evaluate(frame, "new", "y", slices=["part"], resamples=20, seed=seed, **AP)
        for seed in (1, 1, 2)
    )
    assert one["ci_method"].to_list() == ["delta", "bootstrap", "delta"]
    assert one.equals(again)
    assert (one["ci_low"] == two["ci_low"]).to_list() == [True, False, True]


@pytest.mark.parametrize(
    ("weight", "method"),
    [
        (pl.lit(0.1), "delta"),
        (2 - pl.col("y"), "delta"),
        (3 - 2 * pl.col("y"), "bootstrap"),
        (pl.when(pl.int_range(pl.len()) == 0).then(30).otherwise(1), "bootstrap"),
    ],
)
def test_heavy_sampling_weights_of_either_class_keep_the_bootstrap(weight, method):
    frame = pl.DataFrame({"y": [1, 0] * 200, "s": np.random.default_rng(0).random(400)})
    options = {"weight": "w", "weight_kind": "sampling", "resamples": 20, **AP}
    found = binm.evaluate(frame.with_columns(w=weight), "s", "y", **options)
    assert found["ci_method"].item() == method


def test_a_slice_without_positives_leaves_the_clustered_gaps_of_the_others_alone():
    frame = predictions().with_columns(user=pl.int_range(pl.len()) // 5)
    frame = frame.with_columns(part=pl.col("user") % 2)
    barren = frame.with_columns(pl.col("y") * 0, pl.col("user") + 10**6, pl.col("part") * 0 + 2)
    alone, beside = (
        binm.gaps(rows, "new", "y", slices=["part"], cluster_by="user", **AP)
        for rows in (frame, pl.concat([frame, barren]))
    )
    assert alone["n_positive"].max() >= average_precision.MANY_POSITIVES
    assert widths(beside)[:2] == pytest.approx(widths(alone))


def test_positives_that_one_cluster_holds_are_bootstrapped():
    frame = predictions().with_columns(user=pl.int_range(pl.len()) * (1 - pl.col("y")))
    found = binm.evaluate(frame, "new", "y", cluster_by="user", **AP)
    low, high, method = found["ci_low", "ci_high", "ci_method"].row(0)
    assert method == "bootstrap"
    assert high - low > 0.9


def test_rankings_that_cannot_vary_have_no_bounds():
    frame = predictions().with_columns(perfect=pl.col("y") + pl.col("w") / 100, twin=pl.col("old"))
    for options in WEIGHTINGS:
        found = binm.evaluate(frame, "perfect", "y", **AP, **options)
        assert found["value", "ci_low", "ci_method"].row(0) == (1.0, None, "delta")
        with pytest.warns(UserWarning, match="no slice could be tested"):
            paired = binm.compare(frame, "twin", "y", baseline="old", **AP, **options)
        assert paired["difference", "ci_low", "p_value"].row(0) == (0.0, None, None)


def test_a_constant_score_has_the_error_of_the_share_of_positives():
    frame = pl.DataFrame({"y": [1] * 200 + [0] * 600, "s": 0.5})
    assert se_of(binm.evaluate(frame, "s", "y", **AP)) == pytest.approx((0.25 * 0.75 / 800) ** 0.5)


@pytest.mark.filterwarnings("ignore:.*so all were multiplied by")
@pytest.mark.parametrize("scale", [1e-200, 1e-100, 1e100, 1e200])
def test_the_scale_of_sampling_weights_does_not_move_the_bounds(scale):
    frame, options = predictions(), {"weight_kind": "sampling", **AP}
    for audit, more in ((binm.evaluate, {}), (binm.compare, {"baseline": "old"})):
        plain, scaled = (
            audit(frame, "new", "y", weight=pl.col("w") * factor, **options, **more)["ci_low"][0]
            for factor in (1.0, scale)
        )
        assert scaled == pytest.approx(plain, abs=1e-9)


def test_a_slice_of_weights_too_small_to_square_is_bootstrapped():
    frame = pl.concat(
        predictions().with_columns(pl.col("w") * factor, copy=copy)
        for copy, factor in enumerate([1.0, 1e-200])
    )
    options = {"slices": ["copy"], "weight": "w", "weight_kind": "sampling", **AP}
    found = binm.evaluate(frame, "new", "y", **options).filter(slice_by="copy")
    assert found["ci_method"].to_list() == ["delta", "bootstrap"]
    assert found["ci_low"][1] == pytest.approx(found["ci_low"][0], abs=0.01)


@pytest.mark.parametrize("counts", [[1, 1.7, 5, 16, 17, 1e6], [0.3, 1, 40]])
def test_a_factor_has_the_moments_of_a_mean_of_poisson_counts(counts):
    counts, rng = np.array(counts, float), np.random.default_rng(0)
    factors = poisson.mean_count_sampler(counts)(rng, (100_001, len(counts)))
    standard = (factors - 1) * np.sqrt(counts)
    assert standard.mean(axis=0) == pytest.approx(0, abs=0.01)
    assert standard.std(axis=0) == pytest.approx(1, abs=0.015)
    assert factors.min() == 0
    assert (factors[:, counts == 1] == 0).mean() == pytest.approx(np.exp(-1), abs=0.005)


def rare_events(rows=4000):
    rng = np.random.default_rng(0)
    y, shared = np.arange(rows) % 301 == 0, rng.normal(size=rows)
    new, old = (strength * y + shared + 0.2 * rng.normal(size=rows) for strength in (2.5, 2))
    weights = {"copies": rng.integers(0, 4, rows), "w": rng.lognormal(0, 0.5, rows)}
    part = np.arange(rows) % 2
    return pl.DataFrame({"y": y, "new": new.round(1), "old": old, "part": part, **weights})


@pytest.mark.parametrize("weighting", WEIGHTINGS)
@pytest.mark.parametrize("metric", ["average_precision", binm.metric("partial_auc", max_fpr=0.2)])
def test_runs_drawn_at_their_mean_counts_give_the_values(monkeypatch, metric, weighting):
    frame, seen, draw = rare_events(), [], RowReplicates.draw

    def at_means(_counts):
        return lambda _random, shape: np.ones(shape)

    def recorded(self, random, count):
        seen.append((self.cells, sums := draw(self, random, count)))
        return sums

    monkeypatch.setattr(poisson, "mean_count_sampler", at_means)
    monkeypatch.setattr(RowReplicates, "draw", recorded)
    options = {"metrics": [metric], "slices": ["part"], "resamples": 2, **weighting}
    with pytest.warns(UserWarning, match="no slice could be tested"):
        found = binm.compare(frame, "new", "y", baseline="old", **options)
    plan = request(metric).plan
    for side, column in enumerate(("value", "baseline_value")):
        values = np.hstack([plan.formula(sums[side])[0] for _, sums in seen])
        assert values == pytest.approx(found[column].to_numpy(), rel=1e-12)
    assert max(cells for cells, _ in seen) < frame.height / 20


@pytest.mark.parametrize("weighting", WEIGHTINGS)
@pytest.mark.parametrize("audit", [binm.evaluate, partial(binm.compare, baseline="old")])
def test_resampled_runs_vary_as_resampled_rows_do(monkeypatch, audit, weighting):
    frame = rare_events(2000)
    merged = audit(frame, "new", "y", **AP, **weighting)
    monkeypatch.setattr(poisson, "_SHORTEST_MEAN_LENGTH", np.inf)
    by_row = audit(frame, "new", "y", **AP, **weighting)
    assert not merged.equals(by_row)
    assert widths(merged) == pytest.approx(widths(by_row), rel=0.1)


@pytest.mark.parametrize("positives", [60, 130])
def test_coverage_and_false_alarms_on_both_sides_of_the_switch(monkeypatch, positives):
    monkeypatch.setattr(simulation, "_POPULATION_ROWS", 100_000)
    population = simulation.Population(lambda: simulation.synthetic(0.5, simulation.logistic))
    assert 0.91 < simulation.covered(population, positives, 300) < 0.985
    frame = population.slices(np.random.default_rng(0), [positives] * 300)
    for audit in (simulation.gaps, simulation.compare):
        found = audit(frame, resamples=60)
        assert 0.005 < (found["p_value"] < 0.05).mean() < 0.085
        assert not simulation.has_finding(found)


def _four_slices():
    """The model is blind in slice 0, and slice 3 holds only positives."""
    rng, g = np.random.default_rng(0), np.repeat([0, 1, 2, 3], [1000, 1000, 1000, 150])
    y = (rng.random(len(g)) < 0.3) | (g == 3)
    score, blind = rng.normal(size=(2, len(g)))
    columns = {"s": score + 2 * y * (g > 0), "blind": blind, "y": y, "g": g}
    return pl.DataFrame(columns).with_row_index()


def test_a_slice_of_one_class_leaves_the_clustered_tests_of_the_others():
    options = {"slices": ["g"], "metrics": "average_precision", "resamples": 100}
    found = binm.gaps(_four_slices(), "s", "y", cluster_by=pl.col("index") // 5, **options)
    assert found["verdict"][0] == "worse"
    assert found["p_value"][0] < 1e-10


@pytest.mark.parametrize("stray", [float("nan"), -1.0, float("inf")])
def test_the_weight_of_an_unlabelled_row_does_not_reach_the_paired_test(stray):
    is_labelled = pl.col("index") > 0
    frame = _four_slices().with_columns(
        y=pl.when(is_labelled).then("y"), w=pl.when(is_labelled).then(1.0).otherwise(stray)
    )
    options = {"metrics": "average_precision", "weight": "w", "weight_kind": "frequency"}
    found, expected = (
        binm.compare(rows, "s", "y", baseline="blind", **options)["ci_low"][0]
        for rows in (frame, frame.filter(is_labelled))
    )
    assert found == pytest.approx(expected)
