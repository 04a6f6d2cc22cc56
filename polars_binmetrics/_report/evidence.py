"""The questions that a report asks of its study, and their answers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import comb
from typing import Any

import polars as pl

from polars_binmetrics._errors import InvalidInput
from polars_binmetrics._metrics.catalog import ENTRIES
from polars_binmetrics._metrics.request import MetricLike
from polars_binmetrics._report import vega
from polars_binmetrics._study.adjust import adjusted
from polars_binmetrics._study.impact import Favorable
from polars_binmetrics._study.inputs import Model
from polars_binmetrics._study.periods import Periods
from polars_binmetrics._study.questions import Gaps, Measure, Question, Values
from polars_binmetrics._study.study import Study
from polars_binmetrics._study.verdicts import Judge

# The others, such as precision and log loss, differ between slices with their base rates alone.
FINDING_METRICS = ("roc_auc", "recall", "fpr")
_ROW = ("slice", "model", "metric")


@dataclass(frozen=True, eq=False)
class Evidence:
    study: Study
    confidence: float
    baseline: str | None
    values: pl.DataFrame
    """`evaluate`'s rows, with the columns of `gaps` where a slice was set against the rest."""
    against_leader: pl.DataFrame | None
    """Each other model's AUC against the highest."""
    leader: str | None
    """The highest AUC on the rows that every model scored: alone, one may have had easy rows."""
    against_baseline: pl.DataFrame | None
    """Each other model's AUC against the baseline's, overall and on each slice."""
    slice_tests: int

    @property
    def models(self) -> list[str]:
        return [model.name for model in self.study.models]

    def overall(self, model: str, metric: str) -> dict[str, Any] | None:
        rows = self.values.filter(slice="overall", model=model, metric=metric).to_dicts()
        return rows[0] if rows else None

    def thresholds(self) -> dict[str, list[str]]:
        """Each threshold of the findings in words, with the models that use it."""
        users: dict[str, list[str]] = {}
        for model in self.study.models:
            measures = self.study.measures(model, self.study.default_metrics(model))
            for cut in [m.request.threshold for m in measures if m.request.threshold][:1]:
                if isinstance(cut.value, pl.Expr):
                    words = f"its row's value of {cut.value.meta.output_name()}"
                else:
                    words = f"{cut.value}{' (the default)' if cut.is_default else ''}"
                users.setdefault(words, []).append(model.name)
        return users


class Inquiry:
    """With `bootstrap`, named metrics that have no closed form get an interval all the same."""

    def __init__(
        self,
        study: Study,
        confidence: float,
        *,
        bootstrap: bool,
        periods: Periods | None = None,
        favorable: Favorable = "high",
    ) -> None:
        self.periods, self.favorable = periods, favorable
        self._study, self._confidence, self._bootstrap = study, confidence, bootstrap
        self._baseline = None if study.inputs.columns.baseline is None else study.models[-1]
        _refuse_baseline_as_model(study)
        vega.bundle()
        self._values = [q for model in study.models for q in self._values_of(model)]
        sliced = study.models if study.inputs.slicings else []
        self._gaps = [Gaps(m, confidence) for model in sliced for m in self._findings(model)]
        self._against_baseline = self._against(self._baseline) if self._baseline else []

    @property
    def questions(self) -> list[Question]:
        """All but those that depend on who leads."""
        return [*self._values, *self._gaps, *self._against_baseline]

    def evidence(self) -> Evidence:
        study, judge = self._study, Judge(self._confidence, "holm", None)
        study.ask(self.questions)
        values, is_overall = _table(study, self._values), pl.col("slice") == "overall"
        tests = [
            _table(study, questions).with_columns(test=pl.lit(test)).filter(kept)
            for test, questions, kept in (
                ("gap", self._gaps, ~is_overall),
                ("baseline", self._against_baseline, pl.lit(True)),
            )
            if questions
        ]
        against_baseline, slice_tests = None, 0
        if tests:
            family = adjusted(pl.col("p_value"), "holm").over(is_overall)
            judged = _judged(pl.concat(tests, how="diagonal"), judge, family)
            slice_tests = judged.filter(~is_overall)["p_value"].count()
            if self._baseline:
                against_baseline = judged.filter(test="baseline")
            if self._gaps:
                verdicts = judged.filter(test="gap").select(
                    *_ROW, "reference_value", "difference", "p_adjusted", "verdict"
                )
                values = values.join(verdicts, on=_ROW, how="left", maintain_order="left")

        overall = study.on(study.slicings[:1])
        leader, against_leader = self._leader(overall, values), None
        if leader is not None and len(study.models) > 1:
            # The data chose the leader, so any pair of models could have been the one tested.
            untested = comb(len(study.models), 2) - (len(study.models) - 1)
            family = adjusted(pl.col("p_value").extend_constant(1.0, untested), "holm")
            rivals = _table(overall, self._against(leader)).with_columns(test=pl.lit("leader"))
            against_leader = _judged(rivals, judge, family.head(pl.len()))
        return Evidence(
            study=study,
            confidence=self._confidence,
            baseline=self._baseline.name if self._baseline else None,
            values=values,
            against_leader=against_leader,
            leader=leader.name if leader else None,
            against_baseline=against_baseline,
            slice_tests=slice_tests,
        )

    def _findings(self, model: Model) -> list[Measure]:
        names = [name for name in self._study.default_metrics(model) if name in FINDING_METRICS]
        return self._study.measures(model, names)

    def _values_of(self, model: Model) -> list[Values]:
        """Those with an interval come first."""
        study, core = self._study, self._findings(model)
        names = [measure.request.name for measure in core]
        wanted = study.settings.named or study.default_metrics(model)
        further = [_named_apart(metric) for metric in wanted if metric not in names]
        measures = [*core, *(study.measures(model, further) if further else ())]
        resample = self._bootstrap and study.settings.named
        bare = [m for m in measures if m.method.resamples("interval") and not resample]
        return [Values(m, self._confidence) for m in measures if m not in bare] + [
            *map(Values, bare)
        ]

    def _against(self, baseline: Model) -> list[Question]:
        return [
            question
            for model in self._study.models
            if model is not baseline
            for question in self._study.comparisons(model, baseline, self._confidence, ["roc_auc"])
        ]

    def _leader(self, overall: Study, values: pl.DataFrame) -> Model | None:
        """By the AUC on shared rows or, if those give none, on each model's own."""
        models, aucs = overall.models, values.filter(slice="overall", metric="roc_auc")
        best = aucs["value"].arg_max()
        if len(models) > 1 and aucs["n_missing"].sum():
            shared = pl.all_horizontal(model.rows.source.expr.is_not_null() for model in models)
            measures = [overall.measures(model, ["roc_auc"])[0] for model in models]
            questions = [Values(m.on(m.rows.where(shared))) for m in measures]
            on_shared = _table(overall, questions)["value"].arg_max()
            best = best if on_shared is None else on_shared
        return None if best is None else models[best]


def _refuse_baseline_as_model(study: Study) -> None:
    *others, last = study.models
    if study.inputs.columns.baseline is not None and last.name in (m.name for m in others):
        scores = list(study.inputs.sources.values())
        if scores[0].meta.eq(scores[last.position]):
            raise InvalidInput(f"the baseline {last.name!r} is the only model", "add another score")
        raise InvalidInput(f"the baseline and a score are both called {last.name!r}", "alias one")


def _table(study: Study, questions: Sequence[Question]) -> pl.DataFrame:
    return study.table(study.ask(questions)).drop("keys", strict=False)


def _named_apart(metric: MetricLike) -> MetricLike:
    """A metric with options of its own must not pass for one that findings rest on."""
    if isinstance(metric, str) or metric._output not in FINDING_METRICS:
        return metric
    options = ", ".join(f"{name}={value}" for name, value in metric._options.items())
    return replace(metric, _output=f"{metric._output} ({options or metric._entry.name})")


def _judged(tests: pl.DataFrame, judge: Judge, p_adjusted: pl.Expr) -> pl.DataFrame:
    """An audit adjusts within one model and metric; a report flags across all of them."""
    # Between models, as in `compare`, a real difference of any size counts.
    judges = {"gap": judge}
    any_size = replace(judge, min_difference=0.0)
    tested = tests.with_row_index().with_columns(
        p_value=pl.when(~pl.col("either_small")).then("p_value")
    )
    parts = [
        part.with_columns(
            verdict=judges.get(test, any_size).verdict(ENTRIES[metric], pl.col("p_adjusted"))
        )
        for (test, metric), part in tested.with_columns(p_adjusted=p_adjusted).group_by(
            "test", "metric"
        )
    ]
    return pl.concat(parts).sort("index").drop("index")
