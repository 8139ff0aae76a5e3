"""Models with a size in bytes, beside their peers and on chips.

It needs the compilers and simulators that
`.ci/run` installs. The peers' bytes flatter them: ToaD's lack its code, and the network's and the
tree's lack gaps, saturation and the scaling of columns.
"""

import subprocess
import tempfile
from collections.abc import Callable
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from ateam import ATeamClassifier
from benchmarks.harness import Harness, main
from benchmarks.suites import SUITES, Figures, Split, splits, verdict
from tests import chips

SIZES = {"600B": 600, "1KB": 1024, "2KB": 2048}

# The least code that each peer needs. Its tables are counted apart.
_CALLER = """
#include <stdint.h>
int16_t cells[16];
volatile int result;
%s
void _start(void) { result = predict(cells); for (;;); }
"""
_TREE = """
struct { uint8_t column, first, second; int16_t threshold; } __attribute__((packed)) nodes[99];
int predict(const int16_t *x)
{
    int at = 0;
    while (at < 99)
        at = x[nodes[at].column] > nodes[at].threshold ? nodes[at].second : nodes[at].first;
    return at - 99;
}"""
_NETWORK = """
int8_t table[500];
int predict(const int16_t *x)
{
    const int8_t *next = table;
    int32_t hidden[9], top = INT32_MIN, best = 0;
    for (int unit = 0; unit < 9; unit++) {
        int32_t sum = *next++ * 256;
        for (int at = 0; at < 16; at++)
            sum += *next++ * x[at];
        sum = sum * *next++ >> 12;
        hidden[unit] = sum < -127 ? -127 : sum > 127 ? 127 : sum;
    }
    for (int label = 0; label < 5; label++) {
        int32_t sum = *next++ * 128;
        for (int at = 0; at < 9; at++)
            sum += *next++ * hidden[at];
        if (sum > top)
            top = sum, best = label;
    }
    return best;
}"""

Predictor = Callable[[np.ndarray], np.ndarray]


@cache
def code_bytes(code: str) -> int:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "main.c").write_text(_CALLER % code)
        subprocess.run([*chips.THUMB, "main.c", "-o", "main", "-lgcc"], cwd=folder, check=True)
        return sum(chips.sections(chips.THUMB, Path(folder, "main"))[:2])


def tree(X: np.ndarray, y: np.ndarray, size: int, criterion: str) -> Predictor:
    """Five bytes a split, and seven where one byte cannot number the nodes and classes."""
    room = size - code_bytes(_TREE)
    n_splits = max(min(room // 5, 256 - len(set(y))), room // 7)
    return (
        DecisionTreeClassifier(criterion=criterion, max_leaf_nodes=n_splits + 1, random_state=0)
        .fit(X, y)
        .predict
    )


def network(X: np.ndarray, y: np.ndarray, size: int, depth: int, alpha: float) -> Predictor:
    """A byte for each weight and bias, and one for each hidden unit's scale."""
    room, outputs = size - code_bytes(_NETWORK), len(set(y)) if len(set(y)) > 2 else 1

    def taken(width: int) -> int:
        return width * (X.shape[1] + 2 + (depth - 1) * (width + 2)) + outputs * (width + 1)

    width = max(width for width in range(1, size) if taken(width) <= room)
    net = MLPClassifier((width,) * depth, "tanh", solver="lbfgs", alpha=alpha, random_state=0)
    fitted = make_pipeline(StandardScaler(), net).fit(X, y)
    for layer, (weights, biases) in enumerate(zip(net.coefs_, net.intercepts_, strict=True)):
        steps = np.abs(np.vstack([weights, biases])).max(axis=0 if layer < depth else None) / 127
        for numbers in weights, biases:
            numbers[:] = steps * np.rint(numbers / steps)
    return fitted.predict


def toad(
    X: np.ndarray, y: np.ndarray, size: int, depth: int, rate: float, penalty: int
) -> Predictor:
    import hessboost

    classes, labels = np.unique(y, return_inverse=True)
    options = {"max_depth": depth, "eta": rate, "nthread": 1, "objective": "binary:logistic"}
    options |= {"toad_penalty_feature": penalty, "toad_penalty_threshold": penalty}
    if len(classes) > 2:
        options |= {"objective": "multi:softprob", "num_class": len(classes)}
    rows, best, booster = hessboost.DMatrix(X, labels), None, None
    for _ in range(size // 4):  # Trees that have stopped splitting take hardly any room.
        booster = hessboost.train(options, rows, 1, xgb_model=booster)
        if (compact := booster.to_compact()).size_bytes > size:
            break
        best = compact

    def predict(rows: np.ndarray) -> np.ndarray:
        shares = np.zeros(len(rows)) if best is None else best.predict(rows)
        return classes[shares.argmax(axis=1) if shares.ndim > 1 else (shares > 0.5).astype(int)]

    return predict


PEERS = {
    "tree": (tree, [["gini", "entropy"]]),
    "network": (network, [(1, 2), (0.1, 3)]),
    "ToaD": (toad, [(2, 3, 4, 6), (0.4, 0.8), (0, 1, 4, 16)]),
}


def measure_peer(name: str, split: Split, seed: int, flash: int) -> Figures:
    """With the settings that do best on a quarter of the training rows."""
    (fit, grid), X = PEERS[name], split.X.to_numpy(float)
    A, B, a, b = train_test_split(X, split.y, stratify=split.y, random_state=0)
    best = max(product(*grid), key=lambda own: np.mean(fit(A, a, flash, *own)(B) == b))
    said = fit(X, split.y, flash, *best)(split.X_test.to_numpy(float))
    return {"accuracy": 100 * np.mean(said == split.y_test)}


def accuracies(harness: Harness, sizes: dict[str, int], peers: list[str]) -> pd.DataFrame:
    """The medium suite's means: a row for each size, and a column for each contender."""
    means = {}
    for text, size in sizes.items():
        print(f"At {text}", flush=True)
        others = {n: harness.peer(n, partial(measure_peer, n), flash=size) for n in peers}
        table = harness.table(SUITES["medium"], {"ateam": harness.ateam(size=text)} | others)
        means[text] = table.mean().xs("accuracy", level=1)
    return pd.DataFrame(means).T


def accuracy(harness: Harness) -> None:
    means = accuracies(harness, SIZES, list(PEERS))
    ours = means.pop("ateam")
    verdict("Medium suite at 1KB", ours["1KB"], least=90.3)
    verdict("Medium suite at 2KB", ours["2KB"], least=91.2)
    for text, name in product(SIZES, means):
        verdict(f"Lead over the {name} at {text}", ours[text] - means[name][text], least=0)


def on_chips(harness: Harness) -> None:
    """Each set's first split. Extreme rows have cells beyond all training rows, and gaps."""
    lines, rng = {}, np.random.default_rng(0)
    for name, (text, size) in product(harness.chosen(SUITES["medium"]), SIZES.items()):
        split = next(splits(harness.folder, name))
        model = (
            ATeamClassifier(size=text, effort=harness.effort_for(), random_state=0)
            .fit(split.X, split.y)
            .to_model()
        )
        extreme = rng.choice([-1e30, 1e30, np.nan], (200, split.X.shape[1]))
        values = np.vstack([model.schema.encode(split.X_test), extreme])
        cells, labels = chips.as_cells(model, values), model.ensemble.predict(values)
        with tempfile.TemporaryDirectory() as made:
            folder = Path(made)
            thumb, (flash, ram) = chips.thumb_bytes(model, folder), chips.avr_bytes(model, folder)
            avr = chips.run_on_avr(model, cells, folder)
            others = [run(model, cells, folder) for run in (chips.run_on_host, chips.run_as_thumb)]
        lines[text, name] = {
            "Cortex-M0": thumb,
            "share of the size": thumb / size,
            "AVR beyond the size": flash - size,
            "static RAM": ram,
            "stack": avr.stack,
            "ms": avr.cycles / 16_000,
            "other labels": np.sum(np.array([avr.results, *others]) != labels),
        }
    table = pd.DataFrame(lines).T.sort_index()
    print(table.to_string(float_format="{:.4g}".format))
    verdict("Linked share of the size, at most", table["share of the size"].max(), most=1)
    verdict("Linked share of the size, at least", table["share of the size"].min(), least=0.95)
    verdict("Further bytes on an ATmega328P", table["AVR beyond the size"].max(), most=768)
    verdict("Static RAM there", table["static RAM"].max(), most=0)
    verdict("Stack there at 1KB", table.loc["1KB", "stack"].max(), most=399)
    verdict("Milliseconds for a row there at 1KB", table.loc["1KB", "ms"].max(), most=2)
    verdict("Labels that differ from predict's", table["other labels"].sum(), most=0)


if __name__ == "__main__":
    main(__doc__, {"accuracy": accuracy, "chips": on_chips})
