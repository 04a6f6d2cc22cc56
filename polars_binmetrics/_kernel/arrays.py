"""Groups as slices of a flat array: group i runs from `offsets[i]` to `offsets[i + 1]`."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[Any]
Booleans = NDArray[np.bool_]

# Adding and then subtracting this leaves exactly 0 of any sum below `_LARGEST_SWAMPED`.
_SWAMP = 2.0**1023
_LARGEST_SWAMPED = 2.0**960
_SHRINK = 2.0**-128
_COPIED_ONE_BY_ONE = 16


def offsets_of(lengths: Integers) -> Integers:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, out=offsets[1:], dtype=np.int64)
    return offsets


def lengths_of(offsets: Integers) -> Integers:
    return offsets[1:] - offsets[:-1]


def group_of(offsets: Integers) -> Integers:
    """Return each element's group."""
    return np.arange(len(offsets) - 1).repeat(lengths_of(offsets))


def per_element(values: NDArray[Any], offsets: Integers) -> NDArray[Any]:
    """Return each group's value, in a shape that broadcasts against the elements."""
    return values if len(offsets) == 2 else values.repeat(lengths_of(offsets), axis=-1)


def per_group(
    combine: np.ufunc,
    values: NDArray[Any],
    offsets: Integers,
    empty: float,
    dtype: type = np.float64,
) -> Floats:
    """Reduce each group's values with `combine`, along the last axis."""
    (filled,) = lengths_of(offsets).nonzero()
    if len(filled) == len(offsets) - 1 > 0:
        return np.asarray(combine.reduceat(values, offsets[:-1], axis=-1, dtype=dtype), np.float64)
    found = np.full((*values.shape[:-1], len(offsets) - 1), empty, np.float64)
    if len(filled):
        found[..., filled] = combine.reduceat(values, offsets[filled], axis=-1, dtype=dtype)
    return found


def group_sums(values: NDArray[Any], offsets: Integers) -> Floats:
    if values.dtype == np.bool_ and values.shape[-1] < 2**32:
        # Bytes add up as integers in less than half the time.
        return per_group(np.add, values.view(np.uint8), offsets, 0.0, np.uint32)
    return per_group(np.add, values, offsets, 0.0)


def differs_from_previous(values: NDArray[Any]) -> Booleans:
    differs = np.ones(len(values), np.bool_)
    np.not_equal(values[1:], values[:-1], out=differs[1:])
    return differs


def running_sums(values: NDArray[Any], offsets: Integers) -> Floats:
    """Return cumulative sums that start afresh in each group, along the last axis.

    Read them at `running_position`.

    Subtracting the previous groups' total would let a neighbour's weights round a group's own away.
    Two slots before each group wipe the sum instead, so it gets the bits it would get alone.
    """
    groups, count = len(offsets) - 1, values.shape[-1]
    limit = _LARGEST_SWAMPED / max(count, 1)
    if (
        groups > 1
        and not -limit <= float(values.min(initial=0)) <= float(values.max(initial=0)) <= limit
    ):
        return _running_sums_of_extremes(values, offsets)
    return _wiped_sums(values, offsets)


def _wiped_sums(values: NDArray[Any], offsets: Integers) -> Floats:
    groups, count = len(offsets) - 1, values.shape[-1]
    padded = np.empty((*values.shape[:-1], count + 2 * groups))
    if groups <= _COPIED_ONE_BY_ONE:
        for group, (start, stop) in enumerate(pairwise(offsets.tolist()), 1):
            padded[..., start + 2 * group : stop + 2 * group] = values[..., start:stop]
    else:
        padded[..., np.arange(2, count + 2) + 2 * group_of(offsets)] = values
    slots = offsets[:-1] + 2 * np.arange(groups)
    padded[..., slots], padded[..., slots + 1] = _SWAMP, -_SWAMP
    return np.cumsum(padded, axis=-1, out=padded)


def _running_sums_of_extremes(values: Floats, offsets: Integers) -> Floats:
    """Return cumulative sums of values that may overflow.

    Huge groups are shrunk by a power of two, and a sum is infinite from its first infinite term.
    """
    is_finite, lengths = np.isfinite(values), lengths_of(offsets)
    finite = np.where(is_finite, values, 0.0)
    scale = np.where(group_sums(np.abs(finite), offsets) > _LARGEST_SWAMPED, _SHRINK, 1.0)
    sums = _wiped_sums(finite * scale.repeat(lengths, axis=-1), offsets)
    sums /= scale.repeat(lengths + 2, axis=-1)
    return np.where(_wiped_sums(~is_finite, offsets) > 0, np.inf, sums)


def running_position(before: Integers, group: Integers) -> Integers:
    """Return where `running_sums` holds the sum of `group`'s elements ahead of `before`."""
    return np.asarray(before + (2 * group + 1))
