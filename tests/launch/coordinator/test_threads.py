"""A search in the calling process, on one thread and on several."""

import threading

import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_wine

from ateam import ATeamClassifier, ATeamSelector
from ateam_agents.worker import Worker

X, y = load_wine(return_X_y=True)
SETTINGS = {"n_agents": 0, "effort": 0.5, "random_state": 0}


def use_cores(monkeypatch, count):
    monkeypatch.setattr("ateam.system.machine.count_cores", lambda: count)


def test_the_count_of_threads_changes_no_result(monkeypatch):
    found = []
    for cores in 1, 5:
        use_cores(monkeypatch, cores)
        selectors = [ATeamSelector(20, learner=name, **SETTINGS) for name in ("any", "c45", "knn")]
        rows = [selector.fit(X, y).sample_indices_ for selector in selectors]
        found.append([*rows, ATeamClassifier(**SETTINGS).fit(X, y).predict_proba(X)])
    for alone, together in zip(*found, strict=True):
        assert_array_equal(alone, together)


def test_a_failure_in_another_thread_ends_the_fit(monkeypatch):
    run = Worker.run

    def fail_in_helpers(*arguments):
        if threading.current_thread() is not threading.main_thread():
            raise MemoryError
        return run(*arguments)

    use_cores(monkeypatch, 3)
    monkeypatch.setattr(Worker, "run", fail_in_helpers)
    with pytest.raises(MemoryError):
        ATeamClassifier(**SETTINGS).fit(X, y)
