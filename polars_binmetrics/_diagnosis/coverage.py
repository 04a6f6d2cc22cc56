"""What a model's diagnosis could not test, and so what its silence does not show."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from polars_binmetrics._diagnosis.examination import Examination
from polars_binmetrics._diagnosis.findings import Doubt
from polars_binmetrics._diagnosis.search import Finding, SearchResult
from polars_binmetrics._diagnosis.sentences import period_text
from polars_binmetrics._errors import InputNote, holding_notes
from polars_binmetrics._metrics.calibration import RATIO
from polars_binmetrics._residuals.selection import MOST_TERMS
from polars_binmetrics._study.over_time import OnLinkScale, heterogeneity_of, wide_spread
from polars_binmetrics._study.parts import Parts
from polars_binmetrics._study.slicings import Slicing
from polars_binmetrics._wording import rounded_percent

# These shares, of rows without a score and of loss from a fault that is over, get a warning.
_MUCH_MISSING, _MUCH_HARM = 0.1, 0.02


class IncompleteDiagnosis(InputNote):
    pass


@dataclass(frozen=True, eq=False)
class Coverage:
    search: SearchResult
    is_small: bool
    has_tested_slices: bool

    def left_out(self) -> Iterator[str]:
        coded = self._exam.coded
        if coded.periods is not None and not coded.space.has_periods:
            yield "No change was looked for: all rows lie in one period."
        passed = [self._passed(found) for found in self.search.passed]
        yield from (note.sentence for note in [*self.cautions(), *passed])

    def cautions(self) -> Iterator[InputNote]:
        """Yield the notes without which the bare table would mislead."""
        exam, scores = self._exam, self.search.scores
        name = exam.model.title
        if self.is_small:
            yield IncompleteDiagnosis(
                f"the ranking of {name} was not tested: {self._shortage}",
                "bring more of them before you take it for healthy",
            )
        elif not exam.is_probability:
            yield IncompleteDiagnosis(
                f"the calibration of {name} was not tested: its scores are not probabilities",
                "pass probabilities to have it tested",
            )
        if scores.strays:
            yield IncompleteDiagnosis(
                f"{rounded_percent(scores.strays)} of the scores of {name} lie outside [0, 1], "
                "and were taken for 0 or 1"
            )
        if scores.missing >= _MUCH_MISSING:
            yield IncompleteDiagnosis(
                f"the scores of {name} are missing in {rounded_percent(scores.missing)} of the "
                "rows, which were not tested"
            )
        yield from self._wide_spread
        if not self.search.is_complete:
            yield IncompleteDiagnosis(
                f"the search of {name} stopped after {MOST_TERMS} regions, and there may be more",
                "mend these first, or slice more coarsely",
            )
        yield from (self._passed(found) for found in self.search.passed if found.harm >= _MUCH_HARM)

    def doubt(self) -> Doubt | None:
        exam = self._exam
        if self.is_small:
            return Doubt(self._shortage, needs_rows=True)
        space = exam.coded.space
        has_regions = space.has_periods or space.is_feature.any() or self.has_tested_slices
        if exam.is_probability or exam.baseline or has_regions:
            return None
        reason = "its scores are not probabilities, and there is nothing to compare"
        return Doubt(reason, needs_rows=False)

    @cached_property
    def _wide_spread(self) -> list[InputNote]:
        """Return a note if the calibration swings so much that only a gross change would show."""
        exam, periods = self._exam, self._exam.coded.periods
        has_change = any(found.candidate.kind == "change" for found in self.search.findings)
        if periods is None or has_change or not exam.is_probability:
            return []
        by_period = exam.study.on([Slicing((periods.key,))])
        measure = exam.without(exam.measure(RATIO), self.search.scores.aside).without_clusters()
        with holding_notes():
            (answer,) = by_period.ask([OnLinkScale(measure)])
        parts = Parts.of(by_period.slices)
        found = heterogeneity_of(answer, parts, parts.value.is_not_null().to_numpy())
        return wide_spread(measure, found, answer, parts)

    @property
    def _exam(self) -> Examination:
        return self.search.scores.exam

    @property
    def _shortage(self) -> str:
        study = self._exam.study
        units = "clusters with rows" if study.sampling.is_clustered else "rows"
        return f"it has under {study.settings.min_per_class:,} {units} of a class"

    def _passed(self, found: Finding) -> InputNote:
        place = self._exam.place(found.candidate.region)
        first, end = (period_text(place, stored) for stored in place.span)
        where = "overall" if place.is_overall else f"in {place.label}"
        return IncompleteDiagnosis(
            f"a fault of {self._exam.model.title} {where} from {first} until {end} caused "
            f"{rounded_percent(found.harm)} of its log loss, but is not listed since it has passed",
            "leave out time to have those rows judged too",
        )
