"""Slicing the rows by bands of a model's own score."""

from __future__ import annotations

from itertools import pairwise

import numpy as np
import polars as pl

from polars_binmetrics._reductions.bins import Edges, inner_edges
from polars_binmetrics._study.inputs import Model
from polars_binmetrics._study.slicings import Key, Slicing

BAND = "band"


def band_slicing(model: Model, edges: Edges) -> Slicing:
    """Bands close on the right, as the calibration curve's bins do. A null score is in none."""
    score = model.rows.probability
    marks = [np.format_float_positional(edge, trim="-") for edge in (0.0, *edges, 1.0)]
    names = [f"{'(' if i else '['}{a}, {b}]" for i, (a, b) in enumerate(pairwise(marks))]
    passed = (score > edge for edge in inner_edges(edges, model.rows.score.dtype).tolist())
    index = pl.sum_horizontal(passed, ignore_nulls=False).cast(pl.UInt32)
    bins = index.replace_strict(dict(enumerate(names)), return_dtype=pl.Enum(names))
    return Slicing((Key(BAND, score, f"{BAND} {model.position}", bins=bins),))
