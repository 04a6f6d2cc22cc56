"""Telling the kind of a fault that is established."""

from __future__ import annotations

from polars_binmetrics._diagnosis.contrasts import Contrasts
from polars_binmetrics._diagnosis.examination import AUC, Lead
from polars_binmetrics._diagnosis.findings import Kind
from polars_binmetrics._diagnosis.separation import AucDifferences
from polars_binmetrics._metrics.calibration import RATIO, SLOPE

# Unadjusted thresholds for naming the kind of a fault that is already significant.
KIND_Z, _KIND_P = 3.0, 0.01


def lead_of(
    contrasts: Contrasts, index: int, exact: AucDifferences | None, steps: Contrasts | None
) -> Lead:
    """Name the kind of a slice's fault. `exact` is its gap in AUC, if that is a drop."""
    p_values = [
        contrasts.p_adjusted(signs)[index]
        for signs in contrasts.families[1:]
        if contrasts.is_fault(signs)[index]
    ]
    if exact is not None and contrasts.is_fault(contrasts.auc.signs)[index]:
        p_values.append(contrasts.p_adjusted(exact.signs).item())
    elif contrasts.refuted[index] or not (exact and _is_clearly_lower(exact)):
        exact = None
    family = 0 if exact is not None else 1
    if steps and contrasts is not steps and _began_later(contrasts, steps, index, family):
        contrasts = steps
    size = float(contrasts.families[family].size[index])
    metric = AUC
    if exact is None and contrasts.lines is not None:
        metric = SLOPE if contrasts.lines.is_of_slope[index] else RATIO
    kind: Kind = "ranking" if metric == AUC else "calibration"
    kind = "change" if contrasts is steps else kind
    harm = contrasts.harm(index, exact)
    return Lead(
        contrasts.region(index), kind, metric, float(min(p_values)), size, harm, contrasts.aside
    )


def _began_later(static: Contrasts, steps: Contrasts, index: int, family: int) -> bool:
    """Whether a step that the search could not prove alone accounts for a slice's fault."""
    assert steps.onsets is not None
    signs, whole = steps.families[family], static.families[family]
    is_real = signs.p_value[index] * steps.onsets.splits[index] < _KIND_P
    is_all = signs.size[index] >= whole.size[index]
    return bool(is_real and is_all and signs.is_worse[index] and steps.onsets.lasts[index])


def _is_clearly_lower(auc: AucDifferences) -> bool:
    beyond = -auc.difference - auc.allowance
    return bool((beyond >= auc.least) & (auc.z * beyond / auc.difference > KIND_Z))
