"""Choose the reference group with which each slice is compared."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from polars_binmetrics import _options
from polars_binmetrics._errors import InvalidInput, WrongType, listed
from polars_binmetrics._inference.contrasts import NOBODY, THE_REST, ReferenceGroups
from polars_binmetrics._source import is_reference
from polars_binmetrics._study.slices import Slices, numbered
from polars_binmetrics._study.slicings import Key

Reference = Mapping[str, object] | None


def the_rest(slices: Slices) -> ReferenceGroups:
    """Compare each slice with all other slices of its slicing together."""
    return ReferenceGroups.the_rest(slices.slicing_of)


def check_reference(reference: Reference, keys: Sequence[Key]) -> None:
    if reference is not None and not isinstance(reference, Mapping):
        raise WrongType(f"reference must map slice columns to values, got {reference!r}")
    names = [key.name for key in keys]
    for name in reference or {}:
        if name not in names:
            hint = _options.did_you_mean(_options.near_matches(str(name), names))
            raise InvalidInput(f"reference column {name!r}{hint} is not in slices: {listed(names)}")
        if keys[names.index(name)].is_tags:
            raise InvalidInput(
                f"the tags of {name!r} share rows, so none can be the others' reference",
                "leave it out of reference, to hold each tag against the rows without it",
            )


def named_reference(slices: Slices, reference: Mapping[str, object]) -> ReferenceGroups:
    """Compare each slice with the slice that has the values in `reference`.

    In a cross, the columns without a reference value are held equal on the two sides. A slicing
    with none of the reference's columns is compared with the rest.
    """
    partners = np.full(len(slices), THE_REST)
    for index, start in enumerate(slices.offsets[:-1]):
        keys = slices.keys_of(index)
        matches = [
            is_reference(key.name, values, reference[key.name]).to_numpy()[codes]
            for key, (values, codes) in keys.items()
            if key.name in reference
        ]
        if not matches:
            continue
        references = np.flatnonzero(np.all(matches, axis=0))
        if not len(references):
            raise InvalidInput(f"no row has all the values of reference {dict(reference)!r}")
        held = [encoded for key, encoded in keys.items() if key.name not in reference]
        family, families = numbered(held, len(matches[0]))
        of_family = np.full(len(families), NOBODY)
        of_family[family[references]] = start + references
        partners[start : start + len(family)] = of_family[family]
    return ReferenceGroups(slices.slicing_of, partners)
