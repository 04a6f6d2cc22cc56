"""Classification metrics as Polars expressions. Importing this registers `.binm`."""

from polars_binmetrics import plot
from polars_binmetrics._audits.calibration import calibration
from polars_binmetrics._audits.change_points import change_points
from polars_binmetrics._audits.compare import compare
from polars_binmetrics._audits.diagnose import diagnose
from polars_binmetrics._audits.drift import drift
from polars_binmetrics._audits.estimate import estimate
from polars_binmetrics._audits.evaluate import evaluate
from polars_binmetrics._audits.gaps import gaps
from polars_binmetrics._audits.impact_ratios import impact_ratios
from polars_binmetrics._audits.leaderboard import leaderboard
from polars_binmetrics._audits.monitor import monitor
from polars_binmetrics._audits.worst_slices import worst_slices
from polars_binmetrics._demo import demo_data
from polars_binmetrics._metrics.catalog import catalog
from polars_binmetrics._metrics.request import metric
from polars_binmetrics._namespace import score
from polars_binmetrics._recalibration.api import recalibrate
from polars_binmetrics._recalibration.recalibration import Recalibration
from polars_binmetrics._report.api import report
from polars_binmetrics._source.tags import tags

__all__ = [
    "Recalibration",
    "calibration",
    "catalog",
    "change_points",
    "compare",
    "demo_data",
    "diagnose",
    "drift",
    "estimate",
    "evaluate",
    "gaps",
    "impact_ratios",
    "leaderboard",
    "metric",
    "monitor",
    "plot",
    "recalibrate",
    "report",
    "score",
    "tags",
    "worst_slices",
]
