"""The section on estimates: those of all slices together, and the slices that raise an alarm."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import polars as pl
from markupsafe import Markup

from polars_binmetrics import _wording as wording
from polars_binmetrics._report.names import slice_names
from polars_binmetrics._report.outlook import Outlook
from polars_binmetrics._report.phrases import named, say
from polars_binmetrics._report.timeline import MOST_PERIODS, period_axis, period_names

_SHOWN = (
    "n",
    "too_small",
    "value",
    "ci_low",
    "ci_high",
    "reference_value",
    "realized",
    "unfamiliar",
    "verdict",
)
_UNTESTED = ("reference", "too small", "not tested")
_ALARMS = {
    "worse": "<b>{}</b> is estimated to be worse than in the reference {}.",
    "different": "<b>{}</b> is estimated to differ from the reference {}.",
    "surprise": "The labels contradict the estimate for <b>{}</b> {}. So the link from inputs to "
    "label has changed, and later estimates may be as far off.",
}


class EstimatesSection(NamedTuple):
    alarms: list[Markup]
    """These are of all slices together."""
    local_alarms: list[Markup]
    is_tested: bool
    metrics: list[str]
    left_out: list[str]
    """The metrics that were asked for, but cannot be computed out of core."""
    data: dict[str, Any] | None
    """There is none if the periods are too many to draw."""


def estimates(outlook: Outlook, models: list[str]) -> EstimatesSection | str:
    """Return the section, or why there is none. `models` are the page's, in its order."""
    table = outlook.estimates
    if isinstance(table, str):
        return table
    # The overall slice comes first, and a column of the user's could share its name.
    height = table.select("model", "metric").n_unique() * len(outlook.window.starts)
    overall, local = table.head(height), table.slice(height)
    metrics = overall["metric"].unique(maintain_order=True).to_list()
    asked = dict.fromkeys(measure.request.name for measure in outlook.study.all_measures())
    has_room = len(outlook.window.starts) <= MOST_PERIODS
    return EstimatesSection(
        list(_alarms(outlook, overall, is_local=False)),
        list(_alarms(outlook, local, is_local=True)),
        not overall["verdict"].is_in(_UNTESTED).all(),
        metrics,
        [name for name in asked if name not in metrics and not outlook.study.holds_rows],
        _data(outlook, overall, models) if has_room else None,
    )


def _alarms(outlook: Outlook, table: pl.DataFrame, *, is_local: bool) -> Iterator[Markup]:
    for verdict, template in _ALARMS.items():
        for found in table.filter(verdict=verdict).partition_by("model"):
            place = Markup("overall")
            if is_local:
                names = slice_names(found, outlook.study.slicings).unique(maintain_order=True)
                place = say("on {}", named(names.to_list(), "; "))
            if "period" in found.columns:
                names = period_names(found["period"].unique().sort())
                many = f"{len(names):,} periods, the first from"
                place += say(", in {} {}", many if len(names) > 1 else "the period from", names[0])
            metrics = map(wording.metric_name, found["metric"].unique(maintain_order=True))
            yield say(template, found["model"][0], say("{} ({})", place, ", ".join(metrics)))


def _data(outlook: Outlook, overall: pl.DataFrame, models: list[str]) -> dict[str, Any]:
    window = outlook.window
    tracks = [
        {
            "model": models.index(rows["model"][0]),
            "key": rows["metric"][0],
            "metric": wording.metric_name(rows["metric"][0]),
            **rows.select(_SHOWN).to_dict(),
        }
        for rows in overall.partition_by("model", "metric")
    ]
    return {
        "axis": window.periods and period_axis(window.periods.shown(window.starts)),
        "isPending": outlook.pending.holds(window.starts),
        "isReference": window.overlaps,
        "tracks": tracks,
    }
