"""Pivoting a long table, with a row per model and case, to a column per model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from polars_binmetrics._audits.leaderboard.cross_validation import FOLD, NUMBER_THE_FOLDS, ROW_ID
from polars_binmetrics._errors import InputNote, InvalidInput, NullIds, listed
from polars_binmetrics._inference.contrasts import NOBODY
from polars_binmetrics._kernel.arrays import Integers
from polars_binmetrics._source import readable
from polars_binmetrics._study.arguments import IntoThresholds
from polars_binmetrics._study.inputs import Inputs
from polars_binmetrics._study.parts import rows_at
from polars_binmetrics._study.slices import Encoded, numbered

MODEL = "model"
"""The model column's private name."""
_SCORE = "score 0"
_MOST_MODELS = 10_000
# Each model gets a column as long as all cases. Missing scores are refused once they are past both
# a number and a multiple of the rows.
_MOST_MISSING, _MOST_MISSING_PER_ROW = 1_000_000, 10


class FewPairedRows(InputNote):
    pass


def widened(
    inputs: Inputs, rows: pl.LazyFrame, threshold: IntoThresholds
) -> tuple[Inputs, pl.LazyFrame]:
    """Pivot a long table to one score column for each model, refusing rows that do not pair.

    `threshold` may be a mapping by model, whose names are only known here.
    """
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
            f"model {inputs.column(MODEL).name!r} has {len(names):,} values, over the limit of "
            f"{_MOST_MODELS:,}",
            "check that model and row_id are not swapped",
        )
    if isinstance(threshold, Mapping) and (unknown := [n for n in threshold if n not in names]):
        raise InvalidInput(f"threshold names {listed(unknown)}; the models are {listed(names)}")
    # In repeated cross-validation a model scores a case once in each of several folds.
    keys = [ids, Encoded.of(long[FOLD])] if FOLD in long.columns else [ids]
    case, cases = numbered(keys, long.height)
    _refuse_repeats(long, models, case)
    if len(cases) > len(ids.values):
        _refuse_different_folds(inputs, models, ids, np.bincount(cases[:, 0]))
    _check_pairing(inputs, models, case)
    positions = np.full((len(names), len(cases)), NOBODY)
    positions[models.codes, case] = np.arange(long.height)
    shared = long.drop(_SCORE, MODEL)
    wide = shared[positions.max(axis=0, initial=NOBODY)]
    for column in shared:
        if len(differing := column.ne_missing(wide[column.name][case]).arg_true()):
            subject = "label " * (column.name == "label") + repr(inputs.column(column.name).name)
            raise InvalidInput(
                f"the models disagree on {subject} for row_id {long[ROW_ID][differing[0]]!r}",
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


def _refuse_repeats(long: pl.DataFrame, models: Encoded, case: Integers) -> None:
    is_repeated = pl.DataFrame({"model": models.codes, "case": case}).is_duplicated()
    for model, row_id in long.select(MODEL, ROW_ID).filter(is_repeated).head(1).rows():
        has_folds = FOLD in long.columns
        raise InvalidInput(
            f"model {model!r} has row_id {row_id!r} more than once{' in a fold' * has_folds}",
            "drop the repeats, or give each case an id of its own; for repeated cross-validation, "
            + (NUMBER_THE_FOLDS if has_folds else "pass fold"),
        )


def _refuse_different_folds(
    inputs: Inputs, models: Encoded, ids: Encoded, folds_of_id: Integers
) -> None:
    """Refuse a case whose folds differ between models, unless one model has them all."""
    pair, pairs = numbered([ids, models], len(ids.codes))
    most = np.zeros_like(folds_of_id)
    np.maximum.at(most, pairs[:, 0], np.bincount(pair))
    for row_id in ids.values.filter(most < folds_of_id).head(1):
        raise InvalidInput(
            f"the models disagree on {inputs.column(FOLD).name!r} for row_id {row_id!r}",
            "every model must be tested on the same folds",
        )


def _check_pairing(inputs: Inputs, models: Encoded, case: Integers) -> None:
    """Refuse ids that pair no rows or would need too much memory, and warn if they pair few."""
    if not len(case):
        return
    count, models_of_case = len(models.values), np.bincount(case)
    paired, fewest = np.count_nonzero(models_of_case == count), np.bincount(models.codes).min()
    subject = f"row_id {inputs.column(ROW_ID).name!r}"
    among = f"all {count:,} models of {inputs.column(MODEL).name!r}"
    remedy = "a case must have the same id in every model, so the table's row number will not do"
    if not paired:
        raise InvalidInput(f"{subject} pairs no rows: none of its ids occurs in {among}", remedy)
    cause = f"{subject} pairs only {paired:,} of {len(models_of_case):,} cases across {among}"
    missing = count * len(models_of_case) - len(case)
    if missing > max(_MOST_MISSING, _MOST_MISSING_PER_ROW * len(case)):
        raise InvalidInput(
            f"{cause}, and {missing:,} missing scores are over the limit of {_MOST_MISSING:,}",
            "keep the models that scored the same cases",
        )
    if 2 * paired < fewest:
        FewPairedRows(cause, remedy).warn()


def _encoded(inputs: Inputs, long: pl.DataFrame, role: str) -> Encoded:
    if long[role].has_nulls():
        raise NullIds(f"{role} {inputs.column(role).name!r} has nulls", "filter those rows out")
    return Encoded.of(long[role])
