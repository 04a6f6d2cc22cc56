"""What a model's diagnosis could not test, and so what its silence does not show."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from polars_binmetrics._diagnosis.examination import Examination
from polars_binmetrics._diagnosis.findings import Doubt
from polars_binmetrics._diagnosis.search import MOST_ROUNDS, SearchResult
from polars_binmetrics._errors import InputNote


class IncompleteDiagnosis(InputNote):
    pass


@dataclass(frozen=True, eq=False)
class Reach:
    exam: Examination
    search: SearchResult
    is_small: bool

    def left_out(self) -> Iterator[str]:
        exam, name = self.exam, self.exam.model.name
        if exam.straight is None and not self.is_small:
            yield f"The calibration of {name} was not tested: its scores are not probabilities."
        if exam.regions.periods is not None and not exam.has_time:
            yield "No change was looked for: all rows lie in one period."
        yield from (f"{note.cause[0].upper()}{note.cause[1:]}." for note in self.cautions())

    def cautions(self) -> Iterator[InputNote]:
        name = self.exam.model.name
        if self.is_small:
            yield IncompleteDiagnosis(
                f"the ranking of {name} was not tested: {self._shortage}",
                "bring more of them before you take it for healthy",
            )
        if not self.search.is_complete:
            yield IncompleteDiagnosis(
                f"the search of {name} stopped after {MOST_ROUNDS} findings, and there may be more",
                "mend these first, or slice more coarsely",
            )

    def doubt(self) -> Doubt | None:
        exam = self.exam
        if self.is_small:
            return Doubt(self._shortage, needs_rows=True)
        if exam.straight or exam.has_time or exam.baseline or self.search.is_tested.any():
            return None
        reason = "its scores are not probabilities, and there is nothing to compare"
        return Doubt(reason, needs_rows=False)

    @property
    def _shortage(self) -> str:
        units = "clusters with rows" if self.exam.regions.study.sampling.is_clustered else "rows"
        return f"it has under {self.exam.min_per_class:,} {units} of a class"
