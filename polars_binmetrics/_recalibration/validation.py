"""Measure a correction on the rows that its fits did not see."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from polars_binmetrics._engines.opening import open_study
from polars_binmetrics._recalibration.formula import Formula
from polars_binmetrics._recalibration.storage import VALIDATION
from polars_binmetrics._study.arguments import Columns
from polars_binmetrics._study.inputs import Model
from polars_binmetrics._study.questions import Question, Values
from polars_binmetrics._study.study import Study

METRICS = ("log_loss", "brier", "roc_auc")


def out_of_fold(
    score: pl.Expr, fold: pl.Expr, formulas: Sequence[Formula], columns: dict[str, pl.Expr]
) -> pl.Expr:
    each = (pl.when(fold == at).then(f.expr(score, columns)) for at, f in enumerate(formulas))
    return pl.coalesce(each)


def validation_table(
    study: Study, before: Model, after: Model, confidence: float, *, is_probability: bool
) -> pl.DataFrame:
    """Compare the scores by paired tests. Those that are no probabilities have no loss before."""
    if study.holds_rows:
        study = _with_scores_computed(study, before, after)
        after, before = study.models
    overall = study.on(study.slicings[:1])
    paired = METRICS if is_probability else METRICS[-1:]
    questions: list[Question] = [*map(Values, overall.measures(after, METRICS)[: -len(paired)])]
    questions += overall.comparisons(after, before, confidence, paired)
    found = pl.concat(
        [
            pl.DataFrame(schema=VALIDATION),
            *(
                answer.rename({"value": "after", "baseline_value": "before"}, strict=False)
                for answer in overall.ask(questions)
            ),
        ],
        how="diagonal",
    )
    return found.select(*VALIDATION)


def _with_scores_computed(study: Study, before: Model, after: Model) -> Study:
    """Open a study of the two scores as columns, or each sum would evaluate the formulas anew."""
    rows = before.rows
    named = {"after": after.rows.score.expr, "before": rows.score.expr, "positive": rows.positive}
    named |= {
        name: own for name, own in (("w", rows.weight), ("id", rows.cluster)) if own is not None
    }
    frame = study.engine.gather(lambda batch: batch.select(**named), pl.concat, [])
    weight, cluster = (name if name in named else None for name in ("w", "id"))
    columns = Columns(["after", "before"], "positive", (), 1, None, weight, None, cluster)
    return open_study(study.title, frame, columns, study.settings, ["paired"], defaults=METRICS)
