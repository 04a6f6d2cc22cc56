"""Vega, Vega-Lite and Vega-Embed as one script, in the version that Altair writes for."""

from __future__ import annotations

import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache

from polars_binmetrics._extras import require

_BUNDLER = """
import sys, vl_convert
bundle = vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;", vl_version=sys.argv[1])
sys.stdout.buffer.write(bundle.encode())
"""


@cache
def bundle() -> Future[str]:
    """Bundling holds the GIL for over a second, so another process does it during the audit."""
    major, minor, *_ = require("altair", "report").VEGALITE_VERSION.split(".")
    command = [sys.executable, "-P", "-c", _BUNDLER, f"{major}.{minor}"]
    return ThreadPoolExecutor(1).submit(lambda: subprocess.check_output(command).decode())
