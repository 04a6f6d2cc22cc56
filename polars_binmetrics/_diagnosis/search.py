"""Finding a model's faults one at a time: the best explanation is listed, and its rows set aside.

Its parents, its children and every other slice that shares those rows then have nothing to show.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from polars_binmetrics._diagnosis.examination import Examination, Lead
from polars_binmetrics._diagnosis.regions import Region, Regions
from polars_binmetrics._diagnosis.rounds import Round
from polars_binmetrics._kernel.arrays import Booleans

MOST_ROUNDS = 50
# A child gives way to a parent whose other rows are at least this bad, in proportion.
_ALIKE = 0.6
# Slices that stand out by being right would make all others look wrong. They are set aside too,
# up to this share of the rows.
_MOST_IN_EXCEPTIONS = 0.45


class SearchResult(NamedTuple):
    leads: list[Lead]
    aside: list[Region]
    """The faults' regions, and those that stood out by being right."""
    is_tested: Booleans
    """Whether each slice was tested."""
    is_complete: bool


def searched(exam: Examination) -> SearchResult:
    count = len(exam.regions.slices)
    leads: list[Lead] = []
    aside: list[Region] = []
    refuted, is_tested, room = np.zeros((2, count), np.bool_), np.zeros(count, np.bool_), None
    for _ in range(MOST_ROUNDS):
        turn = Round.of(exam, tuple(aside), refuted)
        is_tested |= turn.static.is_tested
        weight_sums = turn.static.own.total
        room = _MOST_IN_EXCEPTIONS * weight_sums[0] if room is None else room
        if (exception := turn.exception(room)) is not None:
            aside.append(Region(exception))
            room -= weight_sums[exception]
        elif (lead := turn.best()) is not None:
            aside.append(lead.region)
            leads = with_lead(leads, lead, exam.regions)
        else:
            return SearchResult(leads, aside, is_tested, is_complete=True)
    return SearchResult(leads, aside, is_tested, is_complete=False)


def with_lead(leads: Sequence[Lead], new: Lead, regions: Regions) -> list[Lead]:
    """A slice that keeps sliding is one fault, and so is a parent that is as bad as its child."""
    inside, kept = regions.inside(new.region.slice), []
    for old in leads:
        # An overall change leaves room for a slice's own at another time.
        is_within = regions.inside(old.region.slice)[new.region.slice]
        is_within &= old.region.slice > 0 or new.region.slice == 0
        if old.kind == new.kind == "change" and is_within:
            return [o._replace(harm=o.harm + new.harm) if o is old else o for o in leads]
        is_alike = old.metric == new.metric and new.size >= _ALIKE * old.size
        if inside[old.region.slice] and old.kind == new.kind and is_alike:
            new = new._replace(harm=old.harm + new.harm)
        else:
            kept.append(old)
    return [*kept, new]
