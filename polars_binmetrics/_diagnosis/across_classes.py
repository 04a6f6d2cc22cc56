"""List a multiclass model's fault once. Probabilities sum to 1, so it shows in several classes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_binmetrics._binning.sample import MULTIPLICITY
from polars_binmetrics._diagnosis.examination import KIND_Z, MOST_SEARCHES
from polars_binmetrics._diagnosis.scores import Scores
from polars_binmetrics._diagnosis.search import Finding, SearchResult
from polars_binmetrics._study.inputs import Model

# Two regions are one if they share this much of their rows together.
_LEAST_JACCARD = 0.5
_LEAST_PROBABILITY = 1e-6


class Listed(NamedTuple):
    """A fault that gets a row. Its harm is a share of the log loss of all the model's classes."""

    finding: Finding
    result: SearchResult
    swapped_with: str | None = None
    other_classes: Sequence[str] = ()
    """These show the same fault."""


def once_each(
    classes: Sequence[Scores], search: Callable[[Scores], SearchResult]
) -> tuple[list[SearchResult], list[Listed]]:
    """Search each class of one score, and return the results and the distinct faults.

    Where two columns are swapped, their classes are searched again without those rows.
    """
    classes, results = list(classes), list(map(search, classes))
    if len(results) == 1:
        return results, [Listed(finding, results[0]) for finding in results[0].findings]
    models, loss = [own.exam.model for own in classes], sum(result.loss for result in results)
    swaps: list[Listed] = []
    while len(swaps) < MOST_SEARCHES and (swap := _clearest_swap(results, models)):
        finding, *pair = swap
        region, before = finding.candidate.region, [results[index] for index in pair]
        for index in pair:
            own = classes[index] = replace(
                classes[index], swapped=[*classes[index].swapped, region]
            )
            results[index] = search(own) if region else results[index]._replace(findings=[])
        cost = _cost(before) - _cost([results[index] for index in pair])
        finding = finding._replace(harm=max(cost, finding.harm * before[0].loss) / loss)
        swaps.append(Listed(finding, before[0], models[pair[1]].class_name))
    return results, _merged(results, loss, swaps)


def _cost(results: Sequence[SearchResult]) -> float:
    return sum(finding.harm * result.loss for result in results for finding in result.findings)


def _clearest_swap(
    results: Sequence[SearchResult], models: Sequence[Model]
) -> tuple[Finding, int, int] | None:
    """Return the finding on whose rows exchanging two columns gains most, and their positions.

    The rows of each of the two classes must get clearly more likely from the other's column.
    """
    best, most = None, 0.0
    logs = [
        m.rows.probability.clip(_LEAST_PROBABILITY).log().alias(str(m.position)) for m in models
    ]
    for own, result in enumerate(results):
        for finding in (f for f in result.findings if f.candidate.kind != "data"):
            exam = finding.exam
            rows = exam.coded.sample.filter(exam.place(finding.candidate.region).holds)
            table = rows.select("label", MULTIPLICITY, *logs).drop_nulls().to_numpy()
            label, weight, log = table[:, 0].astype(np.intp), table[:, 1], table[:, 2:]
            is_own = label == own
            # What the own class's rows gain from each column, then each class's from the own one.
            ours = (log[is_own] - log[is_own, own, None]) * weight[is_own, None]
            theirs = (log[:, own] - log[np.arange(len(label)), label]) * weight
            gains = np.array([ours.sum(axis=0), np.bincount(label, theirs, len(models))])
            squares = np.array([(ours**2).sum(axis=0), np.bincount(label, theirs**2, len(models))])
            gain = np.where((gains > KIND_Z * np.sqrt(squares)).all(axis=0), gains.sum(axis=0), 0.0)
            if gain.max() > most:
                best, most = (finding, own, int(gain.argmax())), gain.max()
    return best


def _merged(results: Sequence[SearchResult], loss: float, swaps: Sequence[Listed]) -> list[Listed]:
    """Merge the findings of different classes that lie on mostly the same rows."""
    found = [
        Listed(finding._replace(harm=finding.harm * result.loss / loss), result)
        for result in results
        for finding in result.findings
    ]
    listed: list[Listed] = []
    for new in sorted(found, key=lambda own: -own.finding.harm):
        at = next((i for i, old in enumerate(listed) if _is_one(old.finding, new.finding)), None)
        if at is None:
            listed.append(new)
            continue
        lead, name = listed[at].finding, str(new.finding.exam.model.class_name)
        listed[at] = listed[at]._replace(
            finding=lead._replace(harm=lead.harm + new.finding.harm),
            other_classes=list(dict.fromkeys([*listed[at].other_classes, name])),
        )
    return [*swaps, *listed]


def _is_one(lead: Finding, finding: Finding) -> bool:
    exam, regions = finding.exam, (lead.candidate.region, finding.candidate.region)
    if lead.exam.model.position == exam.model.position:
        return False
    if regions[0] == regions[1]:
        return True
    first, second = (exam.place(region).holds for region in regions)
    both, either = exam.coded.sample.select(
        both=pl.col(MULTIPLICITY).filter(first & second).sum(),
        either=pl.col(MULTIPLICITY).filter(first | second).sum(),
    ).row(0)
    return bool(both > _LEAST_JACCARD * either)
