"""A study's diagnosis."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

import numpy as np
import polars as pl

from polars_binmetrics._diagnosis.examination import AUC, Examination, Lead
from polars_binmetrics._diagnosis.findings import Diagnosis, Fault
from polars_binmetrics._diagnosis.measuring import measured
from polars_binmetrics._diagnosis.overall import CHANCE, INVERTED, lack_of_skill, miscalibration
from polars_binmetrics._diagnosis.reach import Reach
from polars_binmetrics._diagnosis.regions import Region, Regions
from polars_binmetrics._diagnosis.regressions import with_regressions
from polars_binmetrics._diagnosis.search import SearchResult, searched
from polars_binmetrics._diagnosis.sentences import summary, with_symptom
from polars_binmetrics._errors import InputNote, TooManySlices
from polars_binmetrics._inference.method import Purpose
from polars_binmetrics._source import naming_read_failures, readable
from polars_binmetrics._study.engine import Job
from polars_binmetrics._study.periods import Periods
from polars_binmetrics._study.questions import Measure, Results
from polars_binmetrics._study.study import MAX_SLICES_TESTED, Study

# Whatever spoils a ranking spoils the probabilities too, by up to about this many times as much.
_MOST_HARM_OF_A_SYMPTOM = 4
_FIGURES = {"kind": pl.String, "value": pl.Float64, "reference_value": pl.Float64}
_FIGURES |= {"p_adjusted": pl.Float64, "summary": pl.String}


@dataclass(frozen=True)
class _SliceSizeQuestion:
    measure: Measure
    purpose: Purpose = "gap"

    @property
    def jobs(self) -> list[Job]:
        return [Job(self.measure.rows, [self.measure.method.sizes.plan])]

    def answer(self, results: Results) -> pl.DataFrame:
        return results.described(self.measure)


def diagnosed(study: Study, confidence: float, periods: Periods | None = None) -> Diagnosis:
    """Diagnose every model on the study's own slices, the overall one first, on any engine.

    Raises `TooManySlices` if they, or they times the periods, are more than it can test.
    """
    study.sampling.for_inference()
    baseline = None if study.inputs.columns.baseline is None else study.models[-1]
    models = [m for m in study.models if m is not baseline or study.inputs.is_baseline_listed]
    counts = study.ask([_SliceSizeQuestion(study.measures(model, [AUC])[0]) for model in models])
    regions = Regions(study, study.slices, periods)
    _refuse_too_many(regions)
    found: list[tuple[Fault, pl.DataFrame]] = []
    left_out: list[str] = []
    cautions: list[InputNote] = []
    doubts, is_tested = {}, np.zeros(len(regions.slices), np.bool_)
    with naming_read_failures(), np.errstate(all="ignore"):
        for model, sizes in zip(models, counts, strict=True):
            own_baseline = None if model is baseline else baseline
            exam = Examination(regions, model, own_baseline, confidence, len(models))
            search = searched(exam)
            leads, reach = _leads(exam, search), Reach(exam, search, sizes["too_small"][0])
            found += [_fault(exam, lead, sizes["n"][0]) for lead in leads]
            is_tested |= search.is_tested
            left_out += reach.left_out()
            cautions += reach.cautions()
            if not leads and (doubt := reach.doubt()):
                doubts[model.name] = doubt
    found.sort(key=lambda pair: -pair[0].harm)
    schema = study.table(counts[:1]).schema | _FIGURES
    schema |= {} if periods is None else {"period": periods.dtype}
    table = pl.concat([pl.DataFrame(schema=schema), *(row.select(*schema) for _, row in found)])
    tested = int(is_tested[1:].sum())
    faults, untested = [fault for fault, _ in found], len(is_tested) - 1 - tested
    left_out = list(dict.fromkeys(left_out))
    return Diagnosis(table, faults, models, tested, untested, left_out, cautions, doubts)


def _leads(exam: Examination, search: SearchResult) -> Sequence[Lead]:
    """Add the faults of the whole model. Those share their rows, so one stands for the others."""
    leads, unskilled = search.leads, lack_of_skill(exam, search.aside)
    if unskilled is not None:
        leads = [lead for lead in leads if lead.metric == AUC]
    is_inverted = unskilled is not None and unskilled.size > CHANCE - INVERTED
    if exam.baseline is not None and not is_inverted:
        leads = with_regressions(exam, leads)
    ranking = next((lead for lead in leads if lead.region == Region(0)), unskilled)
    leads = [lead for lead in leads if lead.region != Region(0)]
    aside = list(dict.fromkeys([*search.aside, *(lead.region for lead in leads)]))
    errors = None if is_inverted else miscalibration(exam, aside)
    most = inf if unskilled else _MOST_HARM_OF_A_SYMPTOM
    if ranking and errors and errors.region == Region(0) and errors.harm < most * ranking.harm:
        return [*leads, ranking._replace(harm=ranking.harm + errors.harm, symptom=errors)]
    return [*leads, *filter(None, (ranking, errors))]


def _fault(exam: Examination, lead: Lead, observations: float) -> tuple[Fault, pl.DataFrame]:
    regions, (index, start) = exam.regions, lead.region
    row = regions.slices.described[index].hstack(measured(exam, lead))
    row = row.with_columns(kind=pl.lit(lead.kind), p_adjusted=pl.lit(lead.p_adjusted, pl.Float64))
    since = None
    if (periods := regions.periods) is not None:
        period = periods.shown(periods.observed.gather(pl.Series([start], dtype=pl.Int64)))
        row, since = row.with_columns(period), _moment(period, periods.name)
    figures = row.drop("keys", strict=False).row(0, named=True)
    unit = regions.study.sampling.unit
    sentence = summary(
        figures, since, exam.baseline.name if exam.baseline else None, unit, is_overall=not index
    )
    if lead.symptom is not None:
        sentence = with_symptom(sentence, measured(exam, lead.symptom).row(0, named=True))
    aside = map(regions.holds, lead.aside)
    counted = ~pl.any_horizontal(aside) if figures["is_partial"] else pl.lit(True)
    fault = Fault(
        model=exam.model,
        kind=lead.kind,
        slice=index,
        label=figures["slice"],
        period=figures.get("period"),
        holds=regions.holds(lead.region) & counted,
        counted=counted,
        metric=figures["metric"],
        value=figures["value"],
        reference_value=figures["reference_value"],
        observations=figures["n"],
        share=figures["n"] / observations,
        p_adjusted=lead.p_adjusted,
        harm=lead.harm,
        summary=sentence,
    )
    return fault, row.with_columns(summary=pl.lit(sentence))


def _moment(period: pl.Series, name: str) -> str:
    if period.dtype.is_integer():
        return f"{name} {period[0]}"
    if period.dtype == pl.Datetime:
        return str(period.dt.to_string("%F %T%.f")[0]).removesuffix(" 00:00:00")
    return str(readable(period)[0])


def _refuse_too_many(regions: Regions) -> None:
    slices, periods = len(regions.slices), regions.period_count
    if regions.periods is not None and slices * periods > MAX_SLICES_TESTED:
        raise TooManySlices(
            f"{slices:,} slices in {periods:,} periods of {regions.periods.name!r} are over the "
            f"diagnosis' limit of {MAX_SLICES_TESTED:,} in all",
            "choose longer periods, or fewer slices",
            column=regions.periods.name,
        )
