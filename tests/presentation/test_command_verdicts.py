"""The command's diagnosis, impact ratios and gates."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import polars_binmetrics as binm

AUDIT = "audit in.parquet --score s --label y --metric roc_auc"


@pytest.fixture(scope="module")
def healthy() -> pl.DataFrame:
    """Simulate true probabilities over eight weeks. Group c holds a hundredth of the rows."""
    rng, rows = np.random.default_rng(0), 4000
    chance = rng.beta(1, 3, rows)
    return pl.DataFrame(
        {
            "s": chance,
            "y": rng.random(rows) < chance,
            "g": np.repeat(["a", "b", "c"], [2000, 1960, 40]),
            "day": np.datetime64("2025-01-06") + rng.integers(0, 56, rows),
            "w": np.full(rows, 2),
        }
    ).with_columns(y=pl.col("y") & (pl.col("g") != "c").or_(pl.col("s") > 0.5))


@pytest.fixture(autouse=True)
def _input_file(healthy, tmp_path):
    healthy.write_parquet(tmp_path / "in.parquet")


def blinded(frame: pl.DataFrame, where: pl.Expr) -> pl.DataFrame:
    return frame.with_columns(s=pl.when(where).then(pl.col("s").shuffle(seed=0)).otherwise("s"))


@pytest.mark.parametrize(
    ("flags", "status"), [("", 0), ("--fail-on-findings --memory-limit 200MB", 1)]
)
def test_the_diagnosis_is_that_of_diagnose_and_comes_first(run, healthy, flags, status):
    names = pl.col("g").replace("b", "[red]\x1b[2J")
    frame = blinded(healthy, pl.col("g") == "b").with_columns(names)
    frame.write_parquet("in.parquet")
    (summary,) = binm.diagnose(frame, "s", "y", slices=["g"])["summary"]
    done = run(f"{AUDIT} --slice g --output out.csv {flags}")
    assert done.exit_code == status
    assert "g=[red]" in summary
    assert done.stdout.splitlines()[:2] == [
        "Diagnosis: 1 fault",
        "  1. " + summary.replace("\x1b", "\\x1b"),
    ]
    assert Path("out.csv").exists()


def test_a_drop_is_dated_from_a_text_file(run, healthy):
    blinded(healthy, pl.col("day") >= pl.date(2025, 2, 3)).write_csv("in.csv")
    done = run(AUDIT.replace("parquet", "csv"), "--time", "day", "--every", "1w")
    assert "since 2025-02-03" in done.stdout.splitlines()[1]


def test_a_healthy_model_passes_and_its_untested_slices_are_counted(run):
    done = run(f"{AUDIT} --bin s=0.01,0.3 --fail-on-findings")
    assert done.exit_code == 0
    assert done.stdout.startswith("Diagnosis: no fault found\n")
    assert done.stdout.endswith("no fault found; 1 slice too small to test\n")
    assert "s: 1 of 3 slices, with" in done.stdout


def test_without_a_kind_of_weight_there_is_a_table_but_no_diagnosis(run):
    done = run(f"{AUDIT} --weight w")
    assert done.exit_code == 0
    assert done.stdout.startswith("No diagnosis: ")
    assert "--weight-kind" in done.stdout and "overall" in done.stdout


@pytest.mark.parametrize(
    ("change", "flags", "said", "remedy"),
    [
        (lambda rows: rows.head(12), "", "Diagnosis: inconclusive", "audit more data"),
        (
            lambda rows: rows.with_columns(pl.col("s") * 9),
            "",
            "Diagnosis: inconclusive",
            "--time, --baseline or a --slice",
        ),
        (
            lambda rows: rows.with_columns(pl.col("s").round()),
            "--time day --every 100y",
            "Diagnosis: inconclusive",
            "nothing to compare",
        ),
        (
            lambda rows: rows.with_columns(few=pl.when(pl.int_range(pl.len()) < 12).then("s")),
            "--score few",
            "Diagnosis: no fault found, but not every model could be tested",
            "audit more data",
        ),
        (
            lambda rows: rows.with_row_index("id"),
            "--slice id --time day --every 1d",
            "No diagnosis: 4,001 slices in 56 periods",
            "a longer --every",
        ),
    ],
)
def test_what_was_not_tested_never_passes(run, healthy, change, flags, said, remedy):
    change(healthy).write_parquet("in.parquet")
    gated = run(f"{AUDIT} {flags} --fail-on-findings --output out.csv")
    assert gated.exit_code == 2
    assert remedy in gated.stderr.splitlines()[-1]
    assert not Path("out.csv").exists()
    done = run(f"{AUDIT} {flags}")
    assert done.exit_code == 0
    assert done.stdout.startswith(said)


@pytest.mark.parametrize(("share", "status"), [(0.01, 0), (0.009, 1)])
def test_max_untested_holds_for_each_slicing(run, healthy, share, status):
    # A column may bear the name of the overall slicing, and is still not pooled with it.
    healthy.with_columns(overall="g").write_parquet("in.parquet")
    done = run(f"{AUDIT} --slice overall --slice w --require roc_auc>0.5 --max-untested {share}")
    assert done.exit_code == status
    assert "untested in overall: 1 of 3 slices, with 40 of 4,000 rows (1%)" in done.stdout
    assert f"{['PASSED', 'FAILED'][status]} --max-untested {share}" in done.stdout


def test_rows_that_one_model_skips_are_untested(run, healthy):
    healthy.with_columns(t=pl.when(pl.col("g") != "a").then("s")).write_parquet("in.parquet")
    weights = "--weight w --weight-kind frequency"
    done = run(f"{AUDIT} --score t --slice g {weights} --require roc_auc>0.5 --max-untested 0.4")
    assert done.exit_code == 1
    assert "by g: 4,080 of 8,000 observations (51%)" in done.stdout


def test_impact_ratios_are_shown_for_binned_groups(run, healthy):
    frame = healthy.with_columns(age=pl.col("s") * 40 + pl.int_range(pl.len()) % 50)
    frame.write_parquet("in.parquet")
    flags = "--protected age --bin age=60 --favorable low --threshold 0.3 --output out.csv"
    done = run(f"{AUDIT} {flags}")
    older = binm.impact_ratios(
        frame, "s", slices=[pl.col("age") > 60], threshold=0.3, favorable="low"
    ).row(1, named=True)
    assert "a score under 0.3 is favourable" in done.stdout
    (line,) = (line for line in done.stdout.splitlines() if line.startswith("age=(60, inf)"))
    assert f"{older['ratio']:.3f} [{older['ci_low']:.4f}, {older['ci_high']:.3f}]" in line
    assert line.endswith("adverse")
    assert pl.read_csv("out.csv")["slice"].to_list() == ["overall"]


def test_a_report_is_written_under_a_memory_limit(run):
    flags = "--bin day=1mo --time day --every 2w --protected g --memory-limit 200MB --html r.html"
    done = run(f"{AUDIT} {flags} --title", "<Q1> loans")
    assert done.exit_code == 0, done.output
    page = Path("r.html").read_text(encoding="utf-8")
    assert "&lt;Q1&gt; loans" in page
    assert "day=2025-02" in page


def test_slices_that_are_all_too_small_are_not_called_sound(run, healthy):
    healthy.head(500).with_row_index("id").write_parquet("in.parquet")
    assert run(f"{AUDIT} --slice id").stdout.startswith("Diagnosis: nothing could be tested in")
