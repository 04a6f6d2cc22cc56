"""How often `diagnose` returns exactly the planted faults.

    python -m benchmarks.diagnosis_error_rates [WORD] [--runs N] [--misses]

WORD picks lines. `--misses` prints what was planted and found in each run that failed.
"""

from __future__ import annotations

import argparse
import warnings
from collections.abc import Sequence
from functools import partial
from itertools import combinations
from typing import Any

from benchmarks import diagnosis_unseen_worlds as unseen
from benchmarks import diagnosis_worlds as w

FAULTS: dict[str, w.Plant] = {
    "blind cell": w.blind_cell,
    "overconfidence": w.overconfidence,
    "segment too high": w.too_high,
    "segment collapses": w.collapse,
    "segment regresses": w.regression,
}
FIRST_SEED = 2000
"""The method's constants were chosen on lower seeds."""
BOTH = [w.timed, w.with_baseline]
MANY = {"levels": {"region": 30, "channel": 20}, "rows": 60_000}
RARE, WIDE, LARGE = {"centre": -5.0}, {"reach": 1.5}, {"rows": 1_000_000}


def _unlike_baseline(world: w.World) -> None:
    world.baseline += world.noise(0.1)


Scenario = tuple[Sequence[w.Plant], dict[str, Any]]
SCENARIOS: dict[str, Scenario] = {
    "planted: nothing": ([], {}),
    "planted: nothing, with time and baseline": ([*BOTH, _unlike_baseline], {}),
    **{f"planted: {name}": ([plant], {}) for name, plant in FAULTS.items()},
    **{
        f"pair: {first} and {second}": ([FAULTS[first], FAULTS[second]], {})
        for first, second in combinations(FAULTS, 2)
    },
    "healthy: 650 small slices": ([], MANY),
    "healthy: 650 small slices, with time": ([w.timed], MANY),
    "healthy: 2% positives": ([w.timed], RARE),
    "healthy: base rates far apart": ([w.timed], WIDE),
    "healthy: base rates far apart, 1M rows": ([], WIDE | LARGE),
    "healthy: beta risks, 1M rows": ([w.beta_risks], LARGE),
    "healthy: proportional risks, 1M rows": ([w.proportional_risks], LARGE),
    "healthy: segments mix unevenly": ([w.uneven_mixing], {}),
    "healthy: the mix of segments shifts": ([w.shifting_mix], {}),
    "healthy: one segment ranks better": (
        [partial(w.less_insight, spread=3, columns=1, kind="")],
        {},
    ),
    "healthy: a dip of two weeks": ([w.passing_dip], {}),
    "healthy: two decimals": ([w.rounded, w.timed], {}),
    "healthy: sampling weights": ([w.sampled, w.timed], {}),
    "healthy: sampling weights, 650 slices": ([w.sampled], MANY),
    "healthy: downsampled negatives": ([w.downsampled, w.timed], {}),
    "healthy: 3,000 clusters": ([w.clustered, w.timed], {}),
    "healthy: 300 clusters": ([partial(w.clustered, users=300)], {}),
    "healthy: clusters within weeks": ([partial(w.clustered, within_a_week=True), w.timed], {}),
    "further: blind cell, with time and baseline": ([*BOTH, w.blind_cell], {}),
    "further: segment too high, with time and baseline": ([*BOTH, w.too_high], {}),
    "further: calibrated cell that ranks badly": ([w.less_insight], {}),
    "further: two blind cells": ([w.blind_cell, w.blind_cell], {}),
    "further: cell too high": ([partial(w.too_high, columns=2)], {}),
    "further: segment too high by 0.3": ([partial(w.too_high, shift=0.3)], {}),
    "further: overconfidence by 1.2": ([partial(w.overconfidence, factor=1.2)], {}),
    "further: scores squared": ([w.bent], {}),
    "further: noise in all scores": ([w.noisy], {}),
    "further: all collapse": ([partial(w.collapse, columns=0)], {}),
    "further: cell collapses": ([partial(w.collapse, columns=2)], {}),
    "further: segment drifts": ([w.drift], {}),
    "further: all regress": ([partial(w.regression, columns=0)], {}),
    "further: all regress, a third shuffled": ([w.partly_shuffled], {}),
    "further: cell stuck at 0.5": ([w.stuck_cell], {"centre": -3.0}),
    "further: segment's high scores become 1": ([w.false_certainty], {}),
    "further: cell regresses": ([partial(w.regression, columns=2)], {}),
    "further: blind cell, 2% positives": ([w.blind_cell], RARE),
    "further: blind cell, sampling weights": ([w.sampled, w.blind_cell], {}),
    "further: blind cell, 3,000 clusters": ([w.clustered, w.blind_cell], {}),
    "further: segment too high, 3,000 clusters": ([w.clustered, w.too_high], {}),
    "several: a segment beside a column that follows it": ([w.beside_a_follower], {}),
    "several: crossing shifts": ([w.crossing_shifts], {}),
    "several: three segments too high": ([w.too_high] * 3, {}),
    "scores: points, with a blind segment": ([partial(w.blind_cell, columns=1), w.as_points], {}),
    "scores: one over 1, overconfident": ([w.overconfidence, w.one_score_over_one], {}),
    "scores: go missing": ([w.scores_go_missing], {}),
    "scores: become percent": ([w.scores_become_percent], {}),
    "scores: stick at 0": ([w.scores_stick], {}),
    "scores: healthy logits": ([w.as_logits, w.timed], {}),
    "scores: logits, blind cell": ([w.blind_cell, w.as_logits], {}),
    "scores: logits, segment too high": ([w.too_high, w.as_logits], {}),
    "features: nothing, any harm": ([w.with_features, w.any_harm], {}),
    "features: nothing, any harm, 3,000 rows": ([w.with_features, w.any_harm], {"rows": 3000}),
    "features: a dip of two weeks, any harm": ([w.with_features, w.any_harm, w.passing_dip], {}),
    "features: range too high": ([w.with_features, w.range_too_high], {}),
    "features: blind range": ([w.with_features, w.blind_range], {}),
    "features: blind range in a segment": ([w.with_features, w.blind_range_in_a_segment], {}),
    "features: noise in all scores": ([w.with_features, w.noisy], {}),
    "features: blind cell": ([w.with_features, w.blind_cell], {}),
    "features: segment collapses": ([w.with_features, w.collapse], {}),
    "features: flat range": ([w.with_features, w.flat_range], {}),
    **{
        f"unseen fault: {plant.__name__}": ([w.with_features, plant], {})
        for plant in (
            unseen.two_ranges_crossed,
            unseen.too_low_where_missing,
            unseen.one_shop_of_fifty,
            unseen.inverted_range,
            unseen.range_drifts,
            unseen.two_unrelated_ranges,
            unseen.underconfident_segment,
            unseen.trained_on_downsampled_negatives,
            unseen.rows_misaligned_from_some_week,
            unseen.labels_lost_in_a_segment,
            unseen.logits_served_in_a_segment,
        )
    },
    **{
        f"unseen healthy: {plant.__name__}": ([w.with_features, w.timed, plant], {})
        for plant in (
            unseen.heavy_tailed_risks,
            unseen.seasonal_base_rate,
            unseen.probit_model,
            unseen.ten_grades,
        )
    },
}


def is_exact(name: str, seed: int, *, show_misses: bool = False) -> bool:
    plants, shape = SCENARIOS[name]
    world = w.planted(seed, plants, **shape)
    found = world.diagnosis()
    if not (is_named := world.is_named(found)) and show_misses:
        print(f"  seed {seed} planted {world.planted}", *found["summary"], sep="\n    ")
    return is_named


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--misses", action="store_true")
    given = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    for name in SCENARIOS:
        if any(word in name for word in given.words):
            runs = max(given.runs // (4 if "1M" in name else 1), 1)
            exact = sum(
                is_exact(name, seed, show_misses=given.misses)
                for seed in range(given.first_seed, given.first_seed + runs)
            )
            print(f"{name:55} {exact / runs:6.1%} of {runs}", flush=True)


if __name__ == "__main__":
    main()
