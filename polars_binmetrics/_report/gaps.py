"""The slices' gaps in numbers, and what could not be tested or had to be left out."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl
from markupsafe import Markup

from polars_binmetrics import _wording as wording
from polars_binmetrics._report.evidence import (
    BASELINE,
    GAP_METRICS,
    IS_OVERALL,
    LEAST_GAPS,
    ReportEvidence,
)
from polars_binmetrics._report.phrases import named, say
from polars_binmetrics._wording import count, counted, number

_CHECK_NAMES = {
    BASELINE: "AUC against the baseline",
    "calibration": "Calibration",
    "data": "Scores as data",
}


class Check(NamedTuple):
    """This is one kind of test, over all slices and models. A gap is one model on one slice."""

    key: str
    name: str
    tests: int
    gaps: int
    slices: int
    """The number of slices with a gap."""
    largest: Markup
    overall: int
    """The number of models that are worse on all rows together."""


def checks(evidence: ReportEvidence) -> list[Check]:
    return [_check(evidence, key) for key in LEAST_GAPS if key in evidence.tests["check"]]


def check_name(key: str) -> str:
    return _CHECK_NAMES.get(key, wording.metric_name(key))


def _check(evidence: ReportEvidence, key: str) -> Check:
    tests = evidence.slice_tests.filter(check=key)
    worse, largest = tests.filter(verdict="worse"), Markup()
    for row in worse.sort(-pl.col("difference").abs(), maintain_order=True).head(1).to_dicts():
        largest = say(
            "<b>{}</b> on <b>{}</b>: {} against {} {} ({}; {}).",
            row["model"],
            evidence.names[row["position"]],
            number(row["value"]),
            number(row["reference_value"]),
            "for the baseline" if key == BASELINE else "in the rest",
            counted(row["n"], evidence.unit),
            wording.p_value(row["p_adjusted"]),
        )
    slices = worse["position"].n_unique()
    overall = evidence.tests.filter(IS_OVERALL, check=key, verdict="worse").height
    made = tests["p_adjusted"].count()
    return Check(key, check_name(key), made, worse.height, slices, largest, overall)


def threshold_users(evidence: ReportEvidence) -> dict[str, list[str]]:
    """Return each threshold in words, with the models that use it."""
    users: dict[str, list[str]] = {}
    for model, cut in evidence.thresholds.items():
        if isinstance(cut.value, pl.Expr):
            words = f"its row's value of {cut.value.meta.output_name()}"
        else:
            words = f"{cut.value}{' (the default)' if cut.is_default else ''}"
        users.setdefault(words, []).append(model)
    return users


def threshold_notes(evidence: ReportEvidence) -> Iterator[Markup]:
    is_tested = pl.col("p_adjusted").is_not_null() & pl.col("check").is_in(["recall", "fpr"])
    tested = set(evidence.slice_tests.filter(is_tested)["model"].unique())
    rates = "Recall and false-positive rate were"
    for words, models in threshold_users(evidence).items():
        if checked := [model for model in models if model in tested]:
            yield say("{} checked at a threshold of {} for {}.", rates, words, named(checked))
        for side in ("nobody", "everybody"):
            if idle := [model for model in models if evidence.one_sided.get(model) == side]:
                template = "{} not tested for {}: a threshold of {} selects {}."
                yield say(template, rates, named(idle), words, side)
    if unrated := [model for model in evidence.models if model not in evidence.thresholds]:
        template = "{} not tested for {}: scores outside [0, 1] need a threshold."
        yield say(template, rates, named(unrated))


def partly_tested(evidence: ReportEvidence) -> int:
    """Count the slices that lack a test of some gap."""
    return evidence.slice_tests.filter(pl.col("p_adjusted").is_null())["position"].n_unique()


def untested_notes(evidence: ReportEvidence) -> Iterator[Markup]:
    total = counted(len(evidence.names) - 1, "slice")
    least = counted(evidence.study.settings.min_per_class, evidence.independent_unit)
    tests = evidence.slice_tests
    small = (
        f"too small for at least one test, with fewer than {least} of a class in the slice or "
        "in the rest"
    )
    reasons = {small: tests.filter(verdict="too small")}
    for key in LEAST_GAPS:
        cause = "both models rank the rows alike" if key == BASELINE else "a value cannot vary"
        reason = f"without a test of {check_name(key)}, which is undefined there, as when {cause}"
        reasons[reason] = tests.filter(verdict="not tested", check=key)
    for reason, lacking in reasons.items():
        found = lacking["position"].unique().sort()
        if len(found):
            verb, names = "is" if len(found) == 1 else "are", evidence.names[found].to_list()
            template = "{} of {} {} {}: {}."
            yield say(template, count(len(found)), total, verb, reason, named(names, "; "))


def missing_rows(evidence: ReportEvidence) -> Iterator[Markup]:
    overall = evidence.values.filter(
        IS_OVERALL, pl.col("metric").is_in(GAP_METRICS), pl.col("n_missing") > 0
    )
    pending = ", or as pending" if evidence.pending else ""
    for row in overall.unique(["model", "n_missing"], maintain_order=True).to_dicts():
        yield say(
            "<b>{}</b>: {} of {} {} left out{}.",
            row["model"],
            count(row["n_missing"]),
            counted(row["n"] + row["n_missing"], evidence.unit),
            "was" if row["n_missing"] == 1 else "were",
            f" for a missing score, label or weight{pending}"
            if row["metric"] == "roc_auc"
            else " of the threshold metrics, counting those without a threshold",
        )
