"""Reweighting each period to the reference's mix of slices."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from polars_binmetrics._reductions.arithmetic import or_else
from polars_binmetrics._reductions.sums import MASS, Summed
from polars_binmetrics._study.parts import Parts, looked_up
from polars_binmetrics._study.questions import FromSums, Measure
from polars_binmetrics._study.slicings import Slicing, keys_in
from polars_binmetrics._study.study import Study
from polars_binmetrics._study.window import Window

# No weight can stand in for slices that a period lacks, so they must be a small part of the mix.
_MOST_LACKING = 0.05


def _masses(measure: Measure) -> FromSums:
    plan = Summed(MASS, lambda sums: sums["mass"])
    return FromSums(measure, [plan], lambda sums: {"mass": sums["mass"]})


def in_reference_mix(study: Study, window: Window, measures: Sequence[Measure]) -> list[Measure]:
    """Each period keeps its total weight, or gets none if it cannot be given that mix."""
    cells = study.on([Slicing((*keys_in(study.slicings), window.periods.key))])
    one_each = {measure.rows: measure for measure in measures}
    plain = [measure.without_clusters() for measure in one_each.values()]
    inside = [measure.where(window.holds) for measure in plain]
    masses = [found["mass"].to_numpy() for found in cells.ask([*map(_masses, plain + inside)])]
    keys, cell = cells.slices.keys_of(0), Parts.of(cells.slices).whole
    period = keys[window.periods.key].codes
    reweighted = {}
    for index, (rows, measure) in enumerate(zip(one_each, plain, strict=True)):
        mass, in_reference = masses[index], np.bincount(cell, masses[len(plain) + index])
        with np.errstate(all="ignore"):
            share = np.where(mass > 0, in_reference[cell] / in_reference.sum(), 0.0)
            covered, total = (np.bincount(period, part)[period] for part in (share, mass))
            factor = or_else(share / covered * total / mass, 0.0) * (covered >= 1 - _MOST_LACKING)
        weight = looked_up(keys, factor) * (1.0 if rows.weight is None else rows.weight)
        reweighted[rows] = replace(measure.rows, weight=weight)
    return [measure.without_clusters().on(reweighted[measure.rows]) for measure in measures]
