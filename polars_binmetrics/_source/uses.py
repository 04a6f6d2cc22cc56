"""Which columns a call reads, and what for. Text has no types, so its use decides them."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import polars as pl

from polars_binmetrics._errors import WrongType
from polars_binmetrics._source.tags import Tags

Item = str | pl.Expr
Role = Literal[
    "cell",
    "slice",
    "feature",
    "name",
    "id",
    "id input",
    "input",
    "key input",
    "scale",
    "time",
    "date",
    "label",
    "number",
]
"""An expression reads an `input`. Text in an `id input` or a `key input` is cleaned as a key's."""
Roles = Mapping[str, Role]
KEY_ROLES = ("slice", "feature", "name", "id")
INPUT_ROLES = ("id input", "input", "key input")
TIME_ROLES = ("time", "date")


@dataclass(frozen=True, eq=False, kw_only=True)
class Uses:
    """Each item is a column's exact name or an expression."""

    numbers: Sequence[Item] = ()
    """Scores, weights and thresholds."""
    label: Item | None = None
    pos_label: object = None
    slices: Sequence[Item] = ()
    """`007` stays apart from `7`, here and among names and ids."""
    names: Sequence[Item] = ()
    """Of models. In text, R's `NA` is none."""
    ids: Sequence[Item] = ()
    """Of clusters, groups, cases and folds. In text, `NA`, `null` and the like are none."""
    features: Sequence[Item] = ()
    """Slices that a search may cut. They are numbers or times only where cutting makes sense."""
    searched: Sequence[Item] = ()
    """Those of `features` that are searched by range, so that dates in text cells are dates."""
    times: Sequence[Item] = ()
    """Dates, timestamps or whole numbers."""
    dates: Sequence[Item] = ()
    """Times that are cut by a duration, so that 20250131 is a date."""
    scales: Sequence[Item] = ()
    """Times if its cells hold dates, and otherwise numbers."""
    inputs: Sequence[Item] = ()
    """Any other column, in the dtype that the source's schema gives it."""
    cells: Sequence[Item] = ()
    """Columns that are only copied, so that text stays exactly as it was written."""

    def items(self) -> Iterator[tuple[Item, Role]]:
        yield from ((item, "cell") for item in self.cells)
        yield from ((item, "slice") for item in self.slices)
        yield from ((item, "feature") for item in self.features)
        yield from ((item, "name") for item in self.names)
        yield from ((item, "id") for item in self.ids)
        yield from ((item, "input") for item in self.inputs)
        yield from ((item, "scale") for item in self.scales)
        yield from ((item, "time") for item in self.times)
        yield from ((item, "date") for item in self.dates)
        if self.label is not None:
            yield self.label, "label"
        yield from ((item, "number") for item in self.numbers)


def input_role(role: Role) -> Role:
    """Return the role of a column that is read by an expression which has `role`."""
    if role == "id":
        return "id input"
    return "key input" if role in KEY_ROLES else "input"


def combined_role(roles: Collection[Role]) -> Role:
    """Return the role of a column with several uses, which is mostly the last in `Role`."""
    last = max(roles, key=get_args(Role).index)
    if last == "date" and any(role in INPUT_ROLES for role in roles):
        return "time"  # An expression sees 20250131 as the integer that it is in the schema.
    if last not in INPUT_ROLES or len(set(roles)) == 1:
        return last
    # To another use, NA may be a region. Where the column itself is the id, a null is refused.
    return "id input" if "id" in roles else "key input"


def names_in(*arguments: object) -> list[str]:
    """Return the column names that an audit's arguments spell out, however they are nested."""
    names = []
    for argument in arguments:
        if isinstance(argument, str):
            names.append(argument)
        elif isinstance(argument, pl.Expr):
            names += argument.meta.root_names()
        elif isinstance(argument, Tags):
            names += names_in(argument._column)
        elif isinstance(argument, list | tuple | set | Mapping):
            names += names_in(*argument)
    return list(dict.fromkeys(names))


def refuse_values_as_columns(option: str, given: Any) -> None:
    """Refuse a Series or array with repeats: it holds each row's group, not column names."""
    if hasattr(given, "dtype") and len(getattr(given, "shape", ())) == 1:
        names = {item for item in given if isinstance(item, str)}
        if len(names) < len(given):
            raise WrongType(
                f"{option} takes column names, but got a {type(given).__name__} of values",
                "add it to the frame as a column, and pass that column's name",
            )


def column_name(item: Item) -> str | None:
    """Return the name of the column that `item` is, under any alias, or None if it computes one."""
    if isinstance(item, str):
        return item
    bare = item.meta.undo_aliases()
    return bare.meta.output_name() if bare.meta.is_column() else None


def column_of(rows: pl.LazyFrame, name: str) -> pl.Expr:
    """Return the column of exactly this name, even one that Polars would read as a pattern."""
    if pl.col(name).meta.has_multiple_outputs():
        return pl.nth(rows.collect_schema().names().index(name))
    return pl.col(name)


def distinct(rows: pl.LazyFrame, value: pl.Expr, most: int | None = None) -> pl.Series:
    """Return the distinct values other than null, in no order."""
    found = rows.select(value=value).drop_nulls().unique().slice(0, most)
    return found.collect(engine="streaming").to_series()
