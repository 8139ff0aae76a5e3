"""A benchmark's command line, and its contenders' figures, each printed as soon as it is known."""

import argparse
import json
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from threadpoolctl import threadpool_limits

from benchmarks.fitting import fit_here, fit_in
from benchmarks.suites import Figures, Split, splits
from benchmarks.timing import environment_of

HERE = Path(__file__).parents[1]
PEERS = "CatBoost", "network", "LightGBM-best", "ToaD", "tree"


class Contender(NamedTuple):
    key: str  # under which its figures are stored; ateam's own start with "ateam"
    measure: Callable[[Split, int], Figures]  # of a split and its seed


class NoSets(Exception):
    """`--sets` leaves nothing for this part."""


@dataclass
class Harness:
    folder: Path
    sets: list[str] | None
    repeats: int | None
    effort: float | None
    peers: list[str]
    before: Path | None
    figures: Path | None
    again: bool
    jobs: int

    def chosen(self, names: list[str]) -> list[str]:
        if not (found := [name for name in names if name in (self.sets or names)]):
            raise NoSets
        return found

    def effort_for(self, usual: float = 1) -> float:
        return usual if self.effort is None else self.effort

    def own(self, key: str, measure: Callable[..., Figures], **settings: Any) -> Contender:
        """`measure` takes a split, a seed and the settings, among which is always the effort."""
        settings["effort"] = float(self.effort_for(settings.get("effort", 1)))
        words = " ".join(f"{name}={value}" for name, value in sorted(settings.items()))
        return Contender(f"{key} {words}", partial(measure, **settings))

    def ateam(self, **settings: Any) -> Contender:
        return self.own("ateam", _measure_ateam, **settings)

    def apart(self, **settings: Any) -> Contender:
        """In a process of its own, so that its memory is known too."""
        return self.own("ateam apart", partial(_measure_ateam, checkout=HERE), **settings)

    def earlier(self, **settings: Any) -> Contender | None:
        measure = partial(_measure_ateam, checkout=self.before)
        return self.before and self.own(f"{self.before}", measure, **settings)

    def peer(self, name: str, measure: Callable[..., Figures], **settings: Any) -> Contender | None:
        words = "".join(f" {setting}={value}" for setting, value in settings.items())
        return Contender(name + words, partial(measure, **settings)) if name in self.peers else None

    def table(
        self, names: list[str], contenders: dict[str, Contender | None], timed: bool = False
    ) -> pd.DataFrame:
        """Each set's mean figures, in columns of (contender, figure).

        Fits run side by side, each on one core. `timed` ones run in turn, and are never stored.
        """
        present = {title: own for title, own in contenders.items() if own}
        stored, found, work = {} if timed else self._stored(), [], []
        for name in self.chosen(names):
            for seed, split in enumerate(splits(self.folder, name, self.repeats)):
                for title, own in present.items():
                    if figures := stored.get((own.key, name, seed)):
                        found.append((title, name, figures))
                    else:
                        work.append((title, name, seed, split))
        if found:
            print(f"{len(found)} results are from {self.figures}", flush=True)
        task = joblib.delayed(_measure)
        results = joblib.Parallel(
            1 if timed else self.jobs, return_as="generator", max_nbytes=None
        )(task(present[title], split, seed, timed) for title, _, seed, split in work)
        for figures, (title, name, seed, _) in zip(results, work, strict=True):
            show(f"{name} {seed}, {title}", figures)
            found.append((title, name, figures))
            if self.figures and not timed:
                with self.figures.open("a") as file:
                    print(json.dumps([present[title].key, name, seed, figures]), file=file)
        lines = [(name, title, *pair) for title, name, own in found for pair in own.items()]
        table = pd.DataFrame(lines, columns=["set", "contender", "figure", "value"])
        table = table.pivot_table("value", "set", ["contender", "figure"], sort=False)
        for title in present:
            show(f"Mean, {title}", table[title].mean().to_dict())
        return table

    def _stored(self) -> dict[tuple[str, str, int], Figures]:
        known = self.figures and self.figures.exists()
        lines: Iterator[Any] = map(
            json.loads, self.figures.read_text().splitlines() if known else ()
        )
        return {
            (key, name, seed): figures
            for key, name, seed, figures in lines
            if not (self.again and key.startswith("ateam"))
        }


def show(title: str, figures: Figures) -> None:
    print(f"{title}:", ", ".join(f"{name} {x:.5g}" for name, x in figures.items()), flush=True)


def _measure(contender: Contender, split: Split, seed: int, all_cores: bool) -> Figures:
    with warnings.catch_warnings(action="ignore"), threadpool_limits(None if all_cores else 1):
        return {name: float(x) for name, x in contender.measure(split, seed).items()}


def _measure_ateam(
    split: Split, seed: int, checkout: Path | None = None, forest: bool = False, **settings: Any
) -> Figures:
    """With `forest`, also the forest's accuracy on the kept rows."""
    arguments, more = (settings | {"random_state": seed}, split.X, split.X_test, split.y), {}
    if checkout:
        answers, more["MB"] = fit_in(environment_of(checkout), *arguments)
    else:
        answers = fit_here(*arguments)
    if forest:
        kept = split.one_hot().take(answers.kept)
        more["kept rows"] = len(answers.kept)
        more["forest on them"] = kept.accuracy(RandomForestClassifier(random_state=seed))
    times = {"seconds": answers.seconds, "CPU seconds": answers.cpu_seconds}
    return split.figures(answers.outputs) | {"size": answers.size} | more | times


def main(description: str | None, parts: dict[str, Callable[[Harness], None]]) -> None:
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("folder", type=Path, help="of the data sets")
    add("parts", nargs="*", metavar="PART", help=f"of {', '.join(parts)}; by default all")
    add("--sets", nargs="+", help="only these of each part's sets")
    add("--repeats", type=int, help="only the first so many of the protocol's")
    add("--effort", type=float, help="in place of each part's own, for a quick trial")
    add("--peers", nargs="*", choices=PEERS, default=PEERS, help="only these of the slow peers")
    add("--before", type=Path, metavar="CHECKOUT", help="an earlier release, to measure too")
    add("--figures", type=Path, metavar="FILE", help="keep results here, and reuse those it has")
    add("--again", action="store_true", help="reuse only the peers' results, as ateam has changed")
    add("--jobs", type=int, default=-1, help="fits side by side")
    options = vars(parser.parse_intermixed_args())
    asked, harness = options.pop("parts") or parts, Harness(**options)
    if unknown := set(asked) - set(parts):
        parser.error(f"there is no part {unknown.pop()}; choose from {', '.join(parts)}")
    if harness.sets or harness.repeats or harness.effort is not None:
        print("The targets are for all sets and repeats, at each part's own effort.")
    for name in asked:
        print(f"\n{name}", flush=True)
        try:
            parts[name](harness)
        except NoSets:
            print("It has none of these sets.")
