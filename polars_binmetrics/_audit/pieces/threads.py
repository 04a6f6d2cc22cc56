"""Working on a few batches or pieces at once."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")


class Threads(ThreadPoolExecutor):
    def __init__(self, count: int) -> None:
        super().__init__(count)
        self.count = count

    def run(self, calls: Iterable[Callable[[], Result]]) -> Iterator[Result]:
        """The results, in order. Unlike `map`, this takes up only one call per thread at a time."""
        running: deque[Future[Result]] = deque()
        for call in calls:
            running.append(self.submit(call))
            if len(running) == self.count:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
