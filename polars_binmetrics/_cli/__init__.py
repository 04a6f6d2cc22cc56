"""The `binm` command."""

from __future__ import annotations

import sys

from polars_binmetrics._cli.errors import BAD_INPUT
from polars_binmetrics._extras import require


def main() -> None:
    try:
        for module in ("typer", "rich", "duckdb", "fastexcel", "pyarrow"):
            require(module, "cli")
    except ImportError as error:
        print(error, file=sys.stderr)
        sys.exit(BAD_INPUT)
    from polars_binmetrics._cli.commands import app
    from polars_binmetrics._cli.session import clean_up_on_termination

    clean_up_on_termination()
    app(prog_name="binm")
