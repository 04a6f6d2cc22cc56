"""The engine that holds the rows, and answers all questions from them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from weakref import WeakKeyDictionary

import polars as pl

from polars_binmetrics._engines.sums import Adder
from polars_binmetrics._inference.evidence import Advance, SlicedRows
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._kernel.cells import Cells
from polars_binmetrics._kernel.threads import (
    SPAN_ROWS,
    in_parallel,
    row_spans,
    threads_calling_polars,
)
from polars_binmetrics._reductions.arithmetic import Sums
from polars_binmetrics._reductions.held import HeldRows, SliceLists
from polars_binmetrics._reductions.names import merge_sums
from polars_binmetrics._reductions.sums import Term, listed_sums
from polars_binmetrics._reductions.swept import concat_sums
from polars_binmetrics._study.engine import Found, Job, Step, Totals, Work
from polars_binmetrics._study.inputs import Inputs
from polars_binmetrics._study.slices import Encoded, Numbering
from polars_binmetrics._study.slicings import Key, keys_in
from polars_binmetrics._study.staged import InMemory, Staged

# Up to here, sorting each slicing's lists beats ranking all rows once and regrouping them.
_MOST_LISTED_SLICINGS = 2
_BATCH_ROWS, _MOST_BATCHES = SPAN_ROWS, 16


class MemoryEngine:
    holds_rows = True

    def __init__(self, inputs: Inputs, frame: pl.LazyFrame) -> None:
        self.inputs, self._frame = inputs, frame
        self._keys: WeakKeyDictionary[Key, Encoded] = WeakKeyDictionary()

    @cached_property
    def held(self) -> HeldRows:
        return HeldRows(self._frame.collect())

    def gather(
        self,
        read: Callable[[pl.DataFrame], Found],
        merge: Callable[[Sequence[Found]], Found],
        columns: Sequence[str],
    ) -> Found:
        found = list(map(read, self._batches))
        return merge(found) if len(found) > 1 else found[0]

    def stage(self, read: Callable[[pl.DataFrame], Found], columns: Sequence[str]) -> Staged[Found]:
        return InMemory(self._batches).map(read)

    def derived(self, inputs: Inputs, step: Step) -> MemoryEngine:
        return MemoryEngine(inputs, step(self.held.frame.lazy()))

    @property
    def _batches(self) -> list[pl.DataFrame]:
        """Cut the rows into batches, since a pass makes several columns of its own."""
        frame = self.held.frame
        spans = row_spans(frame.height, max(_BATCH_ROWS, -(-frame.height // _MOST_BATCHES)))
        return [frame[span] for span in spans] or [frame]

    def totals(self, work: Work, advance: Advance) -> Totals:
        frame, threads = self.held.frame, threads_calling_polars()
        for key in keys_in(work.slicings):
            if key not in self._keys:
                self._keys[key] = Encoded.of(frame.select(key.value).to_series())
        numbering = Numbering(self._keys, frame.height, work.slicings, work.most_slices)
        listed = self._listed_terms(work)
        rest = [{n: t for n, t in j.terms.items() if n not in listed.get(j, ())} for j in work.jobs]
        adder = Adder(work.jobs, rest)
        sums = adder.by_job(adder.sums(frame, numbering))
        share = 1 / (1 + len(work.jobs) * len(work.slicings))
        advance(share)
        # The threads share the slicings if there are many, and else the models or their rows.
        outer, inner = (1, threads) if len(work.slicings) <= _MOST_LISTED_SLICINGS else (threads, 1)
        # The overall sums are those of the last slicing's slices together.
        is_pooled = len(work.slicings) == 2 and not work.slicings[0].keys

        def of_slicing(index: int) -> list[dict[str, Floats]]:
            count = len(numbering.slices.codes[index])
            lists = SliceLists(self.held, partial(numbering.slice_of_rows, index), count, inner)

            def of_job(job: Job) -> dict[str, Floats]:
                terms = {} if job in listed and is_pooled and index == 0 else listed.get(job)
                found = _grouped_sums(job, lists, terms, 1 if len(work.jobs) >= inner else inner)
                advance(share)
                return found

            return in_parallel(of_job, work.jobs, inner)

        by_slicing = in_parallel(of_slicing, range(len(work.slicings)), outer)
        each = list(zip(*by_slicing, strict=True))
        for job, (first, *others) in zip(work.jobs, each, strict=True):
            if is_pooled:
                first |= {name: others[0][name].sum(keepdims=True) for name in listed.get(job, ())}
        found = list(map(merge_sums, sums, map(concat_sums, each)))
        cells: dict[tuple[int, str], Cells] = {}
        in_memory = [
            SlicedRows(self.held, partial(numbering.slice_of_rows, index), len(codes), cells)
            for index, codes in enumerate(numbering.slices.codes)
        ]
        return Totals(numbering.slices, found, in_memory)

    def _listed_terms(self, work: Work) -> dict[Job, dict[str, Term]]:
        """Return the jobs that sort lists of their rows, with the terms that those lists give."""
        if len(work.slicings) > _MOST_LISTED_SLICINGS or any(job.paired for job in work.jobs):
            return {}
        return {
            job: {name: term for name, term in job.terms.items() if term.runs_on_arrays(job.rows)}
            for job in work.jobs
            if job.sweep and not self.held.is_ranked(job.rows)
        }


def _grouped_sums(
    job: Job, lists: SliceLists, terms: Mapping[str, Term] | None, threads: int
) -> dict[str, Floats]:
    """Return the sums that need each slice's rows together.

    With `terms`, these and the sweep read the slices' lists. Else the sweep regroups one ranking.
    """
    held, count, sweep, paired = lists.held, lists.count, job.sweep, job.paired
    found: list[Sums] = []
    if job.fits or terms is not None:
        sample = lists.sample(job.rows, threads)
        found += [plan.sums(sample, threads) for plan in job.fits]
    for plan in job.nested:
        cells = Cells.of(lists.slice_of_row, count, held.ids(plan.by))
        ranked = held.ranked(job.rows, cells.of_row, len(cells), numbered=False)
        found.append(plan.sums(cells, ranked, threads))
    if sweep is not None and terms is not None:
        found += [sweep.sums(sample, threads), listed_sums(terms, sample, job.rows.dtype, threads)]
    elif sweep is not None:
        numbered = sweep.needs.numbered or paired is not None
        ranked = held.ranked(job.rows, lists.slice_of_row, count, numbered=numbered)
        found.append(sweep.sums(ranked, threads))
    if paired is not None:
        baseline = held.ranked(paired.baseline, lists.slice_of_row, count, numbered=True)
        found.append(paired.sums(ranked, baseline, threads))
    return merge_sums(*found)
