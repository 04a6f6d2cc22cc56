"""Each fault of the diagnosis, with its facts and the chart of its evidence."""

from __future__ import annotations

from typing import Any, NamedTuple

import polars as pl
from markupsafe import Markup

from polars_binmetrics._diagnosis.alternatives import alternatives
from polars_binmetrics._diagnosis.findings import Alternative, Diagnosis, Fault
from polars_binmetrics._report.evidence import Evidence
from polars_binmetrics._report.phrases import say
from polars_binmetrics._report.tallies import Region
from polars_binmetrics._report.timeline import Track, period_name
from polars_binmetrics._study import wording
from polars_binmetrics._study.inputs import Model


class Card(NamedTuple):
    fault: Fault
    place: Markup
    size: str
    reference: str
    affected: str
    share: str
    alternative: Alternative | None
    chart: dict[str, Any]
    """Its lines point into the `regions` or `tracks` of its `Cards`."""


class Cards:
    """The faults, and the rows that their charts need counted."""

    def __init__(self, evidence: Evidence, diagnosis: Diagnosis | None) -> None:
        self._evidence = evidence
        self._models = {model.name: model for model in evidence.study.models}
        self.regions: list[Region] = []
        self.tracks: list[Track] = []
        self.cards: list[Card] = []
        if diagnosis and diagnosis.faults:
            better = alternatives(evidence.study, diagnosis, evidence.confidence)
            self.cards = [self._card(*pair) for pair in zip(diagnosis.faults, better, strict=True)]

    def _card(self, fault: Fault, alternative: Alternative | None) -> Card:
        better = None if alternative is None else self._models[alternative.model]
        chart = self._over_time if fault.kind == "change" else self._curves
        return Card(
            fault,
            place_of(self._evidence, fault),
            wording.number(fault.value),
            _reference(fault),
            wording.count(fault.observations),
            wording.rounded_percent(fault.share),
            alternative,
            chart(fault, better),
        )

    def _curves(self, fault: Fault, better: Model | None) -> dict[str, Any]:
        model, baseline, holds = fault.model, self._evidence.baseline, fault.holds
        is_calibration, there = fault.kind == "calibration", " there" if fault.slice else ""
        is_regression = fault.kind == "regression" and baseline is not None
        if baseline is not None and is_regression:
            for paired in (model, baseline):
                holds &= paired.rows.source.expr.is_not_null()
        lines = [self._line(model, holds, f"{model.name}{there}", "fault")]
        if baseline is not None and is_regression:
            lines.append(self._line(baseline, holds, f"{baseline.name} (baseline){there}", "other"))
        elif fault.slice:
            elsewhere = ~holds.fill_null(False)
            lines.append(self._line(model, elsewhere, f"{model.name} elsewhere", "reference"))
        if better is not None and not (is_regression and better is baseline):
            lines.append(self._line(better, holds, f"{better.name}{there}", "other"))
        return {"kind": "calibration" if is_calibration else "roc", "lines": lines}

    def _line(self, model: Model, holds: pl.Expr, label: str, role: str) -> dict[str, Any]:
        self.regions.append(Region(model, holds))
        return _line(model, label, role, len(self.regions) - 1)

    def _over_time(self, fault: Fault, better: Model | None) -> dict[str, Any]:
        holds, lines = self._evidence.study.slices.holds(fault.slice), []
        for model, role in ((fault.model, "fault"), (better, "other")):
            if model is not None:
                self.tracks.append(Track(model, fault.metric, holds))
                label = f"{model.name}{' there' if fault.slice else ''}"
                lines.append(_line(model, label, role, len(self.tracks) - 1))
        assert self._evidence.periods is not None
        start = pl.Series([fault.period], dtype=self._evidence.periods.dtype)
        return {"kind": "time", "lines": lines, "changes": wording.axis_positions(start)}


def place_of(evidence: Evidence, fault: Fault) -> Markup:
    place = say("on <b>{}</b>", evidence.names[fault.slice]) if fault.slice else Markup("overall")
    if fault.period is None or evidence.periods is None:
        return place
    since = say("from <b>{}</b> on", period_name(evidence.periods, fault.period))
    return say("{} {}", place, since) if fault.slice else since


def _line(model: Model, label: str, role: str, source: int) -> dict[str, Any]:
    return {"model": model.position, "label": label, "role": role, "source": source}


def _reference(fault: Fault) -> str:
    if fault.reference_value is None:
        return ""
    whose = {"change": "before", "regression": "for the baseline"}.get(
        fault.kind, "elsewhere" if fault.slice else "if calibrated"
    )
    return f"{wording.number(fault.reference_value)} {whose}"
