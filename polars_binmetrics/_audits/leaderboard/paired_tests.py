"""Paired tests of every model against each slice's leader."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from polars_binmetrics._inference.critical_values import ConfidenceLevel
from polars_binmetrics._inference.delong import DeLong
from polars_binmetrics._inference.estimate import Test
from polars_binmetrics._inference.evidence import Evidence
from polars_binmetrics._inference.method import Baseline, Purpose
from polars_binmetrics._inference.placements import PairedSweep, placements_of
from polars_binmetrics._kernel.arrays import Floats, Integers
from polars_binmetrics._kernel.threads import in_parallel, threads_calling_polars
from polars_binmetrics._reductions.arithmetic import Sums
from polars_binmetrics._reductions.swept import concat_sums
from polars_binmetrics._study.engine import Job
from polars_binmetrics._study.parts import looked_up
from polars_binmetrics._study.questions import Comparison, Measure, Results
from polars_binmetrics._study.study import Study


def against_leaders(
    study: Study,
    measures: Sequence[Measure],
    leader: Integers,
    difference: Floats,
    level: ConfidenceLevel,
) -> Test:
    """Run `compare`'s paired test of each model against the leader, in the study's slices.

    `leader` has shape (n_slices,). `difference` and the result have shape (n_models, n_slices). The
    slices are those that `study` was last asked about.
    """
    first = measures[0]
    if type(first.method) is DeLong and first.rows.cluster is None and study.holds_rows:
        (found,) = study.ask([_DeLongAgainstLeaders(measures, leader, difference, level)])
        return Test(*(column.to_numpy().reshape(difference.shape) for column in found))
    tests, slices = np.full((len(Test._fields), *difference.shape), np.nan), study.slices
    for index, slicing in enumerate(slices.slicings):
        span = slice(*slices.offsets[index : index + 2])
        for leading in np.unique(leader[span]).tolist():
            is_led = leader[span] == leading
            # The other slices have no rows then, so they are not resampled.
            inside = pl.lit(True) if is_led.all() else looked_up(slices.keys_of(index), is_led)
            trailing = [model for model in range(len(measures)) if model != leading]
            pairs = ([measures[model], measures[leading]] for model in trailing)
            masked = ([side.where(inside) for side in pair] for pair in pairs)
            questions = [Comparison(own, baseline, level.confidence) for own, baseline in masked]
            for model, answer in zip(trailing, study.on([slicing]).ask(questions), strict=True):
                tests[:, model, span][:, is_led] = answer[Test._fields].to_numpy()[is_led].T
    return Test(*tests)


@dataclass(frozen=True, eq=False)
class _DeLongAgainstLeaders:
    """DeLong's paired test in one sweep a model, however many different models lead a slice."""

    measures: Sequence[Measure]
    leader: Integers
    difference: Floats
    level: ConfidenceLevel
    purpose: Purpose = "paired"

    @property
    def measure(self) -> Measure:
        return self.measures[0]

    @property
    def jobs(self) -> list[Job]:
        return [Job(self.measure.rows, [self.measure.method.sizes.plan])]

    def answer(self, results: Results) -> pl.DataFrame:
        """Return a row for each model and slice, model after model."""
        first, evidence = self.measure, results.evidence(self.measure)
        each = [self._paired_sums(evidence, *slicing) for slicing in evidence.slicings()]
        sums = concat_sums(part for model in zip(*each, strict=True) for part in model)
        test = first.method.paired(
            replace(evidence, sums=sums),
            Baseline(first.request, first.rows),
            self.difference.ravel(),
            self.level,
        )
        return pl.DataFrame(test._asdict())

    def _paired_sums(self, evidence: Evidence, slicing: int, span: slice) -> list[Sums]:
        """Return each model's sums against the leaders' placement values, in one slicing."""
        sliced, threads = evidence.sliced(slicing), threads_calling_polars()
        slices = sliced.slice_of_rows()
        ranked = partial(sliced.held.ranked, group_of_row=slices, count=sliced.count, numbered=True)
        leader_of_row, baseline = self.leader[span][slices], np.zeros(len(slices))
        for leading in np.unique(self.leader[span]).tolist():
            placements = placements_of(ranked(self.measures[leading].rows), threads)
            np.copyto(baseline, placements, where=leader_of_row == leading)
        sweep = PairedSweep(self.measure.rows, self.measure.method.sampling)
        return in_parallel(
            lambda m: sweep.against(ranked(m.rows), baseline, 1), self.measures, threads
        )
