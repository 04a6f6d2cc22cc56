"""The `binm` command."""

from __future__ import annotations

import sys

from polars_binmetrics._cli.errors import BAD_INPUT
from polars_binmetrics._extras import require


def main() -> None:
    try:
        for module in ("typer", "rich", "duckdb", "fastexcel"):
            require(module, "cli")
    except ImportError as error:
        print(error, file=sys.stderr)
        sys.exit(BAD_INPUT)
    from polars_binmetrics._cli.commands import app

    app(prog_name="binm")
