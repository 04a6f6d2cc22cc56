"""Finding the user's column names among a source's."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable, Sequence

from polars_binmetrics import _options
from polars_binmetrics._errors import (
    MOST_LISTED,
    InvalidInput,
    MissingColumns,
    RepeatedColumn,
    listed,
)


def folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def respelt(header: Sequence[str], named: Iterable[str]) -> list[str]:
    """Return `header` in the user's spelling where only case or padding differs.

    A name that is in the header exactly respells no other.
    """
    spelt = list(header)
    for name in named:
        if name in header:
            continue
        for index, cell in enumerate(header):
            if folded(cell) == folded(name):
                if spelt[index] != cell or cell in named:
                    both = listed([spelt[index], name])
                    raise InvalidInput(f"{both} name the same column", "spell them alike")
                spelt[index] = name
    return spelt


def position_of(name: str, header: Sequence[str]) -> int:
    if (count := header.count(name)) > 1:
        raise RepeatedColumn(f"{count} columns are called {name!r}", "rename all but one")
    return header.index(name)


def missing_among(wanted: Iterable[str], header: Sequence[str]) -> str:
    """Return a message that names the wanted columns that `header` lacks, or an empty one."""
    missing = [name for name in dict.fromkeys(wanted) if name not in header]
    if not missing:
        return ""
    hinted = [
        repr(name) + _options.did_you_mean(_options.near_matches(name, header))
        for name in missing[:MOST_LISTED]
    ]
    more = ", ..." if len(missing) > MOST_LISTED else ""
    return f"missing columns: {', '.join(hinted)}{more}. It has {listed(filter(None, header))}"


def refuse_missing(wanted: Iterable[str], header: Sequence[str]) -> None:
    if cause := missing_among(wanted, header):
        raise MissingColumns(cause)
