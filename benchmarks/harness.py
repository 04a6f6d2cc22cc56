"""Times contenders side by side. Each has a process, for its peak memory and its limits."""

from __future__ import annotations

import multiprocessing
import statistics
import time
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from math import inf
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
import psutil

from benchmarks.memory import peak_megabytes

OURS = "binm"
ROUNDS = 3
# To keep the suite short, only the run that checks its result is timed for a contender that is
# this slow, or for a peer this far behind the fastest one.
_SLOW_SECONDS = 8.0
_FAR_BEHIND = 1.4
# Likewise, no contender gets warm-up runs when even the fastest peer takes this long.
_LONG_SECONDS = 1.5
# Without swap, a contender that takes all the memory brings the whole machine down.
_MEMORY_LIMIT = psutil.virtual_memory().total / 3
_WATCH_SECONDS = 0.05

PROCESSES = multiprocessing.get_context("forkserver")
"""A child's peak memory starts from its parent's, and the fork server stays small."""

Setup = Callable[[Path], Callable[[], Any]]
"""Loads what it needs from the data folder, untimed, and returns the work to time."""


@dataclass(frozen=True)
class Case:
    name: str
    ours: Setup
    peers: Mapping[str, Setup] = field(default_factory=dict)
    """Other libraries on the same work. One whose result differs is marked; one must agree."""
    yardsticks: Mapping[str, Setup] = field(default_factory=dict)
    """Other work to compare the time with."""
    speedup: float | None = None
    """Target: at least this many times as fast as the fastest peer."""
    cost: float | None = None
    """Target: at most this many times the first yardstick."""
    seconds: float | None = None
    megabytes: float | None = None
    time_limit: float = 2.5
    tolerance: float = 1e-9


@dataclass
class Timing:
    """Seconds per run. No first run means that the contender was stopped at a limit."""

    first: float | None = None
    """The first run in a new process, which also pays for getting its memory from the system."""
    repeats: list[float] = field(default_factory=list)
    megabytes: float = 0.0
    agrees: bool | None = None
    stopped_after: float | None = None

    @property
    def median(self) -> float | None:
        return statistics.median(self.repeats) if self.repeats else self.first

    @property
    def at_least(self) -> float:
        return self.median or self.stopped_after or 0.0


class _Contender:
    def __init__(self, setup: Setup, folder: Path) -> None:
        self._pipe, theirs = PROCESSES.Pipe()
        self._process = PROCESSES.Process(
            target=_serve, args=(cloudpickle.dumps(setup), folder, theirs)
        )
        self._process.start()
        theirs.close()
        self._pipe.recv()
        self.timing = Timing()

    def run_first(self, time_limit: float | None, *, want_result: bool) -> Any:
        self._pipe.send(want_result)
        start, process = time.perf_counter(), psutil.Process(self._process.pid)
        while not self._pipe.poll(_WATCH_SECONDS):
            seconds, resident = time.perf_counter() - start, process.memory_info().rss
            if seconds > (time_limit or inf) or resident > _MEMORY_LIMIT:
                self.stop()
                self.timing.stopped_after, self.timing.megabytes = seconds, resident / 1e6
                return None
        self.timing.first, self.timing.megabytes = self._pipe.recv()
        return self._pipe.recv()

    def repeat(self, *, warm_up: bool) -> None:
        """A warm-up run gets back the memory that an idle process has handed in."""
        for _ in range(1 + warm_up):
            self._pipe.send(False)
            seconds, _megabytes = self._pipe.recv()
            self._pipe.recv()
        self.timing.repeats.append(seconds)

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
        pipe.send((seconds, peak_megabytes()))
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
            result = contenders[name].run_first(
                case.time_limit if is_peer else None,
                want_result=bool(case.peers) and name not in case.yardsticks,
            )
            if not is_peer and contenders[name].timing.stopped_after:
                raise MemoryError(f"{case.name}: {name} needs over a third of the memory")
            if name == OURS:
                expected = result
            elif result is not None:
                contenders[name].timing.agrees = _agree(expected, result, case.tolerance)
        if {contender.timing.agrees for contender in contenders.values()} == {None, False}:
            raise AssertionError(f"{case.name}: no peer agrees with our result")
        firsts = {name: contender.timing.first or inf for name, contender in contenders.items()}
        fastest_peer = min((firsts[peer] for peer in case.peers), default=inf)
        repeated = [
            contenders[name]
            for name, first in firsts.items()
            if first < _SLOW_SECONDS
            and not (name in case.peers and first > _FAR_BEHIND * fastest_peer)
        ]
        for contender in contenders.values():
            if contender not in repeated:
                contender.stop()
        for _ in range(ROUNDS):
            for contender in repeated:
                contender.repeat(warm_up=not case.peers or fastest_peer < _LONG_SECONDS)
    finally:
        for contender in contenders.values():
            contender.stop()
    return {name: contender.timing for name, contender in contenders.items()}


def _agree(expected: Any, found: Any, tolerance: float) -> bool:
    # Where a metric is undefined, we give null and peers give 0 or NaN.
    defined = ~np.isnan(expected)
    return bool(defined.any()) and np.allclose(found[defined], expected[defined], 0, tolerance)
