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
from polars_binmetrics._study.questions import Measure
from polars_binmetrics._study.study import Study
from polars_binmetrics._study.window import Window

MISSING_RATE = "missing_rate"
_UNCATALOGUED = (PSI.name, MISSING_RATE)
_LABEL_FREE = (*_UNCATALOGUED, "selection_rate")
_LEAST_RISE_IN_MISSING = 0.01


def default_metrics(*, has_label: bool) -> list[MetricLike]:
    return ["roc_auc", PSI.name, RATIO] if has_label else [PSI.name]


def needs_label(measure: Measure) -> bool:
    return measure.request.entry.name not in _LABEL_FREE


def catalogued(metrics: Sequence[MetricLike], *, has_label: bool) -> list[MetricLike]:
    """Return the metrics of the catalogue, after checking that all can be computed."""
    for name in _UNCATALOGUED:
        if metrics.count(name) > 1:
            raise DuplicateMetric(f"duplicate metric name {name!r}")
    others = [metric for metric in metrics if metric not in _UNCATALOGUED]
    for found in map(request, others):
        if not has_label and found.entry.name not in _LABEL_FREE:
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
                found.append(_stability(study, window, model))
            elif metric == MISSING_RATE:
                found.append(_missing_rate(study, model))
            elif not (are_defaults and metric == RATIO and not study.is_probability(model)):
                (measure,) = study.measures(model, [metric])
                is_free = not needs_label(measure)
                found.append(measure.on(model.rows.with_unlabelled()) if is_free else measure)
    return found


def missing_rates(study: Study) -> list[Measure]:
    """Return the missing rate of each model that lacks some scores."""
    columns = [f"score {model.position}" for model in study.models]
    with naming_read_failures():
        nulls = study.engine.gather(lambda rows: rows[columns].null_count(), pl.concat, columns)
    return [_missing_rate(study, m) for m, n in zip(study.models, nulls, strict=True) if n.sum()]


def _stability(study: Study, window: Window, model: Model) -> Measure:
    scored = model.rows.with_unlabelled()
    reference = {model.name: Variable.of_scores(scored.where(window.holds))}
    with naming_read_failures():
        edges = quantile_edges(study.engine, reference, PSI_BINS).get(model.name)
    if edges is None:
        raise window.refusal(f"rows with a score {model.name!r}")
    return Measure(model.name, scored, PopulationStability.of(edges, study.sampling))


def _missing_rate(study: Study, model: Model) -> Measure:
    """Measure the share of rows without a score, as the selection rate of a flag for them."""
    flag = Column(model.rows.source.expr.is_null(), pl.Boolean())
    rate = request("selection_rate", 1)
    entry = replace(
        rate.entry, name=MISSING_RATE, direction="lower", min_difference=_LEAST_RISE_IN_MISSING
    )
    method = method_of(replace(rate, entry=entry, name=MISSING_RATE), study.sampling)
    return Measure(model.name, replace(model.rows, source=flag).with_unlabelled(), method)
