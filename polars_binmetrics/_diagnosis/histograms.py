"""Histograms of each class by score bin, which are all that the search reads of the rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from polars_binmetrics._binning.histogram import Histogram
from polars_binmetrics._inference.contrasts import ReferenceGroups
from polars_binmetrics._inference.sampling import Sampling
from polars_binmetrics._kernel.arrays import Floats, Integers
from polars_binmetrics._reductions.arithmetic import Sums
from polars_binmetrics._reductions.sums import Summed, Term
from polars_binmetrics._rows.binary import Rows
from polars_binmetrics._study.questions import FromSums, Measure

_GROUPS_AT_ONCE = 2_000


@dataclass(frozen=True, eq=False)
class ScoreHistogram(Histogram):
    """A histogram whose last axis is the score bins.

    Its sums are named as those of `CumulativeCounts`, with `expected` for probabilities.
    """

    def rest(self, others: ReferenceGroups) -> ScoreHistogram:
        return self.map(lambda sums: others.rest(sums.T).T)

    @property
    def positives(self) -> Floats:
        return self.sums["tp"]

    @property
    def negatives(self) -> Floats:
        return self.sums["fp"]

    @property
    def whole(self) -> ScoreHistogram:
        """The overall slice in all periods together, from the shape (slices, periods, bins)."""
        return self[:1].map(lambda sums: sums.sum(axis=1))

    @property
    def weight_sum(self) -> Floats:
        return self.positives + self.negatives

    @cached_property
    def total(self) -> Floats:
        return np.asarray(self.positives.sum(-1) + self.negatives.sum(-1))

    def power(self, label: str, order: int) -> Floats:
        """Return a class's count for order 0, or its sum of squared weights for order 2."""
        return self.sums.get(f"{label}^{order}", self.sums[label])

    @cached_property
    def observations(self) -> tuple[Floats, Floats]:
        return self.power("tp", 0).sum(-1), self.power("fp", 0).sum(-1)


def in_parts(groups: Integers, size: int = 1) -> list[Integers]:
    """Split groups of `size` histograms each into batches that keep working arrays small."""
    step = max(_GROUPS_AT_ONCE // size, 1)
    return [groups[at : at + step] for at in range(0, len(groups), step)]


def histogram_question(measure: Measure, *, of_probabilities: bool) -> FromSums:
    """Return the question that gives a column for each sum of a histogram."""
    terms = _terms(measure.method.sampling, of_probabilities=of_probabilities)

    def read(sums: Sums) -> Sums:
        return {name: sums[name] for name in terms}

    return FromSums(measure, [Summed(terms, read)], read)


def histogram_terms(
    rows: Rows, sampling: Sampling, *, of_probabilities: bool
) -> dict[str, pl.Expr]:
    terms = _terms(sampling, of_probabilities=of_probabilities)
    return {name: t.per_row(rows).cast(pl.Float64).fill_null(0) for name, t in terms.items()}


def _terms(sampling: Sampling, *, of_probabilities: bool) -> dict[str, Term]:
    powers = {"": 1, "^0": 0, "^2": 2} if sampling.has_unequal_observations else {"": 1}
    terms = {f"tp{s}": Term(lambda rows: rows.positive, True, p) for s, p in powers.items()}
    terms |= {f"fp{s}": Term(lambda rows: ~rows.positive, True, p) for s, p in powers.items()}
    return terms | ({"expected": Term(lambda rows: rows.probability)} if of_probabilities else {})
