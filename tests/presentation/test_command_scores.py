"""The command's `--low-is-positive` and `--reference`."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_binmetrics as binm
from tests.presentation.test_command_gate import DAY, G, X, sample

AUDIT = "audit in.parquet --score s --label y"
S = pl.col("s")


def test_points_are_positive_at_or_below_the_threshold(run):
    points = (600 - 20 * (S / (1 - S)).log()).round().cast(pl.UInt16)
    frame = sample(0, 2 * (G == "a"), rows=2000).with_columns(s=points)
    frame.write_parquet("in.parquet")
    flags = "--metric roc_auc --metric recall --metric fpr:threshold=590 --threshold 610"
    flags += " --require recall:threshold=700>=1 --slice g --protected g --low-is-positive"
    done = run(f"{AUDIT} {flags} --output o.csv --findings f.csv")
    assert done.exit_code == 0, done.output
    expected = frame.select(
        binm.score(-S.cast(pl.Int64)).roc_auc("y"),
        recall=(S <= 610).filter("y").mean(),
        fpr=(S <= 590).filter(~pl.col("y")).mean(),
    )
    assert tuple(pl.read_csv("o.csv")["value"][:3]) == pytest.approx(expected.row(0))
    assert pl.read_csv("f.csv")["model", "where"].rows() == [("s", "\"g\" = 'a'")]
    assert "s, reversed, is scoring too high in g=a" in done.stdout
    assert "a score over 610 is favourable" in done.stdout
    assert f"{(frame.filter(g='b')['s'] > 610).mean():.3f}" in done.stdout.partition("over 610")[2]


def test_probabilities_of_the_negative_class_stay_probabilities(run):
    frame = sample(rows=2000).with_columns(s=(1 - S).round(1).clip(0.1, 0.9).cast(pl.Float32))
    frame.write_parquet("in.parquet")
    run(f"{AUDIT} --low-is-positive --threshold 0.6 --output o.parquet")
    right = frame.with_columns(s=(1 - S.cast(pl.Float64)).round(1))
    expected = binm.evaluate(right, "s", "y", threshold=0.4)
    assert_frame_equal(pl.read_parquet("o.parquet"), expected)


def test_tiny_scores_keep_their_order(run):
    frame = sample(rows=2000).with_columns(s=(1 - S) ** 60)
    frame.write_parquet("in.parquet")
    done = run(f"{AUDIT} --low-is-positive --output o.csv")
    assert "the scores are only ranked" in done.stderr
    auc = frame.select(binm.score(-S).roc_auc("y")).item()
    assert pl.read_csv("o.csv")["value"][0] == pytest.approx(auc, abs=1e-12)


@pytest.mark.parametrize(
    ("score", "flag", "hint"),
    [(-S, "", "pass --low-is-positive"), (S, "--low-is-positive", "leave out --low-is-positive")],
    ids=["without", "with"],
)
def test_scores_the_wrong_way_round_point_to_the_flag(run, score, flag, hint):
    sample(rows=2000).with_columns(s=score).write_parquet("in.parquet")
    assert hint in run(f"{AUDIT} {flag}").stdout.splitlines()[2]


def test_a_reference_adds_the_estimates_and_the_drift(run):
    frame = sample(rows=2000).with_columns(x=X + 0.5 * (pl.date(2025, 3, 3) <= DAY))
    frame.write_parquet("in.parquet")
    flags = "--metric brier --feature x --feature g --time day --every 1w"
    done = run(f"{AUDIT} {flags} --reference 2025-01-06..2025-02-10")
    timing = {"reference": ("2025-01-06", "2025-02-10"), "time": "day", "every": "1w"}
    with pytest.warns(UserWarning, match="extrapolated"):
        found = binm.estimate(frame, "s", "y", features=["x", "g"], metrics=["brier"], **timing)
    value, low, high = found["value", "ci_low", "ci_high"].row(-1)
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert any(f"2025-03-10 brier {value:.3f} [{low:.3f}, {high:.3f}]" in line for line in lines)
    drifted = binm.drift(frame, features=["x", "g"], **timing).filter(verdict="different")
    first, largest = drifted["period"].min(), drifted["value"].max()
    assert "Drift: 1 of 2 inputs differed from the reference" in lines
    assert f"x {drifted.height} of 5 {first} {largest:.3f}" in lines
    assert "extrapolated" in done.stderr


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--reference 2025-01-06..2025-02-10", "--reference needs --time"),
        ("--time day --every 1w --reference 2025-01-06", "write START..END"),
        ("--time day --every 1w --reference 2024-01-01..2024-02-01", "reference holds no rows"),
        ("--min-labelled 0.5", "--min-labelled needs --time"),
        ("--min-harm 5", "--min-harm must lie"),
        ("--feature y", "cannot also be a --feature"),
        ("--findings f.csv --output f.csv", "give each its own file"),
        ("--findings in.parquet", "is an input file"),
        ("--findings f.csv --weight x", "needs --weight-kind"),
    ],
)
def test_bad_flags_are_refused(run, flags, cause):
    sample(rows=200).write_parquet("in.parquet")
    done = run(f"{AUDIT} {flags}")
    assert done.exit_code == 2
    assert cause in done.stderr
