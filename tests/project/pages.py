"""Running the Python blocks of a Markdown page.

A page's blocks share one namespace. A block after the line `<!-- not run -->` is skipped. A block
followed by the line `<!-- output -->` and a text block must print that text.
"""

import contextlib
import io
import re
from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

TABLE_STYLE = {
    "float_precision": 3,
    "tbl_formatting": "NOTHING",
    "tbl_width_chars": 120,
    "tbl_cols": -1,
    "tbl_rows": -1,
    "tbl_hide_column_data_types": True,
    "tbl_hide_dataframe_shape": True,
}
_BODY = r"(?:(?!```).*\n)*"
_BLOCK = re.compile(
    r"^(?P<skip><!-- not run -->\n+)?"
    rf"```python\n(?P<code>{_BODY})```$"
    rf"(?:\n+<!-- output -->\n+```text\n(?P<output>{_BODY})```$)?",
    re.MULTILINE,
)


class Block(NamedTuple):
    line: int
    code: str
    output: str | None


def blocks(page: str) -> Iterator[Block]:
    matches = list(_BLOCK.finditer(page))
    assert len(matches) == len(re.findall(r"^ *```python", page, re.MULTILINE)), (
        "a Python block is indented or not closed, and would not run"
    )
    outputs = [match for match in matches if match["output"] is not None]
    assert len(outputs) == len(re.findall(r"^<!-- output -->", page, re.MULTILINE)), (
        "an output marker does not stand between a Python block and a text block"
    )
    for match in matches:
        if not match["skip"]:
            yield Block(page.count("\n", 0, match.start("code")), match["code"], match["output"])


def run_page(page: str, filename: str) -> None:
    namespace = {"__name__": "__main__"}
    with pl.Config(**TABLE_STYLE):
        for block in blocks(page):
            # The padding makes a traceback point at the page's own line.
            code = compile("\n" * block.line + block.code, filename, "exec")
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(code, namespace)
            if block.output is not None:
                assert _lines(printed.getvalue()) == _lines(block.output), (
                    f"{filename}:{block.line} prints:\n{printed.getvalue()}"
                )


def _lines(text: str) -> list[str]:
    return [line.rstrip() for line in text.strip("\n").splitlines()]
