"""The diagnosis as the command makes it: where there can be none, the rest still runs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from polars_binmetrics._cli.errors import worded
from polars_binmetrics._diagnosis.alternatives import alternatives
from polars_binmetrics._diagnosis.diagnosing import diagnosed
from polars_binmetrics._diagnosis.findings import Alternative, Diagnosis
from polars_binmetrics._errors import InvalidInput, MissingWeightKind, TooManySlices
from polars_binmetrics._metrics.request import metric
from polars_binmetrics._study.periods import Periods
from polars_binmetrics._study.questions import Values
from polars_binmetrics._study.slicings import Slicing
from polars_binmetrics._study.study import Study

# It is too small where the AUC is, and needs no sort.
_OF_BOTH_CLASSES = metric("balanced_accuracy", threshold=0.5)


@dataclass(frozen=True, eq=False)
class Findings:
    diagnosis: Diagnosis
    alternatives: Sequence[Alternative | None]
    """One for each fault."""
    untested: Mapping[str, str]
    """The models that show no fault but were too little tested to be cleared, with the reason."""


def findings_of(study: Study, confidence: float, periods: Periods | None) -> Findings | str:
    """Or else the reason why there are none, with its remedy."""
    try:
        study.sampling.for_inference()
        diagnosis = diagnosed(study, confidence, periods)
    except MissingWeightKind as error:
        return worded(error)
    except TooManySlices as error:
        if periods is None:
            return worded(error)
        return f"{error.cause}; choose a longer --every, or make fewer slices with --bin or --depth"
    better = alternatives(study, diagnosis, confidence)
    return Findings(diagnosis, better, _untested_models(study, diagnosis, periods))


def refuse_as_gate(findings: Findings | str) -> None:
    """No fault among tests that were never made must not read as a pass."""
    if isinstance(findings, str):
        raise InvalidInput(f"--fail-on-findings has no diagnosis to go by: {findings}")
    if findings.untested and not findings.diagnosis.faults:
        model, reason = next(iter(findings.untested.items()))
        raise InvalidInput(f"--fail-on-findings cannot clear {model!r}: {reason}")


def _untested_models(study: Study, diagnosis: Diagnosis, periods: Periods | None) -> dict[str, str]:
    faulty = {fault.model.name for fault in diagnosis.faults}
    models = [model for model in diagnosis.models if model.name not in faulty]
    sizes = [Values(study.measures(model, [_OF_BOTH_CLASSES])[0]) for model in models]
    has_baseline = study.inputs.columns.baseline is not None
    can_compare = diagnosis.slices_tested or periods is not None or has_baseline
    units = "clusters with rows" if study.sampling.is_clustered else "rows"
    found = {}
    for model, overall in zip(models, study.on([Slicing()]).ask(sizes), strict=True):
        if overall["too_small"].item():
            least = study.settings.min_per_class
            found[model.name] = f"it has under {least} {units} of a class; audit more data"
        elif not (can_compare or study.is_probability(model)):
            found[model.name] = (
                "its scores are not probabilities, and there is nothing to compare; give "
                "--time, --baseline or a --slice with enough rows"
            )
    return found
