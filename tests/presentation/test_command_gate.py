"""The gate over accepted faults: `--findings`, `--accept`, and the file between them."""

from pathlib import Path

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from polars.testing import assert_frame_equal
from scipy.special import expit

import polars_binmetrics as binm
from polars_binmetrics._cli.acceptance import judged
from polars_binmetrics._cli.filters import RowFilter
from polars_binmetrics._cli.findings_file import read_accepted, write_findings
from polars_binmetrics._diagnosis.diagnosing import diagnosed
from polars_binmetrics._diagnosis.findings import Diagnosis
from polars_binmetrics._engines.opening import checked_rows, open_study
from polars_binmetrics._residuals.sql import compared
from polars_binmetrics._study.arguments import Columns, Settings

AUDIT = "audit in.parquet --score s --label y --metric brier"
GATE = f"{AUDIT} --slice g --fail-on-findings --accept a.csv"
STORED = Path(__file__).parent / "stored"
G, X, DAY = pl.col("g"), pl.col("x"), pl.col("day")
HEADER = "model,kind,where,harm\n"


def sample(seed: int = 0, error: pl.Expr | None = None, rows: int = 6000) -> pl.DataFrame:
    """Simulate scores that are true probabilities but for an error in their log odds."""
    rng = np.random.default_rng(seed)
    risk = rng.normal(-1, 1.3, rows)
    frame = pl.DataFrame(
        {
            "y": rng.random(rows) < expit(risk),
            "g": rng.choice(["a", "b", "c", "d"], rows),
            "x": rng.random(rows),
            "day": np.datetime64("2025-01-06") + rng.integers(0, 70, rows),
        }
    )
    errors = 0 if error is None else frame.select(error).to_series().to_numpy()
    return frame.with_columns(s=expit(risk + errors))


def accept(*rows: dict) -> None:
    usual = {"model": "s", "kind": "calibration", "where": "g = 'a'", "harm": 0.1}
    pl.DataFrame([usual | row for row in rows]).write_csv("a.csv")


def diagnosis_of(frame: pl.DataFrame, min_harm: float | None = None) -> Diagnosis:
    columns = Columns("s", "y", ["g"], 1, None, None, None, carried={"x": X})
    settings = Settings(["roc_auc"], None, 10, 1000, 0, None)
    return diagnosed(open_study("test", frame, columns, settings, ["gap"]), 0.95, None, min_harm)


def statuses(diagnosis: Diagnosis, path: Path = Path("a.csv")) -> list[str]:
    return sorted(judgement.status for judgement in judged(diagnosis, read_accepted(path), None))


@pytest.fixture(scope="module")
def faulty() -> pl.DataFrame:
    return sample(0, 1.5 * (G == "a"))


@pytest.fixture(scope="module")
def diagnosis(faulty) -> Diagnosis:
    return diagnosis_of(faulty)


@pytest.fixture(autouse=True)
def _input_file(faulty, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    faulty.write_parquet("in.parquet")


def test_findings_are_the_diagnosis_and_accept_themselves(run):
    frame = sample(0, 1.5 * (X > 0.7), rows=2000).drop("day", "g")
    frame.write_csv("in.csv")
    audit = f"{AUDIT.replace('parquet', 'csv')} --fail-on-findings"
    first = run(f"{audit} --all-features --findings a.parquet")
    expected = binm.diagnose(frame, "s", "y", features=cs.all())
    assert_frame_equal(pl.read_parquet("a.parquet"), expected)
    assert first.exit_code == 1
    assert f"of the log loss, where {expected['where'].item()}" in first.stdout
    again = run(f"{audit} --feature x --accept a.parquet")
    assert (again.exit_code, again.stdout.endswith("1 fault (1 accepted)\n")) == (0, True)


def test_each_format_has_where_and_harm_and_comes_back(faulty, diagnosis):
    empty = diagnosis_of(faulty, min_harm=0.9)
    for suffix in ("csv", "json", "parquet"):
        path, read = Path(f"a.{suffix}"), getattr(pl, f"read_{suffix}")
        write_findings(diagnosis, path)
        assert read(path)["where", "harm"].rows() == [("\"g\" = 'a'", diagnosis.faults[0].harm)]
        assert statuses(diagnosis, path) == ["accepted"]
        write_findings(empty, path)
        assert suffix == "json" or read(path).columns[-2:] == ["where", "harm"]
        assert statuses(diagnosis, path) == ["new"]


@pytest.mark.parametrize("suffix", ["csv", "json", "parquet"])
def test_stored_findings_still_open(diagnosis, suffix):
    """Users keep such files. Never write these anew."""
    path = STORED / f"findings.{suffix}"
    first, second = read_accepted(path)
    assert (first.model, first.kind, first.where.columns) == ("s", "calibration", {"g"})
    assert (second.model, second.kind, second.where.columns) == ("=t", "data", {"day"})
    assert (first.metric, round(first.value, 2)) == ("observed_expected_ratio", 0.53)
    assert statuses(diagnosis, path) == ["accepted"]


def test_fresh_samples_pass_and_new_or_grown_faults_fail(diagnosis):
    def gate(seed: int, error: pl.Expr) -> list[str]:
        return statuses(diagnosis_of(sample(seed, error)))

    known = 1.5 * (G == "a")
    write_findings(diagnosis, Path("a.csv"))
    assert [gate(seed, known) for seed in (1, 2)] == [["accepted"]] * 2
    assert gate(4, 1.6 * known) == ["grown"]
    assert gate(5, known + 0.8 * (G == "b")) == ["accepted", "new"]
    # The accepted fault is mended, so its harm cannot stand in for another.
    assert gate(6, 0.7 * (G == "b")) == ["new"]


def test_a_fault_at_the_limit_of_detection_is_unconfirmed():
    Path("a.csv").write_text(HEADER)
    assert statuses(diagnosis_of(sample(0, 0.3 * (G == "a")))) == ["unconfirmed"]


def test_a_fault_is_accepted_by_model_kind_rows_and_harm(diagnosis):
    write_findings(diagnosis, Path("f.csv"))
    (found,) = pl.read_csv("f.csv").to_dicts()
    harm, thirds = found["harm"], ["x < 0.33", "x BETWEEN 0.33 AND 0.66", "x > 0.66"]
    parts = [{"where": f"g = 'a' AND {third}", "harm": harm / 3} for third in thirds]
    for changes, status in [
        ([{"harm": harm / 1.49, "class": "ignored"}], "accepted"),
        ([{"harm": harm / 1.6}], "grown"),
        ([{"harm": harm / 2}] * 3, "grown"),
        ([{"where": "g in ('a') AND x < 0.6"}], "accepted"),
        (parts, "redescribed"),
        ([part | {"metric": None} for part in parts], "new"),
        ([parts[0] | {"harm": harm}], "new"),
        ([{"where": "g = 'b'"}], "new"),
        ([{"where": "TRUE"}], "new"),
        ([{"kind": "ranking"}], "new"),
        ([{"model": "other"}], "new"),
    ]:
        accept(*(found | change for change in changes))
        assert statuses(diagnosis) == [status], changes


def test_the_terminal_says_what_has_grown(run):
    accept({"harm": 0.02, "where": "g = 'a' AND day IS NOT NULL"}, {"model": "old"})
    done = run(GATE)
    assert done.exit_code == 1
    assert "     GROWN: it is half as bad again, or more (the file has 2%)" in done.stdout
    assert done.stdout.endswith(
        "FAILED --fail-on-findings: the diagnosis names 1 fault (1 grown)\n"
    )
    assert "has faults of 'old', which no --score names" in done.stderr


def test_accepted_faults_do_not_clear_an_untested_model(run):
    few = pl.when(pl.row_index() < 12).then("s")
    pl.read_parquet("in.parquet").with_columns(few=few).write_parquet("in.parquet")
    accept({})
    done = run(f"{GATE} --score few")
    assert done.exit_code == 2
    assert "cannot clear 'few'" in done.stderr


def test_users_text_stays_text_and_comes_back(run):
    tags = pl.concat_list(G.replace("a", "=it's"))
    frame = pl.read_parquet("in.parquet", n_rows=1200).select(
        "y", **{'-"t"': tags, "=s": "s", "'=s": "s"}
    )
    frame.write_parquet("in.parquet")
    audit = "audit in.parquet --score =s --score '=s --label y --all-features --fail-on-findings"
    run(f"{audit} --findings a.csv")
    written = pl.read_csv("a.csv")
    assert not any(cell[0] in "=+-@" for row in written.select(cs.string()).rows() for cell in row)
    assert frame.filter(pl.sql_expr(written["where"][0])).height == written["n"][0]
    assert run(f"{audit} --accept a.csv").stdout.endswith("(2 accepted)\n")


def test_a_fault_in_a_bin_has_a_where(run):
    frame = sample(0, 1.5 * (X > 0.75), rows=2000)
    frame.write_parquet("in.parquet")
    audit = f"{AUDIT} --bin x=q4 --memory-limit 200MB"
    run(f"{audit} --findings a.csv")
    where, n = pl.read_csv("a.csv")["where", "n"].row(0)
    assert frame.filter(pl.sql_expr(where)).height == n == 500
    assert run(f"{audit} --accept a.csv --fail-on-findings").stdout.endswith("(1 accepted)\n")


@pytest.mark.parametrize(
    "values",
    [
        pl.Series([-1e-8, 7e-8], dtype=pl.Float32),
        pl.Series([-np.inf, 0.1 + 0.2]),
        pl.Series([0, 1], dtype=pl.Datetime("ms", "Asia/Tokyo")),
        pl.Series([-2, -1], dtype=pl.Duration("ms")),
        pl.Series([0, 10**9], dtype=pl.Time),
        pl.Series(["(", "it's; -- SELECT"]),
        pl.Series([False, True]),
    ],
    ids=lambda values: str(values.dtype.base_type()),
)
def test_every_literal_that_is_written_is_read(values):
    frame = pl.DataFrame({"s": 0.5, "y": [0, 1], 'a "b"': values})
    inputs, rows = checked_rows(frame, Columns("s", "y", ['a "b"'], 1, None, None, None))
    where = RowFilter.parse(compared('a "b"', "=", values[1:]))
    assert rows.select(where.holds(inputs)).collect().to_series().to_list() == [False, True]


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ("g IN (SELECT g FROM read_parquet('in.parquet'))", "no plain filter from"),
        ("g IN (TABLE \"read_csv\"('a.csv'))", "no plain filter from"),
        ("x > avg(x)", "no plain filter from"),
        ("g = 'a'; DROP TABLE t", "no plain filter from"),
        ("g = 'a' -- note", "no plain filter from"),
        ("g = E'a\\''", "no plain filter from"),
        ("t.g = 'a'", "no plain filter from"),
        ("g = 'a", "no plain filter from"),
        ("TRUE) OR (TRUE", "closes a bracket"),
        ("NOT " * 600 + "TRUE", "over 500 parts"),
        ("g = 'a' AND", "cannot filter these rows"),
        ("g > 1", "cannot filter these rows"),
        ("x", "not true or false"),
    ],
    ids=lambda text: text[:20],
)
def test_a_where_is_only_a_filter(diagnosis, where, cause):
    accept({}, {"where": where})
    with pytest.raises(ValueError, match=rf"--accept a\.csv, fault 2: its where .*{cause}"):
        statuses(diagnosis)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "", "it is empty"),
        ("a.csv", "model,kind,where\n", "missing columns: 'harm'"),
        ("a.csv", HEADER + "s,data,TRUE", "has 3 cell(s)"),
        ("a.csv", HEADER + "s,data,TRUE,4.2", "harm '4.2' is not a share"),
        ("a.csv", HEADER + "s,data,TRUE,NaN", "harm 'NaN' is not a share"),
        ("a.csv", HEADER + "s,data,,0.1", "it has no where"),
        ("a.csv", HEADER + "s,bias,TRUE,0.1", "kind 'bias' is none of"),
        ("a.csv", HEADER + "s,data,z > 1,0.1", "needs 'z', which in.parquet lacks"),
        ("a.csv", f"value,{HEADER}ca. 1,s,data,TRUE,0.1", "value 'ca. 1' is not a number"),
        ("a.json", '[{"model": "s"', "cannot be read as findings"),
        ("a.json", '{"format": 1}', "no list of objects"),
        ("a.parquet", "PAR1", "cannot be read as findings"),
        ("a.txt", HEADER, "must end in .csv"),
        ("a.json", None, "No such file"),
    ],
)
def test_a_damaged_file_is_refused_by_name(run, name, content, cause):
    if content is not None:
        Path(name).write_text(content)
    done = run(GATE.replace("a.csv", name))
    assert done.exit_code == 2
    assert f"binm: --accept {name}" in done.stderr
    assert cause in done.stderr


def test_a_spreadsheets_csv_is_read(tmp_path):
    text = "\ufeffNote;Harm;Where;Kind;Model\r\nok;4,5%;g = 'a';Data;s\r\n;;;;\r\n"
    (tmp_path / "a.csv").write_bytes(text.encode())
    with pytest.warns(UserWarning, match="skipped 1 empty row"):
        (fault,) = read_accepted(tmp_path / "a.csv")
    assert (fault.model, fault.kind, fault.harm) == ("s", "data", 0.045)


@pytest.mark.parametrize("flag", ["--findings", "--output", "--html"])
def test_the_accepted_file_is_never_overwritten(run, flag):
    accept({})
    before = Path("a.csv").read_bytes()
    done = run(f"{GATE} {flag} ./a.csv")
    assert done.exit_code == 2
    assert "the accepted faults would be lost" in done.stderr
    assert Path("a.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("since", "broken", "said"),
    [
        (pl.date(2025, 2, 10), pl.when(X < 0.1).then("s"), "missing scores"),
        (pl.date(2025, 3, 10), pl.lit(0.0), "stuck scores"),
    ],
    ids=["null", "zero in the newest week"],
)
def test_scores_that_break_from_some_week_on_fail(run, since, broken, said):
    served = pl.when(since <= DAY).then(broken).otherwise("s")
    sample(rows=2000).with_columns(s=served).write_parquet("in.parquet")
    accept({})
    done = run(f"{GATE.replace(' --slice g', '')} --time day --every 1w")
    assert done.exit_code == 1
    assert f"{said} overall since {pl.select(since).item()}" in done.stdout


def test_late_labels_are_named_and_are_no_fault(run):
    is_known = (pl.date(2025, 2, 24) > DAY) | pl.col("y") | (X < 0.2)
    sample(rows=2000).with_columns(y=pl.when(is_known).then("y")).write_parquet("in.parquet")
    gate = f"{AUDIT} --time day --every 1w --fail-on-findings"
    done = run(gate)
    assert done.exit_code == 0
    assert "3 periods of 'day' (from 2025-02-24 to 2025-03-10) are pending" in done.stdout
    assert done.stdout.endswith("3 pending periods not tested\n")
    assert run(f"{gate} --min-labelled 0").exit_code == 1


@pytest.mark.parametrize(("before", "after"), [(1.5, -1.5), (8, 14)])
def test_a_fault_that_turns_round_or_is_most_of_the_loss_can_still_grow(before, after):
    write_findings(diagnosis_of(sample(0, before * (G == "a"))), Path("a.csv"))
    assert statuses(diagnosis_of(sample(1, after * (G == "a")))) == ["grown"]


def test_a_later_incident_is_not_an_accepted_change(run):
    since = {"first": pl.date(2025, 2, 3), "again": pl.date(2025, 4, 14)}
    words = f"{AUDIT} --time day --every 1w"
    sample(0, 1.0 * (since["first"] <= DAY)).write_parquet("in.parquet")
    assert run(f"{words} --findings a.csv").exit_code == 0
    assert run(f"{words} --accept a.csv --fail-on-findings").exit_code == 0
    later = DAY + pl.duration(days=70)
    sample(1, 1.0 * (later >= since["again"])).with_columns(later).write_parquet("in.parquet")
    done = run(f"{words} --accept a.csv --fail-on-findings")
    assert done.exit_code == 1 and "NEW" in done.stdout


def test_a_feature_of_rounded_numbers_in_text_has_two_zeros(run):
    rounded = ((X - 0.5) * 0.4).round(2)
    sample(0, 1.5 * (X > 0.75)).with_columns(rounded).write_csv("in.csv")
    assert ",-0.0," in Path("in.csv").read_text()
    done = run("audit in.csv --score s --label y --metric brier --feature x")
    assert '"x" >= 0.1' in done.stdout
