"""The object that `recalibrate` returns."""

from __future__ import annotations

import html
import os
from pathlib import Path

import polars as pl

from polars_binmetrics._atomic import replacing
from polars_binmetrics._recalibration import storage
from polars_binmetrics._recalibration.inputs import conformed
from polars_binmetrics._rows.columns import Column, single_column, with_dtypes
from polars_binmetrics._wording import counted

SUFFIX = "_recalibrated"


class Recalibration:
    """
    A correction to one model's scores, from `recalibrate` or `Recalibration.load`.

    With x the score's log odds, or its normal score if it is no probability, the corrected log
    odds are x plus `intercept + slope * x` for every row of `terms` whose `where` holds.

    Examples
    --------
    >>> loans = binm.demo_data(20_000)
    >>> fix = binm.recalibrate(loans, "forest", "y")
    >>> loans.select(fix.expr()).columns
    ['forest_recalibrated']
    """

    def __init__(self, contents: storage.Contents) -> None:
        self._contents = contents

    @property
    def terms(self) -> pl.DataFrame:
        """
        Return the correction's terms: `slice, where, n, intercept, slope`.

        The overall line comes first, then its bends as ranges of the score, then the regions in
        order of importance. `n` counts the observations that a term held when it was fitted.
        """
        contents = self._contents
        rules = [*contents.formula.curve_as_rules(contents.score), *contents.formula.rules]
        is_whole = all(float(rule.n).is_integer() for rule in rules)
        schema = {"slice": pl.String, "where": pl.String, "n": pl.Float64}
        rows = [(rule.label, rule.where, rule.n, rule.intercept, rule.slope) for rule in rules]
        found = pl.DataFrame(
            rows, schema | dict.fromkeys(("intercept", "slope"), pl.Float64), orient="row"
        )
        return found.cast({"n": pl.Int64}) if is_whole else found

    @property
    def validation(self) -> pl.DataFrame:
        """
        Return the log loss, Brier score and AUC, before and after, on held-out rows.

        Each row is corrected by a fit that did not see it or its cluster. The columns are
        `metric, before, after, difference, ci_low, ci_high`, and the interval is the difference's.
        Scores that are not probabilities have no loss before.
        """
        return self._contents.validation.clone()

    def expr(self, score: str | pl.Expr | None = None) -> pl.Expr:
        """
        Return the corrected probability as a native expression, which streams.

        Parameters
        ----------
        score
            Another column to correct, on the same scale. By default it is the one that was fitted.

        Returns
        -------
        Expr
            Float64 in (0, 1), named after the score with the suffix `_recalibrated`. It is null
            where the score is null or NaN, or outside [0, 1] if it should be a probability.
        """
        contents = self._contents
        inputs = [single_column("score", contents.score if score is None else score)]
        inputs += [single_column("a column", name) for name in contents.dtypes]

        def build(columns: list[Column]) -> pl.Expr:
            own, *others = columns
            pairs = zip(contents.dtypes.items(), others, strict=True)
            typed = {name: conformed(column, dtype) for (name, dtype), column in pairs}
            return contents.formula.expr(own.numeric("score").as_float64, typed)

        return with_dtypes(inputs, build).alias(inputs[0].meta.output_name() + SUFFIX)

    def sql(self) -> str:
        """Return `expr()` as one SQL expression, for DuckDB, PostgreSQL and `pl.sql_expr`."""
        return self._contents.formula.sql(self._contents.score)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as JSON. An existing file is replaced only once the new one is whole."""
        with replacing(Path(path).expanduser()) as draft:
            draft.write_text(storage.as_json(self._contents), encoding="utf-8")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Recalibration:
        """Read a file that `save` wrote. One that is newer, edited or damaged is refused."""
        return cls(storage.read(Path(path).expanduser()))

    def __repr__(self) -> str:
        with pl.Config(tbl_rows=20, fmt_str_lengths=60, tbl_hide_dataframe_shape=True):
            return f"{self._heading}\n{self.terms.drop('where')}\n{self.validation}"

    def _repr_html_(self) -> str:
        with pl.Config(tbl_rows=-1, fmt_str_lengths=200, tbl_hide_dataframe_shape=True):
            terms, validation = (table._repr_html_() for table in (self.terms, self.validation))
        return (
            f"<p><b>{html.escape(self._heading)}</b></p>{terms}<p>On held-out rows:</p>{validation}"
        )

    @property
    def _heading(self) -> str:
        return (
            f"Recalibration of {self._contents.score!r}, with {counted(self.terms.height, 'term')}"
        )
