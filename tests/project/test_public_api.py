"""The public names, and the namespace's agreement with the catalogue."""

import inspect
import re

import polars as pl
import pytest

import polars_binmetrics as binm
from polars_binmetrics._metrics.catalog import ENTRIES

NAMESPACE = type(binm.score("score"))
PUBLIC = {
    "Recalibration",
    "recalibrate",
    "calibration",
    "catalog",
    "change_points",
    "compare",
    "demo_data",
    "diagnose",
    "evaluate",
    "gaps",
    "impact_ratios",
    "leaderboard",
    "metric",
    "monitor",
    "estimate",
    "drift",
    "plot",
    "report",
    "score",
    "tags",
    "worst_slices",
}
PLOTS = {
    "calibration",
    "confusion",
    "decision",
    "distribution",
    "forest",
    "over_time",
    "pr",
    "roc",
    "thresholds",
}
MULTICLASS = {"multiclass_accuracy", "multiclass_log_loss", "one_vs_rest"}
METHODS = {
    *ENTRIES,
    *MULTICLASS,
    "best_threshold",
    "calibration_curve",
    "ci",
    "compare_auc",
    "confusion_matrix",
    "decision_curve",
    "gains_table",
    "metrics",
    "pr_curve",
    "roc_curve",
    "threshold_table",
}


def public_names(owner):
    return {name for name in dir(owner) if not name.startswith("_")}


def parameters(method):
    return dict(inspect.signature(getattr(binm.score("score"), method)).parameters)


def test_package_exposes_only_its_public_names():
    assert set(binm.__all__) == public_names(binm) == PUBLIC


def test_plot_exports_only_the_charts():
    assert set(binm.plot.__all__) == PLOTS


def test_namespace_exposes_only_its_methods():
    assert type(pl.col("score").binm) is NAMESPACE
    assert public_names(pl.col("score").binm) == METHODS


@pytest.mark.parametrize("name", ENTRIES)
def test_method_takes_the_options_and_defaults_of_its_entry(name):
    entry = ENTRIES[name]
    options = {p.name: p.default for p in inspect.signature(entry.define).parameters.values()}
    threshold = {"threshold": None} if entry.kind == "threshold" else {}
    shared = {**threshold, "weight": None, "pos_label": None}
    expected = {"label": inspect.Parameter.empty, **options, **shared}
    assert [(p.name, p.default) for p in parameters(name).values()] == list(expected.items())


@pytest.mark.parametrize("name", sorted(METHODS))
def test_only_label_and_metric_are_positional(name):
    found = parameters(name)
    positional = [p.name for p in found.values() if p.kind is not p.KEYWORD_ONLY]
    assert positional in (["label"], ["label", "metric"], ["label", "metrics"])
    assert found["weight"].default is None
    assert ("pos_label" in found) == (name not in MULTICLASS)


@pytest.mark.parametrize("name", sorted(METHODS))
def test_docstring_describes_every_parameter_and_shows_the_method(name):
    docstring = inspect.getdoc(getattr(NAMESPACE, name))
    section = docstring.partition("Parameters\n----------\n")[2].partition("\n\n")[0]
    described = ", ".join(re.findall(r"^\w.*", section, re.MULTILINE)).split(", ")
    assert sorted(described) == sorted(parameters(name))
    assert f".binm.{name}(" in docstring.partition("Examples\n--------\n")[2]
