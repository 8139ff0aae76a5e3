"""What each piece of an integer model's C compiles to: python -m benchmarks.flash_code [MODELS]

It links random models for a Cortex-M0, and prints the prices for `CODE_BYTES` that bound them all
with the least excess, and how the present ones do. Run it after any change to that C.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.optimize import LinearConstraint, milp

from ateam.stack.model.flash import _SPARE, CODE_BYTES, table_of
from tests.chips import thumb_bytes
from tests.sparse_models import random_integer_model


def main() -> None:
    counts, excesses = [], []
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(int([*sys.argv[1:], 1000][0])):
            model = random_integer_model(1000 + seed)[0]
            features = table_of(model.ensemble).features
            counts.append([features.count(name) for name in CODE_BYTES])
            excesses.append(model.ensemble.flash_bytes - _SPARE - thumb_bytes(model, Path(folder)))
    present = np.array(counts) @ list(CODE_BYTES.values())
    print("Excess of the present prices:", np.percentile(excesses, [0, 5, 50, 95, 100]))
    bound = LinearConstraint(counts, present - excesses)
    prices = milp(np.sum(counts, axis=0), constraints=bound, integrality=1).x.round().astype(int)
    print("Best prices:", dict(zip(CODE_BYTES, prices.tolist(), strict=True)))
    print("Their excess:", np.percentile(counts @ prices - present + excesses, [0, 5, 50, 95, 100]))


if __name__ == "__main__":
    main()
