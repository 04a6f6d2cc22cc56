"""Print the diagnosis and the gates' verdicts, each with what it could not test."""

from __future__ import annotations

from collections.abc import Sequence

from polars_binmetrics._cli.diagnosis import with_remedy
from polars_binmetrics._cli.requirements import Outcome
from polars_binmetrics._cli.terminal import say
from polars_binmetrics._cli.untested import Untested
from polars_binmetrics._diagnosis.findings import Diagnosis
from polars_binmetrics._report.findings import Findings
from polars_binmetrics._wording import (
    count,
    counted,
    metric_in_sentence,
    number,
    percent,
    rounded_percent,
)

_MOST_LISTED = 20
_MOST_SLICINGS = 5
_LARGER_SLICES = "--bin makes larger slices of numbers and times"


def show_findings(findings: Findings | str) -> None:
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
    listed = zip(diagnosis.faults, findings.alternatives, strict=True)
    for rank, (fault, other) in enumerate(listed, 1):
        remedy = " `binm recalibrate` can correct this." * (fault.kind == "calibration")
        say(f"  {rank}. {fault.summary}{remedy}")
        if other is not None:
            value = f"{metric_in_sentence(fault.metric)} {number(other.value)}"
            say(f"     {other.model} does better on those rows ({value}).")
    for model, doubt in findings.untested.items():
        say(f"  {model} cannot be cleared: {with_remedy(doubt)}.", "yellow")
    for line in diagnosis.left_out:
        say(f"  {line}", "yellow")
    if diagnosis.slices_untested:
        say(f"  {_coverage(diagnosis)}; {_LARGER_SLICES}.", "yellow")
    elif diagnosis.slices_tested:
        say(f"  {_coverage(diagnosis)}.")
    say()


def show_findings_gate(diagnosis: Diagnosis) -> None:
    if diagnosis.faults:
        faults = counted(len(diagnosis.faults), "fault")
        say(f"FAILED --fail-on-findings: the diagnosis names {faults}", "bold red")
    else:
        untested = diagnosis.slices_untested
        skipped = f"; {counted(untested, 'slice')} too small to test" if untested else ""
        say(f"PASSED --fail-on-findings: no fault found{skipped}", "green")


def show_small_slices(untested: Sequence[Untested], noun: str) -> None:
    if untested:
        say("Too small to test on at least one metric:", "yellow")
        _list_untested(untested, noun, "")
        _point_to_remedies()


def show_outcomes(outcomes: Sequence[Outcome], noun: str) -> None:
    for outcome in outcomes:
        _show_outcome(outcome)
        _list_untested(outcome.untested, noun, "untested in ")
    if any(outcome.untested for outcome in outcomes):
        _point_to_remedies()


def show_untested_gate(outcomes: Sequence[Outcome], limit: float, noun: str) -> None:
    flag = f"--max-untested {limit:g}"
    over = [(o.requirement.text, part) for o in outcomes for part in o.untested_over(limit)]
    if not over:
        say(f"PASSED {flag}: no slicing has over {percent(limit)} of its {noun}s untested", "green")
        return
    say(f"FAILED {flag}: over {percent(limit)} of a slicing's {noun}s went untested", "bold red")
    for text, part in over[:_MOST_LISTED]:
        say(f"  {text} by {part.slicing}: {_rows(part, noun)}")
    _say_more(len(over) - _MOST_LISTED)


def _coverage(diagnosis: Diagnosis) -> str:
    tested, untested = diagnosis.slices_tested, diagnosis.slices_untested
    if not untested:
        return f"Tested {counted(tested, 'slice')}"
    return f"Tested {tested:,} of {counted(tested + untested, 'slice')}, for want of rows"


def _show_outcome(outcome: Outcome) -> None:
    text, failures = outcome.requirement.text, outcome.failures
    skipped = f"; {outcome.too_small:,} too small to test"
    skipped = skipped if outcome.too_small else "; no slice or row went untested"
    if not outcome.tested:
        say(f"NOT TESTED {text}: every slice is too small, the overall one included", "bold yellow")
    elif failures.is_empty():
        say(f"PASSED {text}: {counted(outcome.tested, 'check')}{skipped}", "green")
    else:
        checks = counted(outcome.tested, "check")
        say(f"FAILED {text}: {failures.height:,} of {checks}{skipped}", "bold red")
    for row in failures.head(_MOST_LISTED).to_dicts():
        value = "undefined" if row["value"] is None else f"{row['value']:.6g}"
        say(f"  {row['model']} on {row['slice']}: {value}")
    _say_more(failures.height - _MOST_LISTED)


def _list_untested(untested: Sequence[Untested], noun: str, opening: str) -> None:
    """List untested rows by slicing. Slicings share their rows, so a total would count twice."""
    for part in untested[:_MOST_SLICINGS]:
        slices = f"{part.slices:,} of {counted(part.all_slices, 'slice')}"
        say(f"  {opening}{part.slicing}: {slices}, with {_rows(part, noun)}", "yellow")
    if others := untested[_MOST_SLICINGS:]:
        slices = counted(sum(part.slices for part in others), "slice")
        most = f"at most {rounded_percent(others[0].share)} of the {noun}s in each"
        say(f"  and {slices} of {counted(len(others), 'more slicing')}, with {most}", "yellow")


def _point_to_remedies() -> None:
    say(f"{_LARGER_SLICES}; --max-untested limits what --require may pass over.")


def _rows(part: Untested, noun: str) -> str:
    return f"{count(part.rows)} of {counted(part.all_rows, noun)} ({rounded_percent(part.share)})"


def _say_more(hidden: int) -> None:
    if hidden > 0:
        say(f"  and {hidden:,} more")
