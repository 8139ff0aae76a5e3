"""Find the few rows of a labelled table that matter, and build a tree ensemble from them."""

import re
from importlib import import_module
from pathlib import Path
from typing import Any

__version__ = "0.3.0"

# The stub lists the public names for editors and type checkers. Here each is loaded on first use,
# so that `import ateam` and the light commands stay quick.
_STUB = Path(__file__).with_suffix(".pyi").read_text("utf-8")
_EXPORTS = {name: module for module, name in re.findall(r"from (\S+) import (\w+)", _STUB)}
__all__ = sorted(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'ateam' has no attribute {name!r}")
    return getattr(import_module(_EXPORTS[name]), name)


def __dir__() -> list[str]:
    return __all__
