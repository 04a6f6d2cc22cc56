"""How a query runs: one callback for all groups, no needless sort, and sums that stream."""

import pickle
import re

import polars as pl
import pytest

import polars_binmetrics as binm
from polars_binmetrics._kernel.ranking import Sample
from polars_binmetrics._rows.guards import Guard
from tests.expressions.calls import (
    BINARY,
    ENGINES,
    ROUTES,
    SCALARS,
    assert_same,
    call,
    calls,
    of_kind,
)
from tests.expressions.frames import sample

ROWS = sample().lazy()
SORTED = [*of_kind("ranking"), "quantile_ece", "fine_ece"]
LISTED = ["calibration_slope", "calibration_intercept", "slope_ci", "decision_curve"]
SUMMED = [key for key in SCALARS if key not in SORTED + LISTED]
SUMMED += ["confusion_matrix", "recall_ci", "brier_ci", "given_thresholds"]
SUMMED += ["ratio_ci", "short_decision_curve"]
WEIGHT = pytest.mark.parametrize("weight", [None, "w"])


@pytest.fixture
def sorts(monkeypatch):
    """Counts the kernel's sorts in a grouped query, which must hold no other."""
    calls, score_ranges = [], Sample.score_ranges

    def counted(*arguments, **options):
        calls.append(None)
        return score_ranges(*arguments, **options)

    def count(expr):
        query = ROWS.group_by("g").agg(expr)
        assert not re.search(r"\.(sort|sort_by|arg_sort|rank)\(", query.explain())
        calls.clear()
        query.collect()
        return len(calls)

    monkeypatch.setattr(Sample, "score_ranges", counted)
    return count


def falls_back_to_memory(query):
    graph = query.show_graph(engine="streaming", plan_stage="physical", raw_output=True)
    return "in-memory-map" in graph


@WEIGHT
def test_threshold_and_mean_metrics_stream(weight, sorts):
    assert falls_back_to_memory(ROWS.group_by("g").agg(pl.col("score").rank().sum()))
    summed = calls(SUMMED, weight=weight)
    assert not falls_back_to_memory(ROWS.group_by("g").agg(summed))
    assert not falls_back_to_memory(ROWS.select(summed))
    plan = ROWS.group_by("g").agg(summed).explain()
    assert "implode" not in plan
    assert sorts(summed) == 0


@WEIGHT
@pytest.mark.parametrize("engine", ENGINES)
def test_python_is_not_called_for_each_group(monkeypatch, engine, weight):
    callbacks = []
    monkeypatch.setattr(Guard, "raise_for", lambda *_: callbacks.append(None))
    rows = sample(600, groups=100).with_columns(t=pl.int_range(600)).lazy()
    kept = {
        role: pl.col(name).filter(pl.col("t") > 9)
        for role, name in (("score", "score"), ("label", "y"))
    }
    exprs = calls(ROUTES, weight=weight)
    for query in (
        rows.group_by("g").agg(exprs),
        rows.group_by("g").agg(calls(ROUTES[:-1], **kept)),
        rows.select(expr.over("g") for expr in exprs),
        rows.rolling("t", period="5i").agg(exprs),
        rows.group_by_dynamic("t", every="5i", period="3i").agg(exprs),
    ):
        callbacks.clear()
        query.collect(engine=engine)
        # The streaming engine hands over a few batches of groups.
        assert len(ROUTES) - 1 <= len(callbacks) <= len(ROUTES) * (2 * pl.thread_pool_size() + 1)


def test_a_threshold_column_streams():
    assert not falls_back_to_memory(ROWS.group_by("g").agg(call("mcc", threshold="other")))


@WEIGHT
def test_all_metrics_share_one_sort(weight, sorts):
    wanted = [binm.metric(name, alias=key, **options) for key, (name, options) in SCALARS.items()]
    assert sorts(binm.score("score").metrics("y", wanted, weight=weight)) == 1


def test_many_given_thresholds_are_counted_not_sorted(sorts):
    assert sorts(binm.score("score").threshold_table("y", thresholds=range(100))) == 0


def test_each_score_is_sorted_once_for_all_groups(sorts):
    found = {
        key: sorts(call(key, weight="w")) for key in BINARY if key not in [*SUMMED, "group_auc"]
    }
    assert found == dict.fromkeys(found, 1) | {"compare_auc": 2} | dict.fromkeys(LISTED, 0)


def test_expressions_and_queries_pickle():
    classes = binm.score(pl.concat_list(1 - pl.col("score"), "score"))
    exprs = [
        *calls(weight="w"),
        call("f_beta", threshold="other"),
        classes.multiclass_log_loss("y"),
    ]
    query = ROWS.select(exprs)
    assert_same(ROWS.select(pickle.loads(pickle.dumps(exprs))).collect(), query.collect())
    assert_same(pickle.loads(pickle.dumps(query)).collect(), query.collect())
