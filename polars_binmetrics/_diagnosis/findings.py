"""What a diagnosis gives its callers."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import polars as pl

from polars_binmetrics._errors import InputNote
from polars_binmetrics._residuals.coding import Response
from polars_binmetrics._residuals.places import Place
from polars_binmetrics._study.inputs import Model
from polars_binmetrics._study.late_labels import Pending
from polars_binmetrics._study.study import Study

Kind = Literal["ranking", "calibration", "change", "regression", "data"]


class Alternative(NamedTuple):
    """A model that does significantly better on a fault's rows."""

    model: str
    value: float
    """Its value of the fault's metric."""
    position: int


class Doubt(NamedTuple):
    reason: str
    needs_rows: bool
    """Whether rows are lacking, rather than something to be compared with."""


@dataclass(frozen=True, eq=False)
class Fault:
    model: Model
    examined: Model
    """The model as the figures have it: its scores may be reversed, or clipped to [0, 1]."""
    response: Response
    """The scores and labels as the residual search read them."""
    kind: Kind
    place: Place
    period: Any
    """The start of its first period, in the time's dtype, or None if it was always there."""
    metric: str
    value: float | None
    reference_value: float | None
    """The rest's, the earlier periods', the baseline's or, overall, the least that is due."""
    observations: float
    share: float
    """Its share of the model's observations."""
    p_adjusted: float
    summary: str
    classes: Collection[str]
    """The classes of a multiclass model that it involves."""
    where: str | None
    """Its rows as SQL, or None if that would need a column that an expression computes."""
    harm: float
    """The share of the model's log loss that it causes."""
    is_inverted: bool
    """Whether the fault is that the scores rank the wrong way round."""


@dataclass(frozen=True, eq=False)
class Diagnosis:
    study: Study
    """It leaves out the rows of pending periods."""
    table: pl.DataFrame
    """The table that `diagnose` returns."""
    faults: Sequence[Fault]
    """One for each row of the table."""
    models: Sequence[Model]
    """The models that were examined. A baseline is one only if it was also listed as a score."""
    alpha: float
    """The chance of any false row."""
    family_alpha: float
    """The part of it that each family of tests is allowed."""
    features_searched: int
    slices_tested: int
    """The slices that were tested for at least one model, without the overall one."""
    slices_untested: int
    left_out: Sequence[str]
    """A sentence for each kind of test that could not be made, with the reason."""
    pending: Pending | None
    """The periods that were not tested on labels, if there is a time."""
    cautions: Sequence[InputNote]
    """The notes in `left_out` without which the bare table would mislead."""
    doubts: Mapping[str, Doubt]
    """The models that show no fault, but were too little tested to be cleared."""
