"""What the verdict says of labels that are still arriving."""

from __future__ import annotations

from collections.abc import Iterator

from polars_binmetrics._report.evidence import ReportEvidence
from polars_binmetrics._wording import counted, rounded_percent


def pending_notes(evidence: ReportEvidence) -> Iterator[str]:
    pending, outlook = evidence.pending, evidence.outlook
    for note in pending.notes(evidence.periods) if pending else ():
        yield f"{note.sentence} No figure that rests on labels counts those rows."
    if outlook is None:
        return
    # Rows that are all as late as each other show it only beside the reference.
    late = outlook.pending
    shares = late.shares if pending is None else late.shares[~pending.holds(late.starts)]
    if len(shares):
        rows = f"rows of {counted(len(shares), 'period')}" if evidence.periods else "audited rows"
        if not shares.any():
            yield f"The {rows} have no labels yet, so only their estimates and drift say anything."
        else:
            yield (
                f"Beside the reference, the {rows} look short of labels: at most "
                f"{rounded_percent(float(shares.max()))} have one, where "
                f"{rounded_percent(late.due)} are due. Only the estimates allow for that; the "
                "other figures rest on the labels so far, and may be biased."
            )
