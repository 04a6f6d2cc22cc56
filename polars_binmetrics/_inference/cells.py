"""The joint confusion matrix of two models."""

from __future__ import annotations

from functools import partial
from itertools import product

import polars as pl

from polars_binmetrics._inference.method import Rival
from polars_binmetrics._metrics.request import Request
from polars_binmetrics._reductions.counts import Counts, cell_terms
from polars_binmetrics._reductions.sums import Term
from polars_binmetrics._rows.binary import Rows

JOINT_CELLS = (*product(("tp", "fn"), repeat=2), *product(("fp", "tn"), repeat=2))
"""The model's cell and its rival's. Both see the same label."""


def own_terms(request: Request, weight_power: int = 1) -> dict[str, Term]:
    assert request.threshold is not None
    return cell_terms(request.threshold, weight_power)


def joint_terms(request: Request, rival: Rival, weight_power: int = 1) -> dict[str, Term]:
    """In the order of `JOINT_CELLS`."""
    ours, theirs = (
        dict(zip(Counts._fields, own_terms(side).items(), strict=True))
        for side in (request, rival.request)
    )

    def holds(rows: Rows, own: Term, other: Term) -> pl.Expr:
        return own.value(rows) & other.value(rival.rows)

    return {
        f"{ours[own][0]} and {theirs[other][0]} w^{weight_power}": Term(
            partial(holds, own=ours[own][1], other=theirs[other][1]), True, weight_power
        )
        for own, other in JOINT_CELLS
    }
