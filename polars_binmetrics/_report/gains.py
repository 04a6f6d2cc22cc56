"""What recalibration would gain on a fault's rows, measured on rows that its fit did not see."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polars_binmetrics._diagnosis.examination import AUC, CHANCE, LOG_LOSS, MISSING
from polars_binmetrics._diagnosis.findings import Diagnosis, Fault
from polars_binmetrics._errors import InvalidInput, holding_notes
from polars_binmetrics._recalibration.learning import validation_within
from polars_binmetrics._source import naming_read_failures

MOST_GAINS = 10
"""Each gain takes several fits, so only this many of the most harmful faults get one."""
_NO_LOSS = "these scores are not probabilities, so there is no log loss before it to compare with"


class Gain(NamedTuple):
    before: float
    after: float
    """The log loss of the fault's rows, each corrected by a fit that did not see it."""
    ci_low: float | None
    ci_high: float | None
    """These bound `after - before`."""

    @property
    def is_shown(self) -> bool:
        return self.ci_high is not None and self.ci_high < 0

    @property
    def share(self) -> float:
        return 1 - self.after / self.before


def gains(diagnosis: Diagnosis, confidence: float) -> list[Gain | str]:
    """Return each fault's gain, or why it was not measured."""
    skipped = f"only the {MOST_GAINS} most harmful faults are tried"
    return [
        _gain(diagnosis, fault, confidence) if rank < MOST_GAINS else skipped
        for rank, fault in enumerate(diagnosis.faults)
    ]


def _is_reversed(diagnosis: Diagnosis, fault: Fault) -> bool:
    """Return whether another fault says that the model ranks all rows the wrong way round."""
    others = (f for f in diagnosis.faults if f.model is fault.model and f is not fault)
    return any(f.metric == AUC and not f.place.region and (f.value or 0) < CHANCE for f in others)


def _gain(diagnosis: Diagnosis, fault: Fault, confidence: float) -> Gain | str:
    study = diagnosis.study
    if fault.model.is_multiclass:
        return "classes that are corrected one by one would no longer sum to 1"
    if fault.metric == MISSING:
        return "a missing score cannot be corrected"
    if fault.examined is not fault.model and _is_reversed(diagnosis, fault):
        return "it would be mostly that of reversing the scores, so reverse them first"
    if fault.examined is fault.model and not study.is_probability(fault.model):
        return _NO_LOSS
    try:
        # The diagnosis has given every note on these rows.
        with holding_notes(), naming_read_failures(), np.errstate(all="ignore"):
            table = validation_within(study, fault.model, fault.place.holds, confidence)
    except InvalidInput as error:
        return error.cause
    (row,) = table.filter(metric=LOG_LOSS).select(Gain._fields).rows()
    if row[0] is None:
        return _NO_LOSS
    return Gain(*row) if np.isfinite(row[:2]).all() else "their log loss is not finite"
