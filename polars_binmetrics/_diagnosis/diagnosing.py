"""Diagnose a study's models, and tabulate their faults."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import partial
from itertools import chain

import numpy as np
import polars as pl

from polars_binmetrics import _options
from polars_binmetrics._diagnosis import sentences
from polars_binmetrics._diagnosis.across_classes import Listed, once_each
from polars_binmetrics._diagnosis.coverage import Coverage
from polars_binmetrics._diagnosis.drifted_inputs import drifted_input
from polars_binmetrics._diagnosis.examination import AUC, Examination
from polars_binmetrics._diagnosis.findings import Diagnosis, Fault
from polars_binmetrics._diagnosis.grouping import is_same_condition
from polars_binmetrics._diagnosis.measuring import measured
from polars_binmetrics._diagnosis.ranking import Scanned
from polars_binmetrics._diagnosis.residual_faults import least_harm
from polars_binmetrics._diagnosis.scores import Scores
from polars_binmetrics._diagnosis.search import Finding, SearchResult, searched
from polars_binmetrics._errors import TooManySlices
from polars_binmetrics._kernel.arrays import Booleans
from polars_binmetrics._residuals.coding import CodedRows
from polars_binmetrics._residuals.columns import Feature
from polars_binmetrics._residuals.places import Place
from polars_binmetrics._residuals.predicates import Bound, Equals, InRange, Predicate
from polars_binmetrics._residuals.regions import OVERALL
from polars_binmetrics._source import naming_read_failures
from polars_binmetrics._study.late_labels import Pending
from polars_binmetrics._study.periods import Periods
from polars_binmetrics._study.questions import SliceSizes
from polars_binmetrics._study.references import the_rest
from polars_binmetrics._study.slicings import Key
from polars_binmetrics._study.study import MAX_SLICES_TESTED, Study

_BINS = 128
_FIGURES = {"kind": pl.String, "value": pl.Float64, "reference_value": pl.Float64}
_FIGURES |= {"p_adjusted": pl.Float64, "summary": pl.String}


def checked_min_harm(min_harm: object) -> float | None:
    return None if min_harm is None else _options.number("min_harm", min_harm, 0, 1, "[]")


def diagnosed(
    whole: Study,
    confidence: float,
    periods: Periods | None = None,
    min_harm: float | None = None,
    min_labelled: float | None = None,
) -> Diagnosis:
    """Diagnose every model on the study's own slices and its features, on any engine.

    Raises `TooManySlices` if the slices, or they times the periods, are more than it can test.
    """
    whole.sampling.for_inference()
    whole = whole.with_tags_searched()
    study, pending = whole, None
    if periods is not None:
        pending = Pending.of(whole, periods.start, min_labelled)
        study = pending.set_aside(whole, periods)
    late = [] if pending is None else pending.notes(periods)
    models, has_baseline = [m for m in study.audited if not m.classes], study.has_baseline
    n_classes = len(study.inputs.classes) or 1
    counts = study.ask([SliceSizes(study.measures(m, [AUC])[0]) for m in models])
    _refuse_too_many(study, periods)
    with naming_read_failures(), np.errstate(all="ignore"):
        coded = CodedRows(study, periods, _BINS)
        scanned, scores = Scanned(coded), []
        # The scores as data, the residuals, and each scan of the AUC are a family of tests.
        scans = (len(scanned.study.slicings) > 1) + coded.space.has_periods + has_baseline
        n_families = len(models) * (2 + scans + int(coded.space.is_feature.any()))
        for model in models:
            other, is_probability = study.baseline_of(model), study.is_probability(model)
            exam = Examination(coded, model, other, 1 - confidence, n_families, is_probability)
            scores.append(Scores.inspect(exam))
        search = partial(searched, scanned=scanned, min_harm=min_harm)
        each = (scores[at : at + n_classes] for at in range(0, len(scores), n_classes))
        by_score, faults = zip(*(once_each(own, search) for own in each), strict=True)
        results, found = list(chain(*by_score)), list(chain(*faults))
        if n_classes > 1:
            found = [own for own in found if _matters(own.finding, min_harm)]
        found.sort(key=lambda own: -round(own.finding.harm, 9))
        places = [own.finding.exam.place(own.finding.candidate.region) for own in found]
        with_nan = _features_with_nan(study, places)
        sizes_of = {model.position: own for model, own in zip(models, counts, strict=True)}
        listed = [
            _fault(own, sizes_of[own.finding.exam.model.position], by_score, with_nan)
            for own in found
        ]
    schema = Place(coded.space, periods, OVERALL).described.schema | counts[0].schema | _FIGURES
    schema |= {} if periods is None else {"period": periods.dtype}
    if study.inputs.columns.searched is not None or min_harm is not None:
        schema |= {"where": pl.String, "harm": pl.Float64}
    table = pl.concat([pl.DataFrame(schema=schema), *(row.select(*schema) for _, row in listed)])
    is_tested = [
        _tested(study, sizes, result) for sizes, result in zip(counts, results, strict=True)
    ]
    reaches = [
        Coverage(result, sizes["too_small"][0], bool(tested.any()))
        for result, sizes, tested in zip(results, counts, is_tested, strict=True)
    ]
    tested = int(np.any(is_tested, axis=0).sum())
    skipped = [note.sentence for note in (*late, *coded.notes)]
    return Diagnosis(
        study=study,
        table=table,
        faults=[fault for fault, _ in listed],
        models=models,
        alpha=1 - confidence,
        family_alpha=(1 - confidence) / n_families,
        features_searched=len({c.key for c in coded.space.columns if isinstance(c, Feature)}),
        slices_tested=tested,
        slices_untested=len(study.slices) - 1 - tested,
        left_out=list(dict.fromkeys([*(s for r in reaches for s in r.left_out()), *skipped])),
        pending=pending,
        cautions=[*late, *coded.notes, *(note for reach in reaches for note in reach.cautions())],
        doubts={
            model.title: doubt
            for model, reach in zip(models, reaches, strict=True)
            if not reach.search.findings and (doubt := reach.doubt())
        },
    )


def _tested(study: Study, sizes: pl.DataFrame, result: SearchResult) -> Booleans:
    """Mark the slices, but the overall one, that had enough rows to be tested or are at fault."""
    classes = sizes.select("n_positive", pl.col("n") - pl.col("n_positive")).to_numpy().T
    has_rest = the_rest(study.slices).rest(classes).min(axis=0) >= max(
        study.settings.min_per_class, 1
    )
    is_tested = ~sizes["too_small"].to_numpy() & has_rest
    is_tested[[found.exam.place(found.candidate.region).slice for found in result.findings]] = True
    return np.asarray(is_tested[1:])


def _fault(
    listed: Listed,
    sizes: pl.DataFrame,
    by_score: Sequence[Sequence[SearchResult]],
    with_nan: Collection[Key],
) -> tuple[Fault, pl.DataFrame]:
    finding, result, swapped_with, other_classes = listed
    exam, candidate, harm = finding
    scored, unscored = sizes["n", "n_missing"].row(0)
    study, place = exam.study, exam.place(candidate.region)
    row = measured(exam, candidate).with_columns(kind=pl.lit(candidate.kind))
    figures = row.with_columns(model=pl.lit(exam.model.title)).row(0, named=True)
    is_read_reversed = study.inputs.columns.reversed_from is not None
    if is_read_reversed != (result.is_reversed and exam is result.scores.exam):
        figures["model"] += ", reversed,"
    baseline = exam.baseline.name if exam.baseline else None
    is_inverted = result.is_reversed and exam is not result.scores.exam
    summary = sentences.summary(
        figures, place, study.sampling.unit, baseline, is_inverted=is_inverted
    )
    if candidate.symptom is not None:
        summary += sentences.symptom(measured(exam, candidate.symptom).row(0, named=True))
    summary += sentences.further(list(map(exam.place, candidate.further)))
    if candidate.kind == "change" and (drifted := drifted_input(exam, candidate.region)):
        summary += sentences.drifted(drifted.name, drifted.stability_index)
    summary += sentences.classes(exam.model.class_name, swapped_with, other_classes)
    if len(by_score) > 1 and all(any(_has_the_like(r, finding) for r in own) for own in by_score):
        summary += sentences.shared(len(by_score))
    if exam.coded.periods is not None:
        row = row.with_columns(exam.coded.periods.shown(pl.Series([place.span[0]], dtype=pl.Int64)))
    is_missing = sentences.counts_left_out(figures)
    observations = figures["n"] + figures["n_missing"] * is_missing
    fault = Fault(
        model=study.models[exam.model.position],
        examined=exam.model,
        response=result.scores.response(),
        kind=candidate.kind,
        place=place,
        period=row["period"][0] if "period" in row.columns else None,
        metric=figures["metric"],
        value=figures["value"],
        reference_value=figures["reference_value"],
        observations=observations,
        share=observations / (scored + unscored * is_missing),
        p_adjusted=candidate.p_adjusted,
        summary=f"{summary}.",
        classes={*filter(None, (exam.model.class_name, swapped_with)), *other_classes},
        where=place.where(with_nan, _binned_ranges(study, place)),
        harm=float(harm),
        is_inverted=is_inverted,
    )
    return fault, place.described.hstack(row).with_columns(
        p_adjusted=pl.lit(fault.p_adjusted, pl.Float64),
        summary=pl.lit(fault.summary),
        where=pl.lit(fault.where, pl.String),
        harm=pl.lit(harm, pl.Float64),
    )


def _matters(finding: Finding, min_harm: float | None) -> bool:
    """Return whether a class's finding does enough harm to the model as a whole."""
    exam, candidate, harm = finding
    is_exempt = candidate.kind == "data" and min_harm is None
    return is_exempt or harm >= least_harm(exam.place(candidate.region), min_harm)


def _has_the_like(result: SearchResult, finding: Finding) -> bool:
    """Return whether a model has a fault of the same kind in about the same region."""
    ours = finding.candidate
    return bool(ours.region) and any(
        theirs.kind == ours.kind
        and len(theirs.region) == len(ours.region)
        and all(map(is_same_condition, theirs.region, ours.region))
        for _, theirs, _ in result.findings
    )


def _features_with_nan(study: Study, places: Sequence[Place]) -> list[Key]:
    keys = {column.key for place in places for column, _ in place.features}
    floats = {key.column: key for key in keys if study.inputs.dtypes[key.column].is_float()}
    if not floats:
        return []
    has_nan = pl.col(floats).is_nan().any()
    found = study.engine.gather(lambda batch: batch.select(has_nan), pl.concat, list(floats))
    return [key for name, key in floats.items() if found[name].any()]


def _binned_ranges(study: Study, place: Place) -> dict[Key, Predicate]:
    """Return each bin of a place as the range of the values that it holds."""

    def range_of(key: Key, test: Predicate) -> Predicate:
        value = pl.col(key.column)
        ends = value.min().append(value.max())
        found = study.engine.gather(
            lambda batch: batch.filter(test.holds(key.value)).select(ends),
            lambda parts: pl.concat(parts).select(ends),
            [key.column],
        ).to_series()
        if found.n_unique() == 1:
            return Equals(found[:1])
        return InRange(Bound(found[:1], is_included=True), Bound(found[1:], is_included=True))

    return {key: range_of(key, test) for key, test in place.predicates if key.bins is not None}


def _refuse_too_many(study: Study, periods: Periods | None) -> None:
    slices = len(study.slices)
    if periods is not None and slices * (count := len(periods.observed)) > MAX_SLICES_TESTED:
        raise TooManySlices(
            f"{slices:,} slices in {count:,} periods of {periods.name!r} are over the "
            f"diagnosis' limit of {MAX_SLICES_TESTED:,} in all",
            "choose longer periods, or fewer slices",
            column=periods.name,
        )
