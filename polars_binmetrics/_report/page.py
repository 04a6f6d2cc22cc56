"""Filling the HTML templates."""

from __future__ import annotations

from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
import polars as pl
from markupsafe import Markup

from polars_binmetrics import _wording as wording
from polars_binmetrics._diagnosis.residual_faults import LEAST_HARM_OF_FEATURES
from polars_binmetrics._inference.group_means import GroupMean
from polars_binmetrics._report import gaps, phrases, vega
from polars_binmetrics._report.curves import curve_data
from polars_binmetrics._report.drift import drift
from polars_binmetrics._report.estimates import EstimatesSection, estimates
from polars_binmetrics._report.evidence import LEAST_GAPS, ReportEvidence
from polars_binmetrics._report.faults import Cards
from polars_binmetrics._report.findings import Findings
from polars_binmetrics._report.forests import forest
from polars_binmetrics._report.impact import impact
from polars_binmetrics._report.payload import packed
from polars_binmetrics._report.pending import pending_notes
from polars_binmetrics._report.table import filtered_tests, slices_by_interest, table_data
from polars_binmetrics._report.timeline import MOST_PERIODS, timeline
from polars_binmetrics._report.verdict import verdict
from polars_binmetrics._rows.columns import single_column
from polars_binmetrics._source import naming_read_failures

_ASSETS = files("polars_binmetrics._report") / "assets"
_STYLES = ("theme", "page", "tables", "charts", "print")
_SCRIPTS = (
    *("text", "address", "tooltip", "scrollers", "chart", "counts", "curves", "timeline"),
    *("faults", "estimates", "explorer", "search", "table", "main"),
)


def render(evidence: ReportEvidence, title: str, findings: Findings | str) -> str:
    study = evidence.study
    found = None if isinstance(findings, str) else findings
    faults = found.diagnosis.faults if found else ()
    cards, checks = Cards(evidence, found), gaps.checks(evidence)
    by_interest = slices_by_interest(evidence, faults)
    with naming_read_failures():
        curves = curve_data(evidence, by_interest, cards.regions)
    over_time = timeline(evidence, cards.tracks)
    outlook = evidence.outlook
    estimated = outlook and estimates(outlook, evidence.models)
    drifted = outlook and drift(outlook)
    data = {
        "models": evidence.models,
        "leader": evidence.leader.position if evidence.leader else 0,
        "unit": evidence.unit,
        "hasPeriods": evidence.periods is not None,
        "binUnit": "weight" if study.sampling.has_unequal_observations else evidence.unit,
        "level": wording.percent(evidence.confidence),
        "faults": [card.data for card in cards.cards],
        "table": table_data(evidence, checks),
        "curves": curves,
        "timeline": over_time and over_time.data,
        "estimates": estimated.data if isinstance(estimated, EstimatesSection) else None,
    }
    everyone = evidence.overall(evidence.models[0])
    template = _environment().get_template("page.html")
    return template.render(
        title=title,
        evidence=evidence,
        study=study,
        level=data["level"],
        observations=everyone["n"] + everyone["n_missing"],
        slice_count=len(by_interest),
        verdict=verdict(evidence, found),
        findings=found,
        no_diagnosis=None if found else findings,
        has_small_slices=evidence.values.filter(metric="roc_auc")["too_small"].any(),
        cards=cards.cards,
        timeline=over_time,
        most_periods=MOST_PERIODS,
        pending_notes=list(pending_notes(evidence)),
        estimates=estimated,
        drift=drifted,
        impact=impact(evidence),
        checks=checks,
        filtered_tests=filtered_tests(evidence, checks, faults),
        partly_tested=gaps.partly_tested(evidence),
        slice_tests=sum(check.tests for check in checks),
        threshold_notes=list(gaps.threshold_notes(evidence)),
        untested_notes=list(gaps.untested_notes(evidence)),
        missing_rows=list(gaps.missing_rows(evidence)),
        forest=forest(evidence, by_interest),
        charted_slices=len(curves["slices"]),
        improbable=[model.name for model in study.models if not study.is_probability(model)],
        **_method(evidence),
        data=packed(data),
        stylesheet=_joined("styles", _STYLES, "css"),
        script=_joined("scripts", _SCRIPTS, "js"),
        vega=Markup(vega.bundle().result()),
    )


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: _asset("templates", name)),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    worded = (wording.count, wording.counted, wording.number, wording.metric_name, wording.p_value)
    shares = (wording.percent, wording.rounded_percent)
    for function in (*worded, *shares, phrases.named, phrases.bounds):
        environment.filters[function.__name__] = function
    return environment


def _method(evidence: ReportEvidence) -> dict[str, Any]:
    inputs = evidence.study.inputs
    label, ids = single_column("label", inputs.columns.label), inputs.sources.get("cluster")

    def metrics(method: str | None) -> list[str]:
        found = evidence.values.filter(pl.col("ci_method").eq_missing(method))["metric"]
        return [wording.metric_name(metric) for metric in found.unique(maintain_order=True)]

    return {
        "label": label.meta.output_name(),
        "label_is_computed": _is_computed(label),
        "cluster": None if ids is None else list(dict.fromkeys(ids.meta.root_names())),
        "cluster_is_column": ids is not None and ids.meta.undo_aliases().meta.is_column(),
        "alpha": f"{1 - evidence.confidence:.10g}",
        "least_gaps": LEAST_GAPS,
        "least_harm_of_features": LEAST_HARM_OF_FEATURES,
        "thresholds": gaps.threshold_users(evidence).items(),
        "resampled": metrics("bootstrap"),
        "by_group": metrics(GroupMean.name),
        "without_interval": metrics(None),
    }


def _is_computed(expr: pl.Expr) -> bool:
    """Return whether it bears the name of a column whose values it does not have."""
    return not expr.meta.undo_aliases().meta.is_column() and (
        expr.meta.output_name() in expr.meta.root_names()
    )


def _joined(folder: str, names: tuple[str, ...], suffix: str) -> Markup:
    return Markup("\n".join(_asset(folder, f"{name}.{suffix}") for name in names))


def _asset(folder: str, name: str) -> str:
    return (_ASSETS / folder / name).read_text(encoding="utf-8")
