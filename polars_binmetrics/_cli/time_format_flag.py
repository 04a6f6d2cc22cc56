"""`--time-format` as it is typed."""

from __future__ import annotations

import re
import warnings

import polars as pl

from polars_binmetrics._errors import InvalidInput, blaming


def parse_time_format(text: str | None) -> str | None:
    if text is None:
        return None
    remedy = "use strftime's codes, as in %d/%m/%Y or '%m/%d/%y %I:%M %p'"
    with blaming(f"--time-format {text}"), warnings.catch_warnings():
        warnings.simplefilter("error", pl.exceptions.ChronoFormatWarning)
        if not re.search("%[-_0]?[YyGgFDxcvs+]", text):
            raise InvalidInput("it has no code for the year", remedy)
        # To Python `.%f` is a fraction of a second, and to Polars a count of nanoseconds.
        time_format = text.replace(".%f", "%.f")
        try:
            pl.Series([""]).str.to_datetime(time_format, strict=False)
        except (pl.exceptions.PolarsError, pl.exceptions.ChronoFormatWarning) as error:
            raise InvalidInput(str(error).partition("\n")[0].rstrip("."), remedy) from error
        return time_format
