"""The expressions that sort, against a count over all pairs, on scores that are hard to pack."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import polars_binmetrics as binm
from tests.kernel import pairs
from tests.kernel.samples import POOLS, arrays, grouped_rows

SCORE = binm.score("s")


def by_group(rows, **exprs):
    """Each group's rows with its results. The query gets the rows shuffled."""
    found = rows.sample(fraction=1, shuffle=True, seed=0).group_by("g").agg(**exprs)
    assert found.height == rows["g"].n_unique()
    return [(rows.filter(g=result["g"]), result) for result in found.to_dicts()]


def assert_close(found, expected):
    assert_allclose(np.array(found, dtype=float), expected, rtol=1e-11, atol=1e-14)


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("pool", POOLS)
def test_metrics_and_curves(block_rows, pool, weight):
    for rows, found in by_group(
        grouped_rows(pool),
        auc=SCORE.roc_auc("y", weight=weight),
        precision=SCORE.average_precision("y", weight=weight),
        ks=SCORE.ks("y", weight=weight),
        roc=SCORE.roc_curve("y", weight=weight),
        table=SCORE.threshold_table("y", weight=weight),
    ):
        given = arrays(rows, weight)
        steps = pairs.steps(*given)
        assert_close(found["auc"], pairs.auc(*given))
        assert_close(found["precision"], pairs.average_precision(*given))
        assert_allclose([(p["tp"], p["fp"]) for p in found["table"]], steps, rtol=1e-13)
        if steps[-1].all():
            rates = steps / steps[-1]
            assert_close([(p["tpr"], p["fpr"]) for p in found["roc"]], [(0, 0), *rates])
            assert_close(found["ks"], np.abs(rates[:, 0] - rates[:, 1]).max())


@pytest.mark.parametrize("pool", POOLS)
def test_delong_errors_alone_and_paired(block_rows, pool):
    frame = grouped_rows(pool, [20, 150, 12, 30])
    for rows, found in by_group(
        frame, alone=SCORE.ci("y"), paired=SCORE.compare_auc("y", baseline="other")
    ):
        own, other = (pairs.wins(rows[name], rows["y"].to_numpy()) for name in ("s", "other"))
        assert_close(found["alone"]["se"] ** 2, pairs.delong_variance(own))
        assert_close(found["paired"]["difference"], (own - other).mean())
        assert_close(found["paired"]["se"] ** 2, pairs.delong_variance(own - other))


@pytest.mark.parametrize("pool", ["smooth", "ulps and infinities"])
def test_paired_sums_with_frequency_weights(block_rows, pool):
    frame = grouped_rows(pool, [20, 100, 12]).with_columns(w=pl.int_range(pl.len()) % 3)
    paired = SCORE.compare_auc("y", baseline="other", weight="w", weight_kind="frequency")
    for counted, found in by_group(frame, paired=paired):
        rows = counted[np.arange(counted.height).repeat(counted["w"])]
        own, other = (pairs.wins(rows[name], rows["y"].to_numpy()) for name in ("s", "other"))
        assert_close(found["paired"]["difference"], (own - other).mean())
        assert_close(found["paired"]["se"] ** 2, pairs.delong_variance(own - other))


@pytest.mark.parametrize("pool", POOLS)
def test_audits_rank_as_exactly(block_rows, pool):
    frame = grouped_rows(pool).with_columns(s=pl.when(pl.int_range(pl.len()) % 9 > 0).then("s"))
    for limit in (None, "1kB"):
        options = {"metrics": ["roc_auc"], "slices": ["g"], "weight": "w", "memory_limit": limit}
        found = binm.evaluate(frame, "s", "y", **options)[1:]
        groups = (frame.filter(g=key["g"]).drop_nulls() for key in found["keys"])
        assert_close(found["value"], [pairs.auc(*arrays(rows, "w")) for rows in groups])
