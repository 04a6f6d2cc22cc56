"""The table from a metric's kind of inference to its `Method`."""

from __future__ import annotations

from polars_binmetrics._inference.average_precision import DeltaOrBootstrap
from polars_binmetrics._inference.bootstrap import Bootstrap
from polars_binmetrics._inference.coefficients import Wald
from polars_binmetrics._inference.delong import DeLong
from polars_binmetrics._inference.group_means import GroupMean
from polars_binmetrics._inference.means import Student
from polars_binmetrics._inference.method import Method
from polars_binmetrics._inference.operating_points import InvertedTest
from polars_binmetrics._inference.proportions import Wilson
from polars_binmetrics._inference.ratios import EventRatio
from polars_binmetrics._inference.sampling import Sampling
from polars_binmetrics._metrics.entry import Inference
from polars_binmetrics._metrics.request import Request

_METHODS: dict[Inference, type[Method]] = {
    "proportion": Wilson,
    "mean": Student,
    "concordance": DeLong,
    "group mean": GroupMean,
    "ratio": EventRatio,
    "coefficient": Wald,
    "operating point": InvertedTest,
    "mean precision": DeltaOrBootstrap,
    "resampled": Bootstrap,
    "untested": Method,
}


def method_of(request: Request, sampling: Sampling) -> Method:
    """Return the method that gives a metric's intervals and tests under this sampling."""
    method = _METHODS[request.entry.inference]
    # Counts alone cannot show the correlation within clusters.
    return (Bootstrap if method is InvertedTest and sampling.is_clustered else method)(
        request, sampling
    )
