"""Test whether a model's scores rank no better than chance, or the wrong way round."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import polars as pl

from polars_binmetrics._diagnosis import harm
from polars_binmetrics._diagnosis.examination import AUC, CHANCE, SOME_SKILL, Candidate
from polars_binmetrics._diagnosis.residual_faults import ResidualSearch
from polars_binmetrics._inference import tails
from polars_binmetrics._inference.critical_values import ONE_SE
from polars_binmetrics._residuals.blocks import RowBlock
from polars_binmetrics._residuals.regions import OVERALL
from polars_binmetrics._study.questions import Values

# For `SOME_SKILL`, the log odds must rise by this over one standard deviation of the scores.
_SOME_RISE = 0.18
# Whether the scores as a whole have skill shows once this many regions are allowed for.
_FIRST_TERMS = 4
# Scores whose classes lie this many standard deviations apart in the sample need no test.
_CLEAR_SEPARATION = 0.5


class LackOfSkill(NamedTuple):
    candidate: Candidate
    is_inverted: bool


def lack_of_skill(search: ResidualSearch) -> LackOfSkill | None:
    """Test the overall AUC, and confirm it by the slope left once regions have their own."""
    exam, measure = search.exam, search.exam.measure(AUC)
    if not len(sample := search.rows.sample) or _separation(sample) > _CLEAR_SEPARATION:
        return None
    usable = Values(exam.without(measure, search.response.aside), ONE_SE)
    (row,) = exam.study.on(exam.study.slicings[:1]).ask([usable])[0].to_dicts()
    if row["too_small"] or row["value"] is None or row["value"] >= SOME_SKILL:
        return None
    z = np.divide(SOME_SKILL - row["value"], (row["ci_high"] or row["value"]) - row["value"])
    p_adjusted = exam.adjusted(tails.normal_p_value(z).item() / 2)
    if not p_adjusted < exam.alpha or (rise := _rise(search)) > _SOME_RISE:
        return None
    loss, positives, negatives = search.totals
    cost = harm.of_ranking(positives, negatives, CHANCE, max(1 - row["value"], SOME_SKILL))
    cost += max(loss - harm.entropy(positives, negatives), 0.0)
    return LackOfSkill(Candidate(OVERALL, "ranking", AUC, p_adjusted, cost), rise < -_SOME_RISE)


def _separation(sample: RowBlock) -> float:
    """Return the distance between the classes' mean ranks, in standard deviations of the ranks."""
    ranks = pl.Series(sample.x).rank().to_numpy()
    upper, lower = (ranks @ sample.sums[name] / sample.sums[name].sum() for name in ("tp", "fp"))
    return float((upper - lower) / ranks.std())


def _rise(search: ResidualSearch) -> float:
    """Return what one standard deviation of the scores adds to the true log odds."""
    if search.exam.n_scores < 2:
        return 0.0
    model, sample = search.selection.select(most_terms=_FIRST_TERMS), search.rows.sample
    overall = model.without(*(term for term in model.terms if term.region))
    moments = np.cov(sample.x, overall.log_odds(sample), aweights=sample.weight, ddof=0)
    return float(moments[0, 1] / np.sqrt(moments[0, 0]))
