"""The sampling design, which decides what counts as an observation."""

from __future__ import annotations

from dataclasses import dataclass

from polars_binmetrics import _options
from polars_binmetrics._errors import MissingWeightKind
from polars_binmetrics._rows.weights import WeightKind


@dataclass(frozen=True)
class Sampling:
    """The kind of weight that rows have, and whether they were drawn in clusters."""

    is_weighted: bool = False
    weight_kind: WeightKind | None = None
    is_clustered: bool = False
    """Whether rows were drawn in clusters, whose ids are `Rows.cluster`."""

    @classmethod
    def of(
        cls, weight: object, weight_kind: WeightKind | None, cluster_by: object = None
    ) -> Sampling:
        _options.choice("weight_kind", weight_kind, (None, "frequency", "sampling"))
        return cls(
            weight is not None, None if weight is None else weight_kind, cluster_by is not None
        )

    def for_inference(self) -> Sampling:
        """Refuse a weight of unstated kind: the kinds' errors can differ a hundredfold."""
        if self.is_weighted and self.weight_kind is None:
            raise MissingWeightKind(
                "an interval or test with weight needs weight_kind",
                "pass 'frequency' if weight k stands for k observations, 'sampling' if each row "
                "is one observation",
            )
        return self

    @property
    def repeats_rows(self) -> bool:
        """Return whether a row of weight k is k observations, as under frequency weights."""
        return self.weight_kind == "frequency"

    @property
    def unit(self) -> str:
        """Return the word for what `n` counts."""
        return "observation" if self.repeats_rows else "row"

    @property
    def has_unequal_observations(self) -> bool:
        return self.weight_kind == "sampling"

    def power(self, order: int) -> int:
        """Return the power of a row's weight that sums its observations' weights to the `order`."""
        return order if self.has_unequal_observations else 1
