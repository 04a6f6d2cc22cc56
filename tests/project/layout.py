"""Where the project's files are."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "polars_binmetrics"
SOURCES = sorted(PACKAGE.rglob("*.py"))
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def module_name(source: Path) -> str:
    return ".".join(source.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
