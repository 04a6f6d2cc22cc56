"""The findings, in plain sentences."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import polars as pl
from markupsafe import Markup

from polars_binmetrics._report.evidence import FINDING_METRICS, Evidence
from polars_binmetrics._study import wording
from polars_binmetrics._study.wording import count, counted, number

_LISTED_PER_METRIC = 5


class Finding(NamedTuple):
    text: Markup
    details: Sequence[Markup] = ()


class Topic(NamedTuple):
    heading: str
    findings: list[Finding]


def topics(evidence: Evidence) -> list[Topic]:
    found = {
        "How good": _quality(evidence),
        "Which model wins": _contest(evidence),
        "Weak slices": _weak_slices(evidence),
        "Too small to judge": _unjudged(evidence),
        "Rows left out": _left_out(evidence),
    }
    listed = (Topic(heading, list(findings)) for heading, findings in found.items())
    return [topic for topic in listed if topic.findings]


def _say(template: str, *values: object) -> Markup:
    """Only `template` is markup: the values, which hold users' text, are escaped."""
    return Markup(template).format(*values)


def _names(names: Sequence[str], separator: str = ", ") -> Markup:
    shown, more = wording.some_of(names)
    return Markup(separator).join(_say("<b>{}</b>", name) for name in shown) + more


def _interval(evidence: Evidence, row: dict[str, Any], sign: int = 1) -> str:
    if row["ci_low"] is None or row["ci_high"] is None:
        return "no interval can be given"
    low, high = sorted((sign * row["ci_low"], sign * row["ci_high"]))
    return f"{wording.percent(evidence.confidence)} interval {number(low)} to {number(high)}"


def _unit(evidence: Evidence) -> str:
    return "cluster" if evidence.study.sampling.is_clustered else "row"


def _quality(evidence: Evidence) -> Iterator[Finding]:
    for model in evidence.models:
        auc = evidence.overall(model, "roc_auc")
        assert auc is not None
        if auc["value"] is None:
            yield Finding(_say("<b>{}</b> has no AUC, which needs rows of both classes.", model))
            continue
        text = _say(
            "<b>{}</b> has an AUC of {} ({}): <em>{}</em>, by a rule of thumb.",
            model,
            wording.auc_text(auc["value"]),
            _interval(evidence, auc),
            wording.auc_word(auc["value"]),
        )
        if auc["too_small"]:
            text += f" There are too few {_unit(evidence)}s of one class to rely on this."
        elif auc["value"] < 0.5 and (auc["ci_high"] or 0) < 0.5:
            text += " That is worse than chance: check that a high score means the positive class."
        yield Finding(text)


def _contest(evidence: Evidence) -> Iterator[Finding]:
    if (rivals := evidence.against_leader) is not None:
        leads = [
            _say("Its lead over <b>{}</b> {}.", row["model"], _difference(evidence, row, sign=-1))
            for row in rivals.to_dicts()
        ]
        yield Finding(_winner(evidence, rivals), leads)
    if evidence.against_baseline is not None:
        for row in evidence.against_baseline.filter(slice="overall").to_dicts():
            is_tested = row["p_adjusted"] is not None
            undecided = "cannot be told apart from" if is_tested else "could not be tested against"
            verdict = {
                "better": "is significantly better than",
                "worse": "is significantly worse than",
                "too small": f"has too few {_unit(evidence)}s to be compared with",
            }.get(row["verdict"], undecided)
            template = "<b>{}</b> {} the baseline, <b>{}</b>: the difference in AUC {}."
            difference = _difference(evidence, row)
            yield Finding(_say(template, row["model"], verdict, evidence.baseline, difference))


def _winner(evidence: Evidence, rivals: pl.DataFrame) -> Markup:
    rows = " on the rows that every model scored" if rivals["n_missing"].sum() else ""
    unbeaten = rivals.filter(pl.col("verdict") != "worse")
    if unbeaten.is_empty():
        template = "<b>{}</b> wins: its AUC is significantly higher than every other model's{}."
        return _say(template, evidence.leader, rows and ", on the rows that both scored")
    is_tested = pl.col("p_adjusted").is_not_null()
    doubts = [
        _say(template, _names(models))
        for template, condition in (
            ("is not significantly better than {}", is_tested),
            ("could not be tested against {}", ~is_tested),
        )
        if (models := unbeaten.filter(condition)["model"].to_list())
    ]
    template = "There is no clear winner: <b>{}</b> has the highest AUC{}, but it {}."
    return _say(template, evidence.leader, rows, Markup(", and ").join(doubts))


def _difference(evidence: Evidence, row: dict[str, Any], sign: int = 1) -> str:
    if row["difference"] is None:
        return "is undefined on the rows that both scored"
    test = "not tested" if row["p_adjusted"] is None else wording.p_value(row["p_adjusted"])
    return f"is {number(sign * row['difference'] + 0.0)} ({_interval(evidence, row, sign)}; {test})"


def _weak_slices(evidence: Evidence) -> Iterator[Finding]:
    if not evidence.study.inputs.slicings:
        yield Finding(Markup("No slices were given, so none was checked."))
        return
    present = [name for name in FINDING_METRICS if name in evidence.values["metric"]]
    sound = []
    for metric in present:
        rows = evidence.values.filter(metric=metric)
        name = wording.metric_in_sentence(metric)
        if "worse" in rows["verdict"]:
            yield _worse(rows, f"{name} than the rest", "reference_value", "in the rest")
        elif rows["p_adjusted"].count():
            sound.append(name)
    if sound:
        yield Finding(_say("No slice has a significantly worse {}.", " or ".join(sound)))
    if not evidence.slice_tests:
        yield Finding(Markup("No slice could be tested."))
    if evidence.against_baseline is not None:
        rows = evidence.against_baseline.filter(pl.col("slice") != "overall")
        if "worse" in rows["verdict"]:
            yield _worse(rows, "AUC than with the baseline", "baseline_value", "for the baseline")
        elif rows["p_adjusted"].count():
            yield Finding(Markup("On no slice is an AUC significantly below the baseline's."))
    for words, models in evidence.thresholds().items():
        template = "Recall and false-positive rate were checked at a threshold of {} for {}."
        yield Finding(_say(template, words, _names(models)))
    if unrated := [model for model in evidence.models if not evidence.overall(model, "recall")]:
        template = (
            "Recall and false-positive rate were not checked for {}: "
            "scores outside [0, 1] need a threshold."
        )
        yield Finding(_say(template, _names(unrated)))


def _worse(rows: pl.DataFrame, subject: str, reference: str, where: str) -> Finding:
    worse = rows.filter(verdict="worse").sort(-pl.col("difference").abs(), maintain_order=True)
    details = [
        _say(
            "<b>{}</b> on <b>{}</b>: {} against {} {} ({}; {}).",
            row["model"],
            row["slice"],
            number(row["value"]),
            number(row[reference]),
            where,
            counted(row["n"], "row"),
            wording.p_value(row["p_adjusted"]),
        )
        for row in worse.head(_LISTED_PER_METRIC).to_dicts()
    ]
    if (more := worse.height - _LISTED_PER_METRIC) > 0:
        details.append(_say("And {} not listed here.", counted(more, "smaller gap")))
    slices = worse["slice"].n_unique()
    verb = "has" if slices == 1 else "have"
    text = _say("{} {} a significantly worse {}:", counted(slices, "slice"), verb, subject)
    return Finding(text, details)


def _unjudged(evidence: Evidence) -> Iterator[Finding]:
    if not evidence.study.inputs.slicings:
        return
    tested = evidence.values.drop_nulls("verdict")
    total = counted(tested["slice"].n_unique(), "slice")
    small = tested.filter(verdict="too small")["slice"].unique(maintain_order=True).to_list()
    if small:
        template = (
            "{} of {} {} too small to judge on at least one metric, with fewer than {} of a "
            "class in the slice or in the rest: {}."
        )
        least = counted(evidence.study.settings.min_per_class, _unit(evidence))
        verb = "is" if len(small) == 1 else "are"
        yield Finding(_say(template, count(len(small)), total, verb, least, _names(small, "; ")))
    else:
        yield Finding(_say("No slice is too small to judge, out of {}.", total))
    untested = tested.filter(pl.col("p_adjusted").is_null(), pl.col("verdict") != "too small")
    if names := untested["slice"].unique(maintain_order=True).to_list():
        template = "At least one test was undefined, and so flags nothing, on {}."
        yield Finding(_say(template, _names(names, "; ")))


def _left_out(evidence: Evidence) -> Iterator[Finding]:
    overall = evidence.values.filter(
        pl.col("metric").is_in(FINDING_METRICS), pl.col("n_missing") > 0, slice="overall"
    )
    if overall.is_empty():
        yield Finding(Markup("No rows were left out for missing values."))
    for row in overall.unique(["model", "n_missing"], maintain_order=True).to_dicts():
        is_ranking = row["metric"] == "roc_auc"
        yield Finding(
            _say(
                "<b>{}</b>: {} of {} {} left out{}.",
                row["model"],
                count(row["n_missing"]),
                counted(row["n"] + row["n_missing"], "row"),
                "was" if row["n_missing"] == 1 else "were",
                " for a missing score, label or weight"
                if is_ranking
                else " of the threshold metrics, counting those without a threshold",
            )
        )
