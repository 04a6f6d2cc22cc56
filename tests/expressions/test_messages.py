"""A bad value's message is ours from its first word, in every context and on both engines."""

from math import nan

import polars as pl
import pytest

import polars_binmetrics as binm

ROWS = pl.LazyFrame({"i": range(6), "g": [0, 1] * 3, "p": 0.5, "y": [0, 1, 1] * 2, "w": 1.0})
SCORE = binm.score("p")
CONTEXTS = {
    "select": lambda rows, expr: rows.select(expr),
    "with_columns": lambda rows, expr: rows.with_columns(expr),
    "agg": lambda rows, expr: rows.group_by("g").agg(expr),
    "over": lambda rows, expr: rows.select(expr.over("g")),
    "dynamic": lambda rows, expr: rows.group_by_dynamic("i", every="2i").agg(expr),
    "rolling": lambda rows, expr: rows.rolling("i", period="3i").agg(expr),
    "filter": lambda rows, expr: rows.filter(expr.over("g").is_not_null()),
}
CASES = [
    (SCORE.log_loss("y"), "p", 2.5, "score 'p' has values outside [0, 1]", "sigmoid"),
    (SCORE.mcc("y"), "p", -1.0, "score 'p' has values outside [0, 1]", "pass threshold"),
    (SCORE.roc_auc("y"), "p", nan, "score 'p' contains NaN", "fill_nan(None)"),
    (SCORE.roc_curve("y"), "y", 2, "label 'y' has values other than 0 and 1", "pos_label"),
    (SCORE.ks("y", weight="w"), "w", -1.0, "weight 'w' has negative values", "filter them out"),
    (SCORE.threshold_table("y", thresholds=range(50)), "p", nan, "score 'p' contains NaN", "fix"),
]


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
@pytest.mark.parametrize("context", CONTEXTS)
def test_the_message_gives_column_cause_and_remedy_once(context, engine):
    for expr, column, value, cause, remedy in CASES:
        spoilt = pl.when(pl.col("i") == 3).then(value).otherwise(column).alias(column)
        with pytest.raises(pl.exceptions.InvalidOperationError) as caught:
            CONTEXTS[context](ROWS.with_columns(spoilt), expr).collect(engine=engine)
        message = str(caught.value)
        assert message.startswith(f"binm: {cause}")
        assert message.count("binm:") == 1
        assert remedy in message.splitlines()[0]
