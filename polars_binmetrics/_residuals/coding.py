"""Code a study's rows into bins once, and read them as the blocks of any one response."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_binmetrics._binning.edges import Edges
from polars_binmetrics._binning.quantiles import Distribution
from polars_binmetrics._binning.sample import MULTIPLICITY, distinct_sample
from polars_binmetrics._kernel.arrays import Floats, Integers, lengths_of
from polars_binmetrics._kernel.threads import in_parallel, threads_calling_polars
from polars_binmetrics._residuals import leaks
from polars_binmetrics._residuals.blocks import RowBlock, ScoreGrid, added, pooled
from polars_binmetrics._residuals.columns import Feature, PeriodColumn, SearchColumn, SliceColumn
from polars_binmetrics._residuals.features import (
    MOST_TAGS,
    SkippedFeature,
    feature_columns,
    is_searchable,
)
from polars_binmetrics._residuals.regions import Region, SearchSpace, rows_in
from polars_binmetrics._residuals.smoothing import AdditiveModel
from polars_binmetrics._rows.binary import Rows
from polars_binmetrics._study.periods import TIME, Periods
from polars_binmetrics._study.slices import Numbering
from polars_binmetrics._study.slicings import Key, Slicing, keys_in
from polars_binmetrics._study.staged import InMemory, Staged
from polars_binmetrics._study.study import Study

SAMPLE_ROWS = 32_768
_LONGEST_STEP, _STEPS_PER_SD = 0.25, 8
_SCORE_BINS = 32


class CodedBatch(NamedTuple):
    frame: pl.DataFrame
    """The scores, the label, and any weight and cluster."""
    codes: Integers
    """The bins, with shape (rows, columns) or, with `segment`, (segments, columns)."""
    segment: Integers | None = None
    """Without features, this numbers the rows that agree in every slice key and in the period."""


@dataclass(frozen=True, eq=False)
class Response:
    """What a residual model predicts, and from which score. Expressions read a `CodedBatch`."""

    score: pl.Expr
    scale: Callable[[Floats], Floats]
    positive: pl.Expr
    kept: pl.Expr
    aside: Sequence[Region] = ()
    """The rows of these regions are left out too."""

    @classmethod
    def of(cls, rows: Rows, scale: Callable[[Floats], Floats], *aside: Region) -> Response:
        return cls(rows.probability, scale, rows.positive, rows.kept, aside)


class ResponseRows(NamedTuple):
    rows: Staged[RowBlock]
    sample: RowBlock
    grid: ScoreGrid
    clustered: RowBlock | None
    """With clusters, this holds all rows."""


class CodedRows:
    """A study's search space, found from a sample, and all its rows coded in that space."""

    def __init__(self, study: Study, periods: Periods | None, bins: int, *carried: pl.Expr) -> None:
        """Search the study's slices, and its features in about `bins` bins each.

        Responses can read the columns `carried`, which are null in the sample.
        """
        self._carried = carried
        self.study, self.periods, inputs = study, periods, study.inputs
        self.notes = [
            SkippedFeature.of(key, f"a column of dtype {inputs.dtypes[key.column]} has no regions")
            for key in inputs.searched
            if not is_searchable(inputs.dtypes[key.column])
        ]
        if isinstance(inputs.columns.searched, pl.Expr) and not (
            inputs.searched or inputs.slicings
        ):
            self.notes.append(SkippedFeature("features selects no column that has no other role"))
        keys = [key for key in inputs.searched if is_searchable(inputs.dtypes[key.column])]
        roles = [f"score {index}" for index in range(inputs.score_count)] + ["label"]
        sliced = [*(key.column for key in keys_in(study.slicings)), *[TIME] * bool(periods)]
        self._roles = roles + [name for name in ("weight", "cluster") if name in inputs.sources]
        # Rows may be left out by their time.
        self._roles += [TIME] * (TIME in study.models[0].rows.kept.meta.root_names())
        self._sliced, self._weight = sliced, study.models[0].rows.weight
        drawn = [*roles, *sliced, *(key.column for key in keys)]
        self.sample = distinct_sample(study.engine, drawn, self._weight, SAMPLE_ROWS)
        if self._weight is not None:
            self.sample = self.sample.with_columns(weight=1.0)
        self.sample = self.sample.with_columns(
            pl.lit(None).alias(c.meta.output_name()) for c in carried
        )
        columns: list[SearchColumn] = [*self._features(keys, bins)]
        for index, count in list(enumerate(lengths_of(study.slices.offsets).tolist()))[1:]:
            columns.append(SliceColumn(index, count, len(study.slicings[index].keys)))
        if periods is not None and len(periods.observed) > 1:
            columns.append(PeriodColumn(periods.start, periods.observed))
        self.space = SearchSpace(columns, inputs.columns.depth, study.slices)

    @cached_property
    def batches(self) -> Staged[CodedBatch]:
        space, keys = self.space, None
        features = [c.key.column for c in space.columns if isinstance(c, Feature)]
        if not features and not self.study.sampling.is_clustered:
            keys = (*keys_in(self.study.slicings), *([self.periods.key] if self.periods else []))
        kept = [*map(pl.col, self._roles), *self._carried]
        roots = [name for expr in kept for name in expr.meta.root_names()]
        needed = list(dict.fromkeys([*roots, *self._sliced, *features]))
        return self.study.engine.stage(partial(_coded, space, kept, keys), needed)

    def distribution(self, rows: Rows) -> Distribution:
        """Return the distribution of a model's scores in the sample."""
        found = self.sample.filter(rows.kept).select(MULTIPLICITY, score=rows.probability)
        return Distribution.of(found["score"], found[MULTIPLICITY].to_numpy())

    def totals(self, flags: Sequence[pl.Expr], *, of_observations: bool = False) -> Floats:
        """Add up the weights of the rows that each flag marks, or count their observations."""
        is_counted = of_observations and self.study.sampling.has_unequal_observations
        weight = None if self._weight is None or is_counted else self._weight / self.unit
        sums = [
            (flag if weight is None else flag * weight).sum().cast(pl.Float64).alias(str(at))
            for at, flag in enumerate(flags)
        ]
        return self.batches.gather(lambda batch: batch.frame.select(sums).to_numpy().ravel(), added)

    def rows_of(self, response: Response, *, smoothed: bool = False) -> ResponseRows:
        """Read all rows as blocks. With `smoothed`, they have the smoothed score if it varies."""
        sampling = self.study.sampling
        read = partial(_block, response, sampling.has_unequal_observations)
        sample = read(pl.col(MULTIPLICITY) / self.unit, self._coded_sample)
        sample = sample[np.flatnonzero(sample.weight > 0)]
        grid = _grid(sample)
        weight = None if self._weight is None else self._weight / self.unit
        smoother = AdditiveModel(self.space, sample) if smoothed and len(sample) else None

        def with_smoothed(block: RowBlock) -> RowBlock:
            if smoother is None or smoother.is_constant:
                return block
            return replace(block, smoothed=smoother.predict(block.codes))

        def of_batch(batch: CodedBatch) -> RowBlock:
            block = read(weight, batch)
            if batch.segment is not None:
                block = block.pooled([batch.segment, grid.number(block.x)])
                block = replace(block, codes=batch.codes[block.codes[:, 0]])
            elif not block.weight.all():
                block = block[np.flatnonzero(block.weight)]
            return with_smoothed(block)

        rows, sample = self.batches.map(of_batch), with_smoothed(sample)
        if sampling.is_clustered:
            whole = rows.gather(lambda block: block, RowBlock.concat)
            assert whole.cluster is not None
            whole = replace(whole, cluster=np.unique(whole.cluster, return_inverse=True)[1])
            return ResponseRows(InMemory([whole]), sample, grid, whole)
        if not self.space.is_feature.any():
            rows = pooled(rows, lambda block: [*block.codes.T, grid.number(block.x)])
        return ResponseRows(rows, sample, grid, None)

    @cached_property
    def unit(self) -> float:
        """Return the weight that counts as 1, since sampling weights have no scale of their own."""
        if not self.study.sampling.has_unequal_observations:
            return 1.0
        return float(self.sample[MULTIPLICITY].to_numpy().mean()) or 1.0

    @cached_property
    def _coded_sample(self) -> CodedBatch:
        return CodedBatch(self.sample, self.space.code(self.sample))

    def _features(self, keys: Sequence[Key], bins: int) -> list[Feature]:
        if not keys:
            return []
        leaks_label = self._leak_test()

        def columns_of(key: Key) -> Sequence[Feature] | SkippedFeature:
            found = feature_columns(key, self.sample, self.study.height, bins)
            if isinstance(found, SkippedFeature) or not any(map(leaks_label, found)):
                return found
            reason = "it gives the label away, so it is a leak"
            return SkippedFeature.of(key, reason, "check that the model was not trained on it")

        each = in_parallel(columns_of, keys, threads_calling_polars())
        self.notes += [found for found in each if isinstance(found, SkippedFeature)]
        self.notes += [
            SkippedFeature(f"only the {MOST_TAGS} commonest tags of {key.name!r} were searched")
            for key, found in zip(keys, each, strict=True)
            if not isinstance(found, SkippedFeature) and len(found) == MOST_TAGS
        ]
        return [c for found in each if not isinstance(found, SkippedFeature) for c in found]

    def _leak_test(self) -> Callable[[Feature], bool]:
        positive = self.study.models[0].rows.positive
        sample = self.sample.filter(positive.is_not_null(), pl.col(MULTIPLICITY) > 0)
        if sample.is_empty():
            return lambda column: False
        labels = sample.select(positive.cast(pl.Float64)).to_series().to_numpy()
        weight = sample[MULTIPLICITY].to_numpy() / self.unit
        own = weight if self.study.sampling.has_unequal_observations else weight.clip(max=1)
        knowledge = partial(leaks.Knowledge.of, positive=labels, weight=weight, own=own)

        def score_bins(rows: Rows) -> Integers:
            scores = sample.select(rows.probability).to_series().to_numpy()
            edges = np.sort(scores)[np.arange(1, _SCORE_BINS) * len(scores) // _SCORE_BINS]
            return np.asarray(Edges.closed("left", edges).number(scores))

        entropy = knowledge(np.zeros(len(labels), np.intp)).loss
        scores = [
            knowledge(score_bins(model.rows)) for model in self.study.models if not model.classes
        ]
        return lambda c: knowledge(c.coarse_bins[c.code(sample)]).is_leak(entropy, scores)


def _coded(
    space: SearchSpace, roles: Sequence[pl.Expr], keys: tuple[Key, ...] | None, batch: pl.DataFrame
) -> CodedBatch:
    """Code a batch. With `keys`, which decide every bin, one row of each segment will do."""
    if keys is None or batch.is_empty():
        return CodedBatch(batch.select(roles), space.code(batch))
    numbering = Numbering.of(batch, [Slicing(keys)], sys.maxsize)
    segment, member = numbering.slice_of_rows(0), np.empty(len(numbering.slices), np.intp)
    member[segment] = np.arange(batch.height)
    return CodedBatch(batch.select(roles), space.code(batch[member]), segment)


def _block(response: Response, counts: bool, weight: pl.Expr | None, batch: CodedBatch) -> RowBlock:
    """Read a batch's rows, with weight 0 for those left out. With segments, `codes` has those."""
    is_kept = response.kept.fill_null(False)
    named = {
        "x": response.score.fill_null(0.0),
        "is positive": response.positive.fill_null(False),
        "own weight": is_kept.cast(pl.Float64) * (1.0 if weight is None else weight.fill_null(0)),
    }
    score, positive, weights = (s.to_numpy() for s in batch.frame.with_columns(**named)[[*named]])
    for region in response.aside:
        is_outside = ~rows_in(region, batch.codes)
        weights = weights * (is_outside if batch.segment is None else is_outside[batch.segment])
    sums = {"tp": weights * positive, "fp": weights * ~positive}
    if counts:
        sums |= {f"{name}^0": (own > 0) * 1.0 for name, own in sums.items()} | {
            f"{name}^2": own**2 for name, own in sums.items()
        }
    with np.errstate(all="ignore"):
        x = np.where(weights > 0, response.scale(score), 0.0)
    cluster = None
    if "cluster" in batch.frame.columns:
        cluster = batch.frame["cluster"].hash().to_numpy()
    codes = batch.codes if batch.segment is None else batch.segment[:, None]
    return RowBlock(codes, x, sums, cluster=cluster)


def _grid(sample: RowBlock) -> ScoreGrid:
    if not len(sample):
        return ScoreGrid(0.0, _LONGEST_STEP)
    centre = np.average(sample.x, weights=sample.weight)
    spread = np.sqrt(np.average((sample.x - centre) ** 2, weights=sample.weight))
    # Rounded, so that the order in which weights were added cannot move a step.
    step = float(f"{np.clip(spread / _STEPS_PER_SD, 1e-6, _LONGEST_STEP):.2g}")
    return ScoreGrid(step * round(float(centre) / step), step)
