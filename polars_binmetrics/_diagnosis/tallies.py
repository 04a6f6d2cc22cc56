"""Each slice's masses by period and score bin, which are all that the search reads of the rows."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

import numpy as np

from polars_binmetrics._diagnosis.bins import Bins
from polars_binmetrics._diagnosis.regions import Region, Regions, meeting
from polars_binmetrics._inference.others import Others
from polars_binmetrics._inference.sampling import Sampling
from polars_binmetrics._kernel.arrays import Booleans, Floats, Integers
from polars_binmetrics._reductions.arithmetic import Sums
from polars_binmetrics._reductions.sums import Summed, Term
from polars_binmetrics._study.questions import FromSums, Measure
from polars_binmetrics._study.slices import Encoded, numbered
from polars_binmetrics._study.slicings import Key, Slicing

_MOST_CELLS_KEPT = 1_000_000


@dataclass(frozen=True, eq=False)
class Tally:
    """The masses of `Steps`, and `expected` for probabilities. The last axis is the bins."""

    masses: Mapping[str, Floats]

    def map(self, function: Callable[[Floats], Floats]) -> Tally:
        return Tally({name: function(mass) for name, mass in self.masses.items()})

    def __getitem__(self, index: Any) -> Tally:
        return self.map(lambda mass: mass[index])

    @classmethod
    def joined(cls, parts: Sequence[Tally], axis: int = 0) -> Tally:
        names = parts[0].masses
        return cls({n: np.concatenate([part.masses[n] for part in parts], axis) for n in names})

    def rest(self, others: Others) -> Tally:
        return self.map(lambda mass: others.rest(mass.T).T)

    @property
    def positives(self) -> Floats:
        return self.masses["tp"]

    @property
    def negatives(self) -> Floats:
        return self.masses["fp"]

    @cached_property
    def mass(self) -> Floats:
        return self.positives + self.negatives

    @cached_property
    def total(self) -> Floats:
        return np.asarray(self.mass.sum(-1))

    def power(self, label: str, order: int) -> Floats:
        """A class's observations, for order 0, or their squared weights, for order 2."""
        return self.masses.get(f"{label}^{order}", self.masses[label])

    @cached_property
    def observations(self) -> tuple[Floats, Floats]:
        return self.power("tp", 0).sum(-1), self.power("fp", 0).sum(-1)


def tally_question(measure: Measure, *, of_probabilities: bool) -> FromSums:
    """A column for each mass."""
    terms = _terms(measure.method.sampling, of_probabilities=of_probabilities)

    def read(sums: Sums) -> Sums:
        return {name: sums[name] for name in terms}

    return FromSums(measure, [Summed(terms, read)], read)


def _terms(sampling: Sampling, *, of_probabilities: bool) -> dict[str, Term]:
    powers = {"": 1, "^0": 0, "^2": 2} if sampling.has_unequal_observations else {"": 1}
    terms = {f"tp{s}": Term(lambda rows: rows.positive, True, p) for s, p in powers.items()}
    terms |= {f"fp{s}": Term(lambda rows: ~rows.positive, True, p) for s, p in powers.items()}
    return terms | ({"expected": Term(lambda rows: rows.probability)} if of_probabilities else {})


class _Cells(NamedTuple):
    """The combinations of some slice keys, period and bin that occur."""

    slicing: Slicing
    codes: Integers
    keys: Mapping[Key, Encoded]
    period: Integers
    bin: Integers
    masses: Mapping[str, Floats]


class Tallier:
    """If all slice keys together make few cells, it reads the rows once; else at every call."""

    def __init__(self, regions: Regions, measure: Measure, bins: Bins) -> None:
        self._regions, self._measure, self._bins = regions, measure, bins
        self._shape = regions.period_count + 1, len(bins)
        cells = prod(len(values) for values in regions.slices.values.values()) * prod(self._shape)
        self._finest = None
        self._latest: tuple[list[Region], Tally] | None = None
        if min(cells, regions.study.height) <= _MOST_CELLS_KEPT:
            (self._finest,) = self._cells([Slicing(tuple(regions.keys))], measure)

    def without(self, aside: Sequence[Region]) -> Tally:
        """Slices by periods by bins. A last period holds the rows without a time."""
        if self._latest is None or self._latest[0] != list(aside):
            self._latest = list(aside), self._tallied(aside)
        return self._latest[1]

    def _tallied(self, aside: Sequence[Region]) -> Tally:
        regions, finest = self._regions, self._finest
        slicings = regions.slices.slicings
        if finest is None:
            each = self._cells(slicings, regions.without(self._measure, aside))
        else:
            kept = ~np.any([np.zeros_like(finest.bin), *(self._in(r, finest) for r in aside)], 0)
            masses = {name: mass * kept for name, mass in finest.masses.items()}
            each = [finest._replace(masses=masses)] * len(slicings)
        return Tally.joined([self._added(*pair) for pair in zip(slicings, each, strict=True)])

    def _in(self, region: Region, cells: _Cells) -> Booleans:
        found = meeting(self._regions.slices.conditions(region.slice), cells.slicing, cells.codes)
        if region.start is None:
            return found
        return found & (cells.period >= region.start) & (cells.period < self._regions.period_count)

    def _added(self, slicing: Slicing, cells: _Cells) -> Tally:
        number, slices = numbered([cells.keys[key] for key in slicing.keys], len(cells.bin))
        shape = len(slices), *self._shape
        place = np.ravel_multi_index((number, cells.period, cells.bin), shape)
        added = Tally(cells.masses).map(
            lambda mass: np.asarray(np.bincount(place, mass, prod(shape)), float)
        )
        return added.map(lambda mass: mass.reshape(shape))

    def _cells(self, slicings: Sequence[Slicing], measure: Measure) -> list[_Cells]:
        periods, bin_key = self._regions.periods, self._bins.key
        further = (bin_key,) if periods is None else (periods.key, bin_key)
        study = self._regions.study.on([Slicing((*s.keys, *further)) for s in slicings])
        question = tally_question(measure, of_probabilities=self._bins.are_probabilities)
        (masses,) = study.ask([question])
        found, offsets = [], study.slices.offsets
        for index, slicing in enumerate(slicings):
            keys, codes = study.slices.keys_of(index), study.slices.codes[index]
            # A period's code is its position among the observed ones, and null comes last.
            period = np.zeros(len(codes), np.int64) if periods is None else keys[periods.key].codes
            bin_ = keys[bin_key].values.to_numpy()[keys[bin_key].codes]
            own = masses[offsets[index] : offsets[index + 1]]
            sums = {column.name: column.to_numpy() for column in own}
            found.append(_Cells(slicing, codes[:, : len(slicing.keys)], keys, period, bin_, sums))
        return found
