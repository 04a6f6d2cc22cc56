"""The cells of a model's confusion matrix, and of two models' joint one."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import product

import numpy as np
import polars as pl

from polars_binmetrics._inference.method import Baseline
from polars_binmetrics._metrics.request import Request
from polars_binmetrics._reductions.counts import Counts, cell_terms
from polars_binmetrics._reductions.sums import Term
from polars_binmetrics._rows.binary import Rows

JOINT_CELLS = (*product(("tp", "fn"), repeat=2), *product(("fp", "tn"), repeat=2))
"""The model's cell and its rival's. Both see the same label."""


def own_terms(request: Request, weight_power: int = 1) -> dict[str, Term]:
    assert request.threshold is not None
    return cell_terms(request.threshold, weight_power)


def among(request: Request, rows: Rows, cells: Sequence[str]) -> pl.Expr:
    """1 for the rows in these cells, else 0."""
    terms = dict(zip(Counts._fields, own_terms(request).values(), strict=True))
    return pl.any_horizontal(terms[c].value(rows) for c in cells).fill_null(False).cast(pl.Int8)


def vital_sides(request: Request) -> list[tuple[str, str]]:
    """Of the selected rows and the others, those without which the metric is undefined."""

    def value_without(side: tuple[str, str]) -> float:
        counts = (np.array([float(cell not in side)]) for cell in Counts._fields)
        return float(request.value(dict(zip(own_terms(request), counts, strict=True)))[0])

    return [side for side in (("tp", "fp"), ("fn", "tn")) if np.isnan(value_without(side))]


def joint_terms(request: Request, rival: Baseline, weight_power: int = 1) -> dict[str, Term]:
    """In the order of `JOINT_CELLS`."""
    ours, theirs = (
        dict(zip(Counts._fields, own_terms(side).items(), strict=True))
        for side in (request, rival.request)
    )

    def holds(rows: Rows, own: Term, other: Term) -> pl.Expr:
        both: pl.Expr = own.value(rows) & other.value(rival.rows)
        return both

    return {
        f"{ours[own][0]} and {theirs[other][0]} w^{weight_power}": Term(
            partial(holds, own=ours[own][1], other=theirs[other][1]), True, weight_power
        )
        for own, other in JOINT_CELLS
    }
