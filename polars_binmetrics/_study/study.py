"""Collect the sums that questions need, and have an engine compute them once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from polars_binmetrics._errors import InvalidInput, MostlyTooSmall
from polars_binmetrics._inference.evidence import Advance, Evidence
from polars_binmetrics._inference.registry import method_of
from polars_binmetrics._inference.sampling import Sampling
from polars_binmetrics._kernel.arrays import group_sums, lengths_of
from polars_binmetrics._metrics.multiclass import ACCURACY, OF_ALL_CLASSES
from polars_binmetrics._metrics.request import MetricLike, Request
from polars_binmetrics._reductions.sums import WEIGHT_SUM, Summed
from polars_binmetrics._rows.binary import Rows
from polars_binmetrics._source import naming_read_failures
from polars_binmetrics._study.arguments import Settings, default_metrics
from polars_binmetrics._study.binning import with_bins_cut
from polars_binmetrics._study.class_correlation import ClassCorrelation
from polars_binmetrics._study.engine import Engine, Job, Step, Totals, Work
from polars_binmetrics._study.features import with_features_cut
from polars_binmetrics._study.inputs import Inputs, Model
from polars_binmetrics._study.macro import averaged, by_class
from polars_binmetrics._study.overlap import ExplodedEngines
from polars_binmetrics._study.progress import progress_bar, silent
from polars_binmetrics._study.questions import BetweenSlices, Comparison, Measure, Question, Results
from polars_binmetrics._study.slices import Slices
from polars_binmetrics._study.slicings import Key, Slicing, warn_of_bare_lists
from polars_binmetrics._study.tag_gaps import tag_gaps
from polars_binmetrics._study.validation import validated
from polars_binmetrics._study.verdicts import DecisionRule
from polars_binmetrics._study.weight_range import refuse_too_many_observations, weight_factor

MAX_SLICES_TESTED = 100_000
MAX_SLICES_EVALUATED = 5_000_000
# A bootstrap of rows takes about this many times as long as the sums.
_RESAMPLING_COST = 5
# A slicing gets a warning if it has this many slices, and this share of them is too small.
_MANY, _NEARLY_ALL = 100, 0.95


class Study:
    """A study answers questions about the slices of checked rows, and caches the answers.

    Its slicings start with the overall one; `on` gives a study of others.
    """

    def __init__(self, title: str, engine: Engine, settings: Settings, sampling: Sampling) -> None:
        self.title, self.engine, self.settings, self.sampling = title, engine, settings, sampling
        with naming_read_failures():
            self._validation = validated(engine, score_ranges=settings.named is None)
            factor = weight_factor(engine, sampling, engine.inputs.columns.metrics)
            self.inputs = replace(with_bins_cut(engine), weight_factor=factor)
            self.slicings = [Slicing(), *with_features_cut(engine, self.inputs.slicings)]
        self.height, self.has_null_labels = self._validation.height, self._validation.unlabelled > 0
        self.models = self.inputs.models()
        self._measures: dict[tuple[Model, str, Model | None], Measure | None] = {}
        self._shared_rows: dict[tuple[Rows, Model], Rows] = {}
        self._answers: dict[Question, pl.DataFrame] = {}
        self._warned_of: set[str] = set()
        self._check_weights_once = cache(partial(refuse_too_many_observations, engine, sampling))
        self._slices: Slices | None = None
        self._read_from(engine)
        warn_of_bare_lists(self.slicings, self.inputs.dtypes)

    def _read_from(self, engine: Engine) -> None:
        self.engine, self._engines = engine, ExplodedEngines(engine)
        weight = self.models[0].rows.weight
        self._correlation = ClassCorrelation(engine, weight, self.sampling)

    @property
    def holds_rows(self) -> bool:
        """Return whether answers can read the rows themselves."""
        return self.engine.holds_rows

    @property
    def slices(self) -> Slices:
        """Return the slices that hold rows. They come with any answer, or else cost a pass."""
        if self._slices is None:
            count = Job(self.models[0].rows, [Summed(WEIGHT_SUM, dict)])
            with naming_read_failures():
                self._slices = self._totals([count], MAX_SLICES_EVALUATED, silent).slices
        return self._slices

    @property
    def audited(self) -> list[Model]:
        """Return the models that the caller listed, score by score.

        A baseline is one only if it was listed too.
        """
        scores = [model for model in self.models if model.class_name is None]
        if self.has_baseline and not self.inputs.is_baseline_listed:
            scores.pop()
        return [model for score in scores for model in (*score.classes, score)]

    @property
    def has_baseline(self) -> bool:
        return self.inputs.columns.baseline is not None

    def baseline_of(self, model: Model) -> Model | None:
        """Return the baseline's model of the same class, or None if `model` has none."""
        count, position = len(self.inputs.classes), self.inputs.score_count - 1
        if model.class_name is not None:
            position = (self.inputs.score_count // (count + 1) - 1) * count + model.position % count
        return self.models[position] if self.has_baseline and position != model.position else None

    def by_class(self) -> Study:
        """Return the study of a multiclass score's classes alone, each under a name of its own."""
        if not self.inputs.classes:
            return self
        study, columns = self.on(self.slicings), self.inputs.columns
        classes = [model for model in self.models if not model.classes]
        study.models = [replace(model, name=model.title) for model in classes]
        if isinstance(cuts := columns.threshold, Mapping):
            renamed = {model.title: cuts[model.name] for model in classes if model.name in cuts}
            study.inputs = replace(self.inputs, columns=replace(columns, threshold=renamed))
        return study

    def on(self, slicings: Sequence[Slicing]) -> Study:
        """Return a study of other slicings. Rows in memory are not read or sorted again."""
        study = copy(self)
        study.slicings, study._answers, study._slices = list(slicings), {}, None
        return study

    def where(self, condition: pl.Expr) -> Study:
        """Return a study whose models leave out the rows that fail `condition`."""
        study = self.on(self.slicings)
        study.models = []
        for model in self.models:
            classes = [study.models[own.position] for own in model.classes]
            study.models.append(replace(model, rows=model.rows.where(condition), classes=classes))
        return study

    def derived(self, inputs: Inputs, step: Step) -> Study:
        """Return the same study on the rows that `step` makes of these."""
        study = self.on(self.slicings)
        study.inputs = inputs
        study._read_from(self.engine.derived(inputs, step))
        return study

    def with_tags_searched(self) -> Study:
        """Return the study for a residual model, which takes tags as features and not as slices."""
        if not any(slicing.tags for slicing in self.slicings):
            return self
        inputs = self.inputs.with_tags_searched(self.slicings)
        study = self.on([self.slicings[0], *inputs.slicings])
        study.inputs = inputs
        return study

    def within(self, key: Key) -> Study:
        """Return a study with each slice cut further by `key`."""
        return self.on([Slicing((*slicing.keys, key)) for slicing in self.slicings])

    def sliced(self) -> Study:
        """Return a study without the overall slicing."""
        if len(self.slicings) == 1:
            raise InvalidInput("there is nothing to slice by", "name at least one column")
        return self.on(self.slicings[1:])

    def default_metrics(self, model: Model) -> list[MetricLike]:
        has_threshold = self.inputs.threshold(model.name) is not None
        is_probability = self.is_probability(model)
        found = default_metrics(has_threshold=has_threshold, is_probability=is_probability)
        return [*OF_ALL_CLASSES.values(), *found] if model.is_multiclass else found

    def is_probability(self, model: Model) -> bool:
        return self._are_probabilities[model.position]

    def measures(
        self, model: Model, metrics: Sequence[MetricLike] | None = None, beside: Model | None = None
    ) -> list[Measure]:
        """Return a model's measures, by default of the call's metrics.

        With `beside`, they are on the rows that this other model scored too. Of a multiclass score,
        each class has the binary metrics, and all together have the others and the macro averages.
        """
        wanted = metrics or self.settings.named or self.default_metrics(model)
        requests = zip(wanted, self.inputs.requests(model.name, wanted), strict=True)
        for metric, request in requests:
            if (key := (model, repr(metric), beside)) not in self._measures:
                self._measures[key] = self._measure(model, metric, request, beside)
        return [m for metric in wanted if (m := self._measures[model, repr(metric), beside])]

    def _measure(
        self, model: Model, metric: MetricLike, request: Request, beside: Model | None
    ) -> Measure | None:
        name, method = request.entry.name, method_of(request, self.sampling)
        if name in OF_ALL_CLASSES and not model.classes:
            if model.is_multiclass:
                return None
            raise InvalidInput(
                f"{name} needs a multiclass score, but {model.name!r} is not one",
                "pass a Struct, List or Array of probabilities, such as pl.struct('a', 'b', 'c')",
            )
        if model.classes and name not in OF_ALL_CLASSES:
            # Nothing follows from the mean of ratios or shares that have no better side.
            if request.entry.direction == "none":
                return None
            others = [None] * len(model.classes) if beside is None else beside.classes
            pairs = zip(model.classes, others, strict=True)
            classes = [self.measures(own, [metric], other)[0] for own, other in pairs]
            return replace(Measure.of(model, model.rows, method), classes=classes)
        rows = model.correct if name == ACCURACY else model.rows
        if beside is not None:
            rows = self._shared_rows.setdefault((rows, beside), rows.shared_with(beside.rows))
        return Measure.of(model, rows, method)

    def all_measures(self) -> list[Measure]:
        return [measure for model in self.audited for measure in self.measures(model)]

    def comparisons(
        self,
        model: Model,
        baseline: Model | None,
        confidence: float,
        metrics: Sequence[MetricLike] | None = None,
    ) -> list[Comparison]:
        """Return the paired tests of a model against a baseline, if it has one.

        The default metrics depend on the scores, so only those of both models are compared.
        """
        if baseline is None:
            return []
        theirs = {m.request.name: m for m in self.measures(baseline, metrics, beside=model)}
        return [
            Comparison(measure, theirs[measure.request.name], confidence)
            for measure in self.measures(model, metrics, beside=baseline)
            if measure.request.name in theirs
        ]

    def ask(self, questions: Sequence[Question]) -> list[pl.DataFrame]:
        """Return the answers, each with a row for each of `slices`. New questions run together."""
        new = list(dict.fromkeys(q for q in questions if q not in self._answers))
        if any(question.purpose != "value" for question in new):
            self._check_weights_once()
        macros = {question: by_class(question) for question in new if question.measure.classes}
        each = (q for question in new for q in macros.get(question, [question]))
        new = list(dict.fromkeys(q for q in each if q not in self._answers))
        has_tags = any(slicing.tags for slicing in self.slicings)
        between = [q for q in new if has_tags and isinstance(q, BetweenSlices)]
        if new := [question for question in new if question not in between]:
            resampled = sum(q.measure.method.resamples(q.purpose) for q in new)
            with (
                progress_bar(
                    self.settings.progress, 1 + resampled * _RESAMPLING_COST, self.title
                ) as advance,
                naming_read_failures(),
                np.errstate(all="ignore"),
            ):
                results = self._executed(new, advance)
                self._slices = results.slices
                self._warn_of_small_slices(new, results)
                self._answers |= {question: question.answer(results) for question in new}
        with naming_read_failures(), np.errstate(all="ignore"):
            if between:
                run = self._executed_on
                self._answers |= tag_gaps(between, self.slices, run, holds_rows=self.holds_rows)
            for question, of_classes in macros.items():
                answers = [self._answers[own] for own in of_classes]
                self._answers[question] = averaged(
                    question, answers, self.slices, self._correlation
                )
        return [self._answers[question] for question in questions]

    def with_verdicts(
        self, questions: Sequence[Question], rule: DecisionRule
    ) -> list[pl.DataFrame]:
        """Return the answers to tests, with their verdicts."""
        return rule.by_family(self.ask(questions), [question.measure for question in questions])

    def table(self, answers: Sequence[pl.DataFrame]) -> pl.DataFrame:
        """Stack the answers beside the slices' names, ordered by slice and then by answer."""
        described = self.slices.described
        stacked = pl.concat([described.hstack(answer) for answer in answers], how="diagonal")
        return stacked[np.arange(stacked.height).reshape(len(answers), -1).T.ravel()]

    @cached_property
    def _are_probabilities(self) -> Sequence[bool]:
        with naming_read_failures():
            validation = self._validation
            return (
                validation.are_probabilities
                or validated(self.engine, score_ranges=True).are_probabilities
            )

    def _executed_on(self, questions: Sequence[Question], slicings: Sequence[Slicing]) -> Results:
        return self.on(slicings)._executed(questions, silent)

    def _executed(self, questions: Sequence[Question], advance: Advance) -> Results:
        plans: dict[Rows, list[Any]] = defaultdict(list)
        for job in (job for question in questions for job in question.jobs):
            plans[job.rows] += job.plans
        is_tested = any(
            q.purpose in ("gap", "paired") or q.measure.method.resamples(q.purpose)
            for q in questions
        )
        jobs = [Job(*job) for job in plans.items()]
        most_slices = MAX_SLICES_TESTED if is_tested else MAX_SLICES_EVALUATED
        totals, settings = self._totals(jobs, most_slices, advance), self.settings
        first = Evidence(
            jobs[0].rows,
            totals.sums[0],
            totals.slices.offsets,
            totals.in_memory,
            settings.min_per_class,
            settings.resamples,
            settings.seed,
            lambda done: advance(done * _RESAMPLING_COST),
        )
        evidence = {
            job.rows: replace(first, rows=job.rows, sums=sums)
            for job, sums in zip(jobs, totals.sums, strict=True)
        }
        weight = self.inputs.weight
        is_whole = not (self.sampling.repeats_rows and weight and not weight.dtype.is_integer())
        return Results(totals.slices, evidence, pl.Int64() if is_whole else pl.Float64())

    def _totals(self, jobs: Sequence[Job], most_slices: int, advance: Advance) -> Totals:
        return self._engines.totals(Work(self.slicings, jobs, most_slices), advance)

    def _warn_of_small_slices(self, questions: Sequence[Question], results: Results) -> None:
        tested = [results.too_small(q.measure) for q in questions if q.purpose != "value"]
        if not tested or self.inputs.columns.features is not None:
            return
        first, offsets, is_small = questions[0].measure, results.slices.offsets, np.all(tested, 0)
        rows = first.method.sizes.rows(results.evidence(first).sums)
        small, counts = group_sums(is_small, offsets), lengths_of(offsets)
        # A long tail of tiny slices beside a few large ones is ordinary.
        hold_most = 2 * group_sums(rows * is_small, offsets) >= group_sums(rows, offsets)
        for index in np.flatnonzero(
            (counts >= _MANY) & (small >= _NEARLY_ALL * counts) & hold_most
        ):
            keys = self.slicings[index].keys
            if self._warned_of.isdisjoint(key.name for key in keys):
                self._warned_of.update(key.name for key in keys)
                MostlyTooSmall(
                    f"{small[index]:,.0f} of the {counts[index]:,} slices of "
                    f"{self.slicings[index].name!r} are too small to test",
                    "if it is an id, leave it out; else bin it, or cross fewer columns",
                ).warn()
