"""Filling the HTML template."""

from __future__ import annotations

from importlib.resources import files

import jinja2
import polars as pl
from markupsafe import Markup

from polars_binmetrics._inference.group_means import GroupMean
from polars_binmetrics._report import vega
from polars_binmetrics._report.evidence import Evidence
from polars_binmetrics._report.figures import figures
from polars_binmetrics._report.findings import topics
from polars_binmetrics._report.table import slice_table
from polars_binmetrics._rows.columns import single_column
from polars_binmetrics._study import wording

_ASSETS = files("polars_binmetrics._report") / "assets"


def render(evidence: Evidence, title: str) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["counted"] = wording.counted
    columns = evidence.study.inputs.columns
    label = single_column("label", columns.label)
    values, ids = evidence.values, evidence.study.inputs.sources.get("cluster")
    resampled = values.filter(ci_method="bootstrap")["metric"].unique(maintain_order=True)
    by_group = values.filter(ci_method=GroupMean.name)["metric"].unique(maintain_order=True)
    bare = values.filter(pl.col("ci_method").is_null())["metric"].unique(maintain_order=True)
    return environment.from_string(_asset("report.html")).render(
        title=title,
        rows=evidence.study.height,
        models=evidence.models,
        baseline=evidence.baseline,
        slicings=[slicing.name for slicing in evidence.study.inputs.slicings],
        label=label.meta.output_name(),
        label_is_computed=_is_computed(label),
        columns=columns,
        cluster=None if ids is None else list(dict.fromkeys(ids.meta.root_names())),
        cluster_is_column=ids is not None and ids.meta.undo_aliases().meta.is_column(),
        by_group=[wording.metric_name(metric) for metric in by_group],
        settings=evidence.study.settings,
        level=wording.percent(evidence.confidence),
        alpha=f"{1 - evidence.confidence:.10g}",
        slice_tests=evidence.slice_tests,
        thresholds=evidence.thresholds().items(),
        resampled=[wording.metric_name(metric) for metric in resampled],
        without_interval=[wording.metric_name(metric) for metric in bare],
        topics=topics(evidence),
        table=slice_table(evidence),
        figures=figures(evidence),
        stylesheet=Markup(_asset("report.css")),
        script=Markup(_asset("report.js")),
        vega=Markup(vega.bundle().result()),
    )


def _is_computed(expr: pl.Expr) -> bool:
    """Whether it bears the name of a column whose values it does not have."""
    return not expr.meta.undo_aliases().meta.is_column() and (
        expr.meta.output_name() in expr.meta.root_names()
    )


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")
