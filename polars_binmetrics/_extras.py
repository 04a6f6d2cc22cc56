"""Optional dependencies, imported when first needed."""

from importlib import import_module
from types import ModuleType

from polars_binmetrics._errors import MissingExtra


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or raise ImportError with the command that installs `extra`."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtra(
            f"binm: this needs {error.name or module}, from the `{extra}` extra. "
            f'In the polars-binmetrics folder, run: pip install ".[{extra}]"',
            name=error.name,
        ) from error
