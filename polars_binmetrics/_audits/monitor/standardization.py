"""Direct standardization: reweighting each period to the reference's mix of slices."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from polars_binmetrics._inference.macro import macro_mean
from polars_binmetrics._inference.psi import PopulationStability
from polars_binmetrics._kernel.arrays import Floats, Integers
from polars_binmetrics._reductions.arithmetic import Sums, fill_nan
from polars_binmetrics._reductions.sums import WEIGHT_SUM, Summed, Term
from polars_binmetrics._study.parts import Parts, looked_up, positions_in, values_at
from polars_binmetrics._study.questions import FromSums, Measure, bare_value
from polars_binmetrics._study.slicings import Key, Slicing, keys_in
from polars_binmetrics._study.study import Study
from polars_binmetrics._study.window import Window

# No weight can stand in for slices that a period lacks, so they must be a small part of the mix.
_MOST_LACKING = 0.05


def mixed_keys(study: Study) -> list[Key]:
    """Return the keys whose combinations make the mix. Tags do not divide the rows."""
    return [key for key in keys_in(study.slicings) if not key.is_tags]


def in_reference_mix(study: Study, window: Window, measures: Sequence[Measure]) -> list[Floats]:
    """Return each measure's directly standardized value, or bin counts, in each period.

    Each period keeps its total weight, or gets none if it cannot be given the reference's mix.
    """
    plain = list(dict.fromkeys(own for measure in measures for own in measure.classes or [measure]))
    found = dict(zip(plain, _standardized(study, window, plain), strict=True))
    with np.errstate(all="ignore"):
        return [
            macro_mean(np.array([found[own] for own in m.classes])) if m.classes else found[m]
            for m in measures
        ]


def _standardized(study: Study, window: Window, measures: Sequence[Measure]) -> list[Floats]:
    key, plain = window.period_key, [measure.without_clusters() for measure in measures]
    cells = study.on([Slicing((*mixed_keys(study), key))])
    # Measures of the same rows share their sums and their weights.
    shared = {given.rows: measure.rows for given, measure in zip(measures, plain, strict=True)}
    plain = [measure.on(shared[given.rows]) for given, measure in zip(measures, plain, strict=True)]
    inside = {rows: rows.where(window.holds) for rows in shared.values()}
    everywhere = [_sums(measure, _terms(measure)) for measure in plain]
    answers = cells.ask([*everywhere, *(_sums(m.on(inside[m.rows]), WEIGHT_SUM) for m in plain)])
    keys, cell = cells.slices.keys_of(0), Parts.of(cells.slices).whole
    starts, period = keys[key]
    position = positions_in(starts, window.starts)

    found = []
    for index, measure in enumerate(plain):
        sums = {column.name: column.to_numpy() for column in answers[index]}
        in_reference = np.bincount(cell, answers[len(plain) + index]["weight_sum"].to_numpy())
        with np.errstate(all="ignore"):
            factor = _factors(sums["weight_sum"], in_reference[cell] / in_reference.sum(), period)
            if isinstance(measure.request.plan, Summed):
                # Sums are linear in the weights, so the rows need not be read again.
                added = {
                    name: _by_period(sums[name], factor, term, period)
                    for name, term in _terms(measure).items()
                }
                values = _formula(measure)(added)
            else:
                own = 1.0 if measure.rows.weight is None else measure.rows.weight
                rows = replace(measure.rows, weight=looked_up(keys, factor) * own)
                (answer,) = study.on([Slicing((key,))]).ask([bare_value(measure.on(rows))])
                values = answer["value"].to_numpy()
        found.append(values_at(values, position))
    return found


def _factors(weight_sum: Floats, share: Floats, period: Integers) -> Floats:
    """Return the direct standardization factors that give each cell its `share` of a period."""
    share = np.where(weight_sum > 0, share, 0.0)
    covered, total = (np.bincount(period, part)[period] for part in (share, weight_sum))
    return fill_nan(share / covered * total / weight_sum, 0.0) * (covered >= 1 - _MOST_LACKING)


def _by_period(sums: Floats, factor: Floats, term: Term, period: Integers) -> Floats:
    reweighted = np.where(factor > 0, sums * factor**term.weight_power, 0.0)
    return np.asarray(np.bincount(period, reweighted), np.float64)


def _terms(measure: Measure) -> dict[str, Term]:
    plan = measure.request.plan
    if not isinstance(plan, Summed):
        return WEIGHT_SUM
    return {**WEIGHT_SUM, **measure.method.sizes.plan.terms, **plan.terms}


def _sums(measure: Measure, terms: Mapping[str, Term]) -> FromSums:
    def read(sums: Sums) -> Sums:
        return {name: sums[name] for name in terms}

    return FromSums(measure, [Summed(terms, read)], read)


def _formula(measure: Measure) -> Callable[[Sums], Floats]:
    return (
        measure.method.counts
        if isinstance(measure.method, PopulationStability)
        else measure.request.value
    )
