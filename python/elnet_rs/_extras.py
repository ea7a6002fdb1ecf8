"""Optional dependencies, imported when they are first needed."""

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    """Import `module`, or say how to install the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f"this needs {module}, which comes with the '{extra}' extra of elnet-rs: "
            f'run pip install ".[{extra}]" in a clone of the repository'
        ) from error
