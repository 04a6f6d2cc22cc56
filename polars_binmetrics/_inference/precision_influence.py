"""The derivatives of average precision with respect to each row's weight.

Average precision is the positives' mean of T / (T + F), for the masses T of positives and F of
negatives at a score and above. So a row moves the precision at its own score and at all lower ones,
and a positive also adds its own precision to the mean.
"""

from __future__ import annotations

import numpy as np

from polars_binmetrics._inference.sampling import Sampling
from polars_binmetrics._kernel import arrays
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._kernel.ranking import Ranked, Sample
from polars_binmetrics._kernel.sweep import Needs, SweptCounts, sweep


class _Derivatives:
    """At the steps that hold a positive. They must be whole groups."""

    def __init__(self, steps: SweptCounts) -> None:
        self.steps, selected = steps, steps.selected
        self.precision = steps.inclusive("tp") / selected
        # Not 1 - precision: this is exactly 0 in a perfect ranking, and so is the variance.
        self.shortfall = steps.inclusive("fp") / selected
        share = steps.at("tp") / steps.total("tp")
        self.leverage = share / selected

        rise, self.fall = self.leverage * self.shortfall, self.leverage * self.precision
        own = steps.per_step(steps.sum(share * self.shortfall)) - self.shortfall
        self.of_positive = own / steps.total("tp") + rise + _sums_below(rise, steps)
        self.of_negative_below = -_sums_below(self.fall, steps)
        self.of_negative_at = self.of_negative_below - self.fall

    def variance(self, squares: str) -> Floats:
        """The infinitesimal jackknife's (Jaeckel 1972). `squares` is the masses' suffix."""
        steps = self.steps
        positives = steps.at("tp" + squares) * self.of_positive * self.of_positive
        # Summed by parts, so that only the steps with a positive add anything.
        negatives = steps.inclusive("fp" + squares) * self.fall
        return steps.sum(positives - negatives * (self.of_negative_at + self.of_negative_below))

    def bias(self, squares: str) -> Floats:
        """Half the sum of the second derivatives: what the mean of a bootstrap would add."""
        steps, positives = self.steps, self.steps.at("tp" + squares)
        curvature = (
            self.precision * steps.inclusive("fp" + squares)
            - self.shortfall * steps.inclusive("tp" + squares)
        ) * self.leverage
        own = self.shortfall / steps.selected - self.of_positive
        return steps.sum(curvature / steps.selected + positives * own / steps.total("tp"))

    def per_row(self) -> Floats:
        """The first derivatives, in ranked order."""
        negatives = -self.steps.sum(self.fall), self.of_negative_at, self.of_negative_below
        return self.steps.rows.per_row(self.of_positive, negatives)


def variance_and_bias(rows: Ranked, sampling: Sampling, threads: int) -> Floats:
    """Of each group's average precision, if its rows are independent."""
    squares = "^2" if sampling.has_unequal_observations else ""

    def read(steps: SweptCounts) -> Floats:
        found = _Derivatives(steps)
        return np.array([found.variance(squares), found.bias(squares)])

    weight_sums = tuple(dict.fromkeys(("tp", "fp", "tp" + squares, "fp" + squares)))
    needs = Needs(weight_sums, only_positives=True, whole_groups=True)
    return np.concatenate([block.results[0] for block in sweep(rows, read, needs, threads)], axis=1)


def influences(rows: Sample | Ranked, threads: int) -> Floats:
    """Each row's first derivative, in the sample's order; 0 for a row in no group."""
    found = np.zeros(len((rows if isinstance(rows, Sample) else rows.sample).positive))

    def read(steps: SweptCounts) -> None:
        found[steps.rows.ranked.rows] = _Derivatives(steps).per_row()

    sweep(rows, read, Needs(numbered=True, only_positives=True, whole_groups=True), threads)
    return found


def _sums_below(values: Floats, steps: SweptCounts) -> Floats:
    """For each step, the sum of `values` over the later steps of its group."""
    backwards = len(values) - steps.offsets[::-1]
    ahead = arrays.running_position(np.arange(len(values)), arrays.group_of(backwards))
    return arrays.running_sums(values[::-1], backwards).take(ahead)[::-1]
