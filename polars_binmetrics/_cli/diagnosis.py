"""Make the command's diagnosis. Where there can be none, the rest of the audit still runs."""

from __future__ import annotations

from polars_binmetrics._cli.errors import worded
from polars_binmetrics._cli.flags import Flags
from polars_binmetrics._diagnosis.findings import Doubt
from polars_binmetrics._errors import InvalidInput, MissingWeightKind, TooManySlices
from polars_binmetrics._report.findings import Findings
from polars_binmetrics._study.periods import Periods
from polars_binmetrics._study.study import Study


def findings_of(study: Study, flags: Flags, periods: Periods | None) -> Findings | str:
    """Return the findings, or else the reason why there are none, with its remedy."""
    try:
        return Findings.of(study, flags.level, periods, flags.min_harm, flags.min_labelled)
    except MissingWeightKind as error:
        return worded(error)
    except TooManySlices as error:
        if periods is None:
            return worded(error)
        return f"{error.cause}; choose a longer --every, or make fewer slices with --bin or --depth"


def required(findings: Findings | str, flags: Flags) -> Findings | str:
    """Refuse a flag that needs a diagnosis if there is none."""
    users = {
        "--fail-on-findings": flags.fail_on_findings,
        "--findings": flags.findings,
        "--accept": flags.accept,
    }
    if isinstance(findings, str) and (flag := next(filter(users.get, users), None)):
        raise InvalidInput(f"{flag} has no diagnosis to go by: {findings}")
    return findings


def refuse_as_pass(findings: Findings) -> None:
    """Refuse to pass on tests that were never made, whose lack of faults proves nothing."""
    if findings.untested:
        model, doubt = next(iter(findings.untested.items()))
        raise InvalidInput(f"--fail-on-findings cannot clear {model!r}: {with_remedy(doubt)}")


def with_remedy(doubt: Doubt) -> str:
    if doubt.needs_rows:
        return f"{doubt.reason}; audit more data"
    return f"{doubt.reason}; give --time, --baseline or a --slice with enough rows"
