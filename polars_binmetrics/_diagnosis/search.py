"""Finding a model's faults one at a time: the best explanation is listed, and its rows set aside.

Its parents, its children and every other slice that shares those rows then have nothing to show.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from polars_binmetrics._diagnosis import mixing
from polars_binmetrics._diagnosis.contrasts import Contrasts
from polars_binmetrics._diagnosis.examination import AUC, Examination, Lead
from polars_binmetrics._diagnosis.findings import Kind
from polars_binmetrics._diagnosis.onsets import onsets
from polars_binmetrics._diagnosis.regions import Region, Regions
from polars_binmetrics._diagnosis.separation import AucGaps
from polars_binmetrics._kernel.arrays import Booleans, Floats
from polars_binmetrics._study.nominal import RATIO, SLOPE

MOST_ROUNDS = 50
# In chi-squared: a narrower slice must explain this much more for each further key.
_PRICE_OF_A_KEY = 3.0
# Once a fault is established, telling its kind takes less evidence.
_KIND_Z, _KIND_P = 3.0, 0.01
# A parent gives way to its faulty children if they hold at most this share of it.
_MOST_IN_CHILDREN = 0.85
# And to one child, if that leaves less than this share of its evidence.
_LEFT_WHEN_CURED = 0.3
# A child gives way to a parent whose other rows are at least this bad, in proportion.
_ALIKE = 0.6
# Slices that stand out by being right would make all others look wrong. They are set aside if
# they are this many times as strong as any fault, and together hold at most this share.
_EXCEPTION_LEAD, _MOST_IN_EXCEPTIONS = 1.1, 0.45
_POOR_AUC = 0.6


class Search(NamedTuple):
    leads: list[Lead]
    aside: list[Region]
    """The faults' regions, and those that stood out by being right."""
    is_tested: Booleans
    """For each slice."""
    is_complete: bool


def searched(exam: Examination) -> Search:
    count = len(exam.regions.slices)
    leads: list[Lead] = []
    aside: list[Region] = []
    refuted, is_tested, room = np.zeros((2, count), np.bool_), np.zeros(count, np.bool_), None
    for _ in range(MOST_ROUNDS):
        turn = _Round.of(exam, tuple(aside), refuted)
        is_tested |= turn.static.is_tested
        masses = turn.static.own.total
        room = _MOST_IN_EXCEPTIONS * masses[0] if room is None else room
        if (exception := turn.exception(room)) is not None:
            aside.append(Region(exception))
            room -= masses[exception]
        elif (lead := turn.best()) is not None:
            aside.append(lead.region)
            leads = with_lead(leads, lead, exam.regions)
        else:
            return Search(leads, aside, is_tested, is_complete=True)
    return Search(leads, aside, is_tested, is_complete=False)


def with_lead(leads: Sequence[Lead], new: Lead, regions: Regions) -> list[Lead]:
    """A slice that keeps sliding is one fault, and so is a parent that is as bad as its child."""
    inside, kept = regions.inside(new.region.slice), []
    for old in leads:
        # An overall change leaves room for a slice's own at another time.
        is_within = regions.inside(old.region.slice)[new.region.slice] and (
            old.region.slice or not new.region.slice
        )
        if old.kind == new.kind == "change" and is_within:
            return [o._replace(harm=o.harm + new.harm) if o is old else o for o in leads]
        is_alike = old.metric == new.metric and new.size >= _ALIKE * old.size
        if inside[old.region.slice] and old.kind == new.kind and is_alike:
            new = new._replace(harm=old.harm + new.harm)
        else:
            kept.append(old)
    return [*kept, new]


@dataclass(frozen=True, eq=False)
class _Round:
    exam: Examination
    static: Contrasts
    steps: Contrasts | None

    @classmethod
    def of(cls, exam: Examination, aside: Sequence[Region], refuted: Booleans) -> _Round:
        tally = exam.tallier.without(aside)
        curve = exam.straight and exam.straight.fitted(tally.whole[0])
        static, steps = Contrasts(exam, aside, tally, curve, None, refuted[0]), None
        if exam.has_time:
            found = onsets(tally[:, :-1], exam.separation, curve)
            steps = Contrasts(exam, aside, tally, curve, found, refuted[1])
        return cls(exam, static, steps)

    def exception(self, room: float) -> int | None:
        static = self.static
        strengths = [signs.strength * static.is_exception(signs) for signs in static.families]
        strengths[0] *= static.auc.value - static.auc.difference >= _POOR_AUC
        strength, slicing = np.max(strengths, axis=0), self.exam.regions.slices.slicing_of
        strength *= np.bincount(slicing, static.own.total * (strength > 0))[slicing] <= room
        is_far_ahead = strength.max() > _EXCEPTION_LEAD * static.fault_strength().max() > 0
        return int(strength.argmax()) if is_far_ahead else None

    def best(self) -> Lead | None:
        while (choice := self._choice()) is not None:
            contrasts, index = choice
            if contrasts.onsets is not None and self._is_of_earlier_changes(contrasts, index):
                contrasts.onsets.lasts[index] = False
                continue
            index = self._culprit(contrasts, index)
            is_lower = contrasts.auc.z[index] < -1
            exact = contrasts.exact_auc(index) if is_lower else None
            if contrasts.is_fault(contrasts.auc.signs)[index] and not self._stands(
                contrasts, index, exact
            ):
                contrasts.refuted[index] = True
            else:
                return self._lead(contrasts, index, exact)
        return None

    def _is_of_earlier_changes(self, steps: Contrasts, index: int) -> bool:
        """Setting a slice's later rows aside changes the mix of every slice that it overlaps."""
        inside = self.exam.regions.inside
        changed = [s for s, start in steps.aside if start is not None and not inside(s)[index]]
        return bool(changed) and not steps.without(changed).fault_strength()[index]

    def _culprit(self, contrasts: Contrasts, index: int) -> int:
        """A child without which the slice has little to show, or else the slice itself.

        Wrong scores in a child also misorder its pairs with the other rows, so a parent's AUC can
        be the stronger sign.
        """
        masses = contrasts.own.total
        is_child = self.exam.regions.inside(index) & (masses <= _MOST_IN_CHILDREN * masses[index])
        if (child := self._simplest(contrasts.fault_strength() * is_child)) is None:
            return index
        if_alike = np.sqrt(contrasts.fault_strength()[child] * (masses[index] / masses[child] - 1))
        left = np.sqrt(max(signs.strength[index] for signs in contrasts.without([child]).families))
        is_cured = left < min(_LEFT_WHEN_CURED * if_alike, if_alike - _KIND_Z)
        return self._culprit(contrasts, child) if is_cured else index

    def _stands(self, contrasts: Contrasts, index: int, exact: AucGaps | None) -> bool:
        if exact is None or not contrasts.confirms(exact):
            return False
        lines = contrasts.lines
        # Only true probabilities show that a slice's segments are ranked as they should be.
        is_true = lines is not None and not contrasts.is_fault(lines.signs)[index]
        may_be_mixing = is_true or (lines is None and contrasts is self.steps)
        region = contrasts.region(index)
        if not may_be_mixing:
            return True
        further = mixing.allowance(self.exam, region, contrasts.aside, exact)
        return contrasts.confirms(replace(exact, allowance=np.maximum(exact.allowance, further)))

    def _choice(self) -> tuple[Contrasts, int] | None:
        static, steps = self.static, self.steps
        strength = static.fault_strength()
        if steps is not None and (step := self._simplest(steps.fault_strength())) is not None:
            # A step also makes its slice differ from the rest, and accounts for that too.
            pairs = zip(steps.families, static.families, strict=True)
            if max(s.strength[step] + whole.strength[step] for s, whole in pairs) >= strength.max():
                return steps, step
        index = self._simplest(strength)
        return None if index is None else (static, self._narrowed(index))

    def _simplest(self, strength: Floats) -> int | None:
        if not strength.any():
            return None
        merit = np.where(
            strength > 0, strength - _PRICE_OF_A_KEY * self.exam.regions.depths, -np.inf
        )
        is_best = np.isclose(merit, merit.max(), rtol=1e-6, atol=1e-9)
        blame = np.nan_to_num(self.static.families[-1].blame).round(9)
        return int(np.where(is_best, blame, -np.inf).argmax())

    def _narrowed(self, index: int) -> int:
        """A slice within, if that is where the fault lies; or one that must be set aside first."""
        static, regions = self.static, self.exam.regions
        inside = regions.inside(index)
        # Wrong probabilities leave the ranking within as it is, so its faults must go first.
        ranking = static.fault_strength(static.auc.signs)
        if self._simplest(ranking * inside) not in (None, index):
            return self._simplest(ranking * (regions.depths >= regions.depths[index])) or index
        strength, slicing = static.fault_strength(), regions.slices.slicing_of
        children = np.flatnonzero(inside & (strength > 0) & (slicing != slicing[index]))
        together, mass = (
            np.bincount(slicing[children], values[children], 1)
            for values in (strength - _PRICE_OF_A_KEY, static.own.total)
        )
        together = together * (mass <= _MOST_IN_CHILDREN * static.own.total[index])
        if together.max() <= strength[index]:
            return index
        children = children[slicing[children] == together.argmax()]
        return int(children[strength[children].argmax()])

    def _lead(self, contrasts: Contrasts, index: int, exact: AucGaps | None) -> Lead:
        p_values = [
            contrasts.p_adjusted(signs)[index]
            for signs in contrasts.families[1:]
            if contrasts.is_fault(signs)[index]
        ]
        if exact is not None and contrasts.is_fault(contrasts.auc.signs)[index]:
            p_values.append(contrasts.p_adjusted(exact.signs).item())
        elif contrasts.refuted[index] or not (exact and _is_clearly_lower(exact)):
            exact = None
        family = 0 if exact is not None else 1
        if contrasts is self.static and self.steps and self._began_later(self.steps, index, family):
            contrasts = self.steps
        size = float(contrasts.families[family].size[index])
        metric = AUC
        if exact is None and contrasts.lines is not None:
            metric = SLOPE if contrasts.lines.is_of_slope[index] else RATIO
        kind: Kind = "ranking" if metric == AUC else "calibration"
        kind = "change" if contrasts is self.steps else kind
        harm = contrasts.harm(index, exact)
        return Lead(
            contrasts.region(index), kind, metric, float(min(p_values)), size, harm, contrasts.aside
        )

    def _began_later(self, steps: Contrasts, index: int, family: int) -> bool:
        """Whether a step that the search could not prove alone accounts for a slice's fault."""
        assert steps.onsets is not None
        signs, whole = steps.families[family], self.static.families[family]
        is_real = signs.p_value[index] * steps.onsets.splits[index] < _KIND_P
        is_all = signs.size[index] >= whole.size[index]
        return bool(is_real and is_all and signs.is_worse[index] and steps.onsets.lasts[index])


def _is_clearly_lower(auc: AucGaps) -> bool:
    beyond = -auc.difference - auc.allowance
    return bool((beyond >= auc.least) & (auc.z * beyond / auc.difference > _KIND_Z))
