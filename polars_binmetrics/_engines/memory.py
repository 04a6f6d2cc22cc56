"""The engine that holds the rows. It sorts each score once, for all slicings and all questions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

import polars as pl

from polars_binmetrics._engines.sums import Adder
from polars_binmetrics._inference.evidence import Advance, SlicedRows
from polars_binmetrics._kernel.cells import Cells
from polars_binmetrics._kernel.threads import in_parallel
from polars_binmetrics._reductions.arithmetic import Sums
from polars_binmetrics._reductions.held import HeldRows
from polars_binmetrics._reductions.names import side_by_side
from polars_binmetrics._reductions.swept import end_to_end
from polars_binmetrics._study.engine import Found, Job, Totals, Work
from polars_binmetrics._study.inputs import Inputs
from polars_binmetrics._study.slices import Encoded, Numbering
from polars_binmetrics._study.slicings import Key, keys_in


class MemoryEngine:
    def __init__(self, inputs: Inputs, frame: pl.LazyFrame) -> None:
        self.inputs, self._frame = inputs, frame
        self._keys: dict[Key, Encoded] = {}

    @cached_property
    def held(self) -> HeldRows:
        return HeldRows(self._frame.collect())

    def gather(
        self,
        read: Callable[[pl.DataFrame], Found],
        merge: Callable[[Sequence[Found]], Found],
        columns: Sequence[str],
    ) -> Found:
        return read(self.held.frame)

    def totals(self, work: Work, advance: Advance) -> Totals:
        frame, threads = self.held.frame, pl.thread_pool_size()
        for key in keys_in(work.slicings):
            if key not in self._keys:
                self._keys[key] = Encoded.of(frame.select(key.value).to_series())
        numbering = Numbering(self._keys, frame.height, work.slicings, work.most_slices)
        adder = Adder(work.jobs)
        sums = adder.by_job(adder.sums(frame, numbering))
        share = 1 / (1 + len(work.jobs) * len(work.slicings))
        advance(share)

        def swept(task: tuple[Job, int]) -> Sums:
            found = self._swept(*task, numbering, 1 if len(tasks) >= threads else threads)
            advance(share)
            return found

        # Models take turns, so that their first sorts run side by side.
        tasks = [(job, index) for index in range(len(work.slicings)) for job in work.jobs]
        ranked = in_parallel(swept, tasks, threads)
        each = [end_to_end(ranked[index :: len(work.jobs)]) for index in range(len(work.jobs))]
        sliced = SlicedRows(self.held, numbering.slice_of_rows)
        return Totals(numbering.slices, list(map(side_by_side, sums, each)), sliced)

    def _swept(self, job: Job, slicing: int, numbering: Numbering, threads: int) -> Sums:
        sweep, paired, count = job.sweep, job.paired, len(numbering.slices.codes[slicing])
        if sweep is None and not job.nested and not job.fits:
            return {}
        slices, found = numbering.slice_of_rows(slicing), []
        if job.fits:
            sample = self.held.listed(job.rows, slices, count)
            found += [plan.sums(sample, threads) for plan in job.fits]
        for plan in job.nested:
            cells = Cells.of(slices, count, self.held.ids(plan.by))
            ranked = self.held.ranked(job.rows, cells.of_row, len(cells), numbered=False)
            found.append(plan.sums(cells, ranked, threads))
        if sweep is not None:
            numbered = sweep.needs.numbered or paired is not None
            ranked = self.held.ranked(job.rows, slices, count, numbered=numbered)
            found.append(sweep.sums(ranked, threads))
        if paired is not None:
            baseline = self.held.ranked(paired.baseline, slices, count, numbered=True)
            found.append(paired.sums(ranked, baseline, threads))
        return side_by_side(*found)
