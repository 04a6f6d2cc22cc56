"""`report`, and the object it returns."""

from __future__ import annotations

import html
import os
from pathlib import Path
from typing import Any

import polars as pl

from polars_binmetrics import _options
from polars_binmetrics._diagnosis.findings import Diagnosis
from polars_binmetrics._engines.opening import open_study
from polars_binmetrics._errors import WrongType
from polars_binmetrics._extras import require
from polars_binmetrics._report.atomic import replacing
from polars_binmetrics._report.evidence import Inquiry
from polars_binmetrics._rows.weights import WeightKind
from polars_binmetrics._study.arguments import (
    Columns,
    IntoMetrics,
    IntoScores,
    IntoSlices,
    IntoThresholds,
    Settings,
)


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
    baseline: str | pl.Expr | None = None,
    title: str | None = None,
    confidence: float = 0.95,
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

    The page opens with findings in plain sentences; a slice table, forest plots, curves,
    calibration and the method follow. It needs the `report` extra.

    Parameters
    ----------
    frame, score, label
        As in `evaluate`.
    baseline
        The score column of the model in use, to compare the others with on every slice.
    title
        The page's heading.
    confidence
        The level of the intervals; a finding needs an adjusted p-value below 1 - confidence.
    metrics
        Columns for the slice table, beside the AUC, recall and false-positive rate that findings
        rest on. Those named here get an interval, bootstrapped if need be. By default the table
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
    columns = Columns(
        score, label, slices, depth, threshold, weight, pos_label, cluster_by, baseline=baseline
    )
    settings = Settings(metrics, weight_kind, min_per_class, resamples, seed, progress)
    study = open_study("report", frame, columns, settings, ["interval"], hold_rows=True)
    return build(Inquiry(study, confidence, bootstrap=True), title or "Model audit", "")


def build(inquiry: Inquiry, title: str, diagnosis: Diagnosis | str) -> Report:
    """`diagnosis` is that of the inquiry's study, or the sentence that says why there is none."""
    from polars_binmetrics._report.page import render

    return Report(title, render(inquiry.evidence(), title))


def require_extra() -> None:
    for module in ("altair", "jinja2", "vl_convert"):
        require(module, "report")
