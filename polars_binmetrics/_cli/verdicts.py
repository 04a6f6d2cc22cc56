"""Print the verdicts of `--require` and `--max-untested`, each with what it could not test."""

from __future__ import annotations

from collections.abc import Sequence

from polars_binmetrics._cli.requirements import Outcome
from polars_binmetrics._cli.terminal import say
from polars_binmetrics._cli.untested import Untested
from polars_binmetrics._wording import (
    count,
    counted,
    percent,
    rounded_percent,
)

_MOST_LISTED = 20
_MOST_SLICINGS = 5
LARGER_SLICES = "--bin makes larger slices of numbers and times"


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
        outcome = f"no slicing has over {percent(limit)} of its {noun}s in too small slices"
        say(f"PASSED {flag}: {outcome}", "green")
        return
    say(f"FAILED {flag}: over {percent(limit)} of a slicing's {noun}s went untested", "bold red")
    for text, part in over[:_MOST_LISTED]:
        say(f"  {text} by {part.slicing}: {_rows(part, noun)}")
    _say_more(len(over) - _MOST_LISTED)


def _show_outcome(outcome: Outcome) -> None:
    text, failures = outcome.requirement.text, outcome.failures
    skipped = f"; {outcome.too_small:,} too small to test"
    skipped = skipped if outcome.too_small else "; no slice was too small to test"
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
    say(f"{LARGER_SLICES}; --max-untested limits what --require may pass over.")


def _rows(part: Untested, noun: str) -> str:
    return f"{count(part.rows)} of {counted(part.all_rows, noun)} ({rounded_percent(part.share)})"


def _say_more(hidden: int) -> None:
    if hidden > 0:
        say(f"  and {hidden:,} more")
