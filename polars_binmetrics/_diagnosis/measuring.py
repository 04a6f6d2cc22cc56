"""A fault's figures, on all rows of its region, as the other audits would give them."""

from __future__ import annotations

import numpy as np
import polars as pl

from polars_binmetrics._diagnosis.bins import logit_of
from polars_binmetrics._diagnosis.curve import Curve
from polars_binmetrics._diagnosis.examination import AUC, Examination, Lead
from polars_binmetrics._diagnosis.lines import Lines
from polars_binmetrics._diagnosis.overall import CHANCE, ECE
from polars_binmetrics._diagnosis.regions import Region, computed_key
from polars_binmetrics._diagnosis.regressions import comparison
from polars_binmetrics._diagnosis.tallies import Tally, tally_question
from polars_binmetrics._kernel.logistic import has_logit
from polars_binmetrics._study.inputs import Model
from polars_binmetrics._study.nominal import RATIO, SLOPE
from polars_binmetrics._study.parts import Parts
from polars_binmetrics._study.questions import Gaps, Values
from polars_binmetrics._study.slicings import Slicing
from polars_binmetrics._study.study import Study

DUE = {RATIO: 1.0, SLOPE: 1.0, ECE: 0.0, AUC: CHANCE}
"""What an overall value is held against."""
# Steps of log odds this fine leave an error of about 1e-7 in a slope.
_STEPS_PER_LOGIT = 1000


def measured(exam: Examination, lead: Lead) -> pl.DataFrame:
    """One row: the leading columns, `value`, `reference_value` and, for a slope, the `ratio`."""
    regions, region = exam.regions, lead.region
    measure = exam.measure(RATIO if lead.metric == SLOPE else lead.metric)
    if lead.kind == "regression":
        found = regions.study.ask([comparison(exam)])[0][region.slice]
        found = found.rename({"baseline_value": "reference_value"})
    elif region == Region(0):
        (found,) = regions.study.on(regions.slices.slicings[:1]).ask([Values(measure)])
        found = found.with_columns(reference_value=pl.lit(DUE[lead.metric]))
    else:
        found = regions.contrast(region, lambda against: Gaps(measure, exam.confidence, against))
    found = found.select(*found.columns[: found.columns.index("value") + 1], "reference_value")
    found = found.with_columns(ratio=pl.lit(None, pl.Float64))
    if lead.metric != SLOPE:
        return found
    own, other = slopes(regions.study, exam.model, regions.side(region))
    if own is None:
        return found
    return found.with_columns(
        metric=pl.lit(SLOPE),
        value=pl.lit(own, pl.Float64),
        reference_value=pl.lit(DUE[SLOPE] if region == Region(0) else other, pl.Float64),
        ratio="value",
    )


def slopes(study: Study, model: Model, side: pl.Expr) -> list[float | None]:
    """Where `side` is true, and where false. Finely binned rows give them on any engine."""
    measure = study.measures(model, [AUC])[0].without_clusters()
    score = measure.rows.probability
    step = (logit_of(score) * _STEPS_PER_LOGIT).cast(pl.Int32, strict=False)
    study = study.on([Slicing((computed_key("step", step), computed_key("side", side)))])
    inner = measure.where(has_logit(score))
    (masses,) = study.ask([tally_question(inner, of_probabilities=True)])
    found = []
    for wanted in (True, False):
        cells = masses.filter(Parts.of(study.slices).value == wanted)
        tally = Tally({column.name: column.to_numpy()[None] for column in cells})
        slope = Lines.of(tally, Curve.straight(np.ones(cells.height, np.bool_))).turned.slope.item()
        found.append(None if np.isnan(slope) else slope)
    return found
