"""The second read: it deals each model's rows out to the pieces of its score ranges."""

from __future__ import annotations

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_binmetrics._engines.census import Census
from polars_binmetrics._engines.ranges import Ranges
from polars_binmetrics._engines.schedule import Schedule
from polars_binmetrics._source import source_changed
from polars_binmetrics._study.slices import Slices

SCORE, POSITIVE, WEIGHT, NEXT_SCORE = "score", "positive", "weight", "next score"

Parcels = list[tuple[int, bytes]]
"""Piece numbers, each with some of its rows."""


@dataclass(frozen=True, eq=False)
class Layout:
    """Where rows go. In a piece, a slice is known by its position among its slicing's."""

    slices: Slices
    ranges: Sequence[Ranges]
    """For each ranking. Piece numbers run on from one to the next."""

    @classmethod
    def of(cls, census: Census) -> Layout:
        ranges: list[Ranges] = []
        for sample in census.samples:
            ranges.append(Ranges.of(sample, ranges[-1].next_piece if ranges else 0))
        return cls(census.slices, ranges)

    @property
    def counts(self) -> list[int]:
        """Of each slicing's slices."""
        return [len(codes) for codes in self.slices.codes]


def slice_column(slicing: int) -> str:
    return f"slice {slicing}"


def scattered(schedule: Schedule, layout: Layout, batch: pl.DataFrame) -> Parcels:
    positions, parcels = _positions(schedule, layout, batch), []
    for ranking, ranges in zip(schedule.rankings, layout.ranges, strict=True):
        rows, heir = ranking.rows, ranking.hands_on_to
        if ranking.paired is None:
            columns = {SCORE: rows.score.expr, POSITIVE: rows.positive}
            columns |= {} if rows.weight is None else {WEIGHT: rows.weight}
            columns |= {} if heir is None else {NEXT_SCORE: schedule.rankings[heir].rows.score.expr}
            kept = batch.select(positions, **columns, kept=rows.kept).filter("kept").drop("kept")
            parcels += dealt(kept, ranges)
    return parcels


def dealt(rows: pl.DataFrame, ranges: Ranges) -> Parcels:
    numbered = rows.with_columns(piece=ranges.pieces_of(rows[SCORE]))
    parts = numbered.partition_by("piece", as_dict=True, include_key=False)
    return [(piece, part.write_ipc_stream(None).getvalue()) for (piece,), part in parts.items()]


def unpacked(parcels: Iterable[bytes]) -> pl.DataFrame:
    """A piece's rows; a frame without columns if it has none."""
    frames = [pl.read_ipc_stream(io.BytesIO(parcel)) for parcel in parcels]
    return pl.concat(frames, rechunk=True) if frames else pl.DataFrame()


def _positions(schedule: Schedule, layout: Layout, batch: pl.DataFrame) -> list[pl.Series]:
    numbering = schedule.numbering(batch)
    together, (_, places) = Slices.merged([layout.slices, numbering.slices])
    if len(together) > len(layout.slices):
        raise source_changed()
    columns = []
    for index, count in enumerate(layout.counts):
        own = places[numbering.slices.offsets[index] : numbering.slices.offsets[index + 1]]
        table = (own - together.offsets[index]).astype(np.min_scalar_type(count))
        columns.append(pl.Series(slice_column(index), table.take(numbering.slice_of_rows(index))))
    return columns
