"""The masses of rows by score bin, which are all that the search reads of them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from polars_binmetrics._inference.contrasts import ReferenceGroups
from polars_binmetrics._inference.sampling import Sampling
from polars_binmetrics._kernel.arrays import Floats, Integers
from polars_binmetrics._reductions.arithmetic import Sums
from polars_binmetrics._reductions.sums import Summed, Term
from polars_binmetrics._rows.binary import Rows
from polars_binmetrics._study.questions import FromSums, Measure

_GROUPS_AT_ONCE = 2_000


@dataclass(frozen=True, eq=False)
class Tally:
    """The masses of `CumulativeCounts`, and `expected` for probabilities. The last axis is the bins."""

    weight_sums: Mapping[str, Floats]

    def map(self, function: Callable[[Floats], Floats]) -> Tally:
        return Tally({name: function(weight_sum) for name, weight_sum in self.weight_sums.items()})

    def __getitem__(self, index: Any) -> Tally:
        return self.map(lambda weight_sum: weight_sum[index])

    @classmethod
    def joined(cls, parts: Sequence[Tally], axis: int = 0) -> Tally:
        names = parts[0].weight_sums
        return cls(
            {n: np.concatenate([part.weight_sums[n] for part in parts], axis) for n in names}
        )

    @classmethod
    def merged(cls, parts: Sequence[Tally]) -> Tally:
        return cls(
            {n: np.sum([part.weight_sums[n] for part in parts], 0) for n in parts[0].weight_sums}
        )

    def zeros(self, *shape: int) -> Tally:
        """Return an empty tally of the same masses."""
        return self.map(lambda _: np.zeros(shape))

    def add(self, listed: Tally, places: tuple[Integers, ...]) -> Tally:
        """Add a list of masses, given each one's place along every axis, and return this tally.

        It works in place, so that a large and sparse tally is never copied.
        """
        place = np.ravel_multi_index(places, self.positives.shape)
        for name, weight_sum in self.weight_sums.items():
            np.add.at(weight_sum.reshape(-1), place, listed.weight_sums[name])
        return self

    def rest(self, others: ReferenceGroups) -> Tally:
        return self.map(lambda weight_sum: others.rest(weight_sum.T).T)

    @property
    def positives(self) -> Floats:
        return self.weight_sums["tp"]

    @property
    def negatives(self) -> Floats:
        return self.weight_sums["fp"]

    @property
    def whole(self) -> Tally:
        """Of slices by periods: the overall slice alone, in all periods."""
        return self[:1].map(lambda weight_sum: weight_sum.sum(axis=1))

    @property
    def weight_sum(self) -> Floats:
        return self.positives + self.negatives

    @cached_property
    def total(self) -> Floats:
        return np.asarray(self.positives.sum(-1) + self.negatives.sum(-1))

    def power(self, label: str, order: int) -> Floats:
        """A class's observations, for order 0, or their squared weights, for order 2."""
        return self.weight_sums.get(f"{label}^{order}", self.weight_sums[label])

    @cached_property
    def observations(self) -> tuple[Floats, Floats]:
        return self.power("tp", 0).sum(-1), self.power("fp", 0).sum(-1)


def in_parts(groups: Integers, size: int = 1) -> list[Integers]:
    """Few enough at a time, if each stands for `size`, that working arrays stay small."""
    step = max(_GROUPS_AT_ONCE // size, 1)
    return [groups[at : at + step] for at in range(0, len(groups), step)]


def tally_question(measure: Measure, *, of_probabilities: bool) -> FromSums:
    """A column for each mass."""
    terms = _terms(measure.method.sampling, of_probabilities=of_probabilities)

    def read(sums: Sums) -> Sums:
        return {name: sums[name] for name in terms}

    return FromSums(measure, [Summed(terms, read)], read)


def row_weight_sums(
    rows: Rows, sampling: Sampling, *, of_probabilities: bool
) -> dict[str, pl.Expr]:
    terms = _terms(sampling, of_probabilities=of_probabilities)
    return {name: t.per_row(rows).cast(pl.Float64).fill_null(0) for name, t in terms.items()}


def _terms(sampling: Sampling, *, of_probabilities: bool) -> dict[str, Term]:
    powers = {"": 1, "^0": 0, "^2": 2} if sampling.has_unequal_observations else {"": 1}
    terms = {f"tp{s}": Term(lambda rows: rows.positive, True, p) for s, p in powers.items()}
    terms |= {f"fp{s}": Term(lambda rows: ~rows.positive, True, p) for s, p in powers.items()}
    return terms | ({"expected": Term(lambda rows: rows.probability)} if of_probabilities else {})
