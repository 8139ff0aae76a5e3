"""What fixes a job's result besides ateam's own version, and so must agree between machines."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Self

import numpy as np

from ateam.errors import InputError


@dataclass(frozen=True)
class Conditions:
    numpy: str  # its version, which may differ so long as the draws agree
    draws: str  # a digest of seeded random draws, which numpy may change in any release
    packages: Mapping[str, str]  # the versions of those from which the learner is built

    @classmethod
    def here(cls, packages: Iterable[str] = ()) -> Self:
        """The conditions of this process. It imports the packages."""
        return cls(np.__version__, _digest_draws(), {name: _version(name) for name in packages})

    def require_here(self, allow: tuple[str, ...]) -> None:
        """Raise InputError unless this process would give the same results.

        It imports no package but scikit-learn and those that `allow` names.
        """
        if refused := sorted(set(self.packages) - {"sklearn", *allow}):
            raise InputError(
                f"The run builds its learner from {refused[0]}. "
                f"Give --allow {refused[0]} to let this machine do so."
            )
        here = self.here(self.packages)
        if here.draws != self.draws:
            raise InputError(
                f"numpy {here.numpy} here draws other random numbers than the run's numpy "
                f"{self.numpy}. Install the same version on both machines."
            )
        for name, version in self.packages.items():
            if here.packages[name] != version:
                raise InputError(
                    f"The run's learner is from {name} {version}, and this machine has "
                    f"{here.packages[name]}. Install the same version on both machines."
                )


def _version(package: str) -> str:
    try:
        return str(getattr(import_module(package), "__version__", "without a version"))
    except ImportError:
        return "none"


def _digest_draws() -> str:
    """Each way in which the searches draw. numpy picks its algorithm by the sizes, so they vary."""
    rng, digest = np.random.default_rng(2**62 + 1), hashlib.sha256()
    for count in 20, 20_000:
        odds = np.arange(1, count + 1) / (count * (count + 1) // 2)
        for draws in (
            rng.random(8),
            rng.integers(count, size=8),
            rng.integers(count, size=8, dtype=np.int32),
            rng.integers(np.arange(1, 9) * count),
            rng.permutation(count)[:8],
            rng.choice(count, 8, replace=False),
            rng.choice(count, 8, p=odds),
            rng.choice(count, 8, replace=False, p=odds),
        ):
            digest.update(draws.astype("<f8").tobytes())
    return digest.hexdigest()
