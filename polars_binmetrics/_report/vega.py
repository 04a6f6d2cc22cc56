"""Vega, Vega-Lite and Vega-Embed as one script."""

from __future__ import annotations

import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache

_BUNDLER = """
import sys, vl_convert
sys.stdout.buffer.write(vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;").encode())
"""


@cache
def bundle() -> Future[str]:
    """Start bundling in another process during the audit, as it holds the GIL over a second."""
    command = [sys.executable, "-P", "-c", _BUNDLER]
    return ThreadPoolExecutor(1).submit(lambda: subprocess.check_output(command).decode())
