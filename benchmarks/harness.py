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

from benchmarks import commit
from benchmarks.memory import peak_megabytes

OURS = "binm"
TURNS = 3
# To keep the suite short, a contender this slow, or a peer this far behind the fastest peer, has
# only one turn.
SLOW_SECONDS = 1.0
FAR_BEHIND = 1.5
# Without swap, a contender that takes all the memory brings the whole machine down.
_MEMORY_LIMIT = psutil.virtual_memory().total / 3
_WATCH_SECONDS = 0.05

PROCESSES = multiprocessing.get_context("forkserver")
"""A child's peak memory starts from its parent's, and the fork server stays small."""

Work = Callable[[], Any]
"""What is timed. It returns the numbers to compare, or a function that makes them, untimed."""
Setup = Callable[[Path], Work]
"""Loads what it needs from the data folder, untimed."""


@dataclass(frozen=True)
class Case:
    """A row of the table. To add one, yield it from the `cases` of a module in `__main__`."""

    name: str
    ours: Setup
    peers: Mapping[str, Setup] = field(default_factory=dict)
    """Other libraries on the same work. Each result is checked; the ratio is to the fastest."""
    variants: Mapping[str, Setup] = field(default_factory=dict)
    """Our other ways to the same result, which is checked."""
    yardsticks: Mapping[str, Setup] = field(default_factory=dict)
    """Other work, to compare the time with."""
    repeats: int = 1
    """Quick work is run this many times in each turn, and the median run counts."""
    known_differences: Mapping[str, str] = field(default_factory=dict)
    """Where a contender's result is known to differ from ours. Any other difference fails."""
    time_limit: float = 6.0
    """A peer whose first run takes longer is stopped."""
    tolerance: float = 1e-9


@dataclass
class Timing:
    runs: list[float] = field(default_factory=list)
    """Seconds, each straight after a warm-up run. Empty if the contender was stopped."""
    megabytes: float = 0.0
    """The peak by the end of the first run."""
    agrees: bool | None = None
    stopped_after: float | None = None

    @property
    def seconds(self) -> float:
        return statistics.median(self.runs) if self.runs else inf


class _Contender:
    def __init__(self, setup: Setup, folder: Path, repeats: int, *, is_commit: bool) -> None:
        self._pipe, theirs = PROCESSES.Pipe()
        arguments = (cloudpickle.dumps(setup), folder, repeats, is_commit, theirs)
        self._process = PROCESSES.Process(target=_serve, args=arguments)
        self._process.start()
        theirs.close()
        self._pipe.recv()
        self.timing = Timing()

    def first_turn(self, time_limit: float, *, want_result: bool) -> Any:
        self._pipe.send(False)
        start, process = time.perf_counter(), psutil.Process(self._process.pid)
        while not self._pipe.poll(_WATCH_SECONDS):
            seconds, resident = time.perf_counter() - start, process.memory_info().rss
            if seconds > time_limit or resident > _MEMORY_LIMIT:
                self.stop()
                self.timing.stopped_after, self.timing.megabytes = seconds, resident / 1e6
                return None
        _, self.timing.megabytes, _ = self._pipe.recv()
        return self._timed(want_result=want_result)

    def turn(self) -> None:
        """The warm-up gets back the caches and memory that an idle process has lost."""
        self._pipe.send(False)
        self._pipe.recv()
        self._timed(want_result=False)

    def _timed(self, *, want_result: bool) -> Any:
        self._pipe.send(want_result)
        seconds, _, result = self._pipe.recv()
        self.timing.runs.append(seconds)
        return result

    def stop(self) -> None:
        self._process.kill()
        self._process.join()


def _serve(setup: bytes, folder: Path, repeats: int, is_commit: bool, pipe: Connection) -> None:
    warnings.simplefilter("ignore")  # Peers warn about every group with one class.
    if is_commit:
        commit.activate(folder)
    work = cloudpickle.loads(setup)(folder)
    pipe.send("ready")
    while True:
        want_result = pipe.recv()
        runs = []
        for _ in range(repeats):
            start = time.perf_counter()
            result = work()
            runs.append(time.perf_counter() - start)
        seconds = statistics.median(runs)
        pipe.send((seconds, peak_megabytes(), _numbers(result) if want_result else None))
        del result


def _numbers(result: Any) -> Any:
    if result is None:
        return None
    return np.asarray(result() if callable(result) else result, dtype=np.float64)


def measure(case: Case, folder: Path, commit_name: str | None) -> dict[str, Timing]:
    """The contenders take turns: a warm-up run, then a timed one.

    With `commit_name`, our work also runs under that name on the commit extracted in `folder`.
    """
    checked = {**case.peers, **case.variants}
    if commit_name is not None:
        checked[commit_name] = case.ours
    contenders: dict[str, _Contender] = {}
    try:
        expected = None
        for name, setup in {OURS: case.ours, **checked, **case.yardsticks}.items():
            contender = contenders[name] = _Contender(
                setup, folder, case.repeats, is_commit=name == commit_name
            )
            result = contender.first_turn(
                case.time_limit if name in case.peers else inf,
                want_result=bool(checked) and name not in case.yardsticks,
            )
            if name == OURS:
                expected = result
            elif result is not None and expected is not None:
                contender.timing.agrees = _agree(expected, result, case.tolerance)
            if contender.timing.seconds > SLOW_SECONDS:
                contender.stop()
        firsts = {name: contender.timing.seconds for name, contender in contenders.items()}
        behind = FAR_BEHIND * min((firsts[peer] for peer in case.peers), default=inf)
        for _ in range(TURNS - 1):
            for name, first in firsts.items():
                if first <= SLOW_SECONDS and not (name in case.peers and first > behind):
                    contenders[name].turn()
    finally:
        for contender in contenders.values():
            contender.stop()
    return {name: contender.timing for name, contender in contenders.items()}


def _agree(expected: Any, found: Any, tolerance: float) -> bool:
    # Where a metric is undefined, we give null and peers give 0 or NaN.
    defined = ~np.isnan(expected)
    if found.shape != expected.shape or not defined.any():
        return False
    return np.allclose(found[defined], expected[defined], 0, tolerance)
