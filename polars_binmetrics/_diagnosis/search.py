"""Find one model's faults: in its scores as data, in its residuals, and in its ranking."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from polars_binmetrics._diagnosis import harm
from polars_binmetrics._diagnosis.defects import Defect
from polars_binmetrics._diagnosis.examination import STUCK, Candidate, Examination
from polars_binmetrics._diagnosis.explanation import total_loss
from polars_binmetrics._diagnosis.ranking import Scanned, lasting_drops, weak_slices
from polars_binmetrics._diagnosis.regressions import regressions
from polars_binmetrics._diagnosis.residual_faults import ResidualSearch
from polars_binmetrics._diagnosis.scores import Scores
from polars_binmetrics._diagnosis.skill import lack_of_skill
from polars_binmetrics._residuals.model import ResidualModel

# Whatever spoils a ranking spoils the probabilities too, by up to about this many times as much.
_MOST_HARM_OF_A_SYMPTOM = 4


class Finding(NamedTuple):
    exam: Examination
    """Its model has the scores that the figures are of."""
    candidate: Candidate
    harm: float
    """The share of the model's log loss."""


class SearchResult(NamedTuple):
    findings: list[Finding]
    scores: Scores
    passed: list[Finding]
    """The faults that lasted for a time, and are over."""
    is_complete: bool
    loss: float
    """The log loss that the harms are shares of."""
    is_reversed: bool = False
    """Whether the scores rank the wrong way round. `scores` are then the reversed ones."""


def searched(scores: Scores, scanned: Scanned, min_harm: float | None) -> SearchResult:
    """Find the faults whose harm is at least `min_harm`, or the default for their regions."""
    search = _Search(scores, scanned, min_harm)
    if (unskilled := lack_of_skill(search.residuals)) is None:
        return search.all_faults()
    candidate, is_inverted = unskilled
    if not is_inverted:
        is_new = scores.exam.baseline and regressions(scores.exam, scanned, scores.aside)
        return search.result([candidate._replace(kind="regression") if is_new else candidate])
    other = _Search(scores.reversed(), scanned, min_harm)
    result, cost = other.all_faults(), max(candidate.harm, search.loss - other.loss)
    loss = other.loss + cost
    findings = [found._replace(harm=found.harm * other.loss / loss) for found in result.findings]
    inverted = Finding(scores.exam, candidate, cost / loss)
    return result._replace(findings=[inverted, *findings], loss=loss, is_reversed=True)


@dataclass(frozen=True, eq=False)
class _Search:
    scores: Scores
    scanned: Scanned
    min_harm: float | None

    @cached_property
    def residuals(self) -> ResidualSearch:
        return ResidualSearch(self.scores.exam, self.scores.response(), self.min_harm)

    @cached_property
    def loss(self) -> float:
        """Return the model's whole log loss, with that of its defective scores."""
        return float(self.residuals.totals[0]) + sum(loss for loss, _ in self._defect_losses)

    def all_faults(self) -> SearchResult:
        """Search the residuals, then scan the ranking of the rows that no fault accounts for."""
        exam, (found, is_complete) = self.scores.exam, self.residuals.candidates()
        for scan in (lasting_drops, *[regressions] * bool(exam.baseline), weak_slices):
            aside = [*self.scores.aside, *(candidate.region for candidate in found)]
            found = self.residuals.joined(found, list(scan(exam, self.scanned, aside)))
        overall = [candidate for candidate in found if not candidate.region]
        if len(overall) == 2 and overall[0].harm < _MOST_HARM_OF_A_SYMPTOM * overall[1].harm:
            errors, worse = overall
            merged = worse._replace(harm=max(errors.harm, worse.harm), symptom=errors)
            found = [merged, *(candidate for candidate in found if candidate.region)]
        return self.result(found)._replace(is_complete=is_complete)

    def result(self, candidates: Sequence[Candidate]) -> SearchResult:
        exam, pairs = self.scores.exam, zip(self.scores.defects, self._defect_losses, strict=True)
        data = [d.candidate._replace(harm=max(loss - due, 0.0)) for d, (loss, due) in pairs]
        # A weak model loses little with its scores, so by default their share of the rows will do.
        whole = self.residuals.totals[1:].sum()
        floors = [
            d.weight / (whole + d.weight) * (self.min_harm is None) for d in self.scores.defects
        ]
        floors += [0.0] * len(candidates)
        found = [
            Finding(exam, c, min(np.nan_to_num(c.harm / self.loss), 1.0))
            for c in (*data, *candidates)
        ]
        found = [
            finding
            for finding, floor in zip(found, floors, strict=True)
            if max(finding.harm, floor) >= self.residuals.least_harm(finding.candidate.region)
        ]
        passed = [f for f in found if exam.place(f.candidate.region).has_passed]
        lasting = [f for f in found if not exam.place(f.candidate.region).has_passed]
        return SearchResult(lasting, self.scores, passed, is_complete=True, loss=self.loss)

    @cached_property
    def _defect_losses(self) -> list[tuple[float, float]]:
        return list(map(self._defect_loss, self.scores.defects))

    def _defect_loss(self, defect: Defect) -> tuple[float, float]:
        """Return the loss of some defective scores, and what it would be at the others' skill.

        A score that is missing or on no known scale is worth the base rate.
        """
        exam, (loss, *weights) = self.scores.exam, self.residuals.mapped_totals
        entropy = harm.entropy(*weights)
        share_left = min(loss / entropy, 1.0) if entropy else 0.0
        if defect.candidate.metric == STUCK and exam.is_probability:
            response = self.scores.response(is_whole=True)
            rows = exam.coded.rows_of(replace(response, kept=response.kept & defect.flag))
            own, *labelled = total_loss(rows.rows, ResidualModel(), defect.candidate.region)
            if sum(labelled):
                return float(own), harm.entropy(*labelled) * share_left
        own = defect.weight * (entropy / sum(weights) if entropy else np.log(2))
        return float(own), float(own * share_left)
