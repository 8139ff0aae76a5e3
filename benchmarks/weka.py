"""Runs Debian's Weka on a split, as an oracle and as a peer."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.suites import Split
from benchmarks.timing import WARM_UP_ROWS

JAR = Path("/usr/share/java/weka.jar")
AVAILABLE = JAR.exists() and shutil.which("javac") is not None

# It warms up and takes the fastest fit as `timed_fit` does. Garbage collection is not counted.
_DRIVER = """
import java.io.FileReader;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.Arrays;
import weka.classifiers.Classifier;
import weka.core.Instances;

class Driver {
    public static void main(String[] args) throws Exception {
        Instances all = new Instances(new FileReader(args[0]));
        all.setClassIndex(all.numAttributes() - 1);
        int size = Integer.parseInt(args[1]);
        Instances training = new Instances(all, 0, size);
        Instances first = new Instances(all, 0, Math.min(size, Integer.parseInt(args[3])));
        ThreadMXBean clock = ManagementFactory.getThreadMXBean();
        Classifier model = null;
        long least = Long.MAX_VALUE;
        for (int fit = -1; fit < Integer.parseInt(args[2]); fit++) {
            model = Classifier.forName(args[4], Arrays.copyOfRange(args, 5, args.length));
            long began = clock.getCurrentThreadCpuTime();
            model.buildClassifier(fit < 0 ? first : training);
            if (fit >= 0) {
                least = Math.min(least, clock.getCurrentThreadCpuTime() - began);
            }
        }
        System.out.println(least / 1e9);
        for (int row = size; row < all.numInstances(); row++) {
            System.out.println((int) model.classifyInstance(all.instance(row)));
        }
    }
}
"""


def run_weka(
    split: Split, classifier: str, *options: str, fits: int = 1
) -> tuple[np.ndarray, float]:
    """The predictions for the test rows, and the CPU seconds of the fastest fit."""
    classes = np.unique(split.y)
    table = pd.concat([split.X, split.X_test], ignore_index=True)
    table["class"] = pd.Categorical(split.y.tolist() + [None] * len(split.y_test), classes)
    lines = ["@relation table"]
    for place, (name, cells) in enumerate(table.items()):
        kind = "numeric"
        if cells.dtype == "category":
            kind = "{" + ",".join(map(str, range(len(cells.cat.categories)))) + "}"
            table[name] = cells.cat.codes.astype("Int32").replace(-1, pd.NA)
        lines.append(f"@attribute c{place} {kind}")
    lines += ["@data", table.to_csv(header=False, index=False, na_rep="?")]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "Driver.java").write_text(_DRIVER)
        Path(folder, "table.arff").write_text("\n".join(lines))
        given = ["table.arff", str(len(split.y)), str(fits), str(WARM_UP_ROWS)]
        given.append(f"weka.classifiers.{classifier}")
        command = ["java", "-cp", str(JAR), "Driver.java", *given, *options]
        words = subprocess.check_output(command, cwd=folder, text=True).split()
    return classes[[int(word) for word in words[1:]]], float(words[0])
