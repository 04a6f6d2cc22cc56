"""The entry point: what cannot run in pieces is refused before anything is read."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import polars as pl

from polars_binmetrics._audit.pieces.budget import limit_in_bytes
from polars_binmetrics._audit.pieces.cluster import DEFAULT_TASK_LIMIT, evaluate_on_cluster
from polars_binmetrics._audit.pieces.local import evaluate_locally
from polars_binmetrics._audit.study import Arguments, default_metrics, listed_metrics
from polars_binmetrics._errors import NotInPieces
from polars_binmetrics._metrics.entry import Resampled
from polars_binmetrics._metrics.request import MetricLike, requests
from polars_binmetrics._source import naming_read_failures


def evaluate_in_pieces(
    frame: Any,
    arguments: Arguments,
    confidence: float | None,
    memory_limit: int | str | None,
    client: Any,
) -> pl.DataFrame:
    limit = DEFAULT_TASK_LIMIT if memory_limit is None else limit_in_bytes(memory_limit)
    wanted = listed_metrics(arguments.metrics)
    if confidence is not None:
        _refuse_bootstrap(wanted)
    arguments = replace(arguments, metrics=wanted)
    with naming_read_failures():
        if client is None:
            return evaluate_locally(frame, arguments, confidence, limit)
        return evaluate_on_cluster(frame, arguments, confidence, limit, client)


def _refuse_bootstrap(wanted: list[MetricLike] | None) -> None:
    found = requests(wanted or default_metrics(None, is_probability=True))
    if names := [item.name for item in found if isinstance(item.entry.inference, Resampled)]:
        which = ", ".join(names) + ("" if wanted else " (among the default metrics)")
        raise NotInPieces(
            f"intervals for {which} need the bootstrap, which cannot run in pieces",
            "with memory_limit or client, leave out confidence, or list only metrics with "
            "closed-form intervals, such as roc_auc, precision, recall, log_loss and brier",
        )
