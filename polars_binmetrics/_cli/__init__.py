"""Start the `binm` command."""

from __future__ import annotations

import sys

from polars_binmetrics._cli.errors import reported
from polars_binmetrics._extras import require


def main() -> None:
    try:
        for module in ("typer", "rich", "duckdb", "fastexcel", "pyarrow"):
            require(module, "cli")
        from polars_binmetrics._cli.commands import app
        from polars_binmetrics._cli.session import clean_up_on_termination
    except Exception as error:
        lines, status = reported(error)
        print(*lines, sep="\n", file=sys.stderr)
        sys.exit(status)
    clean_up_on_termination()
    app(prog_name="binm")
