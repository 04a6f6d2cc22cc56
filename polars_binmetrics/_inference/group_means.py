"""Intervals and tests for a mean over groups, such as the AUC of each user."""

from __future__ import annotations

import numpy as np
import polars as pl

from polars_binmetrics._errors import BadValues
from polars_binmetrics._inference.clustered import ClusteredRows
from polars_binmetrics._inference.clusters import RowTerms
from polars_binmetrics._inference.critical_values import ConfidenceLevel, DesignEffect
from polars_binmetrics._inference.estimate import Estimate, Moments, Test, t_test
from polars_binmetrics._inference.evidence import Evidence
from polars_binmetrics._inference.method import Baseline, Method, Purpose, Side
from polars_binmetrics._kernel.arrays import Booleans, Floats
from polars_binmetrics._kernel.cells import Cells
from polars_binmetrics._reductions.arithmetic import Sums, fill_nan
from polars_binmetrics._reductions.nested import Nested
from polars_binmetrics._rows.binary import Rows


class GroupMean(Method):
    """The cluster-level t method, in which each group's value is one observation.

    `cluster_by` may name larger units than the groups, such as households of users.
    """

    name = "clustered t"
    variants = ("logit",)
    rows_needed_for = "all rows of each group at once"

    @property
    def subgroups(self) -> pl.Expr:
        return self._plan.by

    def clusters(self, rows: Rows) -> pl.Expr:
        return self._plan.by if rows.cluster is None else rows.cluster

    def needs_rows(self, purpose: Purpose) -> bool:
        return True

    def estimate(self, sums: Sums) -> Estimate:
        """Return the weighted mean of the groups' values, with its linearised standard error."""
        count, q, qx, qxx = (self._plan.sum(sums, name) for name in ("n", "q", "qx", "qxx"))
        value = self.request.value(sums)
        variance = Moments(count, np.ones_like(q), q, qx, qxx).variance_of_mean(value)
        return Estimate(value, np.sqrt(variance), count)

    def too_small(self, evidence: Evidence) -> Booleans:
        counted = self._plan.sum(evidence.sums, "n")
        return super().too_small(evidence) | (counted < evidence.min_per_class)

    def row_terms(self, rows: ClusteredRows, *, paired: bool) -> RowTerms:
        """Give each row its group's value, and a share of its group's weight."""
        cells = rows.subgroups()
        self._refuse_split_groups(rows, cells)
        value, weight, weight_sum = self._plan.subgroups(rows.by_subgroup(0, cells), rows.threads)
        if paired:
            value = value - self._plan.subgroups(rows.by_subgroup(1, cells), rows.threads)[0]
        share = fill_nan(weight / weight_sum, 0.0)
        return RowTerms(value[cells.of_row], rows.weighted(share[cells.of_row]))

    def paired(
        self, evidence: Evidence, baseline: Baseline, difference: Floats, level: ConfidenceLevel
    ) -> Test:
        """Run the paired t test on the groups' differences, with a cluster-robust variance."""
        found, count = self._variance(evidence, baseline), self._plan.sum(evidence.sums, "n")
        level = level.under(DesignEffect(1.0, found.df(np.inf)))
        return t_test(Estimate(difference, np.sqrt(found.variance), count), level)

    def _refuse_split_groups(self, rows: ClusteredRows, groups: Cells) -> None:
        """Refuse a group in several clusters, since the parts of its value are not independent."""
        kept = slice(None) if rows.weight is None else rows.weight > 0
        group, cluster = groups.of_row[kept], rows.cells.of_row[kept]
        cluster_of_group = np.empty(len(groups), cluster.dtype)
        cluster_of_group[group] = cluster
        if (cluster_of_group[group] != cluster).any():
            raise BadValues(
                f"a group of {self.request.name} lies in several clusters",
                "cluster by its groups, or by units that hold them whole",
            )

    def _gap_test(self, own: Side, other: Side, level: ConfidenceLevel) -> Test:
        return self.scale.gap_test(own.estimate, other.estimate, level)

    def _size(self, sums: Sums) -> Floats:
        return self._plan.sum(sums, "n")

    def _weight_sum(self, sums: Sums) -> Floats:
        return self._plan.sum(sums, "weight_sum")

    def _additive(self) -> list[str]:
        return [*super()._additive(), f"{self._plan.key} n"]

    @property
    def _plan(self) -> Nested:
        assert isinstance(self.request.plan, Nested)
        return self.request.plan
