"""Plans share the terms that have the same name, so a name must never stand for two terms."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

Named = TypeVar("Named")


def by_name(
    terms: Iterable[tuple[str, Named]], are_equal: Callable[[Named, Named], bool]
) -> dict[str, Named]:
    found: dict[str, Named] = {}
    for name, term in terms:
        first = found.setdefault(name, term)
        if first is not term and not are_equal(first, term):
            raise AssertionError(f"two different terms are called {name!r}")
    return found


def merge_sums(*parts: Mapping[str, Named]) -> dict[str, Named]:
    """Merge the results of plans of different kinds, which share no term."""
    return by_name((item for part in parts for item in part.items()), lambda _one, _two: False)
