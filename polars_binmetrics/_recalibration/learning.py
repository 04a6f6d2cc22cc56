"""Learn a recalibration from a study: check it, fit it, validate it and name its columns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_binmetrics._binning.quantiles import Distribution
from polars_binmetrics._binning.sample import MULTIPLICITY
from polars_binmetrics._engines.opening import open_study
from polars_binmetrics._errors import InvalidInput, listed
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._recalibration.describing import (
    column_dtypes,
    formula_of,
    refuse_inexact_slices,
    stored_name,
)
from polars_binmetrics._recalibration.fitting import AveragedFit, Fitting
from polars_binmetrics._recalibration.folds import FOLD, fold_number, split_counts
from polars_binmetrics._recalibration.formula import Formula
from polars_binmetrics._recalibration.storage import Contents
from polars_binmetrics._recalibration.validation import METRICS, out_of_fold, validation_table
from polars_binmetrics._residuals.coding import CodedRows, Response
from polars_binmetrics._residuals.model import spline_knots
from polars_binmetrics._residuals.scales import LogOdds, NormalScores
from polars_binmetrics._study.arguments import Columns, Settings
from polars_binmetrics._study.inputs import Inputs, Model
from polars_binmetrics._study.questions import SliceSizes
from polars_binmetrics._study.slicings import Key
from polars_binmetrics._study.study import Study
from polars_binmetrics._wording import count, counted

_BINS = 32
_FEWEST_PER_CLASS = 10


def learned(study: Study, confidence: float) -> Contents:
    study = study.with_tags_searched()
    if len(study.models) > 1:
        names = listed(model.name for model in study.models)
        raise InvalidInput(f"recalibrate takes one score, but got {names}", "call it for each")
    score = stored_name(study.inputs.sources["score 0"], "score")
    naming = {
        key.name: (stored_name(key.source, "feature" if key.is_feature else "slice"), dtype)
        for key, dtype in column_dtypes(study.inputs).items()
    }
    _refuse_too_few(study)
    refuse_inexact_slices(study.slices)
    fit = _StudyFit.of(study)
    validation = fit.validation(confidence)
    formula = fit.describe(
        fit.fitted.model, name_of=lambda key: naming[key.name][0], sizes=fit.fitted.sizes
    )
    used = {name for rule in formula.rules for name, _ in rule.conditions}
    return Contents(
        score, {name: dtype for name, dtype in naming.values() if name in used}, formula, validation
    )


def validation_within(
    whole: Study, model: Model, holds: pl.Expr, confidence: float
) -> pl.DataFrame:
    """Return the validation of a monotone correction, fitted to a model's rows where `holds`."""
    given = whole.inputs
    columns = replace(given.columns, searched=None)
    plain = replace(given, columns=columns, slicings=[], protected=[], searched=[])
    settings = replace(whole.settings, metrics=None, progress=False)
    study = _study_of_model(whole, plain, settings, model, holds & model.rows.present)
    _refuse_too_few(study)
    return _StudyFit.of(study).validation(confidence)


class Correction(NamedTuple):
    """A recalibration that is used where it was fitted, on a study's own columns."""

    formula: Formula
    columns: dict[str, pl.Expr]
    scores: Distribution
    """The distribution of the scores that it was fitted on."""
    features: list[Key]
    """Those that were not skipped."""

    @classmethod
    def of(cls, whole: Study, model: Model) -> Correction:
        """Fit it to one of a study's models, by regions of up to two columns."""
        given = whole.with_tags_searched().inputs
        study = _study_of_model(whole, given, whole.settings, model, pl.lit(True))
        inputs = study.engine.inputs
        _refuse_too_few(study)
        fit = _StudyFit.of(study)
        features = [key for key in inputs.searched if key.name not in fit.skipped]
        formula = fit.describe(fit.fitted.model, name_of=_name)
        return cls(formula, _columns(inputs), fit.scores, features)

    def probability(self, score: pl.Expr) -> pl.Expr:
        """Correct a score. One beyond the fitted scale counts as that scale's end."""
        return self.formula.expr(score.clip(*self.formula.scale.domain), self.columns)


class _StudyFit(NamedTuple):
    study: Study
    """It may be of the counts of the distinct rows."""
    fitted: AveragedFit
    describe: Callable[..., Formula]
    scores: Distribution
    skipped: list[str]
    """The names of the features that were not searched."""

    @classmethod
    def of(cls, study: Study) -> _StudyFit:
        coded = CodedRows(study, None, _BINS, fold_number(study).alias(FOLD))
        notes = coded.notes
        for note in notes:
            note.warn()
        if (counts := split_counts(coded)) is not None:
            study = _study_of_counts(study, counts)
            coded = CodedRows(study, None, _BINS, pl.col(FOLD))
        (model,), is_probability = study.models, _is_probability(study)
        scores, knots = coded.distribution(model.rows), _knots(coded)
        scale = (LogOdds if is_probability else NormalScores).of(scores)
        fitted = Fitting(coded, Response.of(model.rows, scale), knots, is_probability).fitted()
        describe = partial(formula_of, scale=scale, knots=knots.tolist(), space=coded.space)
        return cls(study, fitted, describe, scores, [note.feature for note in notes])

    def validation(self, confidence: float) -> pl.DataFrame:
        study, (model,), is_probability = self.study, self.study.models, _is_probability(self.study)
        by_fold = [self.describe(each, name_of=_name) for each in self.fitted.by_fold]
        after = model.rescored(
            out_of_fold(model.rows.probability, fold_number(study), by_fold, _columns(study.inputs))
        )
        before = model.rescored(model.rows.probability.clip(0, 1)) if is_probability else model
        return validation_table(study, before, after, confidence, is_probability=is_probability)


def _study_of_model(
    whole: Study, given: Inputs, settings: Settings, model: Model, holds: pl.Expr
) -> Study:
    """Open a study of one model of `whole`, on its rows where `holds`."""
    own = f"score {model.position}"
    inputs = replace(
        given,
        columns=replace(given.columns, bins={}, depth=max(given.columns.depth, 2)),
        sources={**given.sources, "score 0": given.sources[own]},
        dtypes=pl.Schema({**given.dtypes, "score 0": given.dtypes[own]}),
        score_count=1,
    )
    engine = whole.engine.derived(
        inputs, lambda rows: rows.filter(holds).with_columns(**{"score 0": own})
    )
    return Study(whole.title, engine, settings, whole.sampling)


def _name(key: Key) -> str:
    return key.name


def _columns(inputs: Inputs) -> dict[str, pl.Expr]:
    """Return the projected columns by name, in the dtypes in which a formula compares them."""
    dtypes = column_dtypes(inputs)
    return {key.name: key.value.cast(dtype, strict=False) for key, dtype in dtypes.items()}


def _refuse_too_few(study: Study) -> None:
    (model,), least = study.models, max(study.settings.min_per_class, _FEWEST_PER_CLASS)
    sizes = study.ask([SliceSizes(study.measures(model, ["roc_auc"])[0])])[0].row(0, named=True)
    positives, negatives = sizes["n_positive"], sizes["n"] - sizes["n_positive"]
    counts = f"{count(positives)} positive and {count(negatives)} negative {study.sampling.unit}s"
    if sizes["n"] and not min(positives, negatives):
        raise InvalidInput(f"the rows that {model.name} scored have only one class: {counts}")
    if sizes["too_small"] or min(positives, negatives, sizes.get("n_clusters", least)) < least:
        clusters = (
            f", in {counted(sizes['n_clusters'], 'cluster')}" if "n_clusters" in sizes else ""
        )
        raise InvalidInput(
            f"there are too few rows to recalibrate {model.name}: {counts}{clusters}",
            f"each class needs {least:,} {'clusters' if clusters else 'or more'}",
        )


def _study_of_counts(study: Study, counts: pl.DataFrame) -> Study:
    """Open the same study on a table of its distinct rows, with their folds and counts."""
    inputs = study.inputs

    def named(key: Key) -> pl.Expr:
        return key.value.alias(key.name)

    crosses = [tuple(map(named, slicing.keys)) for slicing in inputs.slicings]
    score = pl.col("score 0").alias(study.models[0].name)
    given = (
        score,
        "label",
        crosses,
        inputs.columns.depth,
        None,
        MULTIPLICITY,
        inputs.columns.pos_label,
    )
    searched = [named(key) for key in inputs.searched if key.column in counts.columns]
    columns = Columns(*given, searched=searched, carried={FOLD: pl.col(FOLD)})
    settings = replace(study.settings, weight_kind="frequency")
    return open_study(study.title, counts, columns, settings, ["paired"], defaults=METRICS)


def _is_probability(study: Study) -> bool:
    """Return whether all scores lie in [0, 1], but for a rounding error."""
    (model,) = study.models
    fits = model.rows.probability.is_between(*LogOdds.domain).all()
    return study.is_probability(model) or study.engine.gather(
        lambda batch: bool(batch.select(fits).item()), all, ["score 0"]
    )


def _knots(coded: CodedRows) -> Floats:
    """Choose the curve's knots, as scores with few digits."""
    rows = coded.study.models[0].rows
    sample = coded.sample.filter(rows.kept)
    found = sample.select(MULTIPLICITY, score=rows.probability, positive=rows.positive)
    weight, score, positive = (column.to_numpy() for column in found)
    knots = spline_knots(score, weight * positive, weight * ~positive)
    if not len(knots):
        return knots
    finite = score[np.isfinite(score)]
    gaps = np.diff([finite.min(), *knots, finite.max()])
    digits = 1 - np.floor(np.log10(np.minimum(gaps[1:], gaps[:-1]))).astype(int)
    return np.array([round(float(knot), int(own)) for knot, own in zip(knots, digits, strict=True)])
