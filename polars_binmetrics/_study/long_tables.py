"""From a row per model and case to a column per model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from polars_binmetrics._errors import InvalidInput, NullIds, listed
from polars_binmetrics._inference.others import NOBODY
from polars_binmetrics._source import readable
from polars_binmetrics._study.arguments import IntoThresholds
from polars_binmetrics._study.inputs import Inputs
from polars_binmetrics._study.parts import rows_at
from polars_binmetrics._study.slices import Encoded

MODEL, ROW_ID = "model", "row_id"
"""Private names."""
_SCORE = "score 0"
_MOST_MODELS = 10_000


def widened(
    inputs: Inputs, rows: pl.LazyFrame, threshold: IntoThresholds
) -> tuple[Inputs, pl.LazyFrame]:
    """`threshold` may be a mapping by model, whose names are only known here."""
    if inputs.score_count != 1:
        raise InvalidInput(
            f"a long table has one score column, but score names {inputs.score_count}",
            "pass one, or leave out model and row_id",
        )
    long = rows.collect()
    models, ids = (_encoded(inputs, long, role) for role in (MODEL, ROW_ID))
    names = readable(models.values).to_list()
    if len(names) > _MOST_MODELS:
        raise InvalidInput(
            f"model {inputs.column(MODEL).name!r} has {len(names):,} values",
            "check that model and row_id are not swapped",
        )
    if isinstance(threshold, Mapping) and (strangers := [n for n in threshold if n not in names]):
        raise InvalidInput(f"threshold names {listed(strangers)}; the models are {listed(names)}")
    positions, here = np.full((len(names), len(ids.values)), NOBODY), np.arange(long.height)
    positions[models.codes, ids.codes] = here
    if len(repeats := np.flatnonzero(positions[models.codes, ids.codes] != here)):
        model, row_id = long.select(MODEL, ROW_ID).row(int(repeats[0]))
        raise InvalidInput(
            f"model {model!r} has row_id {row_id!r} more than once",
            "drop the repeats, or give each case an id of its own",
        )
    shared = long.drop(_SCORE, MODEL, ROW_ID)
    wide = shared[positions.max(axis=0, initial=NOBODY)]
    for column in shared:
        if len(odd := column.ne_missing(wide[column.name][ids.codes]).arg_true()):
            subject = "label " * (column.name == "label") + repr(inputs.column(column.name).name)
            raise InvalidInput(
                f"the models disagree on {subject} for row_id {long[ROW_ID][odd[0]]!r}",
                "an id must stand for the same case in every model",
            )
    scores = long.select(_SCORE)
    wide = wide.with_columns(
        rows_at(scores, own).to_series().alias(f"score {i}") for i, own in enumerate(positions)
    )
    sources = {private: inputs.sources[private] for private in shared.columns}
    sources |= {f"score {i}": inputs.sources[_SCORE].alias(name) for i, name in enumerate(names)}
    columns = replace(inputs.columns, threshold=threshold)
    found = replace(
        inputs, columns=columns, sources=sources, dtypes=wide.schema, score_count=len(names)
    )
    return found, wide.lazy()


def _encoded(inputs: Inputs, long: pl.DataFrame, role: str) -> Encoded:
    if long[role].has_nulls():
        raise NullIds(f"{role} {inputs.column(role).name!r} has nulls", "filter those rows out")
    return Encoded.of(long[role])
