"""Add up slices of tags, which overlap, with engines that give each row one slice.

The rows are exploded, into one for each of their tags.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from polars_binmetrics._inference.evidence import Advance, SlicedRows
from polars_binmetrics._reductions.swept import concat_sums
from polars_binmetrics._source import check_tags
from polars_binmetrics._study.engine import Engine, Totals, Work
from polars_binmetrics._study.slices import Slices
from polars_binmetrics._study.slicings import by_tags, exploded

ROW = "row"
"""In memory, this column of the exploded rows gives their positions before."""


class ExplodedEngines:
    """This keeps an engine of exploded rows for each set of tag columns that is sliced by."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._by_columns = {frozenset[str](): engine}

    def totals(self, work: Work, advance: Advance) -> Totals:
        """Compute as `Engine.totals` does, for slicings of which any may have tags."""
        groups = by_tags(work.slicings)
        parts = [
            self._of(columns).totals(
                replace(work, slicings=[work.slicings[index] for index in own]),
                lambda done: advance(done / len(groups)),
            )
            for columns, own in groups.items()
        ]
        places = {
            i: (p, at)
            for p, own in zip(parts, groups.values(), strict=True)
            for at, i in enumerate(own)
        }
        ordered = [places[index] for index in range(len(work.slicings))]
        totals = parts[0] if len(parts) == 1 else _joined(work, ordered)
        for key in (key for slicing in work.slicings for key in slicing.tags):
            check_tags(key.name, totals.slices.values[key.column])
        # A worker's slices come with copies of the slicings.
        return replace(totals, slices=replace(totals.slices, slicings=work.slicings))

    def _of(self, columns: frozenset[str]) -> Engine:
        if columns not in self._by_columns:
            step = partial(_exploded, columns=columns, is_numbered=self._engine.holds_rows)
            self._by_columns[columns] = self._engine.derived(self._engine.inputs, step)
        return self._by_columns[columns]


def _exploded(rows: pl.LazyFrame, columns: frozenset[str], *, is_numbered: bool) -> pl.LazyFrame:
    return exploded(rows.with_row_index(ROW) if is_numbered else rows, columns)


def _joined(work: Work, places: Sequence[tuple[Totals, int]]) -> Totals:
    """Join the totals of several engines. A place is a slicing's totals, and its index in them."""
    slices = Slices.joined([totals.slices.of_slicing(at) for totals, at in places])
    spans = [slice(*totals.slices.offsets[at : at + 2]) for totals, at in places]
    sums = [
        concat_sums(
            {name: values[span] for name, values in totals.sums[job].items()}
            for (totals, _), span in zip(places, spans, strict=True)
        )
        for job in range(len(work.jobs))
    ]
    in_memory: list[SlicedRows] = [
        totals.in_memory[at] for totals, at in places if totals.in_memory is not None
    ]
    return Totals(slices, sums, in_memory or None)
