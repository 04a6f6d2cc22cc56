"""Compute on slices of tags, which overlap, with engines that give each row one slice.

A slice's own sums come from the rows exploded, one for each of their tags. A test against other
rows takes each tag as a Boolean column of its own, a few at a time.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
import polars as pl

from polars_binmetrics._errors import InvalidInput
from polars_binmetrics._inference.evidence import Advance, SlicedRows
from polars_binmetrics._kernel.arrays import Integers
from polars_binmetrics._reductions.swept import concat_sums
from polars_binmetrics._source import refuse_damaged_lists
from polars_binmetrics._study.engine import Engine, Totals, Work
from polars_binmetrics._study.slices import Slices, numbered
from polars_binmetrics._study.slicings import Key, Slicing, by_tags, exploded, has_tag

_TAGS_AT_ONCE = 32

Ask = Callable[[Sequence[Slicing]], tuple[Slices, list[pl.DataFrame]]]
"""It answers some questions on the given slicings, and returns their slices too."""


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
            refuse_damaged_lists(key.name, totals.slices.values[key.column])
        # A worker's slices come with copies of the slicings.
        return replace(totals, slices=replace(totals.slices, slicings=work.slicings))

    def _of(self, columns: frozenset[str]) -> Engine:
        if columns not in self._by_columns:
            step = partial(exploded, columns=columns)
            self._by_columns[columns] = self._engine.derived(self._engine.inputs, step)
        return self._by_columns[columns]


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


def tag_by_tag(slices: Slices, ask: Ask) -> list[pl.DataFrame]:
    """Answer with each tag as a Boolean column, and return a row for each of `slices`."""
    plain = [index for index, slicing in enumerate(slices.slicings) if not slicing.tags]
    positions, parts = [], []
    if plain:
        parts.append(ask([slices.slicings[index] for index in plain])[1])
        positions += [np.arange(*slices.offsets[index : index + 2]) for index in plain]
    flagged = _flagged(slices)
    while some := list(islice(flagged, _TAGS_AT_ONCE)):
        found, answers = ask([slicing for slicing, *_ in some])
        has_tags = ~found.any_key(lambda key, values: ~values if key.is_flag else None)
        parts.append([answer.filter(has_tags) for answer in answers])
        # Slices that share their tags ascend by their other keys, here and there.
        positions += [own for _, own in some]
    if not positions:
        raise InvalidInput(
            f"no row has a tag in {slices.slicings[0].name!r}, so none can be tested"
        )
    order = np.argsort(np.concatenate(positions))
    return [pl.concat(each)[order] for each in zip(*parts, strict=True)]


def _flagged(slices: Slices) -> Iterator[tuple[Slicing, Integers]]:
    """Yield a slicing with flags for each combination of tags, and the slices that have those."""
    for index, slicing in enumerate(slices.slicings):
        if not slicing.tags:
            continue
        keys = slices.keys_of(index)
        numbers, combinations = numbered([keys[k] for k in slicing.tags], len(slices.codes[index]))
        for number, codes in enumerate(combinations.tolist()):
            flags = {
                key: _flag(key, keys[key].values.slice(code, 1))
                for key, code in zip(slicing.tags, codes, strict=True)
            }
            own = slices.offsets[index] + np.flatnonzero(numbers == number)
            yield Slicing(tuple(flags.get(key, key) for key in slicing.keys)), own


def _flag(key: Key, tag: pl.Series) -> Key:
    holds = has_tag(pl.col(key.column), tag)
    return Key(key.name, key.source, f"{key.column} has {tag[0]}", bins=holds, is_flag=True)
