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
from polars_binmetrics._residuals.regions import Region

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
    passed: list[Region]
    """The regions of faults that lasted for a time, and are over."""
    is_complete: bool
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
    return result._replace(findings=[inverted, *findings], is_reversed=True)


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
        least = self.residuals.least_harm
        found = [c for c in (*data, *candidates) if c.harm >= least(c.region) * self.loss]
        passed = [c.region for c in found if exam.place(c.region).has_passed]
        lasting = [c for c in found if c.region not in passed]
        findings = [Finding(exam, c, min(c.harm / self.loss, 1.0)) for c in lasting]
        return SearchResult(findings, self.scores, passed, is_complete=True)

    @cached_property
    def _defect_losses(self) -> list[tuple[float, float]]:
        return list(map(self._defect_loss, self.scores.defects))

    def _defect_loss(self, defect: Defect) -> tuple[float, float]:
        """Return the loss of some defective scores, and what it would be at the others' skill.

        A score that is missing or on no known scale is worth the base rate.
        """
        exam, (loss, *weights) = self.scores.exam, self.residuals.totals
        entropy = harm.entropy(*weights)
        share_left = min(loss / entropy, 1.0) if entropy else 0.0
        if defect.candidate.metric == STUCK and exam.is_probability:
            response = self.scores.response(is_whole=True)
            rows = exam.coded.rows_of(replace(response, kept=response.kept & defect.flag))
            own, *weights = total_loss(rows.rows, ResidualModel(), defect.candidate.region)
            return float(own), harm.entropy(*weights) * share_left
        own = defect.weight * (entropy / sum(weights) if entropy else np.log(2))
        return float(own), float(own * share_left)
