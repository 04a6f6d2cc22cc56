"""What a reference adds to a report: the estimated metrics, and the drift of the inputs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

import polars as pl

from polars_binmetrics._audits.drift.stability import drift_table
from polars_binmetrics._audits.estimate.table import Estimation
from polars_binmetrics._errors import InputNote, InvalidInput, holding_notes
from polars_binmetrics._report.answering import can_answer
from polars_binmetrics._study.late_labels import LateLabels, Pending
from polars_binmetrics._study.periods import TIME, Every
from polars_binmetrics._study.slicings import Key, keys_in
from polars_binmetrics._study.study import Study
from polars_binmetrics._study.verdicts import DecisionRule
from polars_binmetrics._study.window import Timing, Window


@dataclass(frozen=True, eq=False)
class Outlook:
    """The audits of a study against a reference. A string says why one could not be made."""

    study: Study
    """It holds the reference's rows too."""
    window: Window
    rule: DecisionRule
    min_labelled: float | None
    notes: list[InputNote] = field(default_factory=list, init=False)
    """These are the warnings that the audits made so far would have given."""

    @classmethod
    def of(
        cls, study: Study, reference: object, confidence: float, min_labelled: float | None
    ) -> Outlook:
        """Refuse a bad or empty reference. One that is a frame must be stacked in the study."""
        columns = study.inputs.columns
        timing = Timing(reference, columns.carried.get(TIME), cast("Every | None", columns.every))
        # The audited rows' own periods have warned of any rows without a time.
        with holding_notes():
            window = timing.window(study.engine)
        window.rows_of(study)
        return cls(study, window, DecisionRule(confidence, "holm", None), min_labelled)

    @property
    def described(self) -> str:
        periods, span = self.window.periods, self.window.span
        if periods is None or span is None:
            return "a table of its own"
        first, last = periods.as_text(self.window.settled.gather([0, -1]))
        return f"the rows of a window of time, which overlaps the periods from {first} to {last}"

    @property
    def remarks(self) -> list[str]:
        """Return the notes as sentences, but for those on late labels, which the verdict has."""
        return list(dict.fromkeys(n.sentence for n in self.notes if not isinstance(n, LateLabels)))

    @cached_property
    def pending(self) -> Pending:
        window = self.window
        return Pending.of(self.study, window.period_key.value, self.min_labelled, window.settled)

    @cached_property
    def estimates(self) -> pl.DataFrame | str:
        """Return `estimate`'s table, of the metrics that the engine can compute."""
        return self._attempted(self._estimates)

    @cached_property
    def drift(self) -> pl.DataFrame | str:
        """Return `drift`'s table of the features and the slice columns, on all slices together."""
        overall = self.study.on(self.study.slicings[:1])
        if not (inputs := self._inputs):
            return "no feature or slice column was given"
        return self._attempted(lambda: drift_table(overall, self.window, inputs, self.rule))

    def _estimates(self) -> pl.DataFrame:
        study = self.study
        if study.inputs.classes:
            raise InvalidInput("they are made for binary models only")
        measures = [
            [measure for measure in study.measures(model) if can_answer(study, measure, "value")]
            for model in study.audited
        ]
        if not all(measures):
            raise InvalidInput("none of the metrics can be computed in pieces")
        estimation = Estimation(study, self.window, self.pending, self.rule)
        table = estimation.table(measures)
        for note in estimation.notes(table):
            note.warn()
        return table

    @property
    def _inputs(self) -> list[Key]:
        """Return the columns to test for drift. The time itself always drifts."""
        inputs, periods = self.study.inputs, self.window.periods
        keys = [key for key in (*inputs.searched, *keys_in(inputs.slicings)) if not key.is_tags]
        return [key for key in keys if periods is None or key.name != periods.name]

    def _attempted(self, audit: Callable[[], pl.DataFrame]) -> pl.DataFrame | str:
        try:
            with holding_notes() as notes:
                self.study.sampling.for_inference()
                table = audit()
        except InvalidInput as error:
            return error.cause
        self.notes.extend(notes)
        return table
