"""Keep what one pass made of each batch of rows, for methods that read it many times."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from polars_binmetrics._kernel.threads import in_parallel, threads_calling_polars

Item = TypeVar("Item", covariant=True)
Found = TypeVar("Found")


class Staged(Protocol[Item]):
    """One item for each batch, kept in memory, on disk or on a cluster while this object lives."""

    def map(self, function: Callable[[Item], Found]) -> Staged[Found]:
        """Compute another item from each, and keep those in the same place."""

    def gather(
        self, read: Callable[[Item], Found], merge: Callable[[Sequence[Found]], Found]
    ) -> Found:
        """Map `read` over the items, and reduce the results in order by `merge`."""


@dataclass(frozen=True, eq=False)
class InMemory(Staged[Item]):
    items: Sequence[Item]

    def map(self, function: Callable[[Item], Found]) -> Staged[Found]:
        return InMemory(in_parallel(function, self.items, threads_calling_polars()))

    def gather(
        self, read: Callable[[Item], Found], merge: Callable[[Sequence[Found]], Found]
    ) -> Found:
        found = in_parallel(read, self.items, threads_calling_polars())
        return merge(found) if len(found) > 1 else found[0]
