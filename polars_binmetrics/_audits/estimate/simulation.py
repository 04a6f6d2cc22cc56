"""Simulate how far a metric will fall from its estimate, on a histogram of the scores.

Labels are drawn at their corrected probabilities, which is a parametric bootstrap, and the metric's
own plan is evaluated on each draw.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_binmetrics._binning.edges import Edges
from polars_binmetrics._binning.quantiles import Distribution
from polars_binmetrics._inference.resampling import replicator, resample
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._metrics.request import Request
from polars_binmetrics._reductions.arithmetic import Sums, effective_size, fill_nan
from polars_binmetrics._reductions.held import HeldRows
from polars_binmetrics._rows.binary import Rows
from polars_binmetrics._rows.columns import Column
from polars_binmetrics._source import names_in
from polars_binmetrics._study.slices import Slices
from polars_binmetrics._study.slicings import keys_in
from polars_binmetrics._study.study import Study

# Only a standard deviation is read, which this many draws give to within 5%.
MOST_DRAWS = 200
_SMOOTH = ("proportion", "mean", "concordance", "ratio", "coefficient", "mean precision")
_BINS, _FINE_BINS = 48, 512
# Edges are evenly spaced in the log odds of the rank, so that both tails are fine.
_WIDEST = 8.0
_SUMS = ("weight", "squares", "q", "qq", "chance", "score")


class Deviations(NamedTuple):
    """The standard deviations of a metric in each slice."""

    chance: Floats
    """This is over the labels of the same rows."""
    population: Floats
    """This is that of the estimate, over other rows of the same population."""


def deviations(
    study: Study, rows: Rows, q: pl.Expr, requests: Sequence[Request], scores: Distribution
) -> list[Deviations]:
    """Simulate each request in the study's slices, for rows whose chance of a positive is q."""
    from scipy.special import expit

    wanted, count = [r for r in requests if r.entry.is_tested], len(study.slices)
    found = {}
    if wanted:
        is_smooth = all(r.entry.inference in _SMOOTH or r.threshold for r in wanted)
        levels = expit(np.linspace(-_WIDEST, _WIDEST, _BINS if is_smooth else _FINE_BINS))
        edges = np.unique(scores.values.to_numpy()[scores.quantiles(levels)])
        cells = _histogram(study, rows, q, wanted, Edges.closed("right", edges))
        draws = _Draws.of(cells, rows, wanted, count)
        settings = study.settings

        def values(sums: Sequence[Sums]) -> list[Floats]:
            return [request.value(own) for request, own in zip(wanted * 2, sums, strict=True)]

        n_draws = min(settings.resamples, MOST_DRAWS)
        both = resample(draws, values, n_draws, settings.seed, lambda _: None)[:, 0]
        found = dict(zip(wanted, map(Deviations, *np.split(both, 2)), strict=True))
    return [found.get(r) or Deviations(*np.full((2, count), np.nan)) for r in requests]


def _histogram(
    study: Study, rows: Rows, q: pl.Expr, requests: Sequence[Request], edges: Edges
) -> pl.DataFrame:
    """Pool the rows of each slice that share a bin, and the same side of every threshold."""
    thresholds = {r.threshold.key: r.threshold for r in requests if r.threshold}.values()
    sides = {f"side {at}": cut.selects(rows) for at, cut in enumerate(thresholds)}
    cuts = [
        name
        for t in thresholds
        if isinstance(t.value, pl.Expr)
        for name in t.value.meta.root_names()
    ]
    (score,), weight = (
        rows.source.expr.meta.root_names(),
        pl.lit(1.0) if rows.weight is None else rows.weight,
    )
    squares = weight ** study.sampling.power(2)
    each = weight, squares, weight * q, squares * q * q, squares * q * (1 - q)
    terms = dict(zip(_SUMS, (*each, weight * rows.probability.clip(-1e300, 1e300)), strict=True))
    ends = {f"{end} {name}": pl.col(name) for name in (score, *cuts) for end in ("min", "max")}
    columns = {"value": rows.probability, **sides, **terms, **ends}
    pool = partial(_pooled, ["slice", "bin", *sides])
    exprs = [*columns.values(), rows.kept, *(key.value for key in keys_in(study.slicings))]
    cells = study.engine.gather(
        partial(_cells, study.slices, rows.kept, columns, edges, pool),
        lambda parts: pool(pl.concat(parts).lazy()),
        names_in(exprs),
    ).sort("slice", "bin", *sides)
    # A cell stands at its mean score, with a threshold that leaves it on its own side.
    low, high = pl.col(f"min {score}"), pl.col(f"max {score}")
    mean = (pl.col("score") / pl.col("weight")).cast(rows.source.dtype, strict=False)
    columns = {score: mean.clip(low, high) if rows.source.dtype.is_float() else low}
    for side, threshold in zip(sides, thresholds, strict=True):
        for name in (
            threshold.value.meta.root_names() if isinstance(threshold.value, pl.Expr) else ()
        ):
            columns[name] = pl.when(side).then(f"min {name}").otherwise(f"max {name}")
    return cells.select("slice", *_SUMS[:-1], **columns)


def _cells(
    slices: Slices,
    kept: pl.Expr,
    columns: dict[str, pl.Expr],
    edges: Edges,
    pool: Callable[[pl.LazyFrame], pl.DataFrame],
    batch: pl.DataFrame,
) -> pl.DataFrame:
    each = []
    for given, numbers in slices.of_rows(batch):
        rows = given.lazy().select(kept=kept, **columns).collect()
        bins = np.asarray(edges.number_by_table(rows["value"].to_numpy()), np.int32)
        each += [rows.lazy().with_columns(bin=bins, slice=own) for own in numbers]
    return pool(pl.concat(each).filter("kept"))


def _pooled(keys: Sequence[str], rows: pl.LazyFrame) -> pl.DataFrame:
    ends = pl.col("^min .*$").min(), pl.col("^max .*$").max()
    return rows.group_by(keys).agg(pl.col(_SUMS).sum(), *ends).collect()


@dataclass(frozen=True, eq=False)
class _Draws:
    """Replicates of the cells' positives and negatives. Arrays have shape (n_cells,)."""

    weight: Floats
    rate: Floats
    """The mean probability."""
    size: Floats
    """The effective number of rows."""
    trials: Floats
    """A binomial of this many trials has the variance of the cell's labels."""
    rate_se: Floats
    sums: Sequence[Callable[[Floats], Sums]]

    @classmethod
    def of(cls, cells: pl.DataFrame, rows: Rows, requests: Sequence[Request], count: int) -> _Draws:
        weight, squares, q, qq, chance = (cells[name].to_numpy() for name in _SUMS[:-1])
        rate, size = (q / weight).clip(0, 1), effective_size(weight, squares)
        trials = fill_nan(effective_size(weight, chance) * rate * (1 - rate), 1.0).clip(1, 1e15)
        rate_se = np.sqrt((qq / squares - ((qq + chance) / squares) ** 2).clip(0) / size)
        classes = [cells.with_columns(label=pl.lit(is_positive)) for is_positive in (True, False)]
        held = HeldRows(pl.concat(classes))
        both = Rows.of(rows.source, Column(pl.col("label"), pl.Boolean()), None, None)
        groups = held.frame["slice"].to_numpy().astype(np.min_scalar_type(count))
        sums = [
            replicator(held, both, r.plan, groups, count, np.arange(len(groups)), len(groups))
            for r in requests
        ]
        return cls(weight, rate, size, trials.round(), rate_se, sums)

    @property
    def cells(self) -> int:
        return 2 * len(self.weight)

    def draw(self, random: np.random.Generator, count: int) -> list[Sums]:
        """Draw other labels for the same rows, then other rows with their expected labels."""
        shape = count, len(self.weight)
        labels = random.binomial(self.trials.astype(np.int64), self.rate, shape) / self.trials
        weight = self.weight * random.standard_gamma(self.size, shape) / self.size
        rate = (self.rate + self.rate_se * random.standard_normal(shape)).clip(0, 1)
        return [
            sums(factors)
            for total, share in ((self.weight, labels), (weight, rate))
            for factors in [np.hstack([total * share, total * (1 - share)])]
            for sums in self.sums
        ]
