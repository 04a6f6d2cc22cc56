"""Each metric's method."""

from __future__ import annotations

from polars_binmetrics._inference.bootstrap import Bootstrap
from polars_binmetrics._inference.coefficients import Wald
from polars_binmetrics._inference.delong import DeLong
from polars_binmetrics._inference.group_means import GroupMean
from polars_binmetrics._inference.means import Student
from polars_binmetrics._inference.method import Method
from polars_binmetrics._inference.operating_points import Inversion
from polars_binmetrics._inference.precision import DeltaOrBootstrap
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
    "operating point": Inversion,
    "mean precision": DeltaOrBootstrap,
    "resampled": Bootstrap,
    "untested": Method,
}


def method_of(request: Request, sampling: Sampling) -> Method:
    method = _METHODS[request.entry.inference]
    # Counts alone cannot tell how alike the rows of a cluster are.
    return (Bootstrap if method is Inversion and sampling.is_clustered else method)(
        request, sampling
    )
