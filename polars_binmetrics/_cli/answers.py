"""Open one study, and answer the flags of `binm audit` from it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import polars as pl

from polars_binmetrics._audits.impact_ratios.ratios import protected_impact
from polars_binmetrics._cli.diagnosis import findings_of, refuse_as_gate
from polars_binmetrics._cli.flags import Flags
from polars_binmetrics._cli.requirements import Outcome
from polars_binmetrics._cli.terminal import note
from polars_binmetrics._cli.untested import Untested, untested_in
from polars_binmetrics._engines.opening import open_study
from polars_binmetrics._inference.method import Purpose
from polars_binmetrics._report.api import Report, build
from polars_binmetrics._report.evidence import Inquiry
from polars_binmetrics._report.findings import Findings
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
    evaluation: pl.DataFrame
    small_slices: Sequence[Untested]
    """These count the evaluation's slices that are too small to test."""
    comparison: pl.DataFrame | None
    impact: pl.DataFrame | None
    outcomes: Sequence[Outcome]
    page: Report | None


def answers_to(flags: Flags, source: Files, client: Any) -> Answers:
    study, level, favorable = _opened(flags, source, client), flags.level, flags.favorable or "high"
    periods = None if flags.every is None else Periods.of(study.engine, flags.every)
    by_name = {model.name: model for model in study.models}
    models = [by_name[name] for name in dict.fromkeys(flags.scores)]
    values = [Values(m, flags.confidence) for model in models for m in study.measures(model)]
    required = {
        rule: [Values(m) for model in models for m in study.measures(model, [rule.metric])]
        for rule in flags.requirements
    }
    comparisons, inquiry = _comparisons(study, flags), None
    if flags.html is not None:
        bootstrap = flags.confidence is not None
        inquiry = Inquiry(study, level, bootstrap=bootstrap, periods=periods, favorable=favorable)

    note("Evaluating")
    # Asked together, the questions share their reads and sorts.
    for_page = inquiry.questions if inquiry else []
    study.ask([*values, *chain(*required.values()), *comparisons, *for_page])
    evaluation = study.table(study.ask(values))
    small_slices = untested_in(study.slices, study.ask(values))
    outcomes = [rule.check(study, questions) for rule, questions in required.items()]
    holm = DecisionRule(level, "holm", min_difference=0.0)
    comparison = study.table(study.with_verdicts(comparisons, holm)) if comparisons else None
    impact = protected_impact(study, models, favorable, level) if flags.protected else None

    note("Diagnosing")
    findings, page = findings_of(study, level, periods), None
    if flags.fail_on_findings:
        refuse_as_gate(findings)
    if inquiry is not None:
        note("Building the report")
        title = flags.title or f"Model audit: {source.described(folders=False)}"
        page = build(inquiry, title, findings)
    return Answers(findings, evaluation, small_slices, comparison, impact, outcomes, page)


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
