"""What every step of one model's diagnosis shares."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from polars_binmetrics._diagnosis.bins import ScoreBins
from polars_binmetrics._diagnosis.curve import Curve
from polars_binmetrics._diagnosis.findings import Kind
from polars_binmetrics._diagnosis.regions import Region, Regions
from polars_binmetrics._diagnosis.separation import Separation
from polars_binmetrics._diagnosis.slice_histograms import SliceHistograms
from polars_binmetrics._inference.multiplicity import bonferroni
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._metrics.calibration import RATIO
from polars_binmetrics._study.inputs import Model
from polars_binmetrics._study.questions import Measure

AUC = "roc_auc"


class Lead(NamedTuple):
    """A fault as it was found, on the rows that were not yet set aside."""

    region: Region
    kind: Kind
    metric: str
    p_adjusted: float
    size: float
    """It is comparable between leads of one metric."""
    harm: float
    aside: Sequence[Region]
    """What was set aside when it was found."""
    symptom: Lead | None = None
    """A further fault of the same rows, which is mentioned but not listed."""


@dataclass(frozen=True, eq=False)
class Examination:
    regions: Regions
    model: Model
    baseline: Model | None
    confidence: float
    models: int
    """The number of models that share the family-wise error rate."""

    @property
    def min_per_class(self) -> int:
        return self.regions.study.settings.min_per_class

    def measure(self, metric: str) -> Measure:
        return self.regions.study.measures(self.model, [metric])[0]

    @property
    def measures(self) -> list[Measure]:
        """The AUC and, for probabilities, the ratio."""
        return list(map(self.measure, [AUC] if self.straight is None else [AUC, RATIO]))

    @cached_property
    def bins(self) -> ScoreBins:
        study = self.regions.study
        return ScoreBins.of(
            study.engine, self.model.rows, in_unit_interval=study.is_probability(self.model)
        )

    @cached_property
    def straight(self) -> Curve | None:
        """The identity curve, or None unless the scores are probabilities."""
        return None if self.bins.limits is None else Curve.straight(self.bins.limits)

    @cached_property
    def histograms(self) -> SliceHistograms:
        return SliceHistograms(self.regions, self.separation.measure, self.bins)

    @cached_property
    def separation(self) -> Separation:
        return Separation(
            self.measure(AUC).without_clusters(), self.min_per_class, len(self.bins) <= 2
        )

    @property
    def has_time(self) -> bool:
        return self.regions.period_count > 1

    def adjusted(self, p_value: Floats | float, tests: int) -> Floats:
        """Apply Bonferroni's correction over the models, their families of tests, and `tests`."""
        places = (len(self.regions.slices) > 1) + self.has_time
        families = (places + 1) * (1 if self.straight is None else 2)
        n_tests = self.models * (families + (self.baseline is not None)) * max(tests, 1)
        return bonferroni(p_value, n_tests)

    @property
    def alpha(self) -> float:
        return 1 - self.confidence
