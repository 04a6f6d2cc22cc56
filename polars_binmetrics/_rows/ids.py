"""Ids that say which rows belong together: a user, a patient, a game."""

from __future__ import annotations

import polars as pl

from polars_binmetrics._errors import NullIds
from polars_binmetrics._rows.columns import repeatable, single_column
from polars_binmetrics._rows.guards import Problem


def cluster_ids(cluster_by: object) -> pl.Expr | None:
    return None if cluster_by is None else repeatable(single_column("cluster_by", cluster_by))


def null_id_problem(role: str, ids: pl.Expr) -> Problem:
    """Refuse null ids: dropping their rows changes the metric, and pooling them invents a unit."""
    name = ids.meta.output_name()
    own_ids = f"pl.struct({name!r}, row=pl.when(pl.col({name!r}).is_null()).then(pl.row_index()))"
    return Problem(
        ids.is_null(),
        f"{role} {name!r} has null ids",
        f"filter those rows out, or give each an id of its own: {role}={own_ids}",
        NullIds,
    )
