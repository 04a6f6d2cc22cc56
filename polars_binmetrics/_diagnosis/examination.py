"""What every step of one model's diagnosis shares."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import polars as pl

from polars_binmetrics._diagnosis.findings import Kind
from polars_binmetrics._inference.multiplicity import bonferroni
from polars_binmetrics._residuals.coding import CodedRows
from polars_binmetrics._residuals.places import Place
from polars_binmetrics._residuals.regions import Region
from polars_binmetrics._study.inputs import Model
from polars_binmetrics._study.questions import Comparison, Measure
from polars_binmetrics._study.slicings import Key, Slicing
from polars_binmetrics._study.study import Study

AUC, ECE, LOG_LOSS, PREVALENCE = "roc_auc", "ece", "log_loss", "prevalence"
MEAN, SD = "mean_score", "score_sd"
MISSING, STUCK, OUT_OF_RANGE = "missing_rate", "stuck_rate", "out_of_range_rate"
CHANCE = 0.5
SOME_SKILL = 0.55
"""Scores have no skill if their AUC is below this."""
CLEARANCE = 1.645
"""A gap matters if it clears its tolerance by this many standard errors."""
FEW_SCORES = 20
"""Up to so many distinct scores are grades, each of which stands for a range of risks."""
MOST_SEARCHES = 5
"""A model is searched again without a fault's rows, up to this many times in all."""
KIND_Z = 3.0
"""A fault that is already significant is named after a gap of this many standard errors."""

Asked = TypeVar("Asked", Measure, Comparison)


class Candidate(NamedTuple):
    """A fault as it was found."""

    region: Region
    kind: Kind
    metric: str
    p_adjusted: float
    harm: float
    """The log loss that it adds, summed over its rows."""
    figures: tuple[float, float] | None = None
    """The value and its reference, if the study's metrics do not give them."""
    symptom: Candidate | None = None
    """A further fault of the same rows, which is mentioned but not listed."""
    further: Sequence[Region] = ()
    """Other regions in which the same fault shows."""


@dataclass(frozen=True, eq=False)
class Examination:
    coded: CodedRows
    model: Model
    """Its scores may have been reversed, or clipped to [0, 1]."""
    baseline: Model | None
    alpha: float
    """The chance of any false row in the whole table."""
    n_families: int
    """The number of families of tests, of all models, that share `alpha` equally."""
    is_probability: bool
    n_scores: int = 0
    """The number of distinct scores in a sample."""
    unclipped: Model | None = None
    """If `model` is clipped, this ranks the rows, since clipping ties them."""
    known: dict[tuple[Region, str], pl.DataFrame] = field(default_factory=dict, init=False)
    """The figures that have been measured, by region and metric."""
    _sides: dict[Region, Study] = field(default_factory=dict, init=False)

    @property
    def study(self) -> Study:
        return self.coded.study

    @property
    def ranking(self) -> Model:
        return self.unclipped or self.model

    @property
    def family_alpha(self) -> float:
        return self.alpha / self.n_families

    def adjusted(self, p_value: float) -> float:
        """Turn a p-value that is adjusted within its family into one for the whole table."""
        return float(bonferroni(p_value, self.n_families))

    def place(self, region: Region) -> Place:
        return Place(self.coded.space, self.coded.periods, region)

    def measure(self, metric: str) -> Measure:
        return self.study.measures(self.ranking if metric == AUC else self.model, [metric])[0]

    def without(self, asked: Asked, aside: Sequence[Region]) -> Asked:
        """Leave out the rows of some regions. The region of all rows leaves out none."""
        holds = [self.place(region).holds for region in aside if region]
        return asked.where(~pl.any_horizontal(holds)) if holds else asked

    def sides(self, region: Region, *strata: Key) -> Study:
        """Return the study of a region against its other side, within the values of `strata`."""
        side = self.place(region).side
        study = self.study.on([Slicing((*strata, Key("side", side, "side", bins=side)))])
        return study if strata else self._sides.setdefault(region, study)
