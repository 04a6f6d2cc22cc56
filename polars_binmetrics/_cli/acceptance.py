"""Judge a diagnosis' faults against the accepted ones.

Two samples of one model give different tables: a harm is an estimate, a fault near the limit of
detection comes and goes, and one weakness can be named by other regions. So each accepted harm is
an allowance that is spent once. It goes to the same fault if that is listed again. What is left
goes to related faults, provided that the accepted fault's own rows still show it, and that
correcting the accepted rows leaves the related fault little harm of its own.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import log, nan, sqrt
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from polars_binmetrics._cli.filters import RowFilter
from polars_binmetrics._cli.findings_file import AcceptedFault
from polars_binmetrics._cli.unexplained import unexplained_harm
from polars_binmetrics._diagnosis.alternatives import value_where
from polars_binmetrics._diagnosis.examination import AUC, CLEARANCE, ECE
from polars_binmetrics._diagnosis.findings import Diagnosis, Fault
from polars_binmetrics._diagnosis.residual_faults import least_harm
from polars_binmetrics._errors import BadValues, blaming
from polars_binmetrics._kernel.arrays import Booleans, Floats
from polars_binmetrics._metrics.calibration import RATIO, SLOPE
from polars_binmetrics._residuals.blocks import added
from polars_binmetrics._residuals.penalty import Penalty
from polars_binmetrics._source import names_in, naming_read_failures

GROWTH = 1.5
# No doubt about noise or regions excuses a further fault that causes this share of the log loss.
_MOST_IN_DOUBT = 0.03
# An accepted fault persists while its metric is nearer the accepted value than a sound one.
_LEAST_GAP_KEPT, _GAP_DOUBLED = 0.5, 2.0
# The metrics by which a fault of each kind can be seen to persist.
_SIGNS = {
    "calibration": (RATIO, SLOPE, ECE),
    "ranking": (AUC,),
    "change": (RATIO, SLOPE, ECE, AUC),
}
# One search finds both of these kinds, and which it names turns on where the region's edges fall.
_STANDING = {"calibration", "ranking"}
_ROUNDING = 1e-12

Status = Literal["accepted", "redescribed", "unconfirmed", "grown", "new"]


class Judgement(NamedTuple):
    status: Status
    harm_before: float | None
    """The accepted harm of the same fault, if the file has it."""

    @property
    def fails(self) -> bool:
        return self.status in ("grown", "new")


def judged(
    diagnosis: Diagnosis, accepted: Sequence[AcceptedFault], min_harm: float | None
) -> list[Judgement]:
    """Return a judgement for each fault. Refuse a `where` that does not suit the audited rows."""
    found: dict[Fault, Judgement] = {}
    for name in dict.fromkeys(model.name for model in diagnosis.models):
        faults = [fault for fault in diagnosis.faults if fault.model.name == name]
        own = [earlier for earlier in accepted if earlier.model == name.strip()]
        filters = [_holds(earlier, diagnosis) for earlier in own]
        if faults:
            with naming_read_failures(), np.errstate(all="ignore"):
                each = _Matching(diagnosis, faults, own, filters, min_harm).judgements()
            found |= zip(faults, each, strict=True)
    return [found[fault] for fault in diagnosis.faults]


def _holds(earlier: AcceptedFault, diagnosis: Diagnosis) -> pl.Expr:
    with blaming(earlier.subject):
        return earlier.where.holds(diagnosis.study.inputs)


@dataclass(frozen=True, eq=False)
class _Matching:
    """One model's faults and its accepted ones. Matrices pair them all, in that order."""

    diagnosis: Diagnosis
    faults: Sequence[Fault]
    accepted: Sequence[AcceptedFault]
    filters: Sequence[pl.Expr]
    min_harm: float | None

    def judgements(self) -> list[Judgement]:
        count, harms = len(self.faults), np.array([fault.harm for fault in self.faults])
        before = (self._is_same[:count, count:] * self._accepted_harms).max(axis=1, initial=0)
        is_known = list(map(any, self._is_same[:count, count:]))
        needed = np.array(list(map(self._least_before, self.faults, is_known)))
        allowed = self._allowances(harms, needed)

        def status(at: int) -> Status:
            if is_known[at] and self._is_far_worse(at, before[at]):
                return "grown"
            if is_known[at] and harms[at] < GROWTH * before[at] + _ROUNDING:
                return "accepted"
            is_short = allowed[at] < needed[at] - _ROUNDING or self.faults[at].kind == "data"
            is_borrowed = allowed[at] > before[at] + _ROUNDING
            if is_short or (is_borrowed and self._unexplained(self.faults[at]) >= _MOST_IN_DOUBT):
                return "grown" if is_known[at] else "new"
            return "redescribed" if is_borrowed else "unconfirmed"

        return [
            Judgement(status(at), float(before[at]) if is_known[at] else None)
            for at in range(len(harms))
        ]

    def _is_far_worse(self, at: int, before: float) -> bool:
        """Return whether a fault has grown in a way that its share of the loss cannot show.

        That share stops at 1, is the same in both directions, and takes no AUC as worse than 0.5.
        """
        gaps = self._gaps[self._is_same[at, len(self.faults) :]]
        has_moved = (gaps >= _GAP_DOUBLED) | (gaps <= -_LEAST_GAP_KEPT)
        return bool(has_moved.all() or GROWTH * (1 - self.faults[at].harm) < 1 - before)

    def _allowances(self, harms: Floats, needed: Floats) -> Floats:
        """Share out the accepted harms, to the pairs that are most alike first."""
        count, both = len(self.faults), self._overlap
        sizes = both.diagonal()
        jaccard = np.nan_to_num(both / (sizes + sizes[:, None] - both))
        likeness = np.where(self._is_same, 1 + jaccard, jaccard)[:count, count:]
        # Where several weeks' files were joined, a fault counts once, with its greatest harm.
        ranks = np.argsort(np.argsort(self._accepted_harms))
        is_repeat = (self._is_same[count:, count:] & (ranks[:, None] < ranks)).any(axis=1)
        left, allowed = self._accepted_harms * ~is_repeat, np.zeros(count)
        order = np.argsort(-likeness, axis=None, kind="stable")
        for at, other in zip(*np.unravel_index(order, likeness.shape), strict=True):
            is_same = self._is_same[at, count + other]
            # A fault that is listed again uses up its own harm, so none is left to hide another.
            taken = min((harms if is_same else needed)[at] - allowed[at], left[other])
            if taken > 0 and (is_same or self._may_redescribe(at, other)):
                allowed[at] += taken
                left[other] -= taken
        return allowed

    @cached_property
    def _accepted_harms(self) -> Floats:
        return np.array([earlier.harm for earlier in self.accepted])

    @cached_property
    def _is_same(self) -> Booleans:
        """Mark the pairs of one kind that share over half the rows of each."""
        kinds = np.array([f.kind for f in self.faults] + [a.kind for a in self.accepted])
        sizes = self._overlap.diagonal()
        is_alike = 2 * self._overlap > np.maximum(sizes, sizes[:, None])
        is_alike[: len(self.faults), len(self.faults) :] &= self._may_be_one
        return np.asarray(is_alike & (kinds == kinds[:, None]))

    @cached_property
    def _may_be_one(self) -> Booleans:
        """Mark the pairs of a fault and an accepted one that are of one class and one incident.

        A fault that began while the accepted rows were sound is another incident.
        """
        count = len(self.faults)
        earlier = self._shared([~fault.place.side.fill_null(True) for fault in self.faults])
        has_period = np.array([[fault.period is not None] for fault in self.faults])
        is_later = has_period & (2 * earlier[:count, count:] > earlier.diagonal()[:count, None])
        is_of_class = [
            [
                not f.classes or a.class_name in (None, *map(str.strip, f.classes))
                for a in self.accepted
            ]
            for f in self.faults
        ]
        return np.asarray(~is_later & np.array(is_of_class, np.bool_))

    @cached_property
    def _overlap(self) -> Floats:
        return self._shared([fault.place.holds for fault in self.faults])

    def _shared(self, of_faults: Sequence[pl.Expr]) -> Floats:
        """Return the weight of the audited rows that each pair shares."""
        study = self.diagnosis.study
        weight = study.models[0].rows.weight
        tests = [*of_faults, *self.filters]
        columns = {str(at): test for at, test in enumerate(tests)}
        columns["weight"] = pl.lit(1.0) if weight is None else weight.cast(pl.Float64).fill_null(0)

        def read(batch: pl.DataFrame) -> Floats:
            found = batch.select(**columns)
            holds = found.drop("weight").to_numpy().astype(np.float64)
            return np.asarray(holds.T * found["weight"].to_numpy() @ holds)

        return study.engine.gather(read, added, names_in(*columns.values()))

    def _least_before(self, fault: Fault, is_known: bool) -> float:
        """Return the least accepted harm with which a fault has not clearly grown by half.

        A harm is in proportion to the square of its test's z, whose standard deviation is 1 in each
        of the two samples. The adjusted p-value says how far z lies beyond the critical one.
        """
        if fault.kind == "data":
            return 0.0
        place, alpha = fault.place, self.diagnosis.family_alpha
        log_tests = np.array(place.space.log_tests(place.region))
        critical = float(Penalty(alpha, 0, has_unequal_weights=False).approximate(log_tests))
        z_squared = critical + 2 * max(log(self.diagnosis.alpha) - np.log(fault.p_adjusted), 0)
        plausible = fault.harm * max(1 - CLEARANCE * sqrt(2 / z_squared), 0) ** 2
        # The earlier diagnosis would not have listed this much.
        unlisted = max(least_harm(place, self.min_harm), fault.harm * critical / z_squared)
        least = min(fault.harm / GROWTH, plausible) - (0 if is_known else unlisted)
        return float(max(least, (fault.harm - _MOST_IN_DOUBT) / GROWTH, 0))

    def _may_redescribe(self, at: int, other: int) -> bool:
        """Return whether a fault could be an accepted one's weakness, named by other regions."""
        fault, earlier = self.faults[at], self.accepted[other]
        if fault.kind != earlier.kind and {fault.kind, earlier.kind} != _STANDING:
            return False
        if not self._may_be_one[at, other]:
            return False
        count = len(self.faults)
        shares_column = RowFilter.parse(fault.where or "TRUE").columns & earlier.where.columns
        if not (shares_column or self._overlap[at, count + other]):
            return False
        # A harm goes with the square of the gap. Where that has grown, no regrouping is the cause.
        gaps = np.append(self._gaps[self._is_same[at, count:]], self._gaps[other])
        return bool(gaps[-1] > _LEAST_GAP_KEPT and (gaps < sqrt(GROWTH)).all())

    def _unexplained(self, fault: Fault) -> float:
        return unexplained_harm(self.diagnosis.study, fault, self.filters)

    @cached_property
    def _gaps(self) -> Floats:
        return np.array(list(map(self._gap, self.accepted, self.filters)))

    def _gap(self, earlier: AcceptedFault, holds: pl.Expr) -> float:
        """Return how far an accepted fault's metric is off today, as a multiple of then, or NaN."""
        study, metric, value = self.diagnosis.study, earlier.metric or "", earlier.value
        sound = 1.0 if metric in (RATIO, SLOPE) else earlier.reference_value
        if metric not in _SIGNS.get(earlier.kind, ()) or value is None or sound is None:
            return nan
        model = self.faults[-1].examined
        if model.is_multiclass:
            named = [
                m
                for m in study.models
                if (m.name, m.class_name) == (model.name, earlier.class_name)
            ]
            if earlier.class_name is None or not named:
                return nan
            model = named[0]
        try:
            now = value_where(study.on(study.slicings[:1]), model, metric, holds)
        except BadValues:
            return nan  # The scores are no longer probabilities.
        return nan if now is None or value == sound else (now - sound) / (value - sound)
