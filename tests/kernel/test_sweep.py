"""The kernel's running totals against a count over all pairs."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from polars_binmetrics._kernel import ranking
from polars_binmetrics._kernel.arrays import offsets_of, running_position, running_sums
from polars_binmetrics._kernel.sweep import Needs, sweep
from polars_binmetrics._kernel.threads import in_parallel, sort_in_parallel
from polars_binmetrics._reductions.samples import sample_of
from tests.kernel import pairs
from tests.kernel.samples import GIANT_AMONG_SMALL, POOLS, arrays, grouped_rows

GROUPS = len(GIANT_AMONG_SMALL)


def sample(rows, weight, offsets=None):
    scores = rows["s"].cast(pl.UInt8) if rows["s"].dtype == pl.Boolean else rows["s"]
    return sample_of(scores, rows["y"].to_numpy(), weight and rows[weight], offsets)


def assert_counts_all_pairs(ranked, rows, weight, threads, needs):
    def read(steps):
        totals = np.column_stack([steps.inclusive("tp"), steps.inclusive("fp")])
        return np.split(totals, steps.offsets[1:-1])

    found = [
        np.concatenate(ranges)
        for block in sweep(ranked, read, needs, threads)
        for ranges in zip(*block.results, strict=True)
    ]
    assert len(found) == GROUPS
    for group, totals in enumerate(found):
        expected = pairs.steps(*arrays(rows.filter(g=group), weight))
        if needs.only_positives:
            expected = expected[np.diff(expected[:, 0], prepend=0) > 0]
        assert_allclose(totals, expected, rtol=1e-13)


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("pool", POOLS)
def test_groups(block_rows, pool, weight):
    rows = grouped_rows(pool)
    grouped = sample(rows, weight, offsets_of(np.array(GIANT_AMONG_SMALL)))
    assert_counts_all_pairs(grouped, rows, weight, 1, Needs())
    assert_counts_all_pairs(grouped, rows, weight, 2, Needs(only_positives=True))
    assert_counts_all_pairs(grouped, rows, weight, 5, Needs(numbered=True, whole_groups=True))


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("pool", POOLS)
def test_groups_that_are_sorted_one_by_one(monkeypatch, pool, weight):
    monkeypatch.setattr(ranking, "_LONG_GROUP", 1)
    rows = grouped_rows(pool)
    grouped = sample(rows, weight, offsets_of(np.array(GIANT_AMONG_SMALL)))
    assert_counts_all_pairs(grouped, rows, weight, 1, Needs())


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("pool", ["smooth", "constant", "ulps and infinities", "Int128"])
def test_one_ranking_regrouped(block_rows, pool, weight):
    with_left_out = grouped_rows(pool, [*GIANT_AMONG_SMALL, 30])
    rows = with_left_out.sample(fraction=1, shuffle=True, seed=0)
    for threads, numbered in ((1, False), (3, True)):
        ranked = sample(rows, weight).ranked(threads)
        grouped = ranked.regrouped(rows["g"].to_numpy(), GROUPS, numbered=numbered)
        assert_counts_all_pairs(grouped, rows, weight, threads, Needs(only_positives=not numbered))


@pytest.mark.parametrize("pool", POOLS)
def test_score_ranges_hold_every_row_in_order_and_split_no_tie(pool):
    rows = grouped_rows(pool, [200])
    for source in (sample(rows, None), sample(rows, None).ranked()):
        ranges = source.score_ranges(range(1), 16, 3, numbered=True)
        scores = [rows["s"].gather(ranked.rows).to_list() for ranked in ranges]
        assert [s for part in scores for s in part] == sorted(rows["s"], reverse=True)
        assert sum(len(set(part)) for part in scores) == len(set(rows["s"]))
        assert sorted(np.concatenate([ranked.rows for ranked in ranges])) == list(range(200))


def test_a_group_gets_the_running_sums_that_it_would_get_alone():
    rows, offsets = grouped_rows("smooth"), offsets_of(np.array(GIANT_AMONG_SMALL))
    for weights in (rows["w"], rows["w"].clip(upper_bound=1e12)):
        with np.errstate(all="ignore"):  # As on the kernel's threads
            sums = running_sums(weights.to_numpy(), offsets)
        found = sums[running_position(np.arange(1, rows.height + 1), rows["g"].to_numpy())]
        alone = [np.cumsum(part) for part in np.split(weights.to_numpy(), offsets[1:-1])]
        assert found.tolist() == np.concatenate(alone).tolist()


@pytest.mark.parametrize("threads", [1, 2, 3, 16])
@pytest.mark.parametrize("count", [0, 1, 2, 5, 1000])
def test_sorting_on_several_threads(threads, count):
    values = np.random.default_rng(0).integers(0, 50, count)
    expected = pl.Series(values).sort().to_list()
    sort_in_parallel(values, threads)
    assert values.tolist() == expected


def test_an_error_on_any_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        in_parallel(lambda item: 1 // (item - 40), range(50), 4)
