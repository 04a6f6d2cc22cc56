"""The questions that a report asks of its study, and their answers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import comb
from typing import Any

import polars as pl

from polars_binmetrics import _wording as wording
from polars_binmetrics._audits.impact_ratios.ratios import Favorable
from polars_binmetrics._errors import InvalidInput
from polars_binmetrics._inference.method import Purpose
from polars_binmetrics._inference.multiplicity import adjusted
from polars_binmetrics._metrics.catalog import ENTRIES
from polars_binmetrics._metrics.request import MetricLike
from polars_binmetrics._reductions.counts import cell_terms, read_counts
from polars_binmetrics._report import vega
from polars_binmetrics._report.answering import can_answer
from polars_binmetrics._report.names import slice_names
from polars_binmetrics._report.outlook import Outlook
from polars_binmetrics._rows.thresholds import Threshold
from polars_binmetrics._study.inputs import Model
from polars_binmetrics._study.late_labels import Pending
from polars_binmetrics._study.periods import Periods
from polars_binmetrics._study.questions import FromSums, Gaps, Measure, Question, Values
from polars_binmetrics._study.study import Study
from polars_binmetrics._study.verdicts import DecisionRule

# The others, such as precision and log loss, differ between slices with their base rates alone.
GAP_METRICS = ("roc_auc", "recall", "fpr")
BASELINE = "baseline"
"""The check of a model's AUC against the baseline's. The other checks are `GAP_METRICS`."""
LEAST_GAPS = {metric: ENTRIES[metric].min_difference for metric in GAP_METRICS} | {BASELINE: 0.0}
"""The size that a gap of each check needs. Between models, as in `compare`, any size counts."""
IS_OVERALL = pl.col("position") == 0
_NO_REFERENCE = "no reference was given"
_TESTS = pl.Schema(
    {"position": pl.UInt32(), "n": pl.Float64(), "n_missing": pl.Float64()}
    | dict.fromkeys(("model", "check", "verdict"), pl.String())
    | dict.fromkeys(("value", "reference_value", "difference"), pl.Float64())
    | dict.fromkeys(("ci_low", "ci_high", "p_adjusted"), pl.Float64())
)


@dataclass(frozen=True, eq=False)
class ReportEvidence:
    """The page's answers. In its tables a slice is its `position` among the study's."""

    study: Study
    """Its models leave out the rows of pending periods."""
    confidence: float
    periods: Periods | None
    pending: Pending | None
    """The periods whose labels are still arriving, if there are any."""
    outlook: Outlook | None
    favorable: Favorable
    names: pl.Series
    """The name of each slice."""
    baseline: Model | None
    leader: Model | None
    """It has the highest AUC on the rows that all scored: alone, one may have had easy rows."""
    leads_on: str
    """What limits that claim, as the end of a sentence."""
    values: pl.DataFrame
    """`evaluate`'s rows."""
    tests: pl.DataFrame
    """A row for each slice, model and check. Overall, only those against the baseline."""
    against_leader: pl.DataFrame
    """Each other model's AUC against the highest."""
    thresholds: Mapping[str, Threshold]
    """The threshold of each model that has one."""
    counts: Mapping[str, pl.DataFrame]
    """Each slice's confusion matrix at those thresholds."""
    one_sided: Mapping[str, str]
    """The models whose thresholds select "nobody" or "everybody"."""
    left_out: Sequence[str]
    """A sentence for each metric or interval that cannot be computed out of core."""

    @property
    def models(self) -> list[str]:
        return [model.name for model in self.study.models]

    @property
    def slice_tests(self) -> pl.DataFrame:
        return self.tests.filter(~IS_OVERALL)

    @property
    def unit(self) -> str:
        return self.study.sampling.unit

    @property
    def independent_unit(self) -> str:
        """Return the word for what `too_small` counts."""
        return "cluster" if self.study.sampling.is_clustered else self.unit

    def overall(self, model: str, metric: str = "roc_auc") -> dict[str, Any]:
        return self.values.filter(IS_OVERALL, model=model, metric=metric).row(0, named=True)


class Inquiry:
    """A report's questions. With `bootstrap`, named metrics get an interval even if resampled.

    `reference` is `(start, end)` as in `monitor`. If it is a frame or path, `stacked` must be the
    study that holds its rows too.
    """

    def __init__(
        self,
        study: Study,
        confidence: float,
        *,
        bootstrap: bool,
        periods: Periods | None = None,
        favorable: Favorable = "high",
        reference: Any = None,
        stacked: Study | None = None,
        min_labelled: float | None = None,
    ) -> None:
        self.outlook: Outlook | None = None
        if reference is not None:
            self.outlook = Outlook.of(stacked or study, reference, confidence, min_labelled)
        self._pending: Pending | None = None
        if periods is not None:
            pending = Pending.of(study, periods.start, min_labelled)
            self._pending = None if pending.starts.is_empty() else pending
            study = pending.set_aside(study, periods)
        self._study, self._confidence, self._bootstrap = study, confidence, bootstrap
        self._periods, self._favorable = periods, favorable
        self._baseline = None if study.inputs.columns.baseline is None else study.models[-1]
        _refuse_baseline_as_model(study)
        vega.bundle()
        self._left_out: list[str] = []
        self._values = [q for model in study.models for q in self._values_of(model)]
        core = [measure for model in study.models for measure in self._core(model)]
        self._thresholds = {m.model: m.request.threshold for m in core if m.request.threshold}
        self._counts = {m.model: confusion_counts(m) for m in core if m.request.threshold}
        self._gaps = [Gaps(m, confidence) for m in core if study.inputs.slicings]
        self._against_baseline = self._against(self._baseline) if self._baseline else []

    @property
    def questions(self) -> list[Question]:
        """Return all questions but those that depend on who leads, or on the diagnosis."""
        return [*self._values, *self._counts.values(), *self._gaps, *self._against_baseline]

    @property
    def estimates(self) -> pl.DataFrame | str:
        """Return `estimate`'s table, or why there is none. It is computed once."""
        return _NO_REFERENCE if self.outlook is None else self.outlook.estimates

    @property
    def drift(self) -> pl.DataFrame | str:
        """Return `drift`'s table, or why there is none. It is computed once."""
        return _NO_REFERENCE if self.outlook is None else self.outlook.drift

    def evidence(self) -> ReportEvidence:
        study = self._study
        study.ask(self.questions)
        values = _table(study, self._values)
        counts = dict(zip(self._counts, study.ask([*self._counts.values()]), strict=True))
        one_sided = {model: side for model, found in counts.items() if (side := _one_side(found))}
        overall = study.on(study.slicings[:1])
        leader, leads_on = _leader(overall, values)
        return ReportEvidence(
            study=study,
            confidence=self._confidence,
            periods=self._periods,
            pending=self._pending,
            outlook=self.outlook,
            favorable=self._favorable,
            names=slice_names(study.slices.described, study.slicings),
            baseline=self._baseline,
            leader=leader,
            leads_on=leads_on,
            values=values,
            tests=self._tests(one_sided),
            against_leader=self._against_leader(overall, leader),
            thresholds=self._thresholds,
            counts=counts,
            one_sided=one_sided,
            left_out=list(dict.fromkeys(self._left_out)),
        )

    def _core(self, model: Model) -> list[Measure]:
        names = [name for name in self._study.default_metrics(model) if name in GAP_METRICS]
        return self._study.measures(model, names)

    def _values_of(self, model: Model) -> list[Values]:
        """Return the questions for a model's metrics, those with an interval first."""
        study, core = self._study, self._core(model)
        names = [measure.request.name for measure in core]
        wanted = study.settings.named or study.default_metrics(model)
        further = [_named_apart(metric) for metric in wanted if metric not in names]
        measures = [*core, *(study.measures(model, further) if further else ())]
        measures = [measure for measure in measures if self._is_possible(measure, "value")]
        resample = self._bootstrap and study.settings.named
        bounded = [
            measure
            for measure in measures
            if (resample or not measure.method.resamples("interval"))
            and self._is_possible(measure, "interval")
        ]
        bare = [Values(measure) for measure in measures if measure not in bounded]
        return [Values(measure, self._confidence) for measure in bounded] + bare

    def _is_possible(self, measure: Measure, purpose: Purpose) -> bool:
        """Return whether the engine can answer. If not, note that for the page."""
        if can_answer(self._study, measure, purpose):
            return True
        name = measure.request.name
        subject = wording.metric_name(name)
        if purpose == "interval":
            subject = f"The interval of {wording.metric_in_sentence(name)}"
        self._left_out.append(
            f"{subject} was left out: it needs {measure.method.rows_needed_for}, "
            "which cannot run in pieces."
        )
        return False

    def _against(self, baseline: Model) -> list[Question]:
        return [
            question
            for model in self._study.models
            if model is not baseline
            for question in self._study.comparisons(model, baseline, self._confidence, ["roc_auc"])
        ]

    def _tests(self, one_sided: Mapping[str, str]) -> pl.DataFrame:
        study, parts = self._study, []
        # With nobody or everybody selected, every slice has the same rates by construction.
        gaps = [
            gap
            for gap in self._gaps
            if not (gap.measure.request.threshold and gap.measure.model in one_sided)
        ]
        if gaps:
            parts.append(_table(study, gaps).filter(~IS_OVERALL).with_columns(check="metric"))
        if self._against_baseline:
            parts.append(_between_models(_table(study, self._against_baseline)))
        family = adjusted(pl.col("p_value"), "holm").over(IS_OVERALL)
        return _with_verdicts(parts, self._confidence, family)

    def _against_leader(self, overall: Study, leader: Model | None) -> pl.DataFrame:
        others = [] if leader is None else self._against(leader)
        # The data chose the leader, so any pair of models could have been the one tested.
        return compared(overall, others, self._confidence, comb(len(overall.models), 2))


def _leader(overall: Study, values: pl.DataFrame) -> tuple[Model | None, str]:
    """Choose the model of highest AUC. Too few rows, its own or shared, must not decide."""
    aucs = values.filter(IS_OVERALL, metric="roc_auc")
    aucs = aucs.filter(~pl.col("too_small") | pl.col("too_small").all())
    models = [model for model in overall.models if model.name in aucs["model"]]
    is_everyone = len(models) == len(overall.models)
    limits = "" if is_everyone else " of the models with enough rows"
    if len(models) > 1 and aucs["n_missing"].sum():
        shared = pl.all_horizontal(model.rows.source.expr.is_not_null() for model in models)
        measures = [overall.measures(model, ["roc_auc"])[0] for model in models]
        on_shared = _table(overall, [Values(measure.where(shared)) for measure in measures])
        if not on_shared["too_small"].any():
            aucs = on_shared
            limits += f" on the rows that {'every model' if is_everyone else 'they all'} scored"
    best = aucs["value"].arg_max()
    return None if best is None else models[best], limits


def compared(
    overall: Study, comparisons: Sequence[Question], confidence: float, family_size: int
) -> pl.DataFrame:
    """Give each comparison a verdict, with Holm's (1979) correction for `family_size` tests."""
    padded = pl.col("p_value").extend_constant(1.0, family_size - len(comparisons))
    parts = [_between_models(_table(overall, comparisons))] if comparisons else []
    return _with_verdicts(parts, confidence, adjusted(padded, "holm").head(pl.len()))


def _refuse_baseline_as_model(study: Study) -> None:
    *others, last = study.models
    if study.inputs.columns.baseline is not None and last.name in (m.name for m in others):
        scores = list(study.inputs.sources.values())
        if scores[0].meta.eq(scores[last.position]):
            raise InvalidInput(f"the baseline {last.name!r} is the only model", "add another score")
        raise InvalidInput(f"the baseline and a score are both called {last.name!r}", "alias one")


def confusion_counts(measure: Measure) -> FromSums:
    assert measure.request.threshold is not None
    terms = cell_terms(measure.request.threshold)
    return FromSums(measure, [measure.request.plan], lambda s: read_counts(s, terms)._asdict())


def _one_side(counts: pl.DataFrame) -> str | None:
    tp, fp, fn, tn = counts.row(0)
    if (tp + fp > 0) == (fn + tn > 0):
        return None
    return "everybody" if tp + fp else "nobody"


def _table(study: Study, questions: Sequence[Question]) -> pl.DataFrame:
    answers = [answer.with_row_index("position") for answer in study.ask(questions)]
    return pl.concat(answers, how="diagonal").sort("position", maintain_order=True)


def _between_models(compared: pl.DataFrame) -> pl.DataFrame:
    return compared.rename({"baseline_value": "reference_value"}).with_columns(
        check=pl.lit(BASELINE)
    )


def _named_apart(metric: MetricLike) -> MetricLike:
    """Rename a metric with options of its own, lest it pass for one that gaps are tested on."""
    if isinstance(metric, str) or metric._output not in GAP_METRICS:
        return metric
    options = ", ".join(f"{name}={value}" for name, value in metric._options.items())
    return replace(metric, _output=f"{metric._output} ({options or metric._entry.name})")


def _with_verdicts(
    parts: Sequence[pl.DataFrame], confidence: float, p_adjusted: pl.Expr
) -> pl.DataFrame:
    """Add verdicts, adjusted across all models and metrics; an audit adjusts within each."""
    if not parts:
        return pl.DataFrame(schema=_TESTS)
    check = pl.col("check")
    entries = {**ENTRIES, BASELINE: ENTRIES["roc_auc"]}
    verdict = pl.coalesce(
        pl.when(check == name).then(
            DecisionRule(confidence, "holm", least).verdict(entries[name], pl.col("p_adjusted"))
        )
        for name, least in LEAST_GAPS.items()
    )
    is_undefined = pl.col("p_adjusted").is_null() & ~pl.col("either_small")
    return (
        pl.concat(parts, how="diagonal")
        .with_columns(p_value=pl.when(~pl.col("either_small")).then("p_value"))
        .with_columns(p_adjusted=p_adjusted)
        .with_columns(verdict=pl.when(is_undefined).then(pl.lit("not tested")).otherwise(verdict))
        .select(_TESTS.names())
    )
