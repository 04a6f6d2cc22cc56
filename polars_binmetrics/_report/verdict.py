"""The verdict on the models: how good each is, which wins, and where the winner loses."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import polars as pl
from markupsafe import Markup

from polars_binmetrics import _wording as wording
from polars_binmetrics._diagnosis.findings import Fault
from polars_binmetrics._report.evidence import IS_OVERALL, ReportEvidence, compared
from polars_binmetrics._report.faults import place_of
from polars_binmetrics._report.findings import Findings
from polars_binmetrics._report.phrases import interval, named, say
from polars_binmetrics._study.inputs import Model
from polars_binmetrics._study.questions import Values
from polars_binmetrics._wording import number

_MOST_LOCAL_LOSSES = 3


class Standing(NamedTuple):
    model: Model
    auc: str
    word: str
    interval: str
    role: str
    remarks: list[Markup]
    health: str
    is_faulty: bool
    trails_baseline: bool


class Verdict(NamedTuple):
    headline: Markup
    local_losses: list[Markup]
    """The leader's faults on whose rows other models beat it."""
    against_baseline: list[Markup]
    standings: list[Standing]


def verdict(evidence: ReportEvidence, findings: Findings | None) -> Verdict:
    models = sorted(evidence.study.models, key=lambda model: _rank(evidence, model))
    return Verdict(
        _headline(evidence),
        list(_local_losses(evidence, findings.diagnosis.faults if findings else ())),
        list(_against_baseline(evidence)),
        [_standing(evidence, model, findings) for model in models],
    )


def _rank(evidence: ReportEvidence, model: Model) -> tuple[bool, float]:
    return model is not evidence.leader, -(evidence.overall(model.name)["value"] or 0.0)


def _headline(evidence: ReportEvidence) -> Markup:
    leader, challengers = evidence.leader, evidence.against_leader
    if leader is None:
        return Markup("There is no verdict: an AUC needs rows of both classes.")
    if challengers.is_empty():
        overall = evidence.overall(leader.name)
        if overall["too_small"]:
            template = "There is no verdict: <b>{}</b> has too few {}s of one class."
            return say(template, leader.name, evidence.independent_unit)
        auc, template = overall["value"], "<b>{}</b> has an AUC of {}: {}, by a rule of thumb."
        return say(template, leader.name, wording.auc_text(auc), wording.auc_word(auc))
    unbeaten = challengers.filter(pl.col("verdict") != "worse")
    if unbeaten.is_empty():
        template = "<b>{}</b> wins overall: its AUC is significantly higher than {}."
        others = "every other model's" if challengers.height > 1 else "the other model's"
        return say(template, leader.name, others)
    is_tested, is_ahead = pl.col("p_adjusted").is_not_null(), pl.col("verdict") == "better"
    doubts = [
        say(template, named(models))
        for template, condition in (
            ("is significantly worse than {} on the rows that both scored", is_ahead),
            ("is not significantly better than {}", is_tested & ~is_ahead),
            ("could not be tested against {}", ~is_tested),
        )
        if (models := unbeaten.filter(condition)["model"].to_list())
    ]
    template = "There is no clear winner: <b>{}</b> has the highest AUC{}, but it {}."
    return say(template, leader.name, evidence.leads_on, Markup(", and ").join(doubts))


def _local_losses(evidence: ReportEvidence, faults: Sequence[Fault]) -> Iterator[Markup]:
    leader, overall = evidence.leader, evidence.study.on(evidence.study.slicings[:1])
    challengers = [model for model in overall.models if model is not leader]
    local = [f for f in faults if leader and f.model.position == leader.position and f.place.region]
    if leader is None or not challengers or not (local := local[:_MOST_LOCAL_LOSSES]):
        return
    models, confidence = [leader, *challengers], evidence.confidence
    measures = [overall.measures(model, ["roc_auc"])[0] for model in models]
    pairs = [
        overall.comparisons(other, leader, confidence, ["roc_auc"])[0] for other in challengers
    ]
    values = [[Values(m.where(fault.place.holds)) for m in measures] for fault in local]
    comparisons = [[pair.where(fault.place.holds) for pair in pairs] for fault in local]
    overall.ask([*chain(*values), *chain(*comparisons)])
    for fault, own, paired in zip(local, values, comparisons, strict=True):
        auc, *others = (answer["value"][0] for answer in overall.ask(own))
        tested = compared(overall, paired, confidence, len(local) * len(challengers))
        # The test is on shared rows and the AUCs are each model's own, so both must agree.
        ahead = tested.with_columns(own=pl.Series(others, dtype=pl.Float64)).filter(
            pl.col("own") > pl.lit(auc, pl.Float64), verdict="better"
        )
        if ahead.height:
            beaten_by = ahead.sort("own", descending=True).select("own", "model").rows()
            yield say(
                "But <b>{}</b> {} {}: its AUC there is {}, against {}.",
                leader.name,
                "is the worst model" if ahead.height == len(challengers) > 1 else "loses",
                place_of(evidence, fault),
                number(auc),
                Markup(" and ").join(say("{} for <b>{}</b>", number(v), m) for v, m in beaten_by),
            )


def _against_baseline(evidence: ReportEvidence) -> Iterator[Markup]:
    for row in evidence.tests.filter(IS_OVERALL).to_dicts():
        assert evidence.baseline is not None
        relation = {
            "better": "is significantly better than",
            "worse": "is significantly worse than",
            "inconclusive": "cannot be told apart from",
            "too small": f"has too few {evidence.independent_unit}s to be compared with",
        }.get(row["verdict"], "could not be tested against")
        template = "<b>{}</b> {} the baseline, <b>{}</b>: the difference in AUC is {}."
        difference = _difference(evidence, row)
        yield say(template, row["model"], relation, evidence.baseline.name, difference)


def _difference(evidence: ReportEvidence, row: dict[str, Any], sign: int = 1) -> str:
    if row["difference"] is None:
        return "undefined on the rows that both scored"
    test = "not tested" if row["p_adjusted"] is None else wording.p_value(row["p_adjusted"])
    rows = " on the rows that both scored" if row["n_missing"] else ""
    size = number(sign * row["difference"] + 0.0)
    return f"{size}{rows} ({interval(row, evidence.confidence, sign)}; {test})"


def _standing(evidence: ReportEvidence, model: Model, findings: Findings | None) -> Standing:
    auc, health = evidence.overall(model.name), _health(model, findings)
    trails = not evidence.tests.filter(IS_OVERALL, model=model.name, verdict="worse").is_empty()
    roles = {
        "leader": model is evidence.leader and len(evidence.models) > 1,
        "baseline": model is evidence.baseline,
    }
    role = ", ".join(name for name, holds in roles.items() if holds)
    if auc["value"] is None:
        remark = Markup("It has no AUC, which needs rows of both classes.")
        return Standing(model, "", "", "", role, [remark], *health, trails)
    return Standing(
        model,
        wording.auc_text(auc["value"]),
        wording.auc_word(auc["value"]),
        interval(auc, evidence.confidence),
        role,
        list(_remarks(evidence, auc)),
        *health,
        trails,
    )


def _health(model: Model, findings: Findings | None) -> tuple[str, bool]:
    if findings is None or all(model.position != m.position for m in findings.diagnosis.models):
        return "not diagnosed", False
    if faults := sum(fault.model.position == model.position for fault in findings.diagnosis.faults):
        return wording.counted(faults, "fault"), True
    return "not tested" if model.name in findings.untested else "no fault found", False


def _remarks(evidence: ReportEvidence, auc: dict[str, Any]) -> Iterator[Markup]:
    if auc["too_small"]:
        template = "<strong>There are too few {}s of one class to rely on this.</strong>"
        yield say(template, evidence.independent_unit)
    elif auc["value"] < 0.5 and (auc["ci_high"] or 0) < 0.5:
        yield Markup(
            "<strong>That is worse than chance: check that a high score means the positive "
            "class.</strong>"
        )
    for row in evidence.against_leader.filter(model=auc["model"]).to_dicts():
        yield say("The leader's margin is {}.", _difference(evidence, row, sign=-1))
