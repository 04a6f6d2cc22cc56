"""Word the command's errors, and choose its exit status."""

from __future__ import annotations

import traceback

from polars_binmetrics import _errors as errors
from polars_binmetrics._study.binning import UnsuitedRule
from polars_binmetrics._study.late_labels import LateLabels
from polars_binmetrics._study.periods import NotATime, UndatedRows, UnsuitedEvery
from polars_binmetrics._study.slicings import BareList

GATE_FAILED = 1
BAD_INPUT = 2
INTERNAL_ERROR = 3

# The library's remedies are in Python; a user of the command needs them as flags.
_REMEDIES: dict[type[Exception], str] = {
    errors.UnknownMetric: "`binm metrics` lists them all",
    errors.DuplicateMetric: "give each use its own name with --metric NAME:alias=...",
    errors.UnnamedPositiveClass: "name the positive class with --pos-label",
    errors.TooManyClasses: "mend or remove the rows with the others, or check that --score and "
    "--label are not swapped; a multiclass model takes --class-score",
    errors.StrayLabels: "name the positive class with --pos-label, remove those rows, or check "
    "that --score and --label are not swapped",
    errors.NaNValues: "mend those rows, or save them as nulls to leave them out",
    errors.NullIds: "an empty cell, NA or null is no id: remove those rows, or give each an id of "
    "its own in the file",
    errors.ClustersInPartitions: "leave out --memory-limit and --scheduler",
    errors.MissingThreshold: "the default threshold needs probabilities, so pass --threshold",
    errors.TooManySlices: "cut that column with --bin, leave it out, or lower --depth",
    errors.TooManyCrosses: "lower --depth, or give fewer --slice columns",
    errors.SourceChanged: "leave its files alone during the run",
    errors.WrongEncoding: "name its encoding with --encoding, such as cp1252 (Excel on Windows) "
    "or utf-16",
    errors.UnsplittableText: "if all is in order there, pass --separator or --encoding",
    errors.RaggedRow: "mend or remove that row, or check --separator",
    errors.MissingHeaderNames: "if they look wrong, pass --separator or --encoding, or look for a "
    "stray quote",
    errors.CommaInNumber: "if the comma marks decimals pass --decimal-comma; if thousands, "
    "remove it",
    errors.PointInNumber: "with --decimal-comma a point is ambiguous; drop the flag or the point",
    errors.UnreadableTime: "mend the cell, or name the format with --time-format, such as %d/%m/%Y",
    errors.SeveralSheets: "--sheet picks another",
    errors.MostlyTooSmall: "if it is an id, leave it out; else cut it with --bin, or lower --depth",
    errors.MissingWeightKind: "give frequency if weight k stands for k observations, or sampling "
    "if each row is one",
    NotATime: "--time takes dates, timestamps or whole numbers",
    errors.UnknownClass: "give each class a --class-score, with its name as the label has it",
    UndatedRows: "",
    BareList: "for a slice of each value in them, give it as --tags",
    LateLabels: "wait for the labels, or set --min-labelled to the share that is enough",
}
_FLAGS = ("confidence", "depth", "every", "memory_limit", "pos_label", "seed", "weight_kind")


class ClusterFailure(Exception):
    """The cluster could not be reached, or could not finish."""


def reported(error: BaseException) -> tuple[list[str], int]:
    """Return the lines to print, and the exit status."""
    if isinstance(error, errors.InputError):
        subject = f"{error.subject}: " if error.subject else ""
        return [f"binm: {subject}{worded(error)}"], BAD_INPUT
    if isinstance(error, errors.MissingExtra | errors.FailedWrite):
        return [str(error)], BAD_INPUT
    if isinstance(error, ClusterFailure):
        return [f"binm: {error}"], BAD_INPUT
    if isinstance(error, MemoryError):
        return ["binm: out of memory; --memory-limit works in pieces"], BAD_INPUT
    lines = "".join(traceback.format_exception(error)).splitlines()
    plea = "binm: internal error. This is a fault of binm; please report it with the lines above."
    return [*lines, plea], INTERNAL_ERROR


def worded(problem: errors.InputError | errors.InputNote) -> str:
    return "; ".join(filter(None, (_cause(problem), _remedy(problem))))


def _cause(problem: errors.InputError | errors.InputNote) -> str:
    if isinstance(problem, errors.InvalidOption) and getattr(problem, "option", "") in _FLAGS:
        return f"--{problem.option.replace('_', '-')} {problem.complaint}"
    if isinstance(problem, errors.UnreadableFile) and problem.complaint:
        return f"it {problem.complaint}"
    if isinstance(problem, errors.ClustersInPartitions):
        return "--cluster-by needs all rows of each cluster at once, so it cannot run in pieces"
    if isinstance(problem, errors.MissingWeightKind):
        return "an interval or test with --weight needs --weight-kind"
    if isinstance(problem, UnsuitedEvery):
        return (
            f"--time {problem.column!r} has dtype {problem.dtype}, so --every {problem.complaint}"
        )
    if isinstance(problem, errors.UnknownClass) and problem.values:
        return f"{problem.cause}: {errors.listed(problem.values)}"
    if isinstance(problem, UnsuitedRule):
        return f"--bin {problem.cause}"
    return problem.cause


def _remedy(problem: errors.InputError | errors.InputNote) -> str:
    if isinstance(problem, errors.MissingMetricOptions):
        options = ",".join(f"{option}=..." for option in problem.options)
        return f"write --metric {problem.metric}:{options}"
    if isinstance(problem, UnsuitedEvery) and problem.dtype.is_integer():
        return (
            "if the numbers are dates, pass --time-format, such as %Y%m or %s (epoch seconds); "
            "give Excel's serial days a date format in the sheet"
        )
    if type(problem) is errors.NotInPartitions and problem.remedy:
        return "leave out --confidence or --baseline, " * problem.has_values + (
            "give only other --metric, such as roc_auc, recall, mcc and log_loss, "
            "or work without --memory-limit and --scheduler"
        )
    return next((_REMEDIES[c] for c in type(problem).__mro__ if c in _REMEDIES), problem.remedy)
