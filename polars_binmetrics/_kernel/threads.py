"""Running NumPy work on several cores."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from functools import cache
from typing import TypeVar

import numpy as np
import polars as pl

SPAN_ROWS = 131_072
"""Shorter spans fit a cache better, but their threads then spend longer passing on the GIL."""

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_parallel(
    function: Callable[[Item], Result], items: Sequence[Item], threads: int
) -> list[Result]:
    """Map `function` over `items` in order, with NumPy's warnings off: NaN means undefined.

    The threads last for one call, because a pool would not survive `fork`. An error or Ctrl-C stops
    each of them after its current item.
    """
    _keep_freed_blocks()
    if len(items) == 1:
        with np.errstate(all="ignore"):
            return [function(items[0])]
    waiting = list(reversed(range(len(items))))
    results: dict[int, Result] = {}
    errors: list[BaseException] = []

    def work(*, is_caller: bool = False) -> None:
        try:
            with np.errstate(all="ignore"):
                while not errors and (index := _next(waiting)) is not None:
                    results[index] = function(items[index])
                    if is_caller and waiting:
                        _raise_if_interrupted()
        except BaseException as error:
            errors.append(error)

    others = [threading.Thread(target=work) for _ in range(min(threads, len(items)) - 1)]
    for thread in others:
        thread.start()
    work(is_caller=True)
    for thread in others:
        thread.join()
    if errors:
        raise errors[0]
    return [results[index] for index in range(len(items))]


@cache
def _keep_freed_blocks() -> None:
    """Free one array of 8 MB, so that glibc reuses smaller ones (mallopt(3), M_MMAP_THRESHOLD).

    Until then it hands a block's arrays back to the system, and faults them in again for the next.
    """
    np.empty(2**20)


def _raise_if_interrupted() -> None:
    """Raise on Ctrl-C, which Python reports only to its main thread.

    While an interrupted query runs, any computation in Polars raises. This one needs no threads.
    """
    if threading.current_thread() is not threading.main_thread():
        pl.Series([0]).sum()


def _next(waiting: list[int]) -> int | None:
    try:
        return waiting.pop()
    except IndexError:
        return None


def threads_calling_polars() -> int:
    """Return how many threads may share work that calls Polars.

    Inside a callback it is one, since all of Polars' own threads may be waiting for that work.
    Python knows a thread that it did not start as a dummy.
    """
    return 1 if threading.current_thread().name.startswith("Dummy-") else pl.thread_pool_size()


def row_spans(rows: int, size: int = SPAN_ROWS) -> list[slice]:
    """Cut `rows` into spans whose arrays stay in a core's cache."""
    return [slice(first, min(first + size, rows)) for first in range(0, rows, size)]


def sort_in_parallel(values: np.ndarray, threads: int) -> None:
    """Sort `values` in place: partition them, then sort a part on each thread."""
    parts = [values]
    while len(parts) < threads and len(parts[0]) > 1:
        parts = [half for halves in in_parallel(_halves, parts, threads) for half in halves]
    in_parallel(np.ndarray.sort, parts, threads)


def _halves(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    middle = len(values) // 2
    values.partition(middle)
    return values[:middle], values[middle:]
