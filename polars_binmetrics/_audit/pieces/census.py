"""The first read: it checks the rows, adds up every slice's sums and samples the scores."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_binmetrics._audit.pieces.ranges import SAMPLES_PER_PIECE
from polars_binmetrics._audit.pieces.work import Work
from polars_binmetrics._audit.slices import Slicing
from polars_binmetrics._reductions.summary import checked_for
from polars_binmetrics._reductions.sums import every_row


@dataclass(frozen=True, eq=False)
class Census:
    """Of some rows. Those of other rows merge with it."""

    sums: Sequence[pl.DataFrame]
    """Per slicing: its key columns, and each job's terms under `term_column`."""
    samples: Sequence[pl.Series]
    """Per ranking: scores drawn at random."""


def term_column(job: int, term: str) -> str:
    return f"job {job} {term}"


def kept_column(job: int) -> str:
    return f"kept {job}"


def census_of(work: Work, batches: Iterable[pl.DataFrame], seed: int = 0) -> Census:
    aggregations = _aggregations(work)
    random = np.random.default_rng(seed)
    found: list[Census] = []
    for batch in batches:
        found.append(Census(_sums(work, batch, aggregations), _samples(work, batch, random)))
        # Merging only once as much again is waiting keeps the cost linear with many slices.
        if sum(map(_size, found[1:])) >= _size(found[0]):
            found = [merged(work, *found)]
    return merged(work, *found)


def merged(work: Work, *parts: Census) -> Census:
    sums = [
        _per_slice(slicing, pl.concat(frames), [pl.exclude(slicing.columns).sum()])
        for slicing, *frames in zip(work.slicings, *(part.sums for part in parts), strict=True)
    ]
    samples = zip(*(part.samples for part in parts), strict=True)
    return Census(sums, [pl.concat(drawn, rechunk=True) for drawn in samples])


def _size(census: Census) -> int:
    return sum(frame.height for frame in census.sums)


def _per_slice(slicing: Slicing, frame: pl.DataFrame, sums: Sequence[pl.Expr]) -> pl.DataFrame:
    # The streaming engine adds floats in whatever order its threads finish.
    return slicing.aggregate(frame.lazy(), sums).collect(engine="in-memory")


def _aggregations(work: Work) -> list[pl.Expr]:
    return [
        total
        for index, job in enumerate(work.jobs)
        for total in (
            every_row(0).total(job.rows).alias(kept_column(index)),
            *(t.total(job.rows).alias(term_column(index, n)) for n, t in job.terms.items()),
        )
    ]


def _sums(work: Work, batch: pl.DataFrame, aggregations: Sequence[pl.Expr]) -> list[pl.DataFrame]:
    batch.select(
        checked_for(job.rows, job.plans).checked(pl.lit(True)).alias(str(index))
        for index, job in enumerate(work.jobs)
    )
    overall, *others = work.slicings
    sliced = [_per_slice(slicing, batch, aggregations) for slicing in others]
    if not sliced:
        return [_per_slice(overall, batch, aggregations)]
    # The overall sums are those of any other slicing, added up.
    return [sliced[0].drop(others[0].columns).sum(), *sliced]


def _samples(work: Work, batch: pl.DataFrame, random: np.random.Generator) -> list[pl.Series]:
    count = random.binomial(batch.height, SAMPLES_PER_PIECE / work.budget.piece_rows)
    drawn = batch[random.integers(batch.height, size=count)]
    return [
        drawn.filter(ranking.rows.kept).select(ranking.rows.score.expr).to_series()
        for ranking in work.rankings
    ]
