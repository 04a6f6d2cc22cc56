"""Group the terms that describe one fault, and choose the region that names it.

One intercept and slope seldom fit a broken input, or a feature whose shape the model has wrong. The
search then adds terms beside the first: its edges, its core, or other ranges of the same feature.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from polars_binmetrics._diagnosis.attribution import Attribution
from polars_binmetrics._diagnosis.explanation import NESTED
from polars_binmetrics._residuals.columns import Ordered
from polars_binmetrics._residuals.model import RegionTerm
from polars_binmetrics._residuals.regions import Condition, Region, SearchSpace, region_of

# Two runs of a column are one condition if they share this much of the longer.
_SAME_RUN = 0.6


class Group(NamedTuple):
    region: Region
    terms: list[RegionTerm]
    """The most harmful comes first."""
    harm: float
    further: list[Region]
    """The regions of its terms that matter, and lie mostly outside `region`."""


def groups_of(space: SearchSpace, found: Attribution) -> list[Group]:
    """Return the groups that have a term which matters, by single linkage from the most harmful."""
    terms, groups = found.model.terms, []
    waiting = sorted(range(len(terms)), key=lambda at: -found.harm[at])
    while leads := [at for at in waiting if found.matters[at]]:
        # The overall term goes last, since it may only be the other side of a feature's range.
        members = [min(leads, key=lambda at: not terms[at].region)]
        waiting.remove(members[0])
        for member in members:
            linked = [at for at in waiting if _are_linked(space, found, member, at)]
            members += linked
            waiting = [at for at in waiting if at not in linked]
        groups.append(_named(space, found, members))
    return groups


def is_same_condition(first: Condition, second: Condition) -> bool:
    shared = min(first.high, second.high) - max(first.low, second.low)
    return shared >= _SAME_RUN * max(first.high - first.low, second.high - second.low)


def is_parent(outer: Region, inner: Region) -> bool:
    """Return whether a region has about each condition of `outer`."""
    return all(any(is_same_condition(a, b) for b in inner) for a in outer)


def are_alike(space: SearchSpace, first: Region, second: Region) -> bool:
    """Return whether two regions share a condition, or are ranges of the same columns."""
    if any(is_same_condition(a, b) for a in first for b in second):
        return True
    fewer, more = sorted(({c.column for c in region} for region in (first, second)), key=len)
    return fewer <= more and all(isinstance(space.columns[c], Ordered) for c in fewer)


def _are_linked(space: SearchSpace, found: Attribution, first: int, second: int) -> bool:
    ours, theirs = (found.model.terms[at].region for at in (first, second))
    if not ours or not found.matters[first]:
        return False
    has_range = space.has_range(ours) or space.has_range(theirs)
    if not theirs:
        return has_range and found.marginal[second] < 0.5
    if space.without_period(ours) == space.without_period(theirs):
        one, other = map(space.period_of, (ours, theirs))
        return not one or not other or max(one.low, other.low) <= min(one.high, other.high)
    is_nested = max(found.share_inside(first, second), found.share_inside(second, first)) >= NESTED
    if not has_range:
        # Slices that are nested or share a key are faults of their own, unless they began together.
        periods = space.period_of(ours), space.period_of(theirs)
        return is_nested and None not in periods and periods[0] == periods[1]
    return is_nested or are_alike(space, ours, theirs)


def _named(space: SearchSpace, found: Attribution, members: list[int]) -> Group:
    """Name a group by its first term's conditions, less those that leave much of its harm out."""
    terms, harm = found.model.terms, found.harm[members]
    lead = min(members, key=lambda at: (_has_passed(space, terms[at].region), members.index(at)))
    regions = [terms[at].region for at in members]
    region = terms[lead].region
    if found.harm_within[lead, members].sum() < NESTED * harm.sum():

        def holds_most(condition: Condition) -> bool:
            has_it = [any(is_same_condition(condition, c) for c in own) for own in regions]
            return bool(harm @ np.array(has_it) >= NESTED * harm.sum())

        period = space.period_of(region)
        kept = [c for c in region if holds_most(c)]
        region = region_of(kept) if kept and (period is None or period in kept) else region
    if (period := space.period_of(region)) is not None:
        # A slide is several steps, and began with the first.
        steps = [
            own[-1].low
            for at, own in zip(members, regions, strict=True)
            if found.matters[at]
            and own[:-1] == region[:-1]
            and space.period_of(own)
            and own[-1].high >= period.low
        ]
        first = min([period.low, *(low for low in steps if low > space.offsets[period.column])])
        region = (*region[:-1], period._replace(low=first))
    further = [
        own
        for at, own in zip(members, regions, strict=True)
        if found.matters[at]
        and space.without_period(own)
        and found.share_inside(at, lead) < 1 - NESTED
        and not is_parent(space.without_period(region), own)
    ]
    ordered = [terms[lead], *(terms[at] for at in members if at != lead)]
    return Group(region, ordered, float(harm.sum()), further)


def _has_passed(space: SearchSpace, region: Region) -> bool:
    period = space.period_of(region)
    return period is not None and period.high < space.offsets[period.column + 1] - 1
