"""Expressions on `pl.element()`, which has no name."""

import polars as pl
import pytest

import polars_binmetrics as binm

FRAME = pl.DataFrame(
    {
        "row": [1] * 4 + [2] * 4,
        "column": ["a", "a", "b", "b"] * 2,
        "s": [0.1, 0.9, 0.8, 0.3, 0.5, 0.5, 0.2, 0.7],
        "y": [0, 1] * 4,
    }
)
ELEMENT = pl.element()


def pivoted(expr, values="s", frame=FRAME):
    return frame.pivot("column", index="row", values=values, aggregate_function=expr).rows()


def test_score_and_label_as_fields_of_the_element():
    auc = binm.score(ELEMENT.struct["s"]).roc_auc(ELEMENT.struct["y"])
    frame = FRAME.with_columns(pair=pl.struct("s", "y"))
    assert pivoted(auc, "pair", frame) == [(1, 1.0, 0.0), (2, 0.5, 1.0)]


def test_the_element_itself():
    score, label = binm.score(ELEMENT), ELEMENT > 0.4
    assert pivoted(score.roc_auc(label)) == [(1, 1.0, 1.0), (2, None, 1.0)]
    assert pivoted(score.recall(label, threshold=ELEMENT + 1)) == [(1, 0, 0), (2, 0, 0)]
    lists = FRAME.group_by("row", maintain_order=True).agg("s")
    assert lists.select(pl.col("s").list.agg(score.roc_auc(label)))["s"].to_list() == [1, 1]


def test_a_bad_element_is_named():
    with pytest.raises(pl.exceptions.InvalidOperationError, match="binm: score 'element' has"):
        pivoted(binm.score(ELEMENT * 9).log_loss(ELEMENT > 0.4))


def test_the_element_is_not_its_own_label():
    with pytest.raises(ValueError, match="binm: the score is the label"):
        pivoted(binm.score(ELEMENT).roc_auc(ELEMENT), "y")
