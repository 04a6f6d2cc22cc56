"""Times contenders side by side. Each has a process, for its peak memory and a time limit."""

from __future__ import annotations

import multiprocessing
import resource
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

OURS = "binm"
ROUNDS = 7
# A contender this slow is timed once, on the run that checks its result.
_SLOW_SECONDS = 3.0

Setup = Callable[[Path], Callable[[], Any]]
"""Loads what it needs from the data folder, untimed, and returns the work to time."""


@dataclass(frozen=True)
class Case:
    name: str
    ours: Setup
    peers: Mapping[str, Setup] = field(default_factory=dict)
    """Other libraries on the same work. Their results must agree with ours."""
    yardsticks: Mapping[str, Setup] = field(default_factory=dict)
    """Other work to compare the time with."""
    speedup: float | None = None
    """Target: at least this many times as fast as the fastest peer."""
    cost: float | None = None
    """Target: at most this many times the first yardstick."""
    seconds: float | None = None
    megabytes: float | None = None
    time_limit: float = 4.0
    tolerance: float = 1e-9


@dataclass
class Timing:
    """No times means that the contender ran past the time limit."""

    times: list[float] = field(default_factory=list)
    megabytes: float = 0.0

    @property
    def median(self) -> float | None:
        return statistics.median(self.times) if self.times else None


class _Contender:
    def __init__(self, setup: Setup, folder: Path) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(
            target=_serve, args=(cloudpickle.dumps(setup), folder, theirs)
        )
        self._process.start()
        theirs.close()
        self._pipe.recv()
        self.timing = Timing()

    def run(self, *, time_limit: float | None = None, want_result: bool = False) -> Any:
        self._pipe.send(want_result)
        if not self._pipe.poll(time_limit):
            self.stop()
            return None
        seconds, self.timing.megabytes = self._pipe.recv()
        self.timing.times.append(seconds)
        return self._pipe.recv()

    def stop(self) -> None:
        self._process.kill()
        self._process.join()


def _serve(setup: bytes, folder: Path, pipe: Connection) -> None:
    warnings.simplefilter("ignore")  # Peers warn about every group with one class.
    work = cloudpickle.loads(setup)(folder)
    pipe.send("ready")
    while True:
        want_result = pipe.recv()
        start = time.perf_counter()
        result = work()
        seconds = time.perf_counter() - start
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        pipe.send((seconds, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)))
        pipe.send(_comparable(result) if want_result else None)
        del result


def _comparable(result: Any) -> Any:
    """Numbers to compare. Work may return a function that makes them, outside the timing."""
    return np.asarray(result() if callable(result) else result, dtype=np.float64)


def measure(case: Case, folder: Path) -> dict[str, Timing]:
    """Check that the results agree, then time the contenders in turn."""
    setups = {OURS: case.ours, **case.peers, **case.yardsticks}
    contenders: dict[str, _Contender] = {}
    try:
        expected = None
        for name, setup in setups.items():
            contenders[name] = _Contender(setup, folder)
            is_peer = name in case.peers
            result = contenders[name].run(
                time_limit=case.time_limit if is_peer else None,
                want_result=bool(case.peers) and name not in case.yardsticks,
            )
            if name == OURS:
                expected = result
            elif result is not None:
                _check_agreement(case, name, expected, result)
        quick = [c for c in contenders.values() if 0 < (c.timing.median or 0) < _SLOW_SECONDS]
        for contender in quick:
            contender.timing.times.clear()
        for _ in range(ROUNDS):
            for contender in quick:
                contender.run()
    finally:
        for contender in contenders.values():
            contender.stop()
    return {name: contender.timing for name, contender in contenders.items()}


def _check_agreement(case: Case, peer: str, expected: Any, found: Any) -> None:
    # Where a metric is undefined, we give null and peers give 0 or NaN.
    defined = ~np.isnan(expected)
    if not defined.any():
        raise AssertionError(f"{case.name}: there is no result to compare")
    np.testing.assert_allclose(
        found[defined],
        expected[defined],
        rtol=0,
        atol=case.tolerance,
        err_msg=f"{case.name}: {peer}",
    )
