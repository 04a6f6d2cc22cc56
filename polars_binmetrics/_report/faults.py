"""Each fault of the diagnosis: its facts, the chart of its evidence and its drill-down."""

from __future__ import annotations

from typing import Any, NamedTuple

import polars as pl
from markupsafe import Markup

from polars_binmetrics import _wording as wording
from polars_binmetrics._diagnosis.examination import AUC, MISSING
from polars_binmetrics._diagnosis.findings import Alternative, Fault
from polars_binmetrics._diagnosis.sentences import CLAIMS
from polars_binmetrics._report.evidence import BASELINE, ReportEvidence
from polars_binmetrics._report.findings import Findings
from polars_binmetrics._report.gains import Gain, gains
from polars_binmetrics._report.histograms import Subset
from polars_binmetrics._report.phrases import say
from polars_binmetrics._report.timeline import Track, can_draw, period_name
from polars_binmetrics._study.inputs import Model


class Card(NamedTuple):
    fault: Fault
    place: Markup
    reference: str
    alternative: Alternative | None
    gain: Gain | str
    data: dict[str, Any]
    """What the scripts know of the fault. It points into the `regions` and `tracks` of `Cards`."""


class _FaultSide(NamedTuple):
    """These are a fault's own rows, or those that it is compared with."""

    name: str
    sources: list[int]
    """Each model's position among the regions."""


class Cards:
    """The faults, and the rows that their charts need counted."""

    def __init__(self, evidence: ReportEvidence, findings: Findings | None) -> None:
        self._evidence = evidence
        self._models = {model.name: model for model in evidence.study.models}
        self.regions: list[Subset] = []
        self.tracks: list[Track] = []
        self.cards: list[Card] = []
        if findings:
            diagnosis = findings.diagnosis
            each = diagnosis.faults, findings.alternatives, gains(diagnosis, evidence.confidence)
            self.cards = [self._card(*facts) for facts in zip(*each, strict=True)]

    def _card(self, fault: Fault, alternative: Alternative | None, gain: Gain | str) -> Card:
        sides = self._sides(fault)
        data = {
            "model": fault.model.position,
            "slice": slice_of(self._evidence, fault),
            "test": check_of(fault),
            "since": _since(self._evidence, fault),
            "start": self._start(fault),
            "where": fault.where,
            "isRescored": fault.examined is not fault.model,
            "sides": [side._asdict() for side in sides],
            "chart": self._chart(fault, alternative, sides),
        }
        place = place_of(self._evidence, fault)
        return Card(fault, place, _reference(fault), alternative, gain, data)

    def _sides(self, fault: Fault) -> list[_FaultSide]:
        name, since = _name(self._evidence, fault), _since(self._evidence, fault)
        names = [f"{name}, since {since}", f"{name}, before {since}"]
        if since is None:
            names = [name] if fault.place.is_overall else [name, "elsewhere"]
        holds = fault.place.holds, ~fault.place.side.fill_null(True)
        return [
            _FaultSide(own, [self._counted(model, rows) for model in self._models.values()])
            for own, rows in zip(names, holds, strict=False)
        ]

    def _counted(self, model: Model, holds: pl.Expr) -> int:
        self.regions.append(Subset(model, holds))
        return len(self.regions) - 1

    def _start(self, fault: Fault) -> float | None:
        periods = self._evidence.periods
        if periods is None or fault.period is None:
            return None
        start: float = wording.axis_positions(pl.Series([fault.period], dtype=periods.dtype))[0]
        return start

    def _chart(
        self, fault: Fault, alternative: Alternative | None, sides: list[_FaultSide]
    ) -> dict[str, Any] | None:
        """Describe the evidence, or return None if the scores as they were given cannot show it."""
        model = self._models[fault.model.name]
        has_curve = fault.metric == AUC or self._evidence.study.is_probability(model)
        if fault.examined is not fault.model or fault.metric == MISSING or not has_curve:
            return None
        better = None if alternative is None else self._models[alternative.model]
        # Where a change cannot be drawn by period, its curves before and since are the evidence.
        if fault.period is not None and can_draw(self._evidence, Track(model, fault.metric)):
            return self._over_time(fault, model, better)
        return self._curves(fault, model, better, sides)

    def _curves(
        self, fault: Fault, model: Model, better: Model | None, sides: list[_FaultSide]
    ) -> dict[str, Any]:
        there, sources = _there(fault), [*sides[0].sources]
        baseline = self._evidence.baseline if fault.kind == "regression" else None
        others = []
        if baseline is not None:
            shared = fault.place.holds & model.rows.shared_with(baseline.rows).present
            for scorer in filter(None, dict.fromkeys((model, baseline, better))):
                sources[scorer.position] = self._counted(scorer, shared)
            label = f"{baseline.name} (baseline){there}"
            others.append(_line(baseline, label, "other", sources[baseline.position]))
        elif len(sides) > 1:
            label = model.name + (" elsewhere" if fault.period is None else f"{there} before")
            others.append(_line(model, label, "reference", sides[1].sources[model.position]))
        there += "" if fault.period is None else " since"
        if better is not None and better is not baseline:
            others.append(_line(better, f"{better.name}{there}", "other", sources[better.position]))
        own = _line(model, f"{model.name}{there}", "fault", sources[model.position])
        return {"kind": "roc" if fault.metric == AUC else "calibration", "lines": [own, *others]}

    def _over_time(self, fault: Fault, model: Model, better: Model | None) -> dict[str, Any]:
        lines, there = [], _there(fault)
        for scorer, role in ((model, "fault"), (better, "other")):
            if scorer is not None:
                lines.append(_line(scorer, f"{scorer.name}{there}", role, len(self.tracks)))
                self.tracks.append(Track(scorer, fault.metric, fault.place.in_any_period))
        return {"kind": "time", "lines": lines}


def slice_of(evidence: ReportEvidence, fault: Fault) -> int | None:
    """Return the position of a fault's slice, or None for a region of features that is none."""
    study, place = evidence.study, fault.place
    if not any(slicing.tags for slicing in study.slicings):
        return None if place.features else place.slice
    # The diagnosis searches tags as features, so it numbers its slices otherwise.
    slice_by, label = place.described.select("slice_by", "slice").row(0)
    found = study.slices.described.with_row_index().filter(slice_by=slice_by, slice=label)
    return int(found["index"][0]) if found.height else None


def check_of(fault: Fault) -> str:
    """Return the key of the test under which the slice table's filter finds a fault."""
    if fault.kind in ("regression", "data"):
        return BASELINE if fault.kind == "regression" else "data"
    return AUC if fault.metric == AUC else "calibration"


def place_of(evidence: ReportEvidence, fault: Fault) -> Markup:
    is_overall, start = fault.place.is_overall, _since(evidence, fault)
    place = Markup("overall") if is_overall else say("on <b>{}</b>", _name(evidence, fault))
    if start is None:
        return place
    since = say("since <b>{}</b>", start)
    return since if is_overall else say("{} {}", place, since)


def _name(evidence: ReportEvidence, fault: Fault) -> str:
    position = slice_of(evidence, fault)
    return fault.place.label if position is None else str(evidence.names[position])


def _since(evidence: ReportEvidence, fault: Fault) -> str | None:
    if fault.period is None or evidence.periods is None:
        return None
    return "period " * isinstance(fault.period, int) + period_name(evidence.periods, fault.period)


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
