"""The section on impact ratios."""

from __future__ import annotations

from typing import Any, NamedTuple

import polars as pl

from polars_binmetrics import _wording as wording
from polars_binmetrics._audits.impact_ratios.ratios import FOUR_FIFTHS, protected_impact
from polars_binmetrics._report.evidence import ReportEvidence
from polars_binmetrics._report.forests import ForestAxis, Point
from polars_binmetrics._report.names import slice_names
from polars_binmetrics._report.phrases import interval

_MOST_ROWS = 600
_WIDEST_RATIO = 1.5


class ImpactSection(NamedTuple):
    rows: list[tuple[dict[str, Any], Point | None]]
    """`impact_ratios`' rows. If they are too many, the adverse ones and then the largest."""
    unlisted: int
    tests: int
    adverse: dict[str, list[str]]
    """The groups that each model treats adversely."""
    inconclusive: int
    unrated: list[str]
    """The models without a threshold."""
    axis: ForestAxis
    least: float = FOUR_FIFTHS


def impact(evidence: ReportEvidence) -> ImpactSection | None:
    study = evidence.study
    if not study.inputs.protected:
        return None
    models = [model for model in study.models if model.name in evidence.thresholds]
    unrated = [model.name for model in study.models if model not in models]
    if not models:
        return ImpactSection([], 0, 0, {}, 0, unrated, ForestAxis.over([]))
    table = protected_impact(study, models, evidence.favorable, evidence.confidence)
    table = table.with_columns(slice_names(table, study.inputs.protected)).drop("keys")
    is_adverse = pl.col("verdict") == "adverse"
    ranked = table.with_row_index().sort(is_adverse, "n", descending=True, maintain_order=True)
    listed = ranked.head(_MOST_ROWS).sort("index")
    spanned = pl.concat(listed["ratio", "ci_low", "ci_high"]).clip(upper_bound=_WIDEST_RATIO)
    axis = ForestAxis.over([FOUR_FIFTHS, 1.0, *spanned])
    adverse = table.filter(is_adverse).sort("ratio", maintain_order=True)
    return ImpactSection(
        [(row, _point(evidence, row, axis)) for row in listed.to_dicts()],
        table.height - listed.height,
        table["p_adjusted"].count(),
        {m.name: names for m in models if (names := [*adverse.filter(model=m.name)["slice"]])},
        table.filter(pl.col("verdict").is_in(["inconclusive", "too small"])).height,
        unrated,
        axis,
    )


def _point(evidence: ReportEvidence, row: dict[str, Any], axis: ForestAxis) -> Point | None:
    if row["ratio"] is None:
        return None
    ratio = f"Impact ratio: {wording.number(row['ratio'])} ({interval(row, evidence.confidence)})"
    tip = f"{row['model']} on {row['slice']}\n{ratio}"
    return Point.of(row, "ratio", axis, evidence.models.index(row["model"]), tip)
