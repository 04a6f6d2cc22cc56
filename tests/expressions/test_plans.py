"""What the query plan holds: no Python, no needless sort, and sums that stream."""

import pickle
import re

import polars as pl
import pytest

import polars_binmetrics as binm
from tests.expressions.calls import BINARY, SCALARS, assert_same, call, calls, of_kind
from tests.expressions.frames import sample

ROWS = sample().lazy()
SORTED = [*of_kind("ranking"), "quantile_ece", "fine_ece"]
SUMMED = [key for key in SCALARS if key not in SORTED]
SUMMED += ["confusion_matrix", "recall_ci", "brier_ci"]
WEIGHT = pytest.mark.parametrize("weight", [None, "w"])


def sorts(expr):
    plan = ROWS.group_by("g").agg(expr).explain()
    return len(re.findall(r"\.(?:sort|sort_by|arg_sort|rank)\(", plan))


def falls_back_to_memory(query):
    graph = query.show_graph(engine="streaming", plan_stage="physical", raw_output=True)
    return "in-memory-map" in graph


@WEIGHT
def test_no_python_callback(weight):
    def calls_python(exprs):
        return "python" in ROWS.group_by("g").agg(exprs).explain().lower()

    classes = binm.score(pl.concat_list(1 - pl.col("score"), "score"))
    assert calls_python(pl.col("score").map_batches(abs, return_dtype=pl.Float64))
    assert not calls_python(calls(BINARY, weight=weight))
    assert not calls_python(classes.multiclass_log_loss("y", weight=weight))


@WEIGHT
def test_threshold_and_mean_metrics_stream(weight):
    assert falls_back_to_memory(ROWS.group_by("g").agg(pl.col("score").rank().sum()))
    summed = calls(SUMMED, weight=weight)
    assert not falls_back_to_memory(ROWS.group_by("g").agg(summed))
    assert not falls_back_to_memory(ROWS.select(summed))
    plan = ROWS.group_by("g").agg(summed).explain()
    assert "implode" not in plan
    assert sorts(summed) == 0


def test_a_threshold_column_streams():
    assert not falls_back_to_memory(ROWS.group_by("g").agg(call("mcc", threshold="other")))


@WEIGHT
def test_all_metrics_share_one_sort(weight):
    wanted = [binm.metric(name, alias=key, **options) for key, (name, options) in SCALARS.items()]
    assert sorts(binm.score("score").metrics("y", wanted, weight=weight)) == 1


def test_the_search_sorts_each_class_once():
    wanted = ["roc_auc", "gini", "average_precision", "ks", "mcc"]
    assert sorts(binm.score("score").metrics("y", wanted)) == 2


def test_curves_and_intervals_sort_each_score_once():
    found = {key: sorts(call(key, weight="w")) for key in BINARY if key not in SUMMED}
    assert found == dict.fromkeys(found, 1) | {"compare_auc": 2}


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
