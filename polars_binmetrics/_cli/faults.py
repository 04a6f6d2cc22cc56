"""Print the diagnosis and the verdict of `--fail-on-findings`, with what could not be tested."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from polars_binmetrics._cli.acceptance import Judgement, Status
from polars_binmetrics._cli.diagnosis import with_remedy
from polars_binmetrics._cli.flags import Flags
from polars_binmetrics._cli.terminal import say
from polars_binmetrics._cli.verdicts import LARGER_SLICES
from polars_binmetrics._diagnosis.findings import Alternative, Diagnosis, Fault
from polars_binmetrics._report.findings import Findings
from polars_binmetrics._study.late_labels import LateLabels
from polars_binmetrics._wording import counted, metric_in_sentence, number, rounded_percent

_REMEDIES = {
    "ranking": "Recalibrating cannot mend a ranking: the model needs better inputs or more data.",
    "change": "Look for what changed upstream at that time.",
    "regression": "Keep the baseline for those rows.",
    "data": "Look at the pipeline that serves the scores.",
}
_JUDGEMENTS: dict[Status, tuple[str, str]] = {
    "new": ("NEW: no accepted fault accounts for it", "bold red"),
    "grown": ("GROWN: it is half as bad again, or more", "bold red"),
    "unconfirmed": (
        "UNCONFIRMED: more harm than was accepted, but within two samples' noise",
        "yellow",
    ),
    "redescribed": (
        "REDESCRIBED: accepted faults of other regions account for it, within noise",
        "yellow",
    ),
    "accepted": ("ACCEPTED", "green"),
}


def show_findings(findings: Findings | str, judgements: Sequence[Judgement], flags: Flags) -> None:
    if isinstance(findings, str):
        say(f"No diagnosis: {findings}.", "bold yellow")
        say()
        return
    diagnosis = findings.diagnosis
    if diagnosis.faults:
        order = ", the most harmful first" * (len(diagnosis.faults) > 1)
        say(f"Diagnosis: {counted(len(diagnosis.faults), 'fault')}{order}", "bold red")
    elif findings.is_inconclusive:
        say("Diagnosis: inconclusive, since too little could be tested", "bold yellow")
    elif findings.untested:
        say("Diagnosis: no fault found, but not every model could be tested", "bold yellow")
    elif diagnosis.slices_untested and not diagnosis.slices_tested:
        say(
            "Diagnosis: nothing could be tested in the slices; no fault found overall",
            "bold yellow",
        )
    else:
        say("Diagnosis: no fault found", "bold")
    listed = zip(diagnosis.faults, findings.alternatives, judgements, strict=True)
    for rank, (fault, other, judgement) in enumerate(listed, 1):
        _show_fault(rank, fault, other, flags)
        if flags.accept is not None:
            _show_judgement(judgement)
    for model, doubt in findings.untested.items():
        say(f"  {model} cannot be cleared: {with_remedy(doubt)}.", "yellow")
    for line in diagnosis.left_out:
        say(f"  {line}", "yellow")
    if diagnosis.features_searched:
        say(f"  Searched {counted(diagnosis.features_searched, 'feature')}.")
    if diagnosis.slices_untested:
        say(f"  {_coverage(diagnosis)}; {LARGER_SLICES}.", "yellow")
    elif diagnosis.slices_tested:
        say(f"  {_coverage(diagnosis)}.")
    say()


def show_findings_gate(diagnosis: Diagnosis, judgements: Sequence[Judgement], flags: Flags) -> None:
    outcome = "no fault found"
    if judgements:
        outcome = f"the diagnosis names {counted(len(judgements), 'fault')}"
    if judgements and flags.accept is not None:
        counts = Counter(judgement.status for judgement in judgements)
        outcome += f" ({', '.join(f'{counts[s]:,} {s}' for s in _JUDGEMENTS if counts[s])})"
    if any(judgement.fails for judgement in judgements):
        say(f"FAILED --fail-on-findings: {outcome}", "bold red")
        return
    if diagnosis.slices_untested:
        outcome += f"; {counted(diagnosis.slices_untested, 'slice')} too small to test"
    if diagnosis.pending is not None and (pending := len(diagnosis.pending.starts)):
        outcome += f"; {counted(pending, 'pending period')} not tested"
    if others := [note for note in diagnosis.cautions if not isinstance(note, LateLabels)]:
        outcome += f"; see the {counted(len(others), 'note')} above on what was not tested"
    say(f"PASSED --fail-on-findings: {outcome}", "green")


def _show_fault(rank: int, fault: Fault, other: Alternative | None, flags: Flags) -> None:
    remedy = " `binm recalibrate` can correct this." * (
        fault.kind == "calibration" and not flags.class_scores
    )
    say(f"  {rank}. {fault.summary}{remedy}")
    if other is not None:
        value = f"{metric_in_sentence(fault.metric)} {number(other.value)}"
        say(f"     {other.model} does better on those rows ({value}).")
    has_harm = flags.features or flags.all_features or flags.accept or flags.min_harm is not None
    if has_harm:
        where = "" if fault.where in (None, "TRUE") else f", where {fault.where}"
        say(f"     {rounded_percent(fault.harm)} of the log loss{where}")
    if fault.is_inverted and flags.low_is_positive:
        say("     High scores seem to mean positive: leave out --low-is-positive.")
    elif fault.is_inverted and not flags.class_scores:
        say("     If low scores mean positive, pass --low-is-positive; else check --pos-label.")
    elif has_harm and fault.kind in _REMEDIES:
        say(f"     {_REMEDIES[fault.kind]}")


def _show_judgement(judgement: Judgement) -> None:
    (text, style), before = _JUDGEMENTS[judgement.status], judgement.harm_before
    earlier = "" if before is None else f" (the file has {rounded_percent(before)})"
    say(f"     {text}{earlier}", style)


def _coverage(diagnosis: Diagnosis) -> str:
    tested, untested = diagnosis.slices_tested, diagnosis.slices_untested
    if not untested:
        return f"Tested {counted(tested, 'slice')}"
    return f"Tested {tested:,} of {counted(tested + untested, 'slice')}, for want of rows"
