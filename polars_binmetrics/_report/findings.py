"""A diagnosis for the page and the terminal, with the models that do better."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from polars_binmetrics._diagnosis.alternatives import alternatives
from polars_binmetrics._diagnosis.diagnosing import diagnosed
from polars_binmetrics._diagnosis.findings import Alternative, Diagnosis, Doubt
from polars_binmetrics._study.periods import Periods
from polars_binmetrics._study.study import Study


@dataclass(frozen=True, eq=False)
class Findings:
    diagnosis: Diagnosis
    alternatives: Sequence[Alternative | None]
    """There is one for each fault."""
    min_harm: float | None = None

    @classmethod
    def of(
        cls,
        study: Study,
        confidence: float,
        periods: Periods | None,
        min_harm: float | None = None,
        min_labelled: float | None = None,
    ) -> Findings:
        diagnosis = diagnosed(study, confidence, periods, min_harm, min_labelled)
        return cls(diagnosis, alternatives(diagnosis, confidence), min_harm)

    @property
    def untested(self) -> Mapping[str, Doubt]:
        return self.diagnosis.doubts

    @property
    def is_inconclusive(self) -> bool:
        return len(self.untested) == len(self.diagnosis.models)
