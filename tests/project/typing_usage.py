"""Never run: `make lint` checks this file with mypy.

Strict mode reports an unused ignore, so each line that has one must be a type error.
"""

from typing import assert_type

import polars as pl
import polars.selectors as cs

import polars_binmetrics as binm


def accepted() -> None:
    assert_type(binm.score("score").roc_auc("y"), pl.Expr)
    assert_type(binm.score(pl.col("a", "b")).log_loss(pl.col("y") == 1, weight=2.0), pl.Expr)
    assert_type(binm.score(cs.float()).mcc("y", threshold="cut", pos_label="yes"), pl.Expr)

    score = binm.score("score")
    assert_type(score.metrics("y", ["f1", binm.metric("f_beta", beta=2)]), pl.Expr)
    assert_type(score.roc_curve("y", max_points=100), pl.Expr)
    assert_type(score.best_threshold("y", "recall", at_least={"precision": 0.9}), pl.Expr)
    assert_type(score.ci("y", "gini", weight="w", weight_kind="sampling"), pl.Expr)
    assert_type(score.multiclass_accuracy("y", classes=["cat", "dog"]), pl.Expr)
    assert_type(binm.catalog(), pl.DataFrame)


def refused() -> None:
    binm.score([0.1, 0.9])  # type: ignore[arg-type]

    score = binm.score("score")
    score.auc("y")  # type: ignore[attr-defined]
    score.roc_auc("y", threshold=0.5)  # type: ignore[call-arg]
    score.f_beta("y")  # type: ignore[call-arg]
    score.ece("y", strategy="equal")  # type: ignore[arg-type]
    score.ci("y", weight="w", weight_kind="survey")  # type: ignore[arg-type]
