"""Select the residual model that explains a model's errors, with the fewest coincidences."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from polars_binmetrics._diagnosis.attribution import TOLERANCE, Attribution
from polars_binmetrics._diagnosis.examination import Examination
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._residuals.blocks import RowBlock, added
from polars_binmetrics._residuals.coding import ResponseRows
from polars_binmetrics._residuals.model import RegionTerm, ResidualModel, spline_knots
from polars_binmetrics._residuals.penalty import Penalty
from polars_binmetrics._residuals.regions import OVERALL, Region
from polars_binmetrics._residuals.selection import Selection
from polars_binmetrics._study.staged import Staged

NESTED = 0.8
"""A region lies in another that holds this share of its rows."""
# Two slopes differ if one is this much more or less than the other.
_OTHER_SLOPE = 0.3


def selection_of(
    exam: Examination,
    rows: ResponseRows,
    overall: list[RegionTerm],
    *,
    keeps_overall: bool = False,
) -> Selection:
    penalty = Penalty(
        exam.family_alpha,
        exam.study.settings.min_per_class,
        exam.study.sampling.has_unequal_observations,
        least_error=TOLERANCE / 2,
    )
    space = exam.coded.space
    return Selection(rows.rows, space, rows.grid, penalty, overall, keeps_overall, rows.clustered)


def overall_terms(rows: ResponseRows) -> list[RegionTerm]:
    """Return the forms of the term of all rows: a line or a spline, each also with noise."""
    sample = rows.sample
    knots = tuple(spline_knots(sample.x, sample.sums["tp"], sample.sums["fp"]).tolist())
    return [
        RegionTerm(OVERALL, knots=own, has_noise=has_noise)
        for has_noise in dict.fromkeys([False, sample.smoothed is not None])
        for own in dict.fromkeys([(), knots])
    ]


def total_loss(
    rows: Staged[RowBlock],
    model: ResidualModel,
    region: Region = OVERALL,
    aside: Sequence[Region] = (),
) -> Floats:
    """Return a region's summed log loss, and its weights of positives and negatives."""

    def read(block: RowBlock) -> Floats:
        block = block.outside(aside) if aside else block
        sums = model.residuals(block).loss, block.sums["tp"], block.sums["fp"]
        return np.asarray(np.array(sums) @ block.holds(region))

    return rows.gather(read, added)


def explained(selection: Selection) -> Attribution:
    """Select terms, then try again without each term that has exceptions.

    An exception is a region whose term just cancels that of a region around it. That is a
    coincidence, so its penalty counts twice: two wrong slices are a likelier story than all rows
    being wrong but for the two others.
    """
    found, barred = (
        Attribution.of(selection, _on_faulty_sides(selection, selection.select())),
        set(),
    )
    while open_terms := [
        t for t in _exceptions(selection, found).items() if t[0].region not in barred
    ]:
        outer, inner = open_terms[0]
        barred.add(outer.region)
        model = found.model
        start = selection.fit(model.without(outer, *inner), selection.cells(*model.terms)).model
        other = selection.select(start, barred, len(model.terms) + 2 * len(inner))
        rival, cells = Attribution.of(selection, other), selection.cells(*model.terms, *other.terms)

        def criterion(attribution: Attribution, cells: Staged[RowBlock] = cells) -> float:
            exceptions = {
                term for terms in _exceptions(selection, attribution).values() for term in terms
            }
            fit = selection.fit(attribution.model, cells)
            return selection.criterion(fit) + sum(map(selection.cost, exceptions))

        found = min(found, rival, key=criterion)
    return found


def _on_faulty_sides(selection: Selection, model: ResidualModel) -> ResidualModel:
    """Move each term of a mapped score to the side that is at fault.

    Beside a free overall term, a region and its complement are one model. The flatter side is at
    fault or, if their slopes are alike, the smaller.
    """
    for term in model.terms if selection.keeps_overall else ():
        other = selection.space.complement(term.region)
        if not other or any(other == own.region for own in model.terms):
            continue
        own, rest = (
            total_loss(selection.rows, ResidualModel(), r)[1:].sum() for r in (term.region, other)
        )
        (overall,) = (model.of(t)[1] for t in model.terms if not t.region)
        steepening = model.of(term)[1] / abs(1 + overall)
        if steepening > 0 if abs(steepening) > _OTHER_SLOPE else own > rest:
            cells = selection.cells(*model.terms, moved := term._replace(region=other))
            trial = selection.trial(model.without(term), moved, cells)
            most = selection.criterion(selection.fit(model, cells)) + selection.cost(term)
            model = trial.model if selection.criterion(trial) < most else model
    return model


def _exceptions(selection: Selection, found: Attribution) -> dict[RegionTerm, list[RegionTerm]]:
    terms = found.model.terms
    # A region that is right for a time is no coincidence: faults begin and end.
    places = [selection.space.without_period(term.region) for term in terms]
    within = {
        terms[outer]: [
            terms[inner]
            for inner in np.flatnonzero(found.cancels[:, outer]).tolist()
            if places[inner] != places[outer] and found.share_inside(inner, outer) >= NESTED
        ]
        for outer in np.flatnonzero(found.matters).tolist()
    }
    return {outer: inner for outer, inner in within.items() if inner}


def drops(selection: Selection, model: ResidualModel) -> dict[RegionTerm, float]:
    """Return the deviance that each term removes beyond all the others."""
    cells = selection.cells(*model.terms)
    whole = selection.fit(model, cells).deviance
    return {t: selection.fit(model.without(t), cells).deviance - whole for t in model.terms}
