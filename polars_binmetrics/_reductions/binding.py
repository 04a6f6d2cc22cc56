"""Computing a value once and reading it many times.

Inside `agg`, Polars computes a repeated sub-expression again. A list of structs works as a
let-binding: the list is built once, and `list.eval` reads its fields. `struct.eval` would read
better, but Polars 2.2 hoists repeated `pl.field` expressions out of it, and then fails.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import polars as pl


def field(name: str) -> pl.Expr:
    """A field of the list's current struct."""
    return pl.element().struct.field(name)


def record(fields: Mapping[str, pl.Expr]) -> pl.Expr:
    return pl.struct(value.alias(name) for name, value in fields.items())


def let(bound: pl.Expr, *stages: pl.Expr) -> pl.Expr:
    """The last of `stages`. Each reads, through `field`, the struct that came before it."""
    listed = pl.list(bound)
    for stage in stages:
        listed = listed.list.eval(stage)
    return listed.list.first()


@dataclass(frozen=True)
class Lookup:
    """Sums that are columns or fields."""

    find: Callable[[str], pl.Expr]

    def __getitem__(self, name: str) -> pl.Expr:
        return self.find(name)


FIELDS = Lookup(field)
COLUMNS = Lookup(pl.col)
