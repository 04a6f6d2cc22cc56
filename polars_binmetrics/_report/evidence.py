"""Running the audits that a report rests on."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import comb
from typing import Any

import polars as pl

from polars_binmetrics._audit.adjust import adjusted
from polars_binmetrics._audit.compare import compare
from polars_binmetrics._audit.evaluate import evaluate
from polars_binmetrics._audit.gaps import gaps
from polars_binmetrics._audit.slices import MAX_SLICES_TESTED, slice_items
from polars_binmetrics._audit.study import Arguments, Model, Study, listed_metrics, prepare
from polars_binmetrics._audit.verdicts import Judge
from polars_binmetrics._errors import InvalidInput
from polars_binmetrics._metrics.catalog import ENTRIES
from polars_binmetrics._metrics.entry import Resampled
from polars_binmetrics._metrics.request import MetricLike, request, requests
from polars_binmetrics._source import Source, open_source

# The others, such as precision and log loss, differ between slices with their base rates alone.
FINDING_METRICS = ("roc_auc", "recall", "fpr")
_ROW = ("slice", "model", "metric")


@dataclass(frozen=True, eq=False)
class Evidence:
    frame: Source
    study: Study
    """With the default metrics, which tell what each model's scores allow."""
    scores: Mapping[str, pl.Expr]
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

    def overall(self, model: str, metric: str) -> dict[str, Any] | None:
        rows = self.values.filter(slice="overall", model=model, metric=metric).to_dicts()
        return rows[0] if rows else None

    def thresholds(self) -> dict[str, list[str]]:
        """Each threshold of the findings in words, with the models that use it."""
        users: dict[str, list[str]] = {}
        for model in self.study.models:
            for cut in [item.threshold for item in model.requests if item.threshold][:1]:
                if isinstance(cut.value, pl.Expr):
                    words = f"its row's value of {cut.value.meta.output_name()}"
                else:
                    words = f"{cut.value}{' (the default)' if cut.is_default else ''}"
                users.setdefault(words, []).append(model.name)
        return users


def gather(frame: Any, arguments: Arguments, confidence: float, *, bootstrap: bool) -> Evidence:
    """With `bootstrap`, named metrics that have no closed form get an interval all the same."""
    judge = Judge(confidence, "holm", None)
    audits = _Audits(open_source(frame, arguments.names), arguments, confidence)
    models = audits.study.models
    values = pl.concat(
        [part for model in models for part in audits.values(model, bootstrap=bootstrap)],
        how="diagonal_relaxed",
    )
    baseline = None if arguments.baseline is None else models[-1].name
    if baseline is not None and len(audits.scores) == 1:
        raise InvalidInput(f"the baseline {baseline!r} is the only model; add another score")

    tests = [audits.gaps(model).with_columns(test=pl.lit("gap")) for model in audits.sliced_models]
    if baseline is not None:
        tests.append(audits.compared(baseline, sliced=True).with_columns(test=pl.lit("baseline")))
    against_baseline, slice_tests = None, 0
    if tests:
        pooled = pl.concat(tests, how="diagonal_relaxed")
        is_overall = pl.col("slice") == "overall"
        judged = _rejudged(pooled, judge, adjusted(pl.col("p_value"), "holm").over(is_overall))
        slice_tests = judged.filter(~is_overall)["p_value"].count()
        if baseline is not None:
            against_baseline = judged.filter(test="baseline")
        if audits.sliced_models:
            verdicts = judged.filter(test="gap").select(
                *_ROW, "reference_value", "difference", "p_adjusted", "verdict"
            )
            values = values.join(verdicts, on=_ROW, how="left", maintain_order="left")

    leader, against_leader = audits.leader(values), None
    if leader is not None and len(models) > 1:
        # The data chose the leader, so any pair of models could have been the one tested.
        untested = comb(len(models), 2) - (len(models) - 1)
        family = adjusted(pl.col("p_value").extend_constant(1.0, untested), "holm").head(pl.len())
        rivals = audits.compared(leader, sliced=False).with_columns(test=pl.lit("leader"))
        against_leader = _rejudged(rivals, judge, family)
    return Evidence(
        frame=audits.frame,
        study=audits.study,
        scores=audits.scores,
        confidence=confidence,
        baseline=baseline,
        values=values,
        against_leader=against_leader,
        leader=leader,
        against_baseline=against_baseline,
        slice_tests=slice_tests,
    )


class _Audits:
    """The public audits, a model at a time, since not all scores allow the same metrics."""

    def __init__(self, frame: Source, arguments: Arguments, confidence: float) -> None:
        self.named = listed_metrics(arguments.metrics)
        requests(self.named or [])  # Bad names fail before a row is read.
        self.frame = frame
        self.arguments = replace(arguments, metrics=None, slices=slice_items(arguments.slices))
        self.confidence = confidence
        self.study = prepare(frame, self.arguments, inference=True)
        self.study.refuse_more_slices_than(MAX_SLICES_TESTED)
        sources = self.study.projection.exprs
        self.scores: dict[str, pl.Expr] = {}
        for model in self.study.models:
            score = sources[model.rows.source.expr.meta.root_names()[0]]
            if not self.scores.setdefault(model.name, score).meta.eq(score):
                raise InvalidInput(
                    f"the baseline and a score are both called {model.name!r}; alias one"
                )
        self.sliced_models = self.study.models if self.study.slicings else []

    def values(self, model: Model, *, bootstrap: bool) -> list[pl.DataFrame]:
        core = _finding_metrics(model)
        defaults = [item.name for item in model.requests]
        others = [_named_apart(m) for m in self.named or defaults if m not in core]
        without_interval = [
            metric
            for metric in others
            if isinstance(request(metric).entry.inference, Resampled)
            and not (bootstrap and self.named)
        ]
        with_interval = [*core, *(metric for metric in others if metric not in without_interval)]
        return [
            self._run(evaluate, model, metrics=metrics, confidence=level)
            for metrics, level in ((with_interval, self.confidence), (without_interval, None))
            if metrics
        ]

    def gaps(self, model: Model) -> pl.DataFrame:
        return self._run(gaps, model, metrics=_finding_metrics(model), confidence=self.confidence)

    def compared(self, baseline: str, *, sliced: bool) -> pl.DataFrame:
        result = compare(
            self.frame,
            [score for name, score in self.scores.items() if name != baseline],
            baseline=self.scores[baseline],
            metrics=["roc_auc"],
            confidence=self.confidence,
            **self._shared(sliced=sliced),
        )
        return result.drop("keys", strict=False)

    def leader(self, values: pl.DataFrame) -> str | None:
        """By the AUC on shared rows or, if those give none, on each model's own."""
        aucs = values.filter(slice="overall", metric="roc_auc")
        if len(self.study.models) == 1 or not aucs["n_missing"].sum():
            return _highest(aucs)
        shared = pl.all_horizontal(score.is_not_null() for score in self.scores.values())
        scores = [pl.when(shared).then(score).alias(name) for name, score in self.scores.items()]
        on_shared = evaluate(self.frame, scores, metrics=["roc_auc"], **self._shared(sliced=False))
        return _highest(on_shared) or _highest(aucs)

    def _run(self, audit: Any, model: Model, **options: Any) -> pl.DataFrame:
        threshold = self.arguments.threshold
        if isinstance(threshold, Mapping):
            threshold = threshold.get(model.name)
        score = self.scores[model.name]
        result: pl.DataFrame = audit(
            self.frame, score, threshold=threshold, **self._shared(), **options
        )
        return result.drop("keys", strict=False)

    def _shared(self, *, sliced: bool = True) -> dict[str, Any]:
        given = self.arguments if sliced else replace(self.arguments, slices=None)
        names = ("label", "slices", "depth", "weight", "weight_kind", "pos_label")
        names_of_settings = ("min_per_class", "resamples", "seed", "progress")
        return {name: getattr(given, name) for name in (*names, *names_of_settings)}


def _finding_metrics(model: Model) -> list[MetricLike]:
    return [item.name for item in model.requests if item.name in FINDING_METRICS]


def _named_apart(metric: MetricLike) -> MetricLike:
    """A metric with options of its own must not pass for one that findings rest on."""
    if isinstance(metric, str) or metric._output not in FINDING_METRICS:
        return metric
    options = ", ".join(f"{name}={value}" for name, value in metric._options.items())
    return replace(metric, _output=f"{metric._output} ({options or metric._entry.name})")


def _highest(aucs: pl.DataFrame) -> str | None:
    defined = aucs.drop_nulls("value")
    best = defined["value"].arg_max()
    return None if best is None else str(defined["model"][best])


def _rejudged(tests: pl.DataFrame, judge: Judge, p_adjusted: pl.Expr) -> pl.DataFrame:
    """The audits adjust within one model and metric; a report flags across all of them."""
    verdict = pl.col("verdict").cast(pl.String)
    # Between models, as in `compare`, a real difference of any size counts.
    judges = {"gap": judge}
    any_size = replace(judge, min_difference=0.0)
    adjusted_tests = tests.with_row_index().with_columns(
        p_adjusted=p_adjusted, either_small=verdict == "too small"
    )
    parts = [
        part.with_columns(
            verdict=judges.get(test, any_size).verdict(ENTRIES[metric], pl.col("p_adjusted"))
        )
        for (test, metric), part in adjusted_tests.group_by("test", "metric")
    ]
    return pl.concat(parts).sort("index").drop("index", "either_small")
