"""What a study says of itself does not depend on what it has been asked."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from polars_binmetrics._engines.opening import open_study
from polars_binmetrics._study.arguments import Columns, Settings
from polars_binmetrics._study.questions import Values


def new_study(memory_limit):
    """Open a study in which one group has no score of the first model, and one no weight."""
    rng = np.random.default_rng(0)
    group = pl.Series(["a", "b", "unscored", "weightless", None]).gather(rng.integers(5, size=3000))
    frame = pl.DataFrame({"group": group, "q": rng.random(3000), "y": rng.random(3000) < 0.3})
    frame = frame.with_columns(
        p=pl.when(pl.col("group").ne_missing("unscored")).then("q"),
        w=pl.col("group").ne_missing("weightless").cast(pl.Float64),
    )
    columns = Columns(["p", "q"], "y", ["group"], 1, None, "w", None)
    settings = Settings("roc_auc", "frequency", 10, 1000, 0, False)
    return open_study("test", frame, columns, settings, ["value"], memory_limit)


@pytest.mark.parametrize(("memory_limit", "holds_rows"), [(None, True), ("100kB", False)])
def test_slices_and_holds_rows_are_the_same_before_and_after_a_question(memory_limit, holds_rows):
    study = new_study(memory_limit)
    assert study.holds_rows is holds_rows
    before = study.slices.described
    assert before["keys"].struct["group"].to_list() == [None, "a", "b", "unscored", None]

    for asked in (study, new_study(memory_limit)):
        (answer,) = asked.ask([Values(asked.all_measures()[-1])])
        assert asked.holds_rows is holds_rows
        assert_frame_equal(asked.slices.described, before)
        assert answer.height == before.height

    # A study of other slicings does not inherit the slices of one that has been asked.
    assert study.sliced().slices.described["slice"].to_list() == before["slice"][1:].to_list()
