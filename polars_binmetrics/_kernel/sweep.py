"""Reading the steps of all groups, in blocks that stay in a core's cache."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate, islice, pairwise
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from polars_binmetrics._kernel.arrays import Floats, Integers, group_sums, lengths_of
from polars_binmetrics._kernel.ranking import Ranked, Sample
from polars_binmetrics._kernel.threads import SPAN_ROWS, in_parallel
from polars_binmetrics._kernel.totals import (
    Carry,
    ContinuedCounts,
    GroupWeightSums,
    RankedCounts,
    StepRows,
)

BLOCK_ROWS = SPAN_ROWS

Result = TypeVar("Result")
SweptCounts = RankedCounts | ContinuedCounts


@dataclass(frozen=True)
class Needs:
    """This says what a sweep must compute at each distinct score. Less is faster."""

    quantities: tuple[str, ...] = ("tp", "fp")
    """The names of the cumulative sums."""
    numbered: bool = False
    """Whether a step's score, or its rows, will be read."""
    only_positives: bool = False
    """Steps without a positive may be left out."""
    whole_groups: bool = False
    """Otherwise a large group is read in several score ranges."""


class Block(NamedTuple, Generic[Result]):
    groups: range
    results: list[Result]
    """One, or one for each score range of a large group."""


def blocks(offsets: Integers) -> list[range]:
    """Return runs of whole groups. A group of over `BLOCK_ROWS` rows is a block of its own."""
    count = len(offsets) - 1
    if offsets[-1] <= BLOCK_ROWS:
        return [range(count)]
    large = np.flatnonzero(lengths_of(offsets) > BLOCK_ROWS)
    cuts = offsets.searchsorted(np.arange(0, offsets[-1], BLOCK_ROWS))
    edges = np.unique(np.concatenate([cuts, large, large + 1, [count]]))
    return [range(*span) for span in pairwise(edges.tolist())]


def row_sums(
    terms: Callable[[slice], Iterable[NDArray[Any]]], offsets: Integers, threads: int
) -> Floats:
    """Return each group's sums of the `terms` of each span of rows, as terms by groups.

    A large group is cut from its own start, so no sum depends on the groups beside it.
    """

    def spans(groups: range) -> list[Integers]:
        own = offsets[groups.start : groups.stop + 1]
        if len(groups) != 1 or own[1] - own[0] <= BLOCK_ROWS:
            return [own]
        return list(map(np.array, pairwise([*range(own[0], own[1], BLOCK_ROWS), own[1]])))

    def add(own: Integers) -> Floats:
        within = own - own[0]
        return np.array([group_sums(values, within) for values in terms(slice(own[0], own[-1]))])

    each = [spans(groups) for groups in blocks(offsets)]
    sums = iter(in_parallel(add, [own for block in each for own in block], threads))
    return np.concatenate([reduce(np.add, islice(sums, len(block))) for block in each], axis=1)


def sweep(
    rows: Sample | Ranked, read: Callable[[SweptCounts], Result], needs: Needs, threads: int
) -> list[Block[Result]]:
    """Rank each group's rows and return `read` of their cumulative counts, block by block."""

    def size(groups: range) -> int:
        return int(rows.offsets[groups.stop] - rows.offsets[groups.start])

    def steps_of(ranked: Ranked) -> RankedCounts:
        return RankedCounts(StepRows(ranked, only_positives=needs.only_positives))

    def counted(ranked: Ranked) -> tuple[RankedCounts, GroupWeightSums]:
        steps = steps_of(ranked)
        totals = {quantity: steps.group_total(quantity) for quantity in needs.quantities}
        return steps, GroupWeightSums(totals, steps.units)

    def read_block(groups: range, threads: int = 1) -> Block[Result]:
        limit = max(size(groups), 1) if needs.whole_groups else BLOCK_ROWS
        ranges = rows.score_ranges(groups, limit, threads, numbered=needs.numbered)
        if len(ranges) == 1:
            return Block(groups, [read(steps_of(ranges[0]))])
        steps, totals = zip(*in_parallel(counted, ranges, threads), strict=True)
        carried = list(accumulate(totals, initial=GroupWeightSums.none(needs.quantities, 1)))
        waiting = dict(enumerate(steps))
        del steps, ranges

        def read_range(index: int) -> Result:
            carry = Carry(carried[index], carried[index + 1], carried[-1])
            return read(ContinuedCounts(waiting.pop(index), carry))

        return Block(groups, in_parallel(read_range, range(len(totals)), threads))

    if rows.offsets[-1] <= BLOCK_ROWS:
        return in_parallel(read_block, [range(len(rows.offsets) - 1)], 1)
    # A group that would keep one thread busy long after the others gets all of them.
    giant = max(2 * BLOCK_ROWS, int(rows.offsets[-1]) // (2 * threads))
    found = blocks(rows.offsets)
    done = in_parallel(read_block, [groups for groups in found if size(groups) <= giant], threads)
    giants = [groups for groups in found if size(groups) > giant]
    done += in_parallel(lambda groups: read_block(groups, threads), giants, 1)
    return sorted(done, key=lambda block: block.groups.start)
