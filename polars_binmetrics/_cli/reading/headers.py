"""Matching the user's column names with a file's, whatever their case and padding."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence

from polars_binmetrics import _options
from polars_binmetrics._cli.errors import InputError, listed


def folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def positions(wanted: Sequence[str], header: Sequence[str], hint: str = "") -> dict[str, int]:
    """Where each wanted column stands in `header`. An exact match beats a folded one."""
    found, missing = {}, []
    for name in wanted:
        matches = [i for i, cell in enumerate(header) if cell == name] or [
            i for i, cell in enumerate(header) if folded(cell) == folded(name)
        ]
        if len(matches) > 1:
            raise InputError(f"{len(matches)} columns are called {name!r}; rename all but one")
        if matches:
            found[name] = matches[0]
        else:
            missing.append(f"{name!r}{_options.did_you_mean(_options.near_matches(name, header))}")
    if missing:
        present = listed([cell for cell in header if cell], limit=20)
        raise InputError(f"no column {', '.join(missing)}; its columns are {present}{hint}")
    if len(set(found.values())) < len(found):
        raise InputError(f"two of {listed(wanted)} name the same column; spell them alike")
    return found
