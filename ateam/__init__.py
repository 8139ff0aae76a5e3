"""Find the few rows of a labelled table that matter, and build a tree ensemble from them."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Loaded on first use, so that `import ateam` and the light commands stay quick.
_EXPORTS = {
    "ATeamClassifier": "ateam_launch.estimators",
    "ATeamSelector": "ateam_launch.estimators",
    "AteamError": "ateam.errors",
    "C45Classifier": "ateam.estimators.c45",
    "CNNSelector": "ateam.estimators.selectors",
    "DROP3Selector": "ateam.estimators.selectors",
    "DROP4Selector": "ateam.estimators.selectors",
    "ENNSelector": "ateam.estimators.selectors",
    "ExtendedSpaceForestClassifier": "ateam.estimators.forests",
    "FastRotationForestClassifier": "ateam.estimators.forests",
    "IB2Selector": "ateam.estimators.selectors",
    "InputError": "ateam.errors",
    "KernelFuzzyCMeans": "ateam.estimators.clusterer",
    "RotationForestClassifier": "ateam.estimators.forests",
    "RunError": "ateam.errors",
    "SNNSelector": "ateam.estimators.selectors",
    "load_model": "ateam.estimators.persistence",
    "read_table": "ateam.tables.read",
    "save_model": "ateam.estimators.persistence",
}
__all__ = sorted(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'ateam' has no attribute {name!r}")
    return getattr(import_module(_EXPORTS[name]), name)


def __dir__() -> list[str]:
    return __all__
