"""What a study's engine can answer. The report leaves out the rest, where an audit would refuse."""

from __future__ import annotations

from polars_binmetrics._inference.method import Purpose
from polars_binmetrics._study.questions import Measure
from polars_binmetrics._study.study import Study


def can_answer(study: Study, measure: Measure, purpose: Purpose) -> bool:
    return study.holds_rows or not measure.method.needs_rows(purpose)
