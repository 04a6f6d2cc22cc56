"""Run `binm audit`, from checked flags to exit status."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from polars_binmetrics._cli import cluster, display, faults, outlook, verdicts
from polars_binmetrics._cli.answers import Answers, answers_to
from polars_binmetrics._cli.errors import GATE_FAILED
from polars_binmetrics._cli.findings_file import AcceptedFault, read_accepted, write_findings
from polars_binmetrics._cli.flags import Flags
from polars_binmetrics._cli.outputs import check_outputs, write_result
from polars_binmetrics._cli.reversal import reversal_text, with_scores_reversed
from polars_binmetrics._cli.terminal import note
from polars_binmetrics._errors import InputNote, InvalidInput, blaming, listed
from polars_binmetrics._source import Files, naming_read_failures


def run_audit(flags: Flags, *, brief: bool = False) -> int:
    flags.check()
    accepted = _accepted(flags)
    source = flags.source(flags.columns.names if _further_columns(flags, accepted) else None)
    check_outputs(flags.outputs, [file.location for file in source.files])
    note(f"Reading {source.described()}")
    with ExitStack() as stack:
        address = flags.scheduler
        client = None if address is None else stack.enter_context(cluster.connected(address))
        with blaming(source.described()), naming_read_failures():
            answers = answers_to(_suited_to(source, flags, accepted), source, client, accepted)

    # Nothing is written until everything is computed, so bad input leaves old files as they were.
    if flags.output is not None:
        write_result(answers.evaluation, flags.output)
    if flags.findings is not None:
        assert not isinstance(answers.findings, str)
        write_findings(answers.findings.diagnosis, flags.findings)
    if flags.html is not None and answers.page is not None:
        answers.page.save(flags.html)
    faults.show_findings(answers.findings, answers.judgements, flags)
    _show_tables(answers, flags, brief=brief)
    has_passed = _gates_pass(answers, flags)
    for path in flags.outputs.values():
        note(f"Wrote {path}", "")
    return 0 if has_passed else GATE_FAILED


def _accepted(flags: Flags) -> list[AcceptedFault]:
    """Return the accepted faults of the audited models."""
    if flags.accept is None:
        return []
    accepted = read_accepted(flags.accept)
    for flag, path in flags.outputs.items():
        if path.exists() and path.samefile(flags.accept):
            raise InvalidInput(
                f"{flag} and --accept both name {path}, so the accepted faults would be lost",
                "write to another file, and copy it over once you have read it",
            )
    models = {name.strip() for name in flags.audited}
    if others := sorted({earlier.model for earlier in accepted} - models):
        InputNote(f"{flags.accept} has faults of {listed(others)}, which no --score names").warn()
    return [earlier for earlier in accepted if earlier.model in models]


def _further_columns(flags: Flags, accepted: Sequence[AcceptedFault]) -> list[str]:
    """Return the filters' columns that no flag names, and scores, which may be read reversed."""
    named = set(flags.columns.names) - set(flags.models)
    return sorted({name for earlier in accepted for name in earlier.where.columns} - named)


def _suited_to(source: Files, flags: Flags, accepted: Sequence[AcceptedFault]) -> Flags:
    """Return the flags with what only the files can settle."""
    for earlier in accepted:
        if absent := sorted(earlier.where.columns - set(source.schema)):
            with blaming(earlier.subject):
                raise InvalidInput(
                    f"its where needs {listed(absent)}, which {source.described()} lacks",
                    "mend the where, or remove the row",
                )
    further = _further_columns(flags, accepted)
    flags = replace(
        flags, filtered=[n for n in further if n in flags.models or not flags.all_features]
    )
    if flags.low_is_positive:
        flags = with_scores_reversed(flags, source)
        note(reversal_text(flags.reversed_from or 0).capitalize())
    return flags


def _show_tables(answers: Answers, flags: Flags, *, brief: bool) -> None:
    result, titles = answers.evaluation, flags.metric_titles
    shown = display.overall_and_weakest(result) if brief else result
    display.show_evaluation(shown, flags.confidence, titles)
    if not flags.requirements:
        verdicts.show_small_slices(answers.small_slices, flags.row_noun)
    if flags.baseline is not None and answers.comparison is not None:
        display.show_comparison(answers.comparison, flags.baseline, flags.level, titles)
    if answers.impact is not None:
        display.show_impact(answers.impact, flags)
    if answers.estimates is not None and answers.drift is not None:
        outlook.show_estimates(answers.estimates, flags.level, titles)
        outlook.show_drift(answers.drift)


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
        faults.show_findings_gate(answers.findings.diagnosis, answers.judgements, flags)
        failed |= any(judgement.fails for judgement in answers.judgements)
    return not failed
