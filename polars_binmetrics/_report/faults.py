"""Each fault of the diagnosis, with its facts and the chart of its evidence."""

from __future__ import annotations

from typing import Any, NamedTuple

import polars as pl
from markupsafe import Markup

from polars_binmetrics import _wording as wording
from polars_binmetrics._diagnosis.examination import AUC, MISSING
from polars_binmetrics._diagnosis.findings import Alternative, Fault
from polars_binmetrics._diagnosis.sentences import CLAIMS
from polars_binmetrics._report.evidence import ReportEvidence
from polars_binmetrics._report.findings import Findings
from polars_binmetrics._report.histograms import Subset
from polars_binmetrics._report.phrases import say
from polars_binmetrics._report.timeline import Track, can_draw, period_name
from polars_binmetrics._study.inputs import Model


class Card(NamedTuple):
    fault: Fault
    place: Markup
    size: str
    reference: str
    affected: str
    share: str
    alternative: Alternative | None
    chart: dict[str, Any] | None
    """Its lines point into the `regions` or `tracks` of its `Cards`."""


class Cards:
    """The faults, and the rows that their charts need counted."""

    def __init__(self, evidence: ReportEvidence, findings: Findings | None) -> None:
        self._evidence = evidence
        self._models = {model.name: model for model in evidence.study.models}
        self.regions: list[Subset] = []
        self.tracks: list[Track] = []
        self.cards: list[Card] = []
        if findings:
            pairs = zip(findings.diagnosis.faults, findings.alternatives, strict=True)
            self.cards = [self._card(*pair) for pair in pairs]

    def _card(self, fault: Fault, alternative: Alternative | None) -> Card:
        return Card(
            fault,
            place_of(self._evidence, fault),
            wording.number(fault.value),
            _reference(fault),
            wording.count(fault.observations),
            wording.rounded_percent(fault.share),
            alternative,
            self._chart(fault, alternative),
        )

    def _chart(self, fault: Fault, alternative: Alternative | None) -> dict[str, Any] | None:
        """Describe the evidence, or return None if the scores as they were given cannot show it."""
        has_curve = fault.metric == AUC or self._evidence.study.is_probability(fault.model)
        if fault.examined is not fault.model or fault.metric == MISSING or not has_curve:
            return None
        better = None if alternative is None else self._models[alternative.model]
        periods, track = self._evidence.periods, Track(fault.model, fault.metric)
        # Where a change cannot be drawn by period, its curves before and since are the evidence.
        is_tracked = fault.period is not None and can_draw(self._evidence, track)
        chart = self._over_time(fault, better) if is_tracked else self._curves(fault, better)
        if periods is not None and fault.period is not None:
            start = pl.Series([fault.period], dtype=periods.dtype)
            chart["changes"] = wording.axis_positions(start)
        return chart

    def _curves(self, fault: Fault, better: Model | None) -> dict[str, Any]:
        model, holds, there = fault.model, fault.place.holds, _there(fault)
        baseline = self._evidence.baseline if fault.kind == "regression" else None
        outside = ~fault.place.side.fill_null(True)
        if baseline is not None:
            holds &= model.rows.shared_with(baseline.rows).present
            others = [(baseline, holds, f"{baseline.name} (baseline){there}", "other")]
        elif fault.period is not None:
            others = [(model, outside, f"{model.name}{there} before", "reference")]
            there += " since"
        else:
            others = [(model, outside, f"{model.name} elsewhere", "reference")] * bool(there)
        if better is not None and better is not baseline:
            others.append((better, holds, f"{better.name}{there}", "other"))
        lines = []
        for scorer, rows, label, role in [(model, holds, f"{model.name}{there}", "fault"), *others]:
            lines.append(_line(scorer, label, role, len(self.regions)))
            self.regions.append(Subset(scorer, rows))
        return {"kind": "roc" if fault.metric == AUC else "calibration", "lines": lines}

    def _over_time(self, fault: Fault, better: Model | None) -> dict[str, Any]:
        lines, there = [], _there(fault)
        for model, role in ((fault.model, "fault"), (better, "other")):
            if model is not None:
                lines.append(_line(model, f"{model.name}{there}", role, len(self.tracks)))
                self.tracks.append(Track(model, fault.metric, fault.place.in_any_period))
        return {"kind": "time", "lines": lines}


def place_of(evidence: ReportEvidence, fault: Fault) -> Markup:
    name = fault.place.label if fault.place.features else evidence.names[fault.place.slice]
    place = Markup("overall") if fault.place.is_overall else say("on <b>{}</b>", name)
    if fault.period is None or evidence.periods is None:
        return place
    template = "since period <b>{}</b>" if isinstance(fault.period, int) else "since <b>{}</b>"
    since = say(template, period_name(evidence.periods, fault.period))
    return since if fault.place.is_overall else say("{} {}", place, since)


def _there(fault: Fault) -> str:
    return "" if fault.place.is_overall else " there"


def _line(model: Model, label: str, role: str, source: int) -> dict[str, Any]:
    return {"model": model.position, "label": label, "role": role, "source": source}


def _reference(fault: Fault) -> str:
    if fault.reference_value is None or (fault.kind == "data" and not fault.place.region):
        return ""
    due = "for guessing" if fault.kind == "ranking" else "if calibrated"
    whose = due if fault.place.is_overall else "elsewhere"
    whose = "for the baseline" if fault.kind == "regression" else whose
    whose = CLAIMS.get(fault.metric, whose if fault.period is None else "before")
    return f"{wording.number(fault.reference_value)} {whose}"
