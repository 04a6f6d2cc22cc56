"""The thresholds and calibration bins at which a model's rows are counted."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context, Decimal

import numpy as np
import polars as pl

from polars_binmetrics._kernel.arrays import Integers
from polars_binmetrics._reductions.bins import InnerEdges
from polars_binmetrics._rows.binary import Rows
from polars_binmetrics._rows.thresholds import Threshold
from polars_binmetrics._source import names_in
from polars_binmetrics._study.study import Study

CALIBRATION_BINS = 10
_SAMPLED = 2048
_CUTS_PER_CLASS = 60
_COARSE_CUTS = 40
_HUNDREDTHS = [Decimal(step) / 100 for step in range(1, 100)]
_TENTHS = _HUNDREDTHS[9::10]
_LOW_TOPS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2)
_FLOORED = Context(prec=80, rounding=ROUND_FLOOR)


@dataclass(frozen=True, eq=False)
class Grid:
    cuts: Sequence[Decimal]
    """They ascend, and are short to write, so that a reader can pass one back as `threshold`."""
    coarse: Integers
    """The positions of the few cuts that are kept where there are many slices."""
    own: int | None
    """The position of the model's threshold, if that is a number."""
    edges: InnerEdges | None
    """The edges of the calibration bins, if the scores are probabilities."""


def grids(study: Study, thresholds: Mapping[str, Threshold]) -> list[Grid]:
    """Choose each model's grid in one pass, the same however the rows come in batches."""
    rows = [model.rows for model in study.models]
    samples = study.engine.gather(
        lambda batch: [_sampled(_scores(batch, own)) for own in rows],
        lambda parts: [_sampled(pl.concat(found)) for found in zip(*parts, strict=True)],
        names_in([own.kept for own in rows]),
    )
    return [
        _grid(sample, thresholds.get(model.name), study.is_probability(model))
        for model, sample in zip(study.models, samples, strict=True)
    ]


def _scores(batch: pl.DataFrame, rows: Rows) -> pl.DataFrame:
    kept = batch.lazy().filter(rows.kept & rows.probability.is_finite())
    key = rows.probability.hash()
    return kept.select(score=rows.score.expr, positive=rows.positive, key=key).collect()


def _sampled(scores: pl.DataFrame) -> pl.DataFrame:
    """Take a bottom-k sample of each class's distinct scores: those with the lowest hashes.

    It merges across batches and ignores the scores' scale. Exact quantiles would take three passes.
    """
    key, positive = pl.col("key"), pl.col("positive")
    return pl.concat(
        scores.filter(holds, key <= key.filter(holds).unique().bottom_k(_SAMPLED).max()).unique()
        for holds in (positive, ~positive)
    )


def _grid(sample: pl.DataFrame, threshold: Threshold | None, is_probability: bool) -> Grid:
    # Spread over each class, the cuts follow both axes of the ROC curve however rare one is.
    classes = [part["score"].sort() for part in sample.partition_by("positive")]
    spaced = (scores[_spaced(len(scores), _CUTS_PER_CLASS)] for scores in classes)
    spread = _shortened(sorted({Decimal(text) for own in spaced for text in own.cast(pl.String)}))
    is_number = threshold is not None and not isinstance(threshold.value, pl.Expr)
    own = [Decimal(str(threshold.value))] if threshold and is_number else []
    hundredths, tenths = (
        [cut for cut in steps if is_probability and spread and spread[0] < cut < spread[-1]]
        for steps in (_HUNDREDTHS, _TENTHS)
    )
    cuts = sorted({*own, *hundredths, *spread})
    coarse = {*own, *tenths, *(spread[at] for at in _spaced(len(spread), _COARSE_CUTS))}
    return Grid(
        cuts,
        np.flatnonzero([cut in coarse for cut in cuts]),
        cuts.index(own[0]) if own else None,
        _edges(sample["score"].cast(pl.Float64)) if is_probability else None,
    )


def _spaced(length: int, most: int) -> Integers:
    return np.linspace(0, length - 1, min(length, most)).round().astype(np.int64)


def _shortened(values: Sequence[Decimal]) -> list[Decimal]:
    """Round each down to two digits, or as many more as keep it above the one before."""
    found = []
    for index, value in enumerate(values):
        gap = value - values[index - 1] if index else value
        last_digit = Decimal(1).scaleb(min(gap.adjusted(), value.adjusted() - 1))
        found.append(_FLOORED.plus(_FLOORED.quantize(value, last_digit)).normalize(_FLOORED))
    return found


def _edges(scores: pl.Series) -> InnerEdges:
    """Return tenths, of a lower range where [0, 1] would leave nearly all scores in two bins."""
    highest = scores.quantile(0.99) or 1.0
    top = next((top for top in _LOW_TOPS if highest <= top), 1.0)
    return tuple(round(top * step / CALIBRATION_BINS, 12) for step in range(1, CALIBRATION_BINS))
