"""Find the faults that leave residuals: fit the residual model, and name its groups of terms."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from polars_binmetrics._diagnosis.attribution import Attribution
from polars_binmetrics._diagnosis.examination import (
    AUC,
    LOG_LOSS,
    MOST_SEARCHES,
    Candidate,
    Examination,
)
from polars_binmetrics._diagnosis.explanation import (
    NESTED,
    drops,
    explained,
    overall_terms,
    selection_of,
    total_loss,
)
from polars_binmetrics._diagnosis.grouping import Group, are_alike, groups_of, is_parent
from polars_binmetrics._diagnosis.kinds import RegionCorrection, named
from polars_binmetrics._diagnosis.narrowing import narrowed
from polars_binmetrics._diagnosis.regressions import as_regression
from polars_binmetrics._diagnosis.spread import flat_regions
from polars_binmetrics._kernel.arrays import Floats
from polars_binmetrics._residuals.coding import Response, ResponseRows
from polars_binmetrics._residuals.dispersion import BetweenPeriods
from polars_binmetrics._residuals.model import RegionTerm, ResidualModel
from polars_binmetrics._residuals.places import Place
from polars_binmetrics._residuals.regions import Region
from polars_binmetrics._residuals.selection import MOST_TERMS, Selection

LEAST_HARM_OF_FEATURES = 0.005
# One fault may take several terms, so a term of features needs only this share of the least harm.
_SHARE_OF_A_TERM = 0.4


def least_harm(place: Place, min_harm: float | None) -> float:
    """Return the share of the log loss from which a region's fault is listed."""
    if min_harm is not None:
        return min_harm
    return LEAST_HARM_OF_FEATURES * place.space.uses_features(place.region)


@dataclass(frozen=True, eq=False)
class ResidualSearch:
    exam: Examination
    response: Response
    min_harm: float | None
    n_searches: int = 1

    @cached_property
    def rows(self) -> ResponseRows:
        return self.exam.coded.rows_of(self.response, smoothed=True)

    @cached_property
    def selection(self) -> Selection:
        least = LEAST_HARM_OF_FEATURES if self.min_harm is None else self.min_harm
        deviance = _SHARE_OF_A_TERM * least * 2 * self.totals[0]
        penalty = replace(self._plain.penalty, least_of_features=deviance)
        return replace(self._plain, penalty=penalty)

    @cached_property
    def totals(self) -> Floats:
        """Return the log loss, after any mapping to probabilities, and the classes' weights."""
        if self.exam.is_probability:
            return total_loss(self.rows.rows, ResidualModel())
        return self.mapped_totals

    @cached_property
    def mapped_totals(self) -> Floats:
        """Return the same after the best overall mapping, even for probabilities."""
        cells, curve = self._plain.cells(), self._plain.overall[-1]._replace(has_noise=False)
        return total_loss(cells, self._plain.fit(ResidualModel().with_term(curve), cells).model)

    def least_harm(self, region: Region) -> float:
        return least_harm(self.exam.place(region), self.min_harm)

    def candidates(self) -> tuple[list[Candidate], bool]:
        """Return the faults, and whether the search ran to its end."""
        if not len(self.rows.sample):
            return [], True
        exam, aside, may_repeat = self.exam, self.response.aside, self.n_searches < MOST_SEARCHES
        for flat in flat_regions(exam, self.rows, aside) if may_repeat else ():
            if self._could_matter(flat.region, flat.harm):
                return self._without([as_regression(exam, flat, aside) if exam.baseline else flat])
        found = explained(self.selection)
        groups = {g.region: g for g in reversed(groups_of(self.exam.coded.space, found))}
        by_harm = sorted(groups.values(), key=lambda group: -group.harm)
        removed = drops(self.selection, found.model)
        grave = [g for g in by_harm if may_repeat and g.harm >= by_harm[0].harm / 2][:2]
        narrow = (self._narrowed(found.model, group, removed) for group in grave)
        if first := next(filter(None, narrow), None):
            return self._without([first])
        each = [self._of_group(found.model, group, by_harm, removed) for group in by_harm]
        candidates = list(filter(None, each))
        # Where the ranking is broken, the search relearns what the model has lost, which is no
        # further fault and bends the terms that overlap it.
        blind = [c for c in candidates if c.metric == AUC and c.region]
        blind = [
            c for at, c in enumerate(blind) if not any(self._overlaps(c, b) for b in blind[:at])
        ]
        if may_repeat and 0 < len(blind) < len(candidates):
            return self._without([self._with_all_harm(found, c) for c in blind])
        return candidates, len(found.model.terms) < MOST_TERMS

    def joined(self, found: Sequence[Candidate], later: Sequence[Candidate]) -> list[Candidate]:
        """Add faults that were found without the rows of earlier ones.

        A fault in a range of features or periods is often just where a wider fault harms most. What
        is left of that one joins it, and renames it if it is a plain parent.
        """
        space, found = self.exam.coded.space, list(found)
        for new in later:
            parts = [old for old in found if self._is_rest_of(old, new)]
            whole = new
            if parts and space.has_range(new.region) and not is_parent(new.region, parts[0].region):
                is_elsewhere = not self._lies_in(parts[0].region, new.region)
                whole = parts[0]._replace(further=[*parts[0].further, *[new.region] * is_elsewhere])
                parts = parts[:1]
            whole = whole._replace(harm=new.harm + sum(part.harm for part in parts))
            found = [*(old for old in found if old not in parts), whole]
        return found

    def _is_rest_of(self, earlier: Candidate, later: Candidate) -> bool:
        space, old, new = self.exam.coded.space, earlier.region, later.region
        if not new or self.exam.place(new).has_passed:
            return False
        if earlier.kind == later.kind == "regression" and self._lies_in(old, new):
            return True
        if not space.has_range(old):
            return space.without_period(old) == space.without_period(new)
        return self._lies_in(old, new) or (space.has_range(new) and are_alike(space, old, new))

    def _without(self, found: Sequence[Candidate]) -> tuple[list[Candidate], bool]:
        """Search again without the rows of some faults, and return those with the further ones."""
        response = replace(self.response, aside=[*self.response.aside, *(c.region for c in found)])
        others, is_complete = replace(
            self, response=response, n_searches=self.n_searches + 1
        ).candidates()
        return self.joined(found, others), is_complete

    def _with_all_harm(self, found: Attribution, candidate: Candidate) -> Candidate:
        """Add the harm that the terms of wider regions took for themselves in a fault's rows."""
        within = zip(found.model.terms, found.harm_within, found.harm, strict=True)
        others = (each.sum() - own for term, each, own in within if term.region == candidate.region)
        return candidate._replace(harm=candidate.harm + next(others, 0.0))

    def _narrowed(
        self, model: ResidualModel, group: Group, removed: dict[RegionTerm, float]
    ) -> Candidate | None:
        if not self._could_matter(group.region, 2 * group.harm):
            return None
        if (other := narrowed(self.selection, model, group)) is None:
            return None
        terms = [t for t in other.terms[::-1] if t.region or self.exam.is_probability]
        harm = Attribution.of(self.selection, other).harm_within[-1].sum()
        lead = group.terms[0]
        p_value = self.selection.p_value(lead, removed[lead])
        return self._named(other, Group(terms[0].region, terms, harm, []), p_value, [])

    def _of_group(
        self,
        model: ResidualModel,
        group: Group,
        groups: Sequence[Group],
        removed: dict[RegionTerm, float],
    ) -> Candidate | None:
        if not self.exam.is_probability:
            most = sum(removed[term] for term in group.terms) / 2
            group = group._replace(harm=min(group.harm, most))
        p_value = self.selection.p_value(group.terms[0], removed[group.terms[0]])
        return self._named(model, group, p_value, [other.region for other in groups])

    def _named(
        self, model: ResidualModel, group: Group, p_value: float, others: Sequence[Region]
    ) -> Candidate | None:
        exam, correction = self.exam, RegionCorrection.of(self.selection, model, group)
        if not self._could_matter(group.region, group.harm + max(correction.entropy, 0)):
            return None
        p_adjusted, aside = exam.adjusted(p_value), [*self.response.aside, *others]
        aside = [region for region in aside if not self._lies_in(group.region, region)]
        found = Candidate(
            group.region, "change", LOG_LOSS, p_adjusted, group.harm, further=group.further
        )
        if exam.place(group.region).has_passed:
            return found
        is_noisy = any(term.has_noise for term in group.terms)
        own = named(exam, found, correction, is_noisy=is_noisy, aside=aside)
        return as_regression(exam, own, aside) if own and exam.baseline else own

    def _could_matter(self, region: Region, harm: float) -> bool:
        return bool(harm >= self.least_harm(region) * self.totals[0])

    def _overlaps(self, weaker: Candidate, stronger: Candidate) -> bool:
        return self._lies_in(weaker.region, stronger.region, 1 - NESTED)

    def _lies_in(self, inner: Region, outer: Region, share: float = NESTED) -> bool:
        own = self.rows.sample.weight * self.rows.sample.holds(inner)
        return bool(own @ self.rows.sample.holds(outer) >= share * own.sum())

    @cached_property
    def _plain(self) -> Selection:
        overall, is_mapped = overall_terms(self.rows), not self.exam.is_probability
        selection = selection_of(self.exam, self.rows, overall, keeps_overall=is_mapped)
        between = BetweenPeriods(selection.rows, selection.space, selection.penalty.min_per_class)
        return replace(selection, between_periods=between)
