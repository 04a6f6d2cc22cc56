"""`report`, and the object it returns."""

from __future__ import annotations

import html
import os
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import polars as pl

from polars_binmetrics import _options
from polars_binmetrics._atomic import replacing
from polars_binmetrics._diagnosis.diagnosing import checked_min_harm
from polars_binmetrics._engines.opening import open_study
from polars_binmetrics._errors import TooManySlices, WrongType
from polars_binmetrics._extras import require
from polars_binmetrics._report.evidence import Inquiry
from polars_binmetrics._report.findings import Findings
from polars_binmetrics._rows.weights import WeightKind
from polars_binmetrics._study.arguments import (
    Columns,
    IntoMetrics,
    IntoScores,
    IntoSlices,
    IntoThresholds,
    Settings,
)
from polars_binmetrics._study.late_labels import checked_min_labelled
from polars_binmetrics._study.periods import Every, Periods, optional_time
from polars_binmetrics._study.study import Study
from polars_binmetrics._study.window import Timing


class Report:
    """An audit as one HTML page. It shows itself in a notebook."""

    def __init__(self, title: str, page: str) -> None:
        self._title = title
        self._page = page

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to `path`. An existing file is replaced only once the new one is whole."""
        with replacing(Path(path).expanduser()) as draft:
            draft.write_text(self._page, encoding="utf-8")

    def __repr__(self) -> str:
        return f"<binm report {self._title!r}: call .save(path) to write it>"

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and scripts apart from the notebook's.
        return (
            f'<iframe title="{html.escape(self._title)}" sandbox="allow-scripts" '
            f'style="width:100%;height:800px;border:0" srcdoc="{html.escape(self._page)}"></iframe>'
        )


def report(
    frame: Any,
    score: IntoScores,
    label: str | pl.Expr,
    *,
    features: IntoSlices = None,
    min_harm: float | None = None,
    baseline: str | pl.Expr | None = None,
    title: str | None = None,
    confidence: float = 0.95,
    time: str | pl.Expr | None = None,
    every: Every | None = None,
    reference: Any = None,
    min_labelled: float | None = None,
    protected: IntoSlices = None,
    favorable: Literal["high", "low"] = "high",
    memory_limit: int | str | None = None,
    client: Any = None,
    metrics: IntoMetrics = None,
    slices: IntoSlices = None,
    depth: int = 1,
    threshold: IntoThresholds = None,
    weight: str | pl.Expr | float | None = None,
    weight_kind: WeightKind | None = None,
    cluster_by: str | pl.Expr | None = None,
    pos_label: object = None,
    min_per_class: int = 10,
    resamples: int = 1000,
    seed: int = 0,
    progress: bool | None = None,
) -> Report:
    """
    Audit models and present the result as one HTML page that works offline.

    The page opens with the verdict on the models and the faults that `diagnose` finds, each with
    a chart, its rows as SQL and what recalibration would gain there. Every slice's metrics, curves
    and counts at other thresholds follow. It needs the `report` extra.

    Parameters
    ----------
    frame, score, label
        As in `evaluate`.
    features, min_harm
        As in `diagnose`. Features are searched for faults, and add no rows to the slice table.
    baseline
        The score column of the model in use, to compare the others with on every slice.
    title
        The page's heading.
    confidence
        The level of the intervals; a finding needs an adjusted p-value below 1 - confidence.
    time, every
        As in `monitor`. They add a section over time, and changes to the diagnosis.
    reference
        As in `estimate` and `drift`: `(start, end)` in `time`, or a frame or path of its own. It
        adds the estimated metrics, and the drift of `features` and of the columns of `slices`. The
        other sections describe `frame` alone.
    min_labelled
        As in `diagnose`. Pending periods are marked, and left out of all that rests on labels.
    protected, favorable
        The `slices` and `favorable` of `impact_ratios`, for a section on who is favoured.
    memory_limit, client
        As in `evaluate`. What cannot be computed out of core is named on the page as left out.
    metrics
        Columns for the slice table, beside the AUC, recall and false-positive rate that gaps are
        tested on. Those named here get an interval, bootstrapped if need be. By default the table
        has `evaluate`'s metrics, with the intervals that have a closed form.
    slices, depth, threshold, weight, weight_kind, cluster_by, pos_label
        As in `evaluate`.
    min_per_class, resamples, seed, progress
        As in `evaluate`.

    Returns
    -------
    Report
        Shows in a notebook; `.save(path)` writes the file.

    Examples
    --------
    >>> binm.report(binm.demo_data(2000), "boosted", "y", slices=["region"], title="Loans")
    <binm report 'Loans': call .save(path) to write it>
    """
    if title is not None and not isinstance(title, str):
        raise WrongType(f"title must be a string, got {title!r}")
    require_extra()
    _options.confidence_level(confidence)
    min_harm, min_labelled = checked_min_harm(min_harm), checked_min_labelled(min_labelled)
    _options.choice("favorable", favorable, ("high", "low"))
    columns = Columns(
        *(score, label, slices, depth, threshold, weight, pos_label, cluster_by),
        baseline=baseline,
        searched=features,
        protected=protected,
        carried=optional_time(time, every),
        every=every,
    )
    settings = Settings(metrics, weight_kind, min_per_class, resamples, seed, progress)

    def opened(columns: Columns) -> Study:
        # With no purpose declared, the inquiry leaves out what an audit would refuse out of core.
        return open_study(
            "report", frame, columns, settings, [], memory_limit, client, hold_rows=True
        )

    stacked = None
    if reference is not None and (own := Timing(reference, time, every).frame) is not None:
        stacked = opened(replace(columns, protected=None, reference=own, is_label_optional=True))
        # A frame without the label column has a null one in its place.
        if not (given := stacked.inputs.sources["label"]).meta.root_names():
            absent = pl.lit(None, pl.Boolean).alias(given.meta.output_name())
            columns = replace(columns, label=absent, pos_label=None)
    study = opened(columns)
    periods = None if every is None else Periods.of(study.engine, every)
    inquiry = Inquiry(
        study,
        confidence,
        bootstrap=True,
        periods=periods,
        favorable=favorable,
        reference=reference,
        stacked=stacked,
        min_labelled=min_labelled,
    )
    study.ask(inquiry.questions)
    findings: Findings | str
    try:
        findings = Findings.of(study, confidence, periods, min_harm, min_labelled)
    except TooManySlices as error:
        findings = error.cause
    return build(inquiry, title or "Model audit", findings)


def build(inquiry: Inquiry, title: str, findings: Findings | str) -> Report:
    """Render the report. `findings` are those of the inquiry's study, or why there are none."""
    from polars_binmetrics._report.page import render

    return Report(title, render(inquiry.evidence(), title, findings))


def require_extra() -> None:
    for module in ("jinja2", "vl_convert"):
        require(module, "report")
