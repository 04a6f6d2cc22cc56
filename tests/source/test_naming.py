import warnings

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polars_binmetrics as binm
from polars_binmetrics._source import slice_labels
from tests.source.samples import with_segments


def labels(*slicings):
    keys = [{name: pl.Series(values) for name, values in s.items()} for s in slicings]
    return pl.concat(slice_labels(keys)).to_list()


def test_only_labels_that_would_read_the_same_are_quoted():
    assert labels({}, {"g": ["null", "", "a, b=c"]}) == ["overall", "g=null", "g=", "g=a, b=c"]
    assert labels({"g": ["", " ", "null", None, "a"]}) == [
        *('g=""', 'g=" "', 'g="null"'),
        *("g=null", "g=a"),
    ]


def test_a_value_cannot_pass_for_a_cross():
    found = labels({"a": ["x", "x, b=y"]}, {"a": ["x", "x, b=y"], "b": ["y", "z"]})
    assert found == ["a=x", 'a="x, b=y"', "a=x, b=y", "a=x, b=y, b=z"]


def test_values_that_print_alike_are_numbered():
    instants = pl.Series([1, 2]).cast(pl.Duration("ns"))
    assert labels({"g": instants}) == ["g=0:00:00", "g=0:00:00 (2)"]


PARTITIONS = st.lists(st.sampled_from(["null", '"', " ", ", b=", "x", " (2)"]), max_size=3).map(
    "".join
)
VALUES = st.none() | PARTITIONS


@settings(max_examples=200)
@given(st.lists(st.tuples(VALUES, VALUES), min_size=1, max_size=12, unique=True))
def test_no_two_slices_share_a_label(pairs):
    cross = pl.DataFrame(pairs, schema={"a": pl.String, "b": pl.String}, orient="row")
    slicings = [cross.select(names).unique().to_dict() for names in ("a", "b", ["a", "b"])]
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        assert labels(*slicings) == list(dict.fromkeys(labels(*slicings)))


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        (("STRASSE", "straße"), "'STRASSE', 'straße'"),
        (("K\u00f6ln", "Ko\u0308ln"), r"'Ko\u0308ln', 'K\xf6ln'"),
        (("A1", "\uff21\uff11"), "'A1', '\uff21\uff11'"),
        (("Inc", "Inc."), "'Inc', 'Inc.'"),
        (("a", "a\u200b"), r"'a', 'a\u200b'"),
    ],
)
def test_look_alikes_are_named_in_a_warning_from_the_callers_line(values, shown):
    with pytest.warns(UserWarning, match="look alike") as caught:
        found = binm.evaluate(with_segments(*values), "s", "y", metrics=["brier"], slices=["g"])
    assert set(found["slice"]) == {"overall", *(f"g={value}" for value in values)}
    assert [(shown in str(w.message), w.filename) for w in caught] == [(True, __file__)]
