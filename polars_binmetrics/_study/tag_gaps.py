"""Test each tag's slice against the rows without that tag.

In general each tag is a Boolean column of its own, at the cost of a pass over all rows. Where the
rest's sums are those of all rows less the tag's, one pass serves every tag.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_binmetrics._errors import InvalidInput
from polars_binmetrics._inference.contrasts import NOBODY, ReferenceGroups
from polars_binmetrics._inference.delong import DeLong
from polars_binmetrics._inference.evidence import Evidence
from polars_binmetrics._inference.leave_out import subtracted, sums_without_each
from polars_binmetrics._inference.sampling import Sampling
from polars_binmetrics._kernel.arrays import Integers
from polars_binmetrics._reductions.sums import Summed
from polars_binmetrics._study.overlap import ROW
from polars_binmetrics._study.questions import Gaps, Question, Results
from polars_binmetrics._study.slices import Slices, numbered
from polars_binmetrics._study.slicings import Key, Slicing, has_tag, keys_in

_TAGS_AT_ONCE = 32

Run = Callable[[Sequence[Question], Sequence[Slicing]], Results]
"""It computes the sums that some questions need, on the given slicings."""


class _Answered(NamedTuple):
    positions: Integers
    """These say which slices the answers' rows are of."""
    answers: list[pl.DataFrame]


def tag_gaps(
    questions: Sequence[Question], slices: Slices, run: Run, *, holds_rows: bool
) -> dict[Question, pl.DataFrame]:
    """Answer questions that set slices against each other, with a row for each of `slices`."""
    if not len(slices):
        name = slices.slicings[0].name
        raise InvalidInput(f"no row has a tag in {name!r}, so none can be tested")
    lists = {key.column for key in keys_in(slices.slicings) if key.is_tags}
    quick = [q for q in questions if isinstance(q, Gaps) and _subtracts(q, lists, holds_rows)]
    others = [question for question in questions if question not in quick]
    found: dict[Question, pl.DataFrame] = {}
    groups: list[Sequence[Question]] = [quick, others]
    for asked in filter(len, groups):
        parts = list(_by_subtraction(quick, slices, run)) if asked is quick else []
        parts += _by_flags(asked, slices, run, [part.positions for part in parts])
        order = np.argsort(np.concatenate([part.positions for part in parts]))
        for index, question in enumerate(asked):
            found[question] = pl.concat(part.answers[index] for part in parts)[order]
    return found


def _subtracts(question: Gaps, lists: set[str], holds_rows: bool) -> bool:
    rows, method = question.measure.rows, question.measure.method
    has_sums = isinstance(method.request.plan, Summed) or (holds_rows and type(method) is DeLong)
    # Exploded rows no longer have the lists that a mask may read.
    is_plain = rows.cluster is None and lists.isdisjoint(rows.kept.meta.root_names())
    return has_sums and is_plain and not method.needs_rows("gap")


def _by_subtraction(questions: Sequence[Gaps], slices: Slices, run: Run) -> Iterator[_Answered]:
    """Answer for the uncrossed tags. One that has most of a class would leave too few digits."""
    for index, slicing in enumerate(slices.slicings):
        if len(slicing.keys) > 1 or not slicing.tags or not (count := len(slices.codes[index])):
            continue
        results, own = run(questions, [Slicing(), slicing]), slices.of_slicing(index)
        ranked = {
            q.measure.rows: q.measure.method.sampling
            for q in questions
            if type(q.measure.method) is DeLong
        }
        sides = replace(
            results,
            slices=replace(own, codes=[np.tile(own.codes[0], (2, 1))]),
            by_rows={rows: _both_sides(e, ranked.get(rows)) for rows, e in results.by_rows.items()},
        )
        tags = np.arange(count)
        is_minor = np.ones(count, np.bool_)
        for evidence in results.by_rows.values():
            for name in ("positives", "negatives", "weight_sum"):
                sums = evidence.sums.get(name, np.zeros(count + 1))
                is_minor &= 2 * sums[1:] <= sums[0]
        answers = [replace(q, against=_second_half).answer(sides) for q in questions]
        yield _Answered(
            slices.offsets[index] + tags[is_minor], [a[tags[is_minor]] for a in answers]
        )


def _second_half(slices: Slices) -> ReferenceGroups:
    """Pair each tag with its rest, which stands as far into the second half of the slices."""
    tags = np.arange(count := len(slices) // 2)
    return ReferenceGroups(np.tile(tags, 2), np.append(tags + count, np.full(count, NOBODY)))


def _both_sides(evidence: Evidence, delong: Sampling | None) -> Evidence:
    """Turn the sums of all rows and of each tag into those of each tag and of each one's rest."""
    own = {name: sums[1:] for name, sums in evidence.sums.items()}
    rest = {name: subtracted(sums[0], own[name]) for name, sums in evidence.sums.items()}
    count = int(evidence.offsets[-1]) - 1
    if delong is not None:
        held, tagged = evidence.sliced(0).held, evidence.sliced(1)
        member = tagged.held.frame[ROW].to_numpy()
        rows, weight = held.sample(evidence.rows), held.weights(evidence.rows)
        moments = sums_without_each(rows, weight, member, tagged.slice_of_rows(), count, delong)
        rest |= {name: sums for name, sums in moments.items() if name in rest}
    both = {name: np.concatenate([own[name], rest[name]]) for name in own}
    return replace(evidence, sums=both, offsets=np.array([0, 2 * count]), in_memory=None)


def _by_flags(
    questions: Sequence[Question], slices: Slices, run: Run, done: Sequence[Integers]
) -> Iterator[_Answered]:
    """Answer for the slices that are not `done`, with each of their tags as a Boolean column."""
    is_due = np.ones(len(slices), np.bool_)
    for positions in done:
        is_due[positions] = False
    flagged = ((slicing, own) for slicing, own in _flagged(slices) if is_due[own].any())
    while some := list(islice(flagged, _TAGS_AT_ONCE)):
        results = run(questions, [slicing for slicing, _ in some])
        has_tags = ~results.slices.any_key(lambda key, values: ~values if key.is_flag else None)
        answers = [question.answer(results).filter(has_tags) for question in questions]
        # Slices that share their tags ascend by their other keys, here and there.
        yield _Answered(np.concatenate([own for _, own in some]), answers)


def _flagged(slices: Slices) -> Iterator[tuple[Slicing, Integers]]:
    """Yield a slicing with flags for each combination of tags, and the slices that have those."""
    for index, slicing in enumerate(slices.slicings):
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
