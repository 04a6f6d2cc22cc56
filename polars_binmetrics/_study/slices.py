"""Find, number and name the slices that rows fall into."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from polars_binmetrics._errors import TooManySlices
from polars_binmetrics._inference.contrasts import NOBODY
from polars_binmetrics._kernel.arrays import Booleans, Integers, group_of, offsets_of
from polars_binmetrics._reductions.samples import spread_over
from polars_binmetrics._source import slice_labels
from polars_binmetrics._study.slicings import Key, Slicing, by_tags, exploded, has_tag, keys_in

_SMALL_TABLE = 65_536


class Encoded(NamedTuple):
    """A dictionary-encoded column has its distinct values, and a code for each row."""

    values: pl.Series
    """The values are distinct and ascending, with null last."""
    codes: Integers
    """Each row's code is its position in `values`."""

    @classmethod
    def of(cls, column: pl.Series) -> Encoded:
        if (found := cls._of_small_integers(column)) is not None:
            return found
        rows = column.to_frame("value").lazy()
        values = rows.unique().sort("value", nulls_last=True).collect()
        codes = pl.Series("code", np.arange(values.height, dtype=np.min_scalar_type(values.height)))
        table = values.with_columns(codes).lazy()
        joined = rows.join(table, on="value", how="left", nulls_equal=True, maintain_order="left")
        return cls(values["value"], joined.select("code").collect().to_series().to_numpy())

    @classmethod
    def _of_small_integers(cls, column: pl.Series) -> Encoded | None:
        """Number integers from 0 to 65,535 through a table, which is faster than hashing them."""
        if not (column.dtype.is_integer() or column.dtype == pl.Boolean) or column.is_empty():
            return None
        narrow = column.cast(pl.UInt16, strict=False)
        if narrow.has_nulls():
            return None
        codes = narrow.to_numpy()
        possible = pl.Series(np.arange(int(codes.max()) + 1))
        numbers, present = numbered([Encoded(possible, codes)], len(codes))
        return cls(pl.Series("value", present[:, 0]).cast(column.dtype), numbers)


def numbered(keys: Sequence[Encoded], rows: int) -> tuple[Integers, Integers]:
    """Number the combinations of keys that occur, in lexicographic order.

    Return each row's number, with shape (rows,), and the codes of the combinations, with shape
    (n_combinations, n_keys).
    """
    numbers: Integers = np.zeros(rows, np.uint8)
    combinations = np.zeros((1, 0), np.int64)
    for values, codes in keys:
        size, possible = len(values), len(combinations) * len(values)
        crossed = numbers.astype(np.min_scalar_type(possible) if possible < 2**32 else np.int64)
        crossed *= crossed.dtype.type(size)
        np.add(crossed, codes, out=crossed, casting="unsafe")
        if possible > max(4 * rows, _SMALL_TABLE):
            present, numbers = np.unique(crossed, return_inverse=True)
        else:
            occurs = _occurring(crossed, possible)
            present, table = np.flatnonzero(occurs), occurs.cumsum() - 1
            numbers = crossed if occurs.all() else table.astype(crossed.dtype).take(crossed)
        numbers = numbers.astype(np.min_scalar_type(len(present)), copy=False)
        earlier, latest = np.divmod(present.astype(np.int64), max(size, 1))
        combinations = np.column_stack([combinations[earlier], latest])
    return numbers, combinations


def _occurring(numbers: Integers, possible: int) -> Integers:
    occurs = np.zeros(possible, np.bool_)
    occurs[numbers[:_SMALL_TABLE]] = True
    if not occurs.all():
        occurs[numbers] = True
    return occurs


@dataclass(frozen=True, eq=False)
class Slices:
    """This lists the slices of several slicings in turn. Each slicing's ascend by its keys."""

    slicings: Sequence[Slicing]
    values: Mapping[str, pl.Series]
    """This maps each key's `column` to its distinct values."""
    codes: Sequence[Integers]
    """Each slicing has an array of positions in `values`, with shape (n_slices, n_keys)."""

    @cached_property
    def offsets(self) -> Integers:
        return offsets_of(np.array([len(codes) for codes in self.codes]))

    @cached_property
    def slicing_of(self) -> Integers:
        return group_of(self.offsets)

    def __len__(self) -> int:
        return int(self.offsets[-1])

    def keys_of(self, slicing: int) -> dict[Key, Encoded]:
        """Return a slicing's keys, encoded with one row for each of its slices."""
        keys, codes = self.slicings[slicing].keys, self.codes[slicing].T
        return {k: Encoded(self.values[k.column], c) for k, c in zip(keys, codes, strict=True)}

    def conditions(self, index: int) -> dict[Key, int]:
        """Return the code that each key has in the slice at `index`."""
        slicing = int(self.slicing_of[index])
        codes = self.codes[slicing][index - self.offsets[slicing]].tolist()
        return dict(zip(self.slicings[slicing].keys, codes, strict=True))

    def any_key(self, test: Callable[[Key, pl.Series], pl.Series | None]) -> Booleans:
        """Return whether any key of each slice passes `test`.

        `test` takes a key and its distinct values, and returns a mask of them, or None for none.
        """
        found = np.zeros(len(self), np.bool_)
        for index, (start, stop) in enumerate(pairwise(self.offsets)):
            for key, (values, codes) in self.keys_of(index).items():
                if (passes := test(key, values)) is not None:
                    found[start:stop] |= passes.to_numpy()[codes]
        return found

    @property
    def is_filler(self) -> Booleans:
        """Return whether each slice lies in a bin that is not tested, as `Key.filler` says."""
        return self.any_key(
            lambda key, values: (
                None if key.filler is None else values.cast(pl.String).str.starts_with(key.filler)
            )
        )

    def holds(self, index: int) -> pl.Expr:
        """Return an expression for whether each row lies in the slice at `index`."""
        tests = []
        for key, code in self.conditions(index).items():
            value = self.values[key.column].slice(code, 1)
            is_equal = key.value.eq_missing(pl.lit(value).first())
            tests.append(has_tag(key.value, value) if key.is_tags else is_equal)
        return pl.all_horizontal(True, *tests)

    @cached_property
    def described(self) -> pl.DataFrame:
        """Return the columns `slice_by`, `slice` and, if any slicing has keys, `keys`."""
        each = map(self.keys_of, range(len(self.slicings)))
        named = [{key.name: e.values[e.codes] for key, e in keys.items()} for keys in each]
        names = pl.Series("slice_by", [slicing.name for slicing in self.slicings])
        fields = []
        # A feature that is cut in two ways has two keys of one name.
        for name in dict.fromkeys(key.name for key in keys_in(self.slicings)):
            found = [values.get(name) for values in named]
            has_key = np.array([values is not None for values in found])[self.slicing_of]
            present = pl.concat(values for values in found if values is not None)
            fields.append(spread_over(present, has_key).alias(name))
        keys = [pl.DataFrame(fields).to_struct("keys")] if fields else []
        labels = slice_labels(named, [key.name for key in keys_in(self.slicings) if key.is_tags])
        return pl.DataFrame([names[self.slicing_of], pl.concat(labels), *keys])

    def of_slicing(self, index: int) -> Slices:
        slicing = self.slicings[index]
        return Slices([slicing], {c: self.values[c] for c in slicing.columns}, [self.codes[index]])

    def numbering(self, batch: pl.DataFrame) -> tuple[Numbering, list[Integers]]:
        """Number the slices of a batch of the rows that these slices, without tags, came from.

        Also return, for each slicing, the positions of the batch's slices among these.
        """
        found = Numbering.of(batch, self.slicings, len(self))
        _, (_, positions) = Slices.merged([self, found.slices])
        return found, np.split(positions, found.slices.offsets[1:-1])

    def of_rows(self, batch: pl.DataFrame) -> Iterator[tuple[pl.DataFrame, list[Integers]]]:
        """Yield a batch's rows and, for some slicings, the position of each row's slice.

        The slicings of tags come with the rows exploded.
        """
        for columns, indices in by_tags(self.slicings).items():
            rows = exploded(batch.lazy(), columns).collect() if columns else batch
            own = self
            if len(indices) < len(self.slicings):
                own = Slices.joined([self.of_slicing(index) for index in indices])
            numbering, positions = own.numbering(rows)
            shifts = self.offsets[indices] - own.offsets[:-1]
            numbers = map(numbering.slice_of_rows, range(len(indices)))
            yield rows, list(map(np.take, map(np.add, positions, shifts), numbers))

    def positions_of(self, others: Slices) -> Integers:
        """Return the position among these of each of `others`, or `NOBODY`."""
        union, (ours, theirs) = Slices.merged([self, others])
        found = np.full(len(union), NOBODY)
        found[ours] = np.arange(len(self))
        return found[theirs]

    @classmethod
    def joined(cls, parts: Sequence[Slices]) -> Slices:
        """Return the slices of several single slicings, one after the other."""
        values, codes = {}, [part.codes[0].astype(np.int64) for part in parts]
        for column in dict.fromkeys(column for part in parts for column in part.values):
            having = [index for index, part in enumerate(parts) if column in part.values]
            each = [parts[index].values[column] for index in having]
            values[column], recoded = Encoded.of(pl.concat(each))
            for index, start in zip(having, accumulate(map(len, each), initial=0), strict=False):
                own = codes[index][:, parts[index].slicings[0].columns.index(column)]
                own[:] = recoded[start + own]
        return cls([part.slicings[0] for part in parts], values, codes)

    @classmethod
    def merged(cls, parts: Sequence[Slices]) -> tuple[Slices, list[Integers]]:
        """Return the union of several batches' slices, and each batch's positions in it."""
        slicings = parts[0].slicings
        keys = {c: Encoded.of(pl.concat(p.values[c] for p in parts)) for c in parts[0].values}
        starts = {c: offsets_of(np.array([len(p.values[c]) for p in parts])) for c in keys}
        codes, positions, first = [], [], 0
        for index, slicing in enumerate(slicings):
            lengths = np.array([len(part.codes[index]) for part in parts])
            stacked = np.concatenate([part.codes[index] for part in parts])
            recoded = [
                Encoded(keys[c].values, keys[c].codes[own + starts[c][:-1].repeat(lengths)])
                for c, own in zip(slicing.columns, stacked.T, strict=True)
            ]
            numbers, combinations = numbered(recoded, len(stacked))
            positions.append(np.split(first + numbers.astype(np.int64), lengths.cumsum()[:-1]))
            codes.append(combinations)
            first += len(combinations)
        values = {column: key.values for column, key in keys.items()}
        return cls(slicings, values, codes), list(map(np.concatenate, zip(*positions, strict=True)))


class Numbering:
    """A numbering finds the slices of some rows in memory, and assigns each row to one."""

    def __init__(
        self, keys: Mapping[Key, Encoded], rows: int, slicings: Sequence[Slicing], most: int
    ) -> None:
        self._keys, self._rows, self._slicings = keys, rows, slicings
        values = {key.column: keys[key].values for key in keys_in(slicings)}
        codes, count = [], 0
        for index, slicing in enumerate(slicings):
            codes.append(self._numbered(index)[1])
            count += len(codes[-1]) if slicing.keys else 0
            refuse_too_many(count, most, slicings, values)
        self.slices = Slices(slicings, values, codes)

    @classmethod
    def of(cls, batch: pl.DataFrame, slicings: Sequence[Slicing], most: int) -> Numbering:
        keys = {key: Encoded.of(batch.select(key.value).to_series()) for key in keys_in(slicings)}
        return cls(keys, batch.height, slicings, most)

    def slice_of_rows(self, slicing: int) -> Integers:
        """Return each row's slice. It is not cached: thousands of crosses would fill memory."""
        return self._numbered(slicing)[0]

    def _numbered(self, slicing: int) -> tuple[Integers, Integers]:
        keys = [self._keys[key] for key in self._slicings[slicing].keys]
        if len(keys) == 1:
            return keys[0].codes, np.arange(len(keys[0].values))[:, None]
        return numbered(keys, self._rows)


def refuse_too_many(
    count: int, most: int, slicings: Sequence[Slicing], values: Mapping[str, pl.Series]
) -> None:
    if count > most:
        widest = max(keys_in(slicings), key=lambda key: len(values[key.column]))
        raise TooManySlices(
            f"this asks for {count:,} slices or more, over the limit of {most:,}. "
            f"{widest.name!r} has about {len(values[widest.column]):,} values, or more",
            f"bin it, for example with pl.col({widest.name!r}).bin_quantiles(10, labels=False) "
            "for numbers, leave it out, or cross fewer columns",
            column=widest.name,
        )
