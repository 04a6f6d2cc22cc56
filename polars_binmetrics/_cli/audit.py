"""Run `binm audit`, from checked flags to exit status."""

from __future__ import annotations

from contextlib import ExitStack

from polars_binmetrics._cli import cluster, display, verdicts
from polars_binmetrics._cli.answers import Answers, answers_to
from polars_binmetrics._cli.errors import GATE_FAILED
from polars_binmetrics._cli.flags import Flags
from polars_binmetrics._cli.outputs import check_outputs, write_result
from polars_binmetrics._cli.terminal import note
from polars_binmetrics._errors import blaming
from polars_binmetrics._source import naming_read_failures


def run_audit(flags: Flags, *, brief: bool = False) -> int:
    flags.check()
    source = flags.source()
    check_outputs(flags.output, flags.html, [file.location for file in source.files])
    note(f"Reading {source.described()}")
    with ExitStack() as stack:
        address = flags.scheduler
        client = None if address is None else stack.enter_context(cluster.connected(address))
        with blaming(source.described()), naming_read_failures():
            answers = answers_to(flags, source, client)

    # Nothing is written until everything is computed, so bad input leaves old files as they were.
    if flags.output is not None:
        write_result(answers.evaluation, flags.output)
    if flags.html is not None and answers.page is not None:
        answers.page.save(flags.html)
    verdicts.show_findings(answers.findings)
    _show_tables(answers, flags, brief=brief)
    has_passed = _gates_pass(answers, flags)
    for path in filter(None, (flags.output, flags.html)):
        note(f"Wrote {path}", "")
    return 0 if has_passed else GATE_FAILED


def _show_tables(answers: Answers, flags: Flags, *, brief: bool) -> None:
    result, titles = answers.evaluation, flags.metric_titles
    shown = display.overall_and_weakest(result) if brief else result
    display.show_evaluation(shown, flags.confidence, titles)
    if not flags.requirements:
        verdicts.show_small_slices(answers.small_slices, flags.row_noun)
    if flags.baseline is not None and answers.comparison is not None:
        display.show_comparison(answers.comparison, flags.baseline, flags.level, titles)
    if answers.impact is not None:
        display.show_impact(answers.impact, flags.favorable or "high", flags.threshold, flags.level)


def _gates_pass(answers: Answers, flags: Flags) -> bool:
    """Print each gate's verdict, and return whether all passed."""
    outcomes, limit = answers.outcomes, flags.max_untested
    verdicts.show_outcomes(outcomes, flags.row_noun)
    failed = any(outcome.failures.height for outcome in outcomes)
    if limit is not None:
        verdicts.show_untested_gate(outcomes, limit, flags.row_noun)
        failed |= any(outcome.untested_over(limit) for outcome in outcomes)
    if flags.fail_on_findings:
        assert not isinstance(answers.findings, str)
        verdicts.show_findings_gate(answers.findings.diagnosis)
        failed |= bool(answers.findings.diagnosis.faults)
    return not failed
