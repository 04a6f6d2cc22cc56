"""Choose what `monitor` measures: the catalogue's metrics, and two of the scores as data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from polars_binmetrics._binning.quantiles import Variable, quantile_edges
from polars_binmetrics._errors import DuplicateMetric, InvalidInput
from polars_binmetrics._inference.psi import PSI, PSI_BINS, PopulationStability
from polars_binmetrics._inference.registry import method_of
from polars_binmetrics._metrics.calibration import RATIO
from polars_binmetrics._metrics.request import MetricLike, request
from polars_binmetrics._rows.columns import Column
from polars_binmetrics._source import naming_read_failures
from polars_binmetrics._study.inputs import Model
from polars_binmetrics._study.questions import LABEL_FREE, Measure
from polars_binmetrics._study.study import Study
from polars_binmetrics._study.window import Window

MISSING_RATE = "missing_rate"
_UNCATALOGUED = (PSI.name, MISSING_RATE)
_LEAST_RISE_IN_MISSING = 0.01


def default_metrics(*, has_label: bool) -> list[MetricLike]:
    return ["roc_auc", PSI.name, RATIO] if has_label else [PSI.name]


def catalogued(metrics: Sequence[MetricLike], *, has_label: bool) -> list[MetricLike]:
    """Return the metrics of the catalogue, after checking that all can be computed."""
    for name in _UNCATALOGUED:
        if metrics.count(name) > 1:
            raise DuplicateMetric(f"duplicate metric name {name!r}")
    others = [metric for metric in metrics if metric not in _UNCATALOGUED]
    for found in map(request, others):
        if not has_label and found.entry.name not in LABEL_FREE:
            raise InvalidInput(
                f"{found.entry.name} needs a label",
                f"pass one, or use {PSI.name} or selection_rate or {MISSING_RATE}",
            )
    return others


def monitored_measures(
    study: Study, window: Window, metrics: Sequence[MetricLike], *, are_defaults: bool
) -> list[Measure]:
    found = []
    for model in study.models:
        for metric in metrics:
            if metric == PSI.name:
                found += [] if model.classes else [_stability(study, window, model)]
            elif metric == MISSING_RATE:
                found += [_missing_rate(study, model)] if model.class_name is None else []
            elif not (are_defaults and metric == RATIO and not study.is_probability(model)):
                found += [
                    own if own.needs_label else own.on(model.rows.with_unlabelled())
                    for own in study.measures(model, [metric])
                ]
    return found


def missing_rates(study: Study) -> list[Measure]:
    """Return the missing rate of each model that lacks some scores."""
    models = [model for model in study.models if model.class_name is None]
    columns = [f"score {_scored(model).position}" for model in models]
    with naming_read_failures():
        nulls = study.engine.gather(lambda rows: rows[columns].null_count(), pl.concat, columns)
    return [_missing_rate(study, m) for m, n in zip(models, nulls, strict=True) if n.sum()]


def _scored(model: Model) -> Model:
    """Return a model whose score is null just where this one gave none."""
    return model.classes[0] if model.classes else model


def _stability(study: Study, window: Window, model: Model) -> Measure:
    scored = model.rows.with_unlabelled()
    reference = {model.name: Variable.of_scores(scored.where(window.holds))}
    with naming_read_failures():
        edges = quantile_edges(study.engine, reference, PSI_BINS).get(model.name)
    if edges is None:
        raise window.refusal(f"rows with a score {model.name!r}")
    return Measure.of(model, scored, PopulationStability.of(edges, study.sampling))


def _missing_rate(study: Study, model: Model) -> Measure:
    """Measure the share of rows without a score, as the selection rate of a flag for them."""
    flag = Column(_scored(model).rows.source.expr.is_null(), pl.Boolean())
    rate = request("selection_rate", 1)
    entry = replace(
        rate.entry, name=MISSING_RATE, direction="lower", min_difference=_LEAST_RISE_IN_MISSING
    )
    method = method_of(replace(rate, entry=entry, name=MISSING_RATE), study.sampling)
    return Measure.of(model, replace(model.rows, source=flag).with_unlabelled(), method)
