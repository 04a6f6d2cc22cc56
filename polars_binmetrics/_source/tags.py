"""Mark a column as one of tags, and read its cells as lists."""

from __future__ import annotations

from dataclasses import dataclass

import polars as pl

from polars_binmetrics._errors import InputNote, InvalidInput, WrongType, listed
from polars_binmetrics._source.naming import TEXT

_IN_DOUBLE_QUOTES = r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"'
_ITEM = rf"{_IN_DOUBLE_QUOTES}|'[^'\\]*'|-?\d+(?:\.\d+)?|null|None"
# A list as JSON writes it, or as Python and NumPy print one, which is how pandas saves it.
_LIST = rf"^\[\s*(?:(?:{_ITEM})[,\s]*)*\]$"
# Spark, DuckDB and PostgreSQL print text without quotes, between brackets or braces.
_BARE_ITEM = r"""\s*(?:"[^",\\]*"|[^\s"',|\[\]{}][^",|\[\]{}]*)\s*"""
_BARE_LIST = rf"^[\[{{](?:{_BARE_ITEM}(?:,{_BARE_ITEM})*)?[\]}}]$"


@dataclass(frozen=True, eq=False, repr=False)
class Tags:
    """A column of tags, made by `binm.tags`. Its attributes are private."""

    _column: str | pl.Expr

    def __repr__(self) -> str:
        return f"tags({self._column!r})"


def tags(column: str | pl.Expr) -> Tags:
    """
    Slice by each value in a column of lists, such as a document's topics.

    As an item of `slices` it makes one slice, `topic has sport`, for each tag. Slices then overlap,
    each row counts once overall, and a tag's rest is the rows without it. A repeated tag counts
    once, and an empty or null list is in no tag's slice.

    Parameters
    ----------
    column
        A List or Array column, or text such as `a|b` or `["a", "b"]`.

    Examples
    --------
    >>> df = pl.DataFrame({"p": [0.9, 0.4, 0.2], "y": [1, 0, 1], "topic": [["a", "b"], ["a"], []]})
    >>> found = binm.evaluate(df, "p", "y", metrics=["brier"], slices=[binm.tags("topic")])
    >>> found.select("slice", "n").rows()
    [('overall', 3), ('topic has a', 2), ('topic has b', 1)]
    """
    if not isinstance(column, str | pl.Expr):
        raise WrongType(f"tags takes one column name or expression, got {column!r}")
    return Tags(column)


def as_lists(column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Return a column of tags as a List. Categories become text, which sorts alike everywhere."""
    if isinstance(dtype, pl.List | pl.Array):
        inner = pl.String if dtype.inner in (pl.Categorical, pl.Null) else dtype.inner
        if inner in (*TEXT, pl.Boolean) or inner.is_integer():
            return column.cast(pl.List(inner))
    elif dtype in (*TEXT, pl.Null) or dtype.is_integer():
        return _parsed(column.cast(pl.String).str.strip_chars())
    raise WrongType(
        f"tags {column.meta.output_name()!r} has dtype {dtype}",
        "give a List of text or whole numbers, or text such as a|b",
    )


def check_tags(name: str, found: pl.Series) -> None:
    """Refuse a tag that is a list which could not be read, and warn of a likely list."""
    if found.dtype != pl.String:
        return
    parts = found.str.extract_all("[^,;]+").list.eval(pl.element().str.strip_chars())
    are_tags = parts.list.eval(pl.element().is_in(found.implode())).list.all()
    if len(joined := found.filter(are_tags & (parts.list.len() > 1))):
        InputNote(
            f"tags {name!r} has {listed(joined.head(1))} as one tag, though each part is a tag too",
            "if it is a list, write it as a|b",
        ).warn()
    if len(damaged := found.filter(found.str.contains(r"^\[[\"']"))):
        raise InvalidInput(
            f"tags {name!r} has a list that cannot be read: {damaged[0][:60]!r}",
            'write it as JSON, such as ["a", "b"], or as a|b',
        )


def _parsed(text: pl.Expr) -> pl.Expr:
    item, is_list = pl.element(), text.str.contains(_LIST)
    unquoted = (
        pl.when(item.str.starts_with('"'))
        .then(pl.format("[{}]", item).str.json_path_match("$[0]"))
        .when(~item.is_in(["null", "None"]))
        .then(item.str.strip_chars("'"))
    )
    items = pl.when(is_list).then(text).str.extract_all(_ITEM).list.eval(unquoted)
    bare = text.str.slice(1).str.head(-1).str.replace_all(",", "|").str.replace_all('"', "")
    barred = pl.when(text.str.contains(_BARE_LIST)).then(bare).otherwise(text)
    split = pl.when(~is_list).then(barred).str.split("|").list.eval(item.str.strip_chars())
    return pl.coalesce(items, split).list.filter(item != "")
