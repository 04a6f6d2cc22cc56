"""The documented `.binm` methods, one class per family."""

from __future__ import annotations

import polars as pl

from polars_binmetrics._errors import WrongType
from polars_binmetrics._namespace.calibration import CalibrationMethods
from polars_binmetrics._namespace.combined import CombinedMethods
from polars_binmetrics._namespace.curves import CurveMethods
from polars_binmetrics._namespace.cutoffs import CutoffMethods
from polars_binmetrics._namespace.multiclass import MulticlassMethods
from polars_binmetrics._namespace.operating import OperatingMethods
from polars_binmetrics._namespace.probability import ProbabilityMethods
from polars_binmetrics._namespace.ranking import RankingMethods
from polars_binmetrics._namespace.rates import RateMethods
from polars_binmetrics._namespace.threshold import ThresholdMethods
from polars_binmetrics._namespace.top import TopMethods
from polars_binmetrics._namespace.uncertainty import UncertaintyMethods


@pl.api.register_expr_namespace("binm")
class BinmNamespace(
    RateMethods,
    ThresholdMethods,
    RankingMethods,
    TopMethods,
    OperatingMethods,
    ProbabilityMethods,
    CalibrationMethods,
    MulticlassMethods,
    CombinedMethods,
    CurveMethods,
    CutoffMethods,
    UncertaintyMethods,
):
    """Classification metrics of a score, as aggregations: `pl.col("score").binm`."""


def score(x: str | pl.Expr) -> BinmNamespace:
    """
    Get the `.binm` namespace in a form that type checkers and editors can see.

    Parameters
    ----------
    x
        The score: a column name, an expression or a selector.

    Examples
    --------
    >>> df = pl.DataFrame({"score": [0.9, 0.6, 0.4, 0.2], "y": [1, 0, 1, 0]})
    >>> df.select(binm.score("score").roc_auc("y")).item()
    0.75
    """
    if not isinstance(x, str | pl.Expr):
        raise WrongType(
            f"score takes a column name, expression or selector, got {type(x).__name__}"
        )
    return BinmNamespace(pl.col(x) if isinstance(x, str) else x)
