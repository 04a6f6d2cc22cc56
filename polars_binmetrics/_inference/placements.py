"""The moments of DeLong's placement values, for one AUC or for the difference between two.

The AUC's variance is the sum, over the two classes, of the variance of the mean placement value
(DeLong, DeLong and Clarke-Pearson 1988). `_reductions/pairs.py` computes the values.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from polars_binmetrics._inference.estimate import Moments
from polars_binmetrics._inference.sampling import Sampling
from polars_binmetrics._kernel.arrays import Booleans, Floats, group_sums, lengths_of
from polars_binmetrics._kernel.cumulative import CumulativeCounts
from polars_binmetrics._kernel.ranking import Ranked, Sample
from polars_binmetrics._kernel.sweep import Needs, SweptCounts, sweep
from polars_binmetrics._reductions import pairs
from polars_binmetrics._reductions.arithmetic import Sums
from polars_binmetrics._reductions.swept import CLASS_TOTALS, Swept, concat_sums
from polars_binmetrics._rows.binary import Rows

# Two scores that rank alike still differ by the rounding of fractional weights' running totals.
_ROUNDING = 1e-12
PAIRED = "paired "
_ROWS_AND_POSITIVES = Needs(numbered=True, only_positives=True)


def _positives_moment(steps: CumulativeCounts, quantity: str, order: int) -> Floats:
    """Return each step's term in a raw moment of the positives' placement values."""
    return steps.at(quantity) * pairs.positives_placement(steps) ** order


def _negatives_moment(steps: CumulativeCounts, quantity: str, order: int) -> Floats:
    """Return each step's term in a raw moment of the negatives' placement values.

    Summation by parts lets only the steps with a positive add anything.
    """
    above, at, below = (share**order for share in pairs.negatives_placements(steps))
    return steps.exclusive(quantity) * (above - below) + steps.at(quantity) * (at - below)


def with_moments(auc: Swept, sampling: Sampling) -> Swept:
    """Extend the AUC's plan with the sums that `class_moments` reads."""
    unequal = sampling.has_unequal_observations
    suffix, orders = ("^2", (1, 2)) if unequal else ("", (2,))
    terms: dict[str, Callable[[CumulativeCounts], Floats]] = {
        f"{label} q{'x' * order}": partial(term, quantity=label + suffix, order=order)
        for label, term in (("tp", _positives_moment), ("fp", _negatives_moment))
        for order in orders
    }
    weight_sums = ("tp^0", "fp^0", "tp^2", "fp^2") if unequal else ()
    return Swept({**auc.terms, **terms}, auc.formula, weight_sums=weight_sums, over_positives=True)


def class_moments(sums: Sums, mean: Floats, sampling: Sampling, prefix: str = "") -> list[Moments]:
    """Return the moments of the positives' and the negatives' placement values, of one `mean`."""

    def moments(label: str) -> Moments:
        weight_sum, qxx = sums[prefix + CLASS_TOTALS[label]], sums[f"{prefix}{label} qxx"]
        if not sampling.has_unequal_observations:
            return Moments(weight_sum, weight_sum, weight_sum, weight_sum * mean, qxx)
        count, q, qx = (sums[prefix + label + name] for name in ("^0", "^2", " qx"))
        return Moments(count, weight_sum, q, qx, qxx)

    return [moments(label) for label in CLASS_TOTALS]


class PlacementCollector:
    """Collects the placement values from a sweep, in the sample's order."""

    def __init__(self, rows: Sample | Ranked) -> None:
        self.found = np.zeros(len((rows if isinstance(rows, Sample) else rows.sample).positive))

    def visit(self, steps: SweptCounts) -> None:
        pairs.store_placements(steps, self.found)


def placements_of(rows: Sample | Ranked, threads: int) -> Floats:
    """Return each row's placement value, of shape (n_rows,); 0 for a row in no group."""
    collector = PlacementCollector(rows)
    sweep(rows, collector.visit, _ROWS_AND_POSITIVES, threads)
    return collector.found


@dataclass(frozen=True, eq=False)
class PairedSweep:
    """The plan of DeLong's paired test.

    It sums the moments of each row's gain: its placement value under the `baseline` score, less
    that under the model's.
    """

    baseline: Rows
    sampling: Sampling

    def sums(self, own: Sample | Ranked, baseline: Sample | Ranked, threads: int) -> Sums:
        return self.against(own, placements_of(baseline, threads), threads)

    def against(self, own: Sample | Ranked, baseline: Floats, threads: int) -> Sums:
        """Return each group's sums, given the baseline's placement values, of shape (n_rows,)."""

        def read(steps: SweptCounts) -> Sums:
            ranked = steps.rows.ranked
            if (weight := ranked.sample.weight) is None:
                return _unweighted_sums(steps, baseline)
            terms = self.per_row(
                baseline.take(ranked.rows) - pairs.row_placements(steps),
                ranked.positive,
                weight.take(ranked.rows),
            )
            return {name: group_sums(values, ranked.offsets) for name, values in terms.items()}

        return concat_sums(
            {name: np.sum([s[name] for s in ranges], axis=0) for name in ranges[0]}
            for _, ranges in sweep(own, read, _ROWS_AND_POSITIVES, threads)
        )

    @property
    def names(self) -> list[str]:
        return list(self.per_row(np.zeros(0), np.zeros(0, np.bool_), np.zeros(0)))

    def per_row(self, gain: Floats, positive: Booleans, weight: Floats | None) -> Sums:
        """Return each row's terms of the sums. All arrays have shape (n_rows,)."""
        gain = np.where(np.abs(gain) < _ROUNDING, 0.0, gain)
        values: dict[str, Any] = {}
        for label, members in (("tp", positive), ("fp", ~positive)):
            weight_sum = q = members if weight is None else members * weight
            if weight is not None and self.sampling.has_unequal_observations:
                q = weight_sum * weight
                values |= {f"{label}^0": members, f"{label}^2": q, f"{label} qx": q * gain}
            values |= {CLASS_TOTALS[label]: weight_sum, f"{label} qxx": q * gain * gain}
        values["gain"] = values["positives"] * gain
        return {PAIRED + name: added for name, added in values.items()}


def _unweighted_sums(steps: SweptCounts, baseline: Floats) -> Sums:
    """Add up `PairedSweep.per_row` one class at a time, which needs no masks.

    Without weights, models that rank alike have the same placement values to the bit.
    """
    sums = {}
    for label, rows, offsets, values in pairs.class_placements(steps):
        gain = np.subtract(baseline.take(rows), values, out=values)
        if label == "tp":
            sums["gain"] = group_sums(gain, offsets)
        sums[CLASS_TOTALS[label]] = lengths_of(offsets).astype(np.float64)
        sums[f"{label} qxx"] = group_sums(np.square(gain, out=gain), offsets)
    return {PAIRED + name: found for name, found in sums.items()}
