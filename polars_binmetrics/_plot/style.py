"""Define what all charts share: colours, shapes, labels, reference lines and safe data."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import altair as alt
import polars as pl
import polars.selectors as cs

Chart: TypeAlias = alt.LayerChart | alt.FacetChart | alt.VConcatChart

# Okabe and Ito's colour-blind-safe palette, with the yellow last as it is faint on white.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#F0E442")
GREY = "#767676"
NUMBER = ",.4~r"
COUNT = ",.10~r"
_LEGEND_LETTERS = 66
# Vega looks values up in plain JavaScript objects, which all have these keys.
_OBJECT_MEMBER = (
    r"^(constructor|to(Locale)?String|valueOf|hasOwnProperty|isPrototypeOf|propertyIsEnumerable"
    r"|__\w+__)$"
)
# Long names go on several lines, where Vega would cut them short.
_LINE = ".{1,36}(?: |$)|.{36}"
LABEL_LINES = rf"split(trim(replace(datum.label, regexp('{_LINE}', 'gu'), '$&\n')), '\n')"
WRAPPED_LABEL: dict[str, Any] = {"labelLimit": 0, "labelExpr": LABEL_LINES}
"""These options wrap the labels of an axis, a legend or a header."""
_SHAPES = {
    "worse": "triangle-down",
    "better": "triangle-up",
    "different": "diamond",
    "adverse": "triangle-down",
    "best": "triangle-up",
    "overpredicts": "triangle-down",
    "underpredicts": "triangle-up",
    "overconfident": "triangle-down",
    "underconfident": "triangle-up",
    "calibrated": "square",
    "within": "square",
    "reference": "M-1,-1H1V1H-1ZM-.55,-.55V.55H.55V-.55Z",  # A hollow square
    "contender": "circle",
    "inconclusive": "circle",
    "not tested": "square",
    "enough rows": "circle",
    "too small": "cross",
    "pending": "triangle-right",
    "surprise": "M0,-1.3L.3,-.3L1.3,0L.3,.3L0,1.3L-.3,.3L-1.3,0L-.3,-.3Z",  # A star
}


def colour_scale(values: Sequence[str]) -> alt.Scale:
    domain = escaped(pl.Series(values, dtype=pl.String)).unique(maintain_order=True).to_list()
    if len(domain) <= len(PALETTE):
        return alt.Scale(domain=domain, range=list(PALETTE[: len(domain)]))
    return alt.Scale(domain=domain, scheme="viridis")


def colour(field: str, values: Sequence[str]) -> alt.Color:
    columns = min(3, max(1, _LEGEND_LETTERS // max([1, *map(len, values)])))
    legend = alt.Legend(orient="top", title=None, columns=columns, symbolOpacity=1, **WRAPPED_LABEL)
    return alt.Color(field, type="ordinal", scale=colour_scale(values), legend=legend)


def verdict_shape(status: pl.Series) -> alt.Shape:
    explained = [name for name in _SHAPES if name in status and name != "enough rows"]
    legend = alt.Legend(
        orient="bottom", title=None, values=explained, symbolFillColor=GREY, columns=3
    )
    scale = alt.Scale(domain=list(_SHAPES), range=list(_SHAPES.values()))
    return alt.Shape("status:N", scale=scale, legend=legend if explained else None)


def most_lines(names: Iterable[str]) -> int:
    """Return the number of lines that the longest of these labels wraps to."""
    return max(pl.Series(list(names), dtype=pl.String).str.count_matches(_LINE), default=1)


def unit_scale() -> alt.Scale:
    return alt.Scale(domain=[0, 1])


def number_tips(*fields: str, form: str = NUMBER) -> list[alt.Tooltip]:
    return [alt.Tooltip(field, type="quantitative", format=form) for field in fields]


def text_tips(*fields: str) -> list[alt.Tooltip]:
    return [alt.Tooltip(field, type="nominal") for field in fields]


def reference_line() -> alt.Chart:
    """Return a dashed rule that is drawn once a panel, and not once a row."""
    rule = alt.Chart(mark=alt.MarkDef("rule", color=GREY, strokeDash=[4, 4], aria=False))
    return rule.transform_aggregate(rows="count()")


def diagonal() -> alt.Chart:
    return reference_line().encode(x=alt.datum(0), y=alt.datum(0), x2=alt.datum(1), y2=alt.datum(1))


def title(text: str, notes: Sequence[str] = ()) -> alt.Title:
    heading, *lines = escaped(pl.Series([text, *notes]))
    return alt.Title(heading, subtitle=lines or alt.Undefined, anchor="start", subtitleColor=GREY)


def empty_chart(heading: str) -> alt.LayerChart:
    blank = alt.Chart(alt.InlineData(values=[])).mark_point()
    return alt.LayerChart(layer=[blank], title=title(heading), width=420)


def drawable(data: pl.DataFrame) -> pl.DataFrame:
    """Return `data` with its text escaped, and with null for the infinities that JSON lacks."""
    floats = cs.float().as_expr()
    texts = (escaped(column) for column in data.select(cs.string()))
    return data.with_columns(pl.when(floats.is_finite()).then(floats).name.keep(), *texts)


def escaped(text: pl.Series) -> pl.Series:
    """Put an invisible character into any text that a page or Vega would take for code."""
    # Altair pastes a chart into a script element unescaped.
    inside = text.str.replace_all(r"(?i)<(/script|!--)", "<\N{WORD JOINER}$1")
    return inside.str.replace(_OBJECT_MEMBER, "${0}\N{WORD JOINER}")
