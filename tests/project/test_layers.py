"""Each layer imports only from those before it, and importing the package stays light."""

import ast
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from importlib.util import resolve_name
from pathlib import Path

import pytest

from tests.project.layout import PACKAGE, ROOT, SOURCES

LAYERS = [
    "_errors",
    "_options",
    "_extras",
    "_wording",
    "_kernel",
    "_rows",
    "_binning",
    "_reductions",
    "_metrics",
    "_curves",
    "_inference",
    "_namespace",
    "_source",
    "_atomic",
    "_demo",
    "_study",
    "_residuals",
    "_diagnosis",
    "_engines",
    "_recalibration",
    "_audits",
    "_plot",
    "plot",
    "_report",
    "__init__",
    "_cli",
]
HEAVY = {
    "altair",
    "dask",
    "deltalake",
    "distributed",
    "duckdb",
    "fastexcel",
    "jinja2",
    "pandas",
    "pyarrow",
    "rich",
    "scipy",
    "typer",
    "vl_convert",
}


def layer_of(source: Path) -> str:
    return source.relative_to(PACKAGE).parts[0].removesuffix(".py")


def imported_names(source: Path) -> Iterator[str]:
    """Every dotted name that a file imports, inside functions too."""
    package = ".".join(source.parent.relative_to(ROOT).parts)
    for node in ast.walk(ast.parse(source.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def imported_layer(name: str) -> str | None:
    top, _, rest = name.partition(".")
    if top != PACKAGE.name:
        return None
    first = rest.partition(".")[0]
    return first if first in LAYERS else "__init__"


def test_every_module_belongs_to_a_layer():
    assert {layer_of(source) for source in SOURCES} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_layer_imports_only_earlier_layers(layer):
    later = LAYERS[LAYERS.index(layer) + 1 :]
    upward = [
        f"{source.relative_to(ROOT)} imports {name}"
        for source in SOURCES
        if layer_of(source) == layer
        for name in imported_names(source)
        if imported_layer(name) in later
    ]
    assert upward == []


def test_no_two_classes_share_a_name():
    trees = (ast.parse(source.read_text(encoding="utf-8")) for source in SOURCES)
    nodes = (node for tree in trees for node in ast.walk(tree))
    uses = Counter(node.name.lstrip("_") for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in uses.items() if count > 1] == []


def test_import_loads_neither_scipy_nor_an_extra():
    script = "import sys, polars_binmetrics; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=ROOT).split()
    assert PACKAGE.name in loaded
    assert HEAVY.intersection(loaded) == set()
