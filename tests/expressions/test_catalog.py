"""The catalogue that users see."""

import inspect

import polars as pl

import polars_binmetrics as binm
from tests.expressions.calls import BINARY, CATALOG


def test_schema():
    texts = dict.fromkeys(("name", "kind", "direction"), pl.String)
    right = {**texts, "min": pl.Float64, "max": pl.Float64, "summary": pl.String}
    assert binm.catalog().schema == pl.Schema(right)
    assert set(binm.catalog()["direction"]) == {"higher", "lower", "none"}


def test_only_the_label_and_a_metric_are_positional():
    for method, _ in BINARY.values():
        parameters = inspect.signature(getattr(binm.score("score"), method)).parameters
        positional = [name for name, p in parameters.items() if p.kind != p.KEYWORD_ONLY]
        assert positional in (["label"], ["label", "metric"], ["label", "metrics"]), method
        assert parameters["weight"].default is parameters["pos_label"].default is None


def test_threshold_metrics_alone_take_a_threshold():
    for name, entry in CATALOG.items():
        parameters = inspect.signature(getattr(binm.score("score"), name)).parameters
        assert ("threshold" in parameters) == (entry["kind"] == "threshold"), name


def test_a_metric_prints_as_it_was_written():
    assert repr(binm.metric("f_beta", alias="f2", beta=2)) == "metric('f_beta', alias='f2', beta=2)"
