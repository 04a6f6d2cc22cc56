"""Telling a search's findings from their echoes: the other slices that hold the same bad rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np
import polars as pl

from polars_binmetrics._inference.multiplicity import bonferroni
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._reductions.samples import column_of
from polars_binmetrics._study.questions import Gaps, Measure
from polars_binmetrics._study.references import rest_of_parent
from polars_binmetrics._study.study import Study
from polars_binmetrics._study.verdicts import DecisionRule

_FINDINGS = ("worse", "different")


def strongest_first(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.sort("p_value", -pl.col("z").abs(), maintain_order=True)


def distinct_findings(
    study: Study, measure: Measure, judged: pl.DataFrame, rule: DecisionRule, top: int
) -> list[int]:
    """The slices that are findings for a reason of their own, given their judged `Gaps`."""
    # A retest is adjusted by the same factor as the slice's first test.
    n_tests = (judged["p_adjusted"] / judged["p_value"]).fill_nan(None)
    n_tests = n_tests.fill_null(judged["p_value"].count() if rule.adjust else 1)
    retest = _Retest(study, measure, rule, n_tests.to_numpy())
    candidates = judged.with_row_index().filter(pl.col("verdict").is_in(_FINDINGS))
    waiting: list[int] = strongest_first(candidates)["index"].to_list()
    accepted: list[int] = []
    while waiting and len(accepted) < top:
        newest = waiting.pop(0)
        # A parent that only this child made look bad gives way to it.
        accepted = [
            found
            for found in accepted
            if not (retest.contains(found, newest) or retest.is_cut_finer(found, newest))
            or retest.against_the_rest([found], [newest])
        ]
        accepted.append(newest)
        waiting = retest.still_standing(waiting, accepted) if len(accepted) < top else []
    return accepted


@dataclass(frozen=True, eq=False)
class _Retest:
    study: Study
    measure: Measure
    rule: DecisionRule
    n_tests: Floats

    def contains(self, outer: int, inner: int) -> bool:
        conditions = self.study.slices.conditions
        return conditions(outer).items() <= conditions(inner).items()

    def is_cut_finer(self, outer: int, inner: int) -> bool:
        """Whether the two differ only in features that `inner` has in their fine cut."""
        coarse, fine = map(self.study.slices.conditions, (outer, inner))
        differing = [key for key, code in fine.items() if coarse.get(key) != code]
        return {key.name for key in coarse} == {key.name for key in fine} and all(
            key.filler is not None and key not in coarse for key in differing
        )

    def still_standing(self, waiting: Sequence[int], accepted: Sequence[int]) -> list[int]:
        ancestors = {i: [found for found in accepted if self.contains(found, i)] for i in waiting}
        standing = set()
        for outer, group in groupby(
            sorted(waiting, key=ancestors.__getitem__), ancestors.__getitem__
        ):
            aside = [found for found in accepted if found not in outer]
            test = partial(self._against_parents, outer) if outer else self.against_the_rest
            standing.update(test(list(group), aside))
        for found in accepted:
            if finer := [i for i in waiting if i not in standing and self.is_cut_finer(found, i)]:
                aside = [other for other in accepted if not self.contains(other, found)]
                standing.update(self.against_the_rest(finer, aside, within=found))
        return [index for index in waiting if index in standing]

    def against_the_rest(
        self, indices: Sequence[int], aside: Sequence[int], within: int | None = None
    ) -> list[int]:
        """Those that are findings without the rows of the slices `aside`, or outside `within`."""
        measure = self._without(aside)
        if within is not None:
            measure = measure.where(self.study.slices.holds(within))
        (verdicts,) = self._verdicts(indices, [Gaps(measure, self.rule.confidence)])
        return [i for i, verdict in zip(indices, verdicts, strict=True) if verdict in _FINDINGS]

    def _against_parents(
        self, ancestors: Sequence[int], indices: Sequence[int], aside: Sequence[int]
    ) -> list[int]:
        """Those that are worse than the rest of every parent: the slice with one key left free.

        Beating one would not do, since that parent's bad part may be all of another fault. A
        parent outside the ancestors is passed over if it has too few other rows.
        """
        conditions, measure = self.study.slices.conditions, self._without(aside)
        questions = [
            Gaps(measure, self.rule.confidence, partial(rest_of_parent, freed=position))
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

    def _without(self, aside: Sequence[int]) -> Measure:
        is_aside = pl.any_horizontal(False, *map(self.study.slices.holds, aside))
        return self.measure.where(~is_aside)

    def _verdicts(self, indices: Sequence[int], questions: Sequence[Gaps]) -> list[pl.Series]:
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
