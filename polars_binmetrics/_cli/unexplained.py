"""Measure the error that a fault still has once some other regions are corrected."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from polars_binmetrics._diagnosis.examination import AUC
from polars_binmetrics._diagnosis.findings import Fault
from polars_binmetrics._residuals.blocks import RowBlock, added
from polars_binmetrics._residuals.coding import Response
from polars_binmetrics._residuals.model import LEAST_RIDGE, RegionTerm, ResidualModel
from polars_binmetrics._residuals.regions import OVERALL, Condition
from polars_binmetrics._residuals.scales import LogOdds
from polars_binmetrics._source import names_in
from polars_binmetrics._study.study import Study


def unexplained_harm(study: Study, fault: Fault, corrected: Sequence[pl.Expr]) -> float:
    """Return the share of the log loss that a fault causes once each of some regions has a line.

    That is what its own line then removes or, if more, the part of its harm that theirs did not.
    """
    response, holds = fault.response, fault.place.holds
    weight, tests = study.models[0].rows.weight, [*corrected, holds]
    columns = {str(at): test for at, test in enumerate(tests)}
    columns |= {"score": response.score, "positive": response.positive, "kept": response.kept}
    columns["weight"] = pl.lit(1.0) if weight is None else weight.cast(pl.Float64)
    rows = study.engine.stage(partial(_block, response, columns), names_in(*columns.values()))
    # The fit's tolerances take a row to weigh about 1.
    total, count = rows.gather(lambda block: np.array([block.weight.sum(), len(block)]), added)
    rows = rows.map(
        lambda block: replace(block, sums={n: s * count / total for n, s in block.sums.items()})
    )
    claimed = ResidualModel()
    if not isinstance(response.scale, LogOdds):
        claimed = claimed.with_term(RegionTerm(OVERALL))
    whole = claimed.fitted(rows, LEAST_RIDGE)
    *others, own = (RegionTerm((Condition(at, 1, 2),)) for at in range(len(tests)))
    model = whole.model
    for term in others:
        model = model.with_term(term)
    before = model.fitted(rows, LEAST_RIDGE)
    after = before.model.with_term(own).fitted(rows, LEAST_RIDGE)
    # The harm of a bad ranking includes what no line could remove.
    rest = 0.0 if fault.metric == AUC else fault.harm - (1 - before.deviance / whole.deviance)
    return max((before.deviance - after.deviance) / whole.deviance, rest)


def _block(response: Response, columns: dict[str, pl.Expr], batch: pl.DataFrame) -> RowBlock:
    """Read a batch's usable rows. Each region is a column, in whose bin 1 its rows lie."""
    found = batch.select(**columns).filter("kept")
    score, positive, weight = (found[name].to_numpy() for name in ("score", "positive", "weight"))
    codes = found.drop("score", "positive", "kept", "weight").to_numpy().astype(np.uint16)
    return RowBlock(
        codes, response.scale(score), {"tp": weight * positive, "fp": weight * ~positive}
    )
