"""Open one study, and answer the flags of `binm audit` from it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import polars as pl

from polars_binmetrics._audits.impact_ratios.ratios import protected_impact
from polars_binmetrics._cli.acceptance import Judgement, judged
from polars_binmetrics._cli.diagnosis import findings_of, refuse_as_pass, required
from polars_binmetrics._cli.findings_file import AcceptedFault
from polars_binmetrics._cli.flags import Flags
from polars_binmetrics._cli.requirements import Outcome
from polars_binmetrics._cli.reversal import reversal_text
from polars_binmetrics._cli.terminal import note
from polars_binmetrics._cli.untested import Untested, untested_in
from polars_binmetrics._engines.opening import open_study
from polars_binmetrics._inference.method import Purpose
from polars_binmetrics._report.api import Report, build
from polars_binmetrics._report.evidence import Inquiry
from polars_binmetrics._report.findings import Findings
from polars_binmetrics._report.outlook import Outlook
from polars_binmetrics._source import Files
from polars_binmetrics._study.arguments import Settings
from polars_binmetrics._study.periods import Periods
from polars_binmetrics._study.questions import Comparison, Values
from polars_binmetrics._study.study import Study
from polars_binmetrics._study.verdicts import DecisionRule


@dataclass(frozen=True, eq=False)
class Answers:
    findings: Findings | str
    """A string is the reason why there is no diagnosis."""
    judgements: Sequence[Judgement]
    """There is one for each fault. Without `--accept`, every fault is new."""
    evaluation: pl.DataFrame
    small_slices: Sequence[Untested]
    """These count the evaluation's slices that are too small to test."""
    comparison: pl.DataFrame | None
    impact: pl.DataFrame | None
    outcomes: Sequence[Outcome]
    estimates: pl.DataFrame | str | None
    drift: pl.DataFrame | str | None
    """These two come with `--reference`. A string is the reason why one could not be made."""
    page: Report | None


def answers_to(
    flags: Flags, source: Files, client: Any, accepted: Sequence[AcceptedFault]
) -> Answers:
    study, level, favorable = _opened(flags, source, client), flags.level, flags.favorable or "high"
    periods = None if flags.every is None else Periods.of(study.engine, flags.every)
    models = sorted(study.audited, key=lambda model: flags.audited.index(model.name))
    values = [Values(m, flags.confidence) for model in models for m in study.measures(model)]
    bounded = {
        rule: [Values(m) for model in models for m in study.measures(model, [rule.metric])]
        for rule in flags.requirements
    }
    comparisons, inquiry, outlook = _comparisons(study, flags), None, None
    if flags.html is not None:
        inquiry = Inquiry(
            study,
            level,
            bootstrap=flags.confidence is not None,
            periods=periods,
            favorable=favorable,
            reference=flags.reference,
            min_labelled=flags.min_labelled,
        )
        outlook = inquiry.outlook
    elif flags.reference is not None:
        outlook = Outlook.of(study, flags.reference, level, flags.min_labelled)

    note("Evaluating")
    # Asked together, the questions share their reads and sorts.
    for_page = inquiry.questions if inquiry else []
    study.ask([*values, *chain(*bounded.values()), *comparisons, *for_page])
    evaluation = study.table(study.ask(values))
    small_slices = untested_in(study.slices, study.ask(values))
    outcomes = [rule.check(study, questions) for rule, questions in bounded.items()]
    holm = DecisionRule(level, "holm", min_difference=0.0)
    comparison = study.table(study.with_verdicts(comparisons, holm)) if comparisons else None
    impact = protected_impact(study, models, favorable, level) if flags.protected else None

    note("Diagnosing")
    findings = required(findings_of(study, flags, periods), flags)
    judgements = [] if isinstance(findings, str) else _judgements(findings, flags, accepted)
    estimates = drift = page = None
    if outlook is not None:
        note("Comparing with the reference")
        estimates, drift = outlook.estimates, outlook.drift
        for caution in outlook.notes:
            caution.warn()
    if inquiry is not None:
        note("Building the report")
        page = build(inquiry, _title(flags, source), findings)
    tables = evaluation, small_slices, comparison, impact, outcomes, estimates, drift
    return Answers(findings, judgements, *tables, page)


def _judgements(
    findings: Findings, flags: Flags, accepted: Sequence[AcceptedFault]
) -> list[Judgement]:
    diagnosis = findings.diagnosis
    judgements = [Judgement("new", None)] * len(diagnosis.faults)
    if flags.accept is not None:
        judgements = judged(diagnosis, accepted, flags.min_harm)
    if flags.fail_on_findings and not any(judgement.fails for judgement in judgements):
        refuse_as_pass(findings)
    return judgements


def _title(flags: Flags, source: Files) -> str:
    title = flags.title or f"Model audit: {source.described(folders=False)}"
    # The page's thresholds and axes are those of the reversed scores.
    return (
        title if flags.reversed_from is None else f"{title} ({reversal_text(flags.reversed_from)})"
    )


def _opened(flags: Flags, source: Files, client: Any) -> Study:
    purposes: list[Purpose] = ["value" if flags.confidence is None else "interval"]
    purposes += ["paired"] if flags.baseline is not None and flags.metrics else []
    settings = Settings(flags.metrics, flags.weight_kind, 10, 1000, flags.seed, None)
    has_page = flags.html is not None
    return open_study(
        "audit", source, flags.columns, settings, purposes, flags.limit, client, hold_rows=has_page
    )


def _comparisons(study: Study, flags: Flags) -> list[Comparison]:
    if flags.baseline is None:
        return []
    *others, baseline = study.models
    return [
        question
        for model in others
        for question in study.comparisons(
            model, baseline, flags.level, flags.metrics or ["roc_auc"]
        )
    ]
