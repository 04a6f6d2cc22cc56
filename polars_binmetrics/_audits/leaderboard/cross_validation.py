"""The ratio of test to training rows in a cross-validation, whose folds may repeat a case."""

from __future__ import annotations

import polars as pl

from polars_binmetrics._errors import InputNote, InvalidInput, NullIds, listed
from polars_binmetrics._study.engine import Engine

FOLD, ROW_ID = "fold", "row_id"
"""These are the columns' private names."""
NUMBER_THE_FOLDS = (
    "give each round's folds their own numbers, such as fold=pl.struct('round', 'fold')"
)


class RecurringClusters(InputNote):
    pass


def ratio_of_test_to_training(engine: Engine, folds: int) -> float:
    """Return the ratio of test to training rows in Nadeau and Bengio's (2003) correction.

    It is a fold's mean number of cases over that of all other cases, which it trained on.
    """
    if ROW_ID not in engine.inputs.sources:
        _warn_of_recurring_clusters(engine, folds, "name the cases with row_id")
        return 1 / (folds - 1)
    name, fold_name = (engine.inputs.column(role).name for role in (ROW_ID, FOLD))
    rows = _columns(engine, [ROW_ID, FOLD, "label"])
    if rows[ROW_ID].has_nulls():
        raise NullIds(f"row_id {name!r} has nulls", "filter those rows out")
    for row_id, fold, _ in rows.filter(rows[ROW_ID, FOLD].is_duplicated()).head(1).rows():
        raise InvalidInput(
            f"row_id {listed([row_id])} is in fold {listed([fold])} more than once",
            f"drop the repeats, or {NUMBER_THE_FOLDS}",
        )
    labelled = rows[ROW_ID, "label"].drop_nulls().unique(maintain_order=True)[ROW_ID]
    for row_id in labelled.filter(labelled.is_duplicated()).head(1):
        raise InvalidInput(
            f"the folds disagree on the label of row_id {listed([row_id])}",
            "an id must stand for the same case in every fold",
        )
    cases = rows[ROW_ID].n_unique()
    if cases == rows.height:
        _warn_of_recurring_clusters(engine, folds, "give a case the same row_id in every round")
    trained = cases * folds - rows.height
    if not trained:
        raise InvalidInput(
            f"every value of fold {fold_name!r} holds every row_id {name!r}, which leaves no "
            "cases to train on",
            f"if it numbers the rounds, {NUMBER_THE_FOLDS}",
        )
    return rows.height / trained


def _warn_of_recurring_clusters(engine: Engine, folds: int, remedy: str) -> None:
    """Warn only, since one round whose folds split the clusters looks like repeated rounds."""
    if "cluster" not in engine.inputs.sources:
        return
    ids = _columns(engine, ["cluster", FOLD]).unique()["cluster"]
    if recurring := ids.filter(ids.is_duplicated()).n_unique():
        name, fold_name = (engine.inputs.column(role).name for role in ("cluster", FOLD))
        RecurringClusters(
            f"{recurring:,} ids of cluster_by {name!r} are in more than one fold {fold_name!r}, "
            f"but the tests assume one round of {folds:,} separate folds, so p-values may be far "
            "too small",
            f"if the cross-validation was repeated, {remedy}",
        ).warn()


def _columns(engine: Engine, columns: list[str]) -> pl.DataFrame:
    return engine.gather(lambda batch: batch.select(columns), pl.concat, columns)
