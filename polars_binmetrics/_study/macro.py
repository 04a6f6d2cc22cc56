"""Answer a question about a macro average from the same question about each class."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from polars_binmetrics._inference.critical_values import ConfidenceLevel
from polars_binmetrics._inference.macro import macro_bounds, macro_error, macro_mean, macro_test
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._reductions.arithmetic import mask_unless
from polars_binmetrics._reductions.samples import column_of
from polars_binmetrics._study.class_correlation import ClassCorrelation
from polars_binmetrics._study.over_time import GapsOverTime, OnLinkScale
from polars_binmetrics._study.questions import Comparison, Question
from polars_binmetrics._study.slices import Slices

Inflation = Callable[[Floats], Floats]
Stacked = Callable[[str], Any]
"""It returns a column of the classes' answers, with shape (n_classes, n_slices)."""


def by_class(question: Any) -> list[Question]:
    """Return the question for each class of its macro average."""
    classes = question.measure.classes
    if isinstance(question, Comparison):
        pairs = zip(classes, question.baseline.classes, strict=True)
        return [replace(question, measure=own, baseline=other) for own, other in pairs]
    if isinstance(question, GapsOverTime):
        return [replace(question, gaps=replace(question.gaps, measure=own)) for own in classes]
    return [replace(question, measure=own) for own in classes]


def averaged(
    question: Any, answers: Sequence[pl.DataFrame], slices: Slices, correlation: ClassCorrelation
) -> pl.DataFrame:
    """Return the answer for the macro average, given those of `by_class`."""

    def stacked(name: str) -> Any:
        return np.array([answer[name].to_numpy() for answer in answers])

    sides = [
        [own.measure, own.baseline] if isinstance(own, Comparison) else [own.measure]
        for own in by_class(question)
    ]
    inflation, first = partial(correlation.inflation, slices, sides), answers[0]
    if isinstance(question, OnLinkScale):
        return _on_link_scale(stacked, inflation)
    means = [name for name in ("value", "reference_value", "baseline_value") if name in first]
    found = {name: macro_mean(stacked(name)) for name in means}
    flags = {n: stacked(n).any(axis=0) for n in ("too_small", "either_small") if n in first}
    if "difference" in first:
        value, other = found.values()
        found |= {"difference": value - other, "ratio": mask_unless(other != 0, value / other)}
        # Means over different classes differ for that reason alone.
        is_like = np.asarray(np.equal(*(np.isnan(stacked(name)) for name in means)).all(axis=0))
        flags["either_small"] |= ~is_like
        confidence = getattr(question, "gaps", question).confidence
        tested = _test(stacked, inflation, ConfidenceLevel(confidence))
        found |= {name: mask_unless(is_like, values) for name, values in tested.items()}
    elif "ci_low" in first:
        found |= _bounds(stacked, "value", inflation)[0]
        first = first.with_columns(
            ci_method=pl.when(pl.col("ci_method").is_not_null()).then(pl.lit("mover"))
        )
    return first.with_columns(
        *(column_of(values).alias(name) for name, values in found.items() if name in first),
        *(pl.Series(name, values) for name, values in flags.items()),
        pl.when(False).then(pl.col("^(class|n_positive)$")),
    )


def _bounds(
    stacked: Stacked, centre: str, inflation: Inflation
) -> tuple[dict[str, Floats], Floats]:
    """Return the bounds of the mean of a column, and the inflation that they allow for."""
    values, low, high = map(stacked, (centre, "ci_low", "ci_high"))
    found = inflation(high - low)
    # A class without bounds does not vary, unless it has too few rows to show it.
    is_known = ~(np.isnan(low) & ~np.isnan(values) & stacked("too_small")).any(axis=0)
    low, high = (mask_unless(is_known, bound) for bound in macro_bounds(values, low, high, found))
    return {"ci_low": low, "ci_high": high}, found


def _test(stacked: Stacked, inflation: Inflation, level: ConfidenceLevel) -> dict[str, Floats]:
    bounds, found = _bounds(stacked, "difference", inflation)
    se = (stacked("ci_high") - stacked("ci_low")) / (2 * level.normal)
    p_value, z = macro_test(stacked("difference"), stacked("z"), se, found)
    return {**bounds, "p_value": p_value, "z": z}


def _on_link_scale(stacked: Stacked, inflation: Inflation) -> pl.DataFrame:
    values, errors = stacked("value"), np.sqrt(stacked("variance"))
    is_known = ~np.isnan(errors.sum(axis=0))
    variance = mask_unless(is_known, macro_error(values, errors, inflation(errors)) ** 2)
    weight = 1 / (1 / stacked("weight")).mean(axis=0)
    return pl.DataFrame({"value": macro_mean(values), "variance": variance, "weight": weight})
