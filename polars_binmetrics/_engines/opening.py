"""Choose the engine, and open a study on it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from polars_binmetrics._engines.budget import limit_in_bytes
from polars_binmetrics._engines.cluster import ClusterEngine
from polars_binmetrics._engines.memory import MemoryEngine
from polars_binmetrics._engines.out_of_core import OutOfCoreEngine
from polars_binmetrics._errors import MOST_LISTED, ClustersInPartitions, NotInPartitions, blaming
from polars_binmetrics._inference.method import Method, Purpose
from polars_binmetrics._inference.registry import method_of
from polars_binmetrics._inference.sampling import Sampling
from polars_binmetrics._metrics.request import MetricLike, requests
from polars_binmetrics._reductions.swept import Swept
from polars_binmetrics._source import naming_read_failures, open_source
from polars_binmetrics._study.arguments import Columns, Settings, default_metrics
from polars_binmetrics._study.classes import with_classes_split
from polars_binmetrics._study.engine import Engine
from polars_binmetrics._study.inputs import Inputs, resolve
from polars_binmetrics._study.stacking import resolve_all
from polars_binmetrics._study.study import Study
from polars_binmetrics._study.validation import validated

DEFAULT_LIMIT = 500_000_000
"""This many bytes are allowed for each task of a cluster, and for sums that stream."""

Reshape = Callable[[Inputs, pl.LazyFrame], tuple[Inputs, pl.LazyFrame]]


def open_study(
    title: str,
    frame: Any,
    columns: Columns,
    settings: Settings,
    purposes: Sequence[Purpose],
    memory_limit: int | str | None = None,
    client: Any = None,
    *,
    hold_rows: bool = False,
    defaults: Sequence[MetricLike] | None = None,
    reshape: Reshape | None = None,
) -> Study:
    """Open a study on the engine that suits the call.

    `purposes` says what will be asked, so that what cannot be done is refused before a read.
    `defaults` are the metrics that may be asked if none is named. `reshape` turns the projected
    rows into others, on this machine.
    """
    limit = None if memory_limit is None else limit_in_bytes(memory_limit)
    sampling = Sampling.of(columns.weight, settings.weight_kind, columns.cluster_by)
    if set(purposes) != {"value"}:
        sampling = sampling.for_inference()
    if defaults is None:
        defaults = default_metrics(has_threshold=True, is_probability=True)
    cut = columns.threshold if isinstance(columns.threshold, str | pl.Expr) else None
    methods = [
        method_of(request, sampling) for request in requests(settings.named or defaults, cut)
    ]
    needing_rows = [method for method in methods if any(map(method.needs_rows, purposes))]
    in_partitions = limit is not None or client is not None
    if in_partitions and sampling.is_clustered:
        raise ClustersInPartitions(
            "cluster_by needs all rows of each cluster at once, so it cannot run in pieces",
            "leave out memory_limit and client, if need be on a sample of whole clusters",
        )
    if in_partitions and needing_rows:
        raise _refusal(needing_rows, are_defaults=settings.named is None)
    frames = [frame] if columns.reference is None else [frame, columns.reference]
    # Workers are sent the columns, which must then hold no rows.
    columns = replace(columns, metrics=[*columns.metrics, *(settings.named or ())], reference=None)
    engine: Engine
    with naming_read_failures():
        if client is not None:
            engine = ClusterEngine(frames, columns, limit or DEFAULT_LIMIT, client)
        else:
            inputs, rows = _stacked(frames, columns, limit)
            if reshape is not None:
                inputs, rows = reshape(inputs, rows)
            sorts = any(isinstance(method.request.plan, Swept) for method in methods)
            holds = (
                hold_rows
                or sampling.is_clustered
                or sorts
                or needing_rows
                or isinstance(frame, pl.DataFrame)
            )
            if limit is None and holds:
                engine = MemoryEngine(inputs, rows)
            else:
                engine = OutOfCoreEngine(inputs, rows, limit or DEFAULT_LIMIT)
        engine = with_classes_split(engine)
    return Study(title, engine, settings, sampling)


def _stacked(
    frames: Sequence[Any], columns: Columns, limit: int | None
) -> tuple[Inputs, pl.LazyFrame]:
    opened = partial(open_source, named=columns.names, memory_limit=limit)
    sources = [opened(frames[0])]
    with blaming("reference"):
        sources += map(opened, frames[1:])
    inputs, rows = zip(*resolve_all(sources, columns), strict=True)
    return inputs[0], pl.concat(rows)


def checked_rows(frame: Any, columns: Columns) -> tuple[Inputs, pl.LazyFrame]:
    """Return the inputs and the validated, projected rows, for work that needs no study."""
    with naming_read_failures():
        inputs, rows = resolve(open_source(frame, columns.names), columns)
        validated(OutOfCoreEngine(inputs, rows, DEFAULT_LIMIT), score_ranges=False)
    return inputs, rows


def _refusal(methods: Sequence[Method], *, are_defaults: bool) -> NotInPartitions:
    needs = methods[0].rows_needed_for
    names = ", ".join([m.request.name for m in methods if m.rows_needed_for == needs][:MOST_LISTED])
    has_values = not any(method.needs_rows("value") for method in methods)
    subject = "values" if methods[0].needs_rows("value") else "intervals and tests"
    return NotInPartitions(
        f"{subject} for {names}{' (among the default metrics)' * are_defaults} need {needs}, "
        "which cannot run in pieces",
        "list other metrics, such as roc_auc, recall, mcc and log_loss, or work in memory",
        has_values=has_values,
    )
