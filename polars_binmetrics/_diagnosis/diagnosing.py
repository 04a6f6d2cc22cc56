"""A study's diagnosis."""

from __future__ import annotations

from collections.abc import Sequence

from polars_binmetrics._diagnosis.findings import Alternative, Diagnosis
from polars_binmetrics._study.periods import Periods
from polars_binmetrics._study.study import Study


def diagnosed(study: Study, confidence: float, periods: Periods | None = None) -> Diagnosis:
    """Of the study's own slices, the overall one first, on any engine.

    Raises `TooManySlices` if they, or they times the periods, are more than it can test.
    """
    raise NotImplementedError


def alternatives(
    study: Study, diagnosis: Diagnosis, confidence: float
) -> Sequence[Alternative | None]:
    """For each fault, the study's best other model on its rows, if that is clearly better."""
    raise NotImplementedError
