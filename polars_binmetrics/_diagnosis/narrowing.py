"""Narrow a fault to the rows whose scores its terms really correct.

Broken rows often have scores that no sound row like them has. A term on a wider region can then
mend them through its slope or spline and leave the other rows alone, so the deviance cannot tell
the two regions apart. The size of the fitted correction can, and it needs no further label.
"""

from __future__ import annotations

from functools import partial
from itertools import chain, combinations

import numpy as np

from polars_binmetrics._diagnosis.attribution import TOLERANCE, Attribution, reference_of
from polars_binmetrics._diagnosis.explanation import NESTED
from polars_binmetrics._diagnosis.grouping import Group, is_parent
from polars_binmetrics._kernel.arrays import Floats, Integers
from polars_binmetrics._residuals.blocks import RowBlock
from polars_binmetrics._residuals.model import ResidualModel, Residuals
from polars_binmetrics._residuals.regions import Condition, Region, SearchSpace, region_of
from polars_binmetrics._residuals.runs import BinSums, variance_contrast
from polars_binmetrics._residuals.selection import Selection

# The rows that are kept must have this many times the mean squared correction of those left out.
_CONTRAST = 3.0


def narrowed(selection: Selection, model: ResidualModel, group: Group) -> ResidualModel | None:
    """Return the model with one last term on a narrower region in place of the group's, if any."""
    found = _conditions(selection, model, group)
    # If the large corrections are another term's own, no part of its region is a better name.
    is_known = any(is_parent(t.region, found) and is_parent(found, t.region) for t in model.terms)
    for count in range(len(found), 0, -1)[: 1 if is_known else None]:
        each = (_regions(selection.space, group.region, new) for new in combinations(found, count))
        left = {region: _harm_outside(selection, model, group, region) for region in chain(*each)}
        if left and left[best := min(left, key=left.__getitem__)] <= (1 - NESTED) * group.harm:
            return _moved(selection, model, group, best)
    return None


def _harm_outside(
    selection: Selection, model: ResidualModel, group: Group, region: Region
) -> float:
    """Return the harm that the group's terms still show when they are fitted without a region."""
    outside, fit = selection.retested(model, [region])
    return float(
        Attribution.of(outside, fit.model).harm @ [t in group.terms for t in fit.model.terms]
    )


def _moved(
    selection: Selection, model: ResidualModel, group: Group, region: Region
) -> ResidualModel | None:
    rest = model.without(*(t for t in group.terms if t.region or not selection.keeps_overall))
    richest = selection.overall[-1]._replace(region=region)
    cells, forms = (
        selection.cells(*model.terms, richest),
        (richest._replace(has_noise=False), richest),
    )
    best = min((selection.trial(rest, term, cells) for term in forms), key=selection.criterion)
    return best.model if np.isfinite(selection.criterion(best)) else None


def _conditions(selection: Selection, model: ResidualModel, group: Group) -> Region:
    """Cut the group's region by the condition that best parts large from small corrections.

    Then cut what is left, for as long as the contrast holds.
    """
    claim = reference_of(model, is_mapped=selection.keeps_overall)
    space, terms = selection.space, partial(_squared_corrections, model, claim)
    found: Region = ()
    while np.isfinite(space.log_tests_within(found)).any():
        (sums,) = BinSums.within([(*group.region, *found)], selection.rows, space, terms)
        if (best := next(sums.best(found, partial(_gain, sums.total), 1), None)) is None:
            break
        found = (*found, best)
    return found


def _gain(total: Floats, sums: Floats, log_tests: Floats, _columns: Integers) -> Floats:
    """Return the penalised likelihood ratio of two variances against one, where they contrast."""
    (weight, information, squares), (all_weight, all_information, all_squares) = sums, total
    gain, ratio = variance_contrast(
        information, squares, all_information, all_squares, TOLERANCE**2
    )
    is_apart = (ratio >= _CONTRAST) & (weight <= NESTED * all_weight) & (squares >= all_squares / 2)
    return np.where(is_apart & (gain > 2 * log_tests), gain - 2 * log_tests, -np.inf)


def _squared_corrections(model: ResidualModel, claim: ResidualModel, block: RowBlock) -> Floats:
    """Return each row's weight, Fisher information, and that times its squared correction."""
    whole, rest = model.log_odds(block), claim.log_odds(block)
    information = Residuals.at(block, (whole + rest) / 2).information
    return np.column_stack([block.weight, information, information * (whole - rest) ** 2])


def _regions(space: SearchSpace, old: Region, new: Region) -> list[Region]:
    """Return the regions of the new conditions and as many of the old ones as can join them."""
    others = {c.column: c for c in old}
    new = tuple(
        Condition(c.column, max(c.low, own.low), min(c.high, own.high))
        for c in new
        for own in [others.pop(c.column, c)]
    )
    for count in range(len(others), -1, -1):
        regions = (region_of((*new, *chosen)) for chosen in combinations(others.values(), count))
        if found := list(filter(space.is_searched, regions)):
            return found
    return []
