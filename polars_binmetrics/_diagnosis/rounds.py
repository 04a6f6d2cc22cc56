"""One round of the search: which region explains the rows that are left best."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from polars_binmetrics._diagnosis import mixing
from polars_binmetrics._diagnosis.contrasts import Contrasts
from polars_binmetrics._diagnosis.examination import Examination, Lead
from polars_binmetrics._diagnosis.kinds import KIND_Z, lead_of
from polars_binmetrics._diagnosis.onsets import onsets
from polars_binmetrics._diagnosis.regions import Region
from polars_binmetrics._diagnosis.separation import AucDifferences
from polars_binmetrics._kernel.arrays import Booleans, Floats

# In chi-squared: a narrower slice must explain this much more for each further key.
_PENALTY_PER_KEY = 3.0
# A parent gives way to its faulty children if they hold at most this share of it.
_MOST_IN_CHILDREN = 0.85
# And to one child, if that leaves less than this share of its evidence.
_LEFT_WHEN_CURED = 0.3
# A slice that stands out by being right must be this many times as strong as any fault. It is no
# exception where all others rank as poorly as this.
_EXCEPTION_LEAD, _POOR_AUC = 1.1, 0.6


@dataclass(frozen=True, eq=False)
class Round:
    exam: Examination
    static: Contrasts
    steps: Contrasts | None

    @classmethod
    def of(cls, exam: Examination, aside: Sequence[Region], refuted: Booleans) -> Round:
        histogram = exam.histograms.without(aside)
        curve = exam.straight and exam.straight.fitted(histogram.whole[0])
        static, steps = Contrasts(exam, aside, histogram, curve, None, refuted[0]), None
        if exam.has_time:
            found = onsets(histogram[:, :-1], exam.separation, curve)
            steps = Contrasts(exam, aside, histogram, curve, found, refuted[1])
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
            rests_on_auc = contrasts.is_fault(contrasts.auc.signs)[index]
            if rests_on_auc and not self._stands(contrasts, index, exact):
                contrasts.refuted[index] = True
            else:
                return lead_of(contrasts, index, exact, self.steps)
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
        weight_sums = contrasts.own.total
        is_child = self.exam.regions.inside(index) & (
            weight_sums <= _MOST_IN_CHILDREN * weight_sums[index]
        )
        if (child := self._simplest(contrasts.fault_strength() * is_child)) is None:
            return index
        if_alike = np.sqrt(
            contrasts.fault_strength()[child] * (weight_sums[index] / weight_sums[child] - 1)
        )
        left = np.sqrt(max(signs.strength[index] for signs in contrasts.without([child]).families))
        is_cured = left < min(_LEFT_WHEN_CURED * if_alike, if_alike - KIND_Z)
        return self._culprit(contrasts, child) if is_cured else index

    def _stands(self, contrasts: Contrasts, index: int, exact: AucDifferences | None) -> bool:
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
            strength > 0, strength - _PENALTY_PER_KEY * self.exam.regions.depths, -np.inf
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
        together, weight_sum = (
            np.bincount(slicing[children], values[children], 1)
            for values in (strength - _PENALTY_PER_KEY, static.own.total)
        )
        together = together * (weight_sum <= _MOST_IN_CHILDREN * static.own.total[index])
        if together.max() <= strength[index]:
            return index
        children = children[slicing[children] == together.argmax()]
        return int(children[strength[children].argmax()])
