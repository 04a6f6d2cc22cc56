"""Connect to the Dask cluster that `--scheduler` names."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from polars_binmetrics._cli.errors import ClusterFailure
from polars_binmetrics._extras import require

_CONNECT_SECONDS = 10


@contextmanager
def connected(address: str) -> Iterator[Any]:
    distributed = require("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ClusterFailure(f"--scheduler {address}: {error}") from error
    lost = (distributed.KilledWorker, distributed.comm.CommClosedError, CancelledError)
    with client:
        try:
            yield client
        except lost as error:
            raise ClusterFailure(f"--scheduler {address}: the work was lost: {error}") from error
