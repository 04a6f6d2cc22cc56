"""Prune redundant slices by sequential covering, also called separate-and-conquer.

A redundant slice looks bad only because it shares rows with a stronger finding.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np
import polars as pl

from polars_binmetrics._inference.contrasts import ReferenceGroups
from polars_binmetrics._inference.multiplicity import bonferroni
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._reductions.samples import column_of
from polars_binmetrics._study.questions import Gaps, Measure
from polars_binmetrics._study.slices import Slices, numbered
from polars_binmetrics._study.study import Study
from polars_binmetrics._study.verdicts import DecisionRule

_FINDINGS = ("worse", "different")


def strongest_first(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.sort("p_value", -pl.col("z").abs(), maintain_order=True)


def distinct_findings(
    study: Study, measure: Measure, gaps: pl.DataFrame, rule: DecisionRule, top: int
) -> list[int]:
    """Return the indices of up to `top` slices that are not redundant, by sequential covering.

    Accept the strongest finding, remove its rows, test the other candidates again, and repeat.
    `gaps` is the answer to `Gaps` with its verdicts, and has a row for each slice.
    """
    # A retest is adjusted by the same factor as the slice's first test.
    n_tests = (gaps["p_adjusted"] / gaps["p_value"]).fill_nan(None)
    n_tests = n_tests.fill_null(gaps["p_value"].count() if rule.adjust else 1)
    retest = _Retest(study, measure, rule, n_tests.to_numpy())
    candidates = gaps.with_row_index().filter(pl.col("verdict").is_in(_FINDINGS))
    pending: list[int] = strongest_first(candidates)["index"].to_list()
    accepted: list[int] = []
    while pending and len(accepted) < top:
        newest = pending.pop(0)
        # A parent that only this child made look bad gives way to it.
        accepted = [
            found
            for found in accepted
            if not (retest.contains(found, newest) or retest.is_cut_finer(found, newest))
            or retest.against_the_rest([found], [newest])
        ]
        accepted.append(newest)
        pending = retest.still_significant(pending, accepted) if len(accepted) < top else []
    return accepted


@dataclass(frozen=True, eq=False)
class _Retest:
    """This repeats slices' two-sample tests without the rows of other slices.

    `n_tests` is the factor by which each slice's first p-value was adjusted, of shape (n_slices,).
    """

    study: Study
    measure: Measure
    rule: DecisionRule
    n_tests: Floats

    def contains(self, outer: int, inner: int) -> bool:
        conditions = self.study.slices.conditions
        return conditions(outer).items() <= conditions(inner).items()

    def is_cut_finer(self, outer: int, inner: int) -> bool:
        """Return whether the two differ only in features that `inner` has in their finer bins."""
        coarse, fine = map(self.study.slices.conditions, (outer, inner))
        differing = [key for key, code in fine.items() if coarse.get(key) != code]
        return {key.name for key in coarse} == {key.name for key in fine} and all(
            key.filler is not None and key not in coarse for key in differing
        )

    def still_significant(self, pending: Sequence[int], accepted: Sequence[int]) -> list[int]:
        """Return the pending slices that the accepted ones do not make redundant.

        A slice inside an accepted one is tested against its parents, and any other against the
        rest. One that only has finer bins than an accepted slice is also tested within that slice.
        """
        ancestors = {i: [found for found in accepted if self.contains(found, i)] for i in pending}
        significant = set()
        for outer, group in groupby(
            sorted(pending, key=ancestors.__getitem__), ancestors.__getitem__
        ):
            removed = [found for found in accepted if found not in outer]
            test = partial(self._against_parents, outer) if outer else self.against_the_rest
            significant.update(test(list(group), removed))
        for found in accepted:
            if finer := [
                i for i in pending if i not in significant and self.is_cut_finer(found, i)
            ]:
                removed = [other for other in accepted if not self.contains(other, found)]
                significant.update(self.against_the_rest(finer, removed, within=found))
        return [index for index in pending if index in significant]

    def against_the_rest(
        self, indices: Sequence[int], removed: Sequence[int], within: int | None = None
    ) -> list[int]:
        """Return the slices that remain findings without the rows of the slices `removed`.

        Given `within`, the rows outside that slice are left out too.
        """
        measure = self._without(removed)
        if within is not None:
            measure = measure.where(self.study.slices.holds(within))
        (verdicts,) = self._verdicts(indices, [Gaps(measure, self.rule.confidence)])
        return [i for i, verdict in zip(indices, verdicts, strict=True) if verdict in _FINDINGS]

    def _against_parents(
        self, ancestors: Sequence[int], indices: Sequence[int], removed: Sequence[int]
    ) -> list[int]:
        """Return the slices whose two-sample test against the rest of every parent is a finding.

        A parent is the slice with one key left free. One parent would not do, since its bad part
        may be all of another fault. A parent outside the ancestors is passed over if it has too few
        other rows.
        """
        conditions, measure = self.study.slices.conditions, self._without(removed)
        questions = [
            Gaps(measure, self.rule.confidence, partial(_rest_of_parent, free_key=position))
            for position in range(max(len(conditions(index)) for index in indices))
        ]
        return [
            index
            for index, *verdicts in zip(indices, *self._verdicts(indices, questions), strict=True)
            if all(
                verdict in _FINDINGS
                or (verdict == "too small" and all(key in conditions(a) for a in ancestors))
                for key, verdict in zip(conditions(index), verdicts, strict=False)
            )
        ]

    def _without(self, removed: Sequence[int]) -> Measure:
        is_removed = pl.any_horizontal(False, *map(self.study.slices.holds, removed))
        return self.measure.where(~is_removed)

    def _verdicts(self, indices: Sequence[int], questions: Sequence[Gaps]) -> list[pl.Series]:
        """Run the two-sample tests again, with Bonferroni's correction by `n_tests`."""
        slices = self.study.slices
        slicings, position = np.unique(slices.slicing_of[list(indices)], return_inverse=True)
        study = self.study.on([self.study.slicings[slicing] for slicing in slicings])
        answers = study.ask(questions)
        rows = (
            np.array(indices) - slices.offsets[slicings[position]] + study.slices.offsets[position]
        )

        def verdicts(tested: pl.DataFrame) -> pl.Series:
            p_adjusted = bonferroni(tested["p_value"].to_numpy(), self.n_tests[list(indices)])
            verdict = self.rule.verdict(self.measure.request.entry, pl.lit(column_of(p_adjusted)))
            return tested.with_columns(verdict=verdict)["verdict"]

        return [verdicts(answer[rows]) for answer in answers]


def _rest_of_parent(slices: Slices, free_key: int) -> ReferenceGroups:
    """Compare each slice with those that differ from it only in the key at position `free_key`.

    In a slicing with fewer keys, the last one is free.
    """
    families = []
    for index, codes in enumerate(slices.codes):
        held = list(slices.keys_of(index).values())
        del held[min(free_key, len(held) - 1)]
        families.append(slices.offsets[index] + numbered(held, len(codes))[0].astype(np.int64))
    return ReferenceGroups.the_rest(np.concatenate(families))
