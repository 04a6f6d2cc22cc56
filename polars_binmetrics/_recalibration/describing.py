"""Turn a fitted residual model into a formula on named columns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import polars as pl

from polars_binmetrics._errors import InvalidInput
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._recalibration.formula import DECIMALS, Curve, Formula, Rule
from polars_binmetrics._recalibration.inputs import inner_dtype
from polars_binmetrics._residuals.features import compared_as
from polars_binmetrics._residuals.model import ResidualModel
from polars_binmetrics._residuals.places import Place
from polars_binmetrics._residuals.predicates import Contains, Equals, Predicate
from polars_binmetrics._residuals.regions import SearchSpace
from polars_binmetrics._residuals.scales import ScoreScale
from polars_binmetrics._source import column_name
from polars_binmetrics._source.naming import TEXT
from polars_binmetrics._study.inputs import Inputs
from polars_binmetrics._study.slices import Slices
from polars_binmetrics._study.slicings import Key, keys_in

_CURVE_DECIMALS = 8


def stored_name(source: pl.Expr, role: str) -> str:
    """Return the column that an expression is. A computed one could not be saved."""
    if (name := column_name(source)) is None:
        raise InvalidInput(
            f"{role} {source.meta.output_name()!r} is computed, and a recalibration reads columns",
            "add it to the frame with with_columns, here and wherever the correction is applied",
        )
    return name


def column_dtypes(inputs: Inputs) -> dict[Key, pl.DataType]:
    """Return the dtype in which each feature and slice key is compared, or refuse the key."""
    found = {}
    for key in (*inputs.searched, *keys_in(inputs.slicings)):
        found[key] = dtype = _plain(inputs.dtypes[key.column] if key.bins is None else pl.String())
        if not (
            key.is_feature
            or key.is_tags
            or dtype.is_numeric()
            or dtype.is_temporal()
            or dtype in (pl.String, pl.Boolean)
        ):
            raise InvalidInput(
                f"slice {key.name!r} has dtype {dtype}, which SQL cannot compare", "cast it to text"
            )
    return found


def refuse_inexact_slices(slices: Slices) -> None:
    """Refuse values that SQL would not tell apart: nanoseconds, and numbers of over 15 digits."""
    for key in keys_in(slices.slicings):
        values = slices.values[key.column]
        has_nanoseconds = values.dtype == pl.Time or getattr(values.dtype, "time_unit", "") == "ns"
        is_too_fine = has_nanoseconds and bool((values.to_physical() % 1000 != 0).any())
        if is_too_fine or values.cast(_plain(values.dtype)).n_unique() < len(values):
            raise InvalidInput(
                f"slice {key.name!r} has values with more digits than SQL compares",
                "round them, or cast them to text",
            )


def formula_of(
    model: ResidualModel,
    scale: ScoreScale,
    knots: Sequence[float],
    space: SearchSpace,
    name_of: Callable[[Key], str],
    sizes: Floats | None = None,
) -> Formula:
    """Round a model's coefficients. Its first term is the overall one, with `knots` as scores."""
    intercept, slope, *bends = model.coefficients[0].round(_CURVE_DECIMALS).tolist()
    bent = [at for at, bend in enumerate(bends) if bend]
    n = [0.0] * (len(knots) + len(model.terms)) if sizes is None else sizes.tolist()
    above = [n[0], *(n[1 + at] for at in bent)]
    curve = Curve(intercept, slope, [knots[at] for at in bent], [bends[at] for at in bent], above)
    rules = []
    for term, own, size in zip(
        model.terms[1:], model.coefficients[1:], n[1 + len(knots) :], strict=True
    ):
        tests = Place(space, None, term.region).predicates
        intercept, slope = own.round(DECIMALS).tolist()
        rules.append(
            Rule([(name_of(key), _comparable(test)) for key, test in tests], intercept, slope, size)
        )
    return Formula(scale, curve, [rule for rule in rules if rule.where is not None])


def _plain(dtype: pl.DataType) -> pl.DataType:
    if isinstance(dtype, pl.List):
        return pl.List(_plain(inner_dtype(dtype)))
    if dtype in (*TEXT, pl.Null):
        return pl.String()
    return compared_as(dtype) if dtype.is_numeric() else dtype


def _comparable(test: Predicate) -> Predicate:
    if isinstance(test, Equals | Contains):
        return replace(test, value=test.value.cast(_plain(test.value.dtype)))
    return test
