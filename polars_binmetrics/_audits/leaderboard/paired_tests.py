"""Testing every model against each slice's leader, paired on rows. Arrays are models by slices."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from polars_binmetrics._inference.delong import DeLong
from polars_binmetrics._inference.estimate import Test
from polars_binmetrics._inference.evidence import Evidence
from polars_binmetrics._inference.level import ConfidenceLevel
from polars_binmetrics._inference.method import Baseline, Purpose
from polars_binmetrics._inference.placements import PairedSweep, placements_of
from polars_binmetrics._kernel.arrays import Floats, Integers
from polars_binmetrics._kernel.threads import in_parallel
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
    """For the slices that `study` was last asked about."""
    first = measures[0]
    if type(first.method) is DeLong and first.rows.cluster is None and study.holds_rows:
        (found,) = study.ask([_AucGaps(measures, leader, difference, level)])
        return Test(*(column.to_numpy().reshape(difference.shape) for column in found))
    tests, slices = np.full((len(Test._fields), *difference.shape), np.nan), study.slices
    for index, slicing in enumerate(slices.slicings):
        span = slice(*slices.offsets[index : index + 2])
        for ahead in np.unique(leader[span]).tolist():
            is_led = leader[span] == ahead
            # The other slices have no rows then, so they are not resampled.
            inside = pl.lit(True) if is_led.all() else looked_up(slices.keys_of(index), is_led)
            behind = [model for model in range(len(measures)) if model != ahead]
            pairs = ([measures[model], measures[ahead]] for model in behind)
            masked = ([side.where(inside) for side in pair] for pair in pairs)
            questions = [Comparison(own, rival, level.confidence) for own, rival in masked]
            for model, answer in zip(behind, study.on([slicing]).ask(questions), strict=True):
                tests[:, model, span][:, is_led] = answer[Test._fields].to_numpy()[is_led].T
    return Test(*tests)


@dataclass(frozen=True, eq=False)
class _AucGaps:
    """DeLong's test in one sweep a model, however many different models lead a slice."""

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
        """Model after model."""
        first, evidence = self.measure, results.evidence(self.measure)
        each = [self._gains(evidence, *slicing) for slicing in evidence.slicings()]
        sums = concat_sums(part for model in zip(*each, strict=True) for part in model)
        test = first.method.paired(
            replace(evidence, sums=sums),
            Baseline(first.request, first.rows),
            self.difference.ravel(),
            self.level,
        )
        return pl.DataFrame(test._asdict())

    def _gains(self, evidence: Evidence, slicing: int, span: slice) -> list[Sums]:
        slices, threads = evidence.sliced.slice_of_rows(slicing), pl.thread_pool_size()
        ranked = partial(
            evidence.sliced.held.ranked,
            group_of_row=slices,
            count=span.stop - span.start,
            numbered=True,
        )
        leader_of_row, theirs = self.leader[span][slices], np.zeros(len(slices))
        for ahead in np.unique(self.leader[span]).tolist():
            placed = placements_of(ranked(self.measures[ahead].rows), threads)
            np.copyto(theirs, placed, where=leader_of_row == ahead)
        sweep = PairedSweep(self.measure.rows, self.measure.method.sampling)
        return in_parallel(
            lambda m: sweep.against(ranked(m.rows), theirs, 1), self.measures, threads
        )
