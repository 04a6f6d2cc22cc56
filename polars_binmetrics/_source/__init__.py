"""Where an audit's rows come from, for the library, the command and a cluster's workers alike.

    source = open_source(frame, names_in(score, label, slices))
    scores = ...  # selectors, expanded on source.schema
    rows = source.read(Uses(numbers=scores, label=label, slices=slices))

For a cluster, `open_shared` replaces `open_source`: send the source to a worker, which calls
`read` or `parts`. Run every query on the rows inside `naming_read_failures`.
"""

from polars_binmetrics._source.categories import MOST_UNCUT_VALUES
from polars_binmetrics._source.columns import refuse_missing
from polars_binmetrics._source.failures import naming_read_failures, source_changed, writing
from polars_binmetrics._source.files.scans import Part
from polars_binmetrics._source.files.table import Files
from polars_binmetrics._source.naming import readable, slice_labels
from polars_binmetrics._source.opening import open_shared, open_source
from polars_binmetrics._source.period_times import calendar_time
from polars_binmetrics._source.reading import Reading
from polars_binmetrics._source.reference import is_reference
from polars_binmetrics._source.source import Source
from polars_binmetrics._source.tags import Tags, as_lists, check_tags
from polars_binmetrics._source.temporary import (
    Scratch,
    remove_temporaries,
    temporary,
    temporary_folder,
    writing_temporary,
)
from polars_binmetrics._source.uses import Uses, column_name, names_in, refuse_values_as_columns

__all__ = [
    "MOST_UNCUT_VALUES",
    "Files",
    "Part",
    "Reading",
    "Scratch",
    "Source",
    "Tags",
    "Uses",
    "as_lists",
    "calendar_time",
    "check_tags",
    "column_name",
    "is_reference",
    "names_in",
    "naming_read_failures",
    "open_shared",
    "open_source",
    "readable",
    "refuse_missing",
    "refuse_values_as_columns",
    "remove_temporaries",
    "slice_labels",
    "source_changed",
    "temporary",
    "temporary_folder",
    "writing",
    "writing_temporary",
]
