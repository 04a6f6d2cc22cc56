"""A diagnosis for the page and the terminal: with better models, and those it cannot clear."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from polars_binmetrics._diagnosis.alternatives import alternatives
from polars_binmetrics._diagnosis.bins import Bins
from polars_binmetrics._diagnosis.diagnosing import diagnosed
from polars_binmetrics._diagnosis.findings import Alternative, Diagnosis
from polars_binmetrics._metrics.request import metric
from polars_binmetrics._study.inputs import Model
from polars_binmetrics._study.periods import Periods
from polars_binmetrics._study.questions import Values
from polars_binmetrics._study.study import Study

# It is too small where the AUC is, and needs no sort.
_OF_BOTH_CLASSES = metric("balanced_accuracy", threshold=0.5)


class Doubt(NamedTuple):
    reason: str
    needs_rows: bool
    """Or else something to be compared with."""


@dataclass(frozen=True, eq=False)
class Findings:
    diagnosis: Diagnosis
    alternatives: Sequence[Alternative | None]
    """One for each fault."""
    untested: Mapping[str, Doubt]
    """The models that show no fault, but were too little tested to be cleared."""

    @classmethod
    def of(cls, study: Study, confidence: float, periods: Periods | None) -> Findings:
        diagnosis = diagnosed(study, confidence, periods)
        better = alternatives(study, diagnosis, confidence)
        return cls(diagnosis, better, _untested(study, diagnosis, periods))

    @property
    def is_inconclusive(self) -> bool:
        return len(self.untested) == len(self.diagnosis.models)


def _untested(study: Study, diagnosis: Diagnosis, periods: Periods | None) -> dict[str, Doubt]:
    faulty = {fault.model.name for fault in diagnosis.faults}
    models = [model for model in diagnosis.models if model.name not in faulty]
    sizes = study.ask([Values(study.measures(model, [_OF_BOTH_CLASSES])[0]) for model in models])
    baseline = None if study.inputs.columns.baseline is None else study.models[-1]
    has_periods = periods is not None and len(periods.observed) > 1
    units = "clusters with rows" if study.sampling.is_clustered else "rows"
    found = {}
    for model, size in zip(models, sizes, strict=True):
        is_small = size["too_small"]
        has_slices = diagnosis.slices_tested and not is_small[1:].all()
        has_baseline = baseline is not None and model is not baseline
        if is_small[0]:
            reason = f"it has under {study.settings.min_per_class} {units} of a class"
            found[model.name] = Doubt(reason, needs_rows=True)
        elif not (has_slices or has_periods or has_baseline or _has_calibration(study, model)):
            reason = "its scores are not probabilities, and there is nothing to compare"
            found[model.name] = Doubt(reason, needs_rows=False)
    return found


def _has_calibration(study: Study, model: Model) -> bool:
    """Hard 0/1 predictions lie in [0, 1] too, so it takes the diagnosis' own reading."""
    if not study.is_probability(model):
        return False
    return Bins.of(study.engine, model.rows, in_unit_interval=True).are_probabilities
