"""Read a stored `where` as a filter on the audited rows, and as nothing more.

The text is never handed to an SQL engine. It is split into the few tokens that a filter needs, and
written anew from those. Any other word becomes a column's name, so no query or function can occur.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from polars_binmetrics._errors import InvalidInput, listed
from polars_binmetrics._residuals.sql import identifier
from polars_binmetrics._source.failures import first_line
from polars_binmetrics._source.naming import TEXT
from polars_binmetrics._study.inputs import Inputs
from polars_binmetrics._study.periods import TIME

_STRING = r"'(?:[^']|'')*+'"
_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?"
_DOUBLE = r"CAST\(\s*'[-+.\w]+'\s+AS\s+DOUBLE\s+PRECISION\s*\)"
_TOKEN = re.compile(
    rf"""\s*(?:
        (?P<plain>
            {_DOUBLE} | CAST\(\s*(?:{_DOUBLE}|-?{_NUMBER})\s+AS\s+REAL\s*\)
          | EXTRACT\(\s*EPOCH\s+FROM\b | (?:ANY|COALESCE)\s*\(
          | (?:(?:DATE|TIME|TIMESTAMP|INTERVAL)\s+)?{_STRING} | {_NUMBER}
          | (?:AND|OR|NOT|IS|NULL|IN|BETWEEN|TRUE|FALSE)\b
          | <> | [<>!]= | [<>=(),] | -(?!-) | \*(?=\s*-1\b)
        )
      | (?: "(?P<quoted>(?:[^"]|"")*+)" | (?!(?:SELECT|FROM)\b)(?P<bare>[^\W\d]\w*+) ) (?!\s*[('])
    )""",
    re.IGNORECASE | re.VERBOSE,
)
# Polars parses by recursion. The filters that a diagnosis writes have a few dozen tokens.
_MOST_TOKENS = 500
_ALLOWED = "a filter only compares columns with values, joined by AND, OR and NOT"


class _Token(NamedTuple):
    text: str
    is_column: bool


@dataclass(frozen=True)
class RowFilter:
    tokens: Sequence[_Token]

    @classmethod
    def parse(cls, text: str) -> RowFilter:
        tokens = list(_tokens(text.strip()))
        if len(tokens) > _MOST_TOKENS:
            raise InvalidInput(f"its where has over {_MOST_TOKENS} parts", "write a shorter one")
        return cls(tokens)

    @property
    def columns(self) -> set[str]:
        return {token.text for token in self.tokens if token.is_column}

    def holds(self, inputs: Inputs) -> pl.Expr:
        """Return whether each of a study's projected rows passes. It must hold the `columns`."""
        # A key and the time come after a score of the same name, and are what a `where` speaks of.
        order = sorted(inputs.sources, key=lambda private: private == TIME)
        privates = {inputs.column(private).name: private for private in order}

        def column(name: str) -> str:
            own = identifier(privates[name])
            # An Enum refuses to be compared with a value that it lacks.
            return f"CAST({own} AS VARCHAR)" if inputs.dtypes[privates[name]] in TEXT else own

        text = " ".join(column(t.text) if t.is_column else t.text for t in self.tokens)
        trial = pl.DataFrame(schema=inputs.dtypes).clear(1)
        try:
            test = pl.sql_expr(f"({text})")
            dtypes = trial.select(test).dtypes
        except pl.exceptions.PolarsError as error:
            cause = first_line(error)
            for name in self.columns:
                cause = cause.replace(privates[name], name)
            raise InvalidInput(
                f"its where cannot filter these rows ({cause})",
                "mend it; dates in a text file must also be a --feature or the --time",
            ) from error
        if dtypes != [pl.Boolean]:
            raise InvalidInput("its where is not true or false", _ALLOWED)
        # A bare TRUE would be one value, and not one for each row.
        return (test & pl.col("label").eq_missing(pl.col("label"))).fill_null(False)


def _tokens(text: str) -> Iterator[_Token]:
    at = depth = 0
    while at < len(text):
        if (match := _TOKEN.match(text, at)) is None:
            rest = listed([text[at:].strip()])
            raise InvalidInput(f"its where is no plain filter from {rest} on", _ALLOWED)
        at, plain = match.end(), match["plain"]
        if plain is None:
            yield _Token(match["bare"] or match["quoted"].replace('""', '"'), is_column=True)
            continue
        depth += 0 if plain.endswith("'") else plain.count("(") - plain.count(")")
        if depth < 0:
            raise InvalidInput("its where closes a bracket that it never opened")
        yield _Token(plain, is_column=False)
