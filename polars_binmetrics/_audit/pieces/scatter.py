"""The second read: it deals each model's rows out to the pieces of its score ranges."""

from __future__ import annotations

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_binmetrics._audit.pieces.census import Census
from polars_binmetrics._audit.pieces.ranges import Ranges
from polars_binmetrics._audit.pieces.steps import SCORE, SLICE
from polars_binmetrics._audit.pieces.work import Work
from polars_binmetrics._source import source_changed

POSITIVE, WEIGHT = "positive", "weight"


@dataclass(frozen=True, eq=False)
class Layout:
    """Where rows go. In a piece, a slice is known by its position among its slicing's."""

    slices: Sequence[pl.DataFrame]
    """Per slicing: its key columns."""
    counts: Sequence[int]
    """Per slicing: the number of slices."""
    ranges: Sequence[Ranges]
    """Per ranking. Piece numbers run on from one to the next."""

    @classmethod
    def of(cls, work: Work, census: Census) -> Layout:
        ranges: list[Ranges] = []
        for sample in census.samples:
            ranges.append(Ranges.of(sample, ranges[-1].next_piece if ranges else 0))
        slices = [
            sums.select(slicing.columns)
            for slicing, sums in zip(work.slicings, census.sums, strict=True)
        ]
        return cls(slices, [sums.height for sums in census.sums], ranges)


def slice_column(slicing: int) -> str:
    return f"{SLICE} {slicing}"


def scattered(work: Work, layout: Layout, batch: pl.DataFrame) -> list[tuple[int, bytes]]:
    """Piece numbers, each with a parcel of its rows."""
    positions = [
        _positions(layout, i, batch).alias(slice_column(i)) for i in range(len(layout.slices))
    ]
    parcels = []
    for ranking, ranges in zip(work.rankings, layout.ranges, strict=True):
        rows = ranking.rows
        weight = {} if rows.weight is None else {WEIGHT: rows.weight}
        columns = {SCORE: rows.score.expr, POSITIVE: rows.positive, **weight}
        kept = batch.select(positions, **columns, kept=rows.kept).filter("kept").drop("kept")
        dealt = kept.with_columns(piece=ranges.pieces_of(kept[SCORE]))
        for (piece,), part in dealt.partition_by("piece", as_dict=True, include_key=False).items():
            parcels.append((piece, part.write_ipc_stream(None).getvalue()))
    return parcels


def unpacked(parcels: Iterable[bytes]) -> pl.DataFrame:
    """A piece's rows; a frame without columns if it has none."""
    frames = [pl.read_ipc_stream(io.BytesIO(parcel)) for parcel in parcels]
    return pl.concat(frames, rechunk=True) if frames else pl.DataFrame()


def _positions(layout: Layout, slicing: int, batch: pl.DataFrame) -> pl.Series:
    slices, count = layout.slices[slicing], layout.counts[slicing]
    # NumPy sorts integers of up to 16 bits in linear time.
    dtype = np.min_scalar_type(count - 1)
    if not slices.width:
        return pl.Series(np.zeros(batch.height, dtype))
    numbered = slices.with_columns(pl.Series(SLICE, np.arange(count, dtype=dtype)))
    positions = batch.select(slices.columns).join(
        numbered, on=slices.columns, how="left", nulls_equal=True, maintain_order="left"
    )[SLICE]
    if positions.has_nulls():
        raise source_changed()
    return positions
