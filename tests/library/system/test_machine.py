import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import sklearn.ensemble  # noqa: F401 (It loads BLAS and OpenMP.)
from threadpoolctl import threadpool_info, threadpool_limits

from ateam.system import machine
from ateam.system.threads import one_thread


def thread_counts(api):
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == api}


@pytest.fixture
def two_threads():
    def from_a_passing_thread(action):  # threadpoolctl lets only one living thread set limits.
        with ThreadPoolExecutor(1) as executor:
            return executor.submit(action).result()

    limits = from_a_passing_thread(lambda: threadpool_limits(2, "blas"))
    yield
    from_a_passing_thread(limits.restore_original_limits)


def test_overlapping_limits_hold_to_the_end_and_are_then_lifted(two_threads):
    second_is_in, first_is_out = threading.Event(), threading.Event()

    def second():
        with one_thread():
            second_is_in.set()
            first_is_out.wait(30)
            return thread_counts("blas") | thread_counts("openmp")

    openmp = thread_counts("openmp")
    with ThreadPoolExecutor(1) as executor:
        with one_thread():
            inside = executor.submit(second)
            second_is_in.wait(30)
        first_is_out.set()
        assert inside.result() == {1}
    assert (thread_counts("blas"), thread_counts("openmp")) == ({2}, openmp)


def test_a_limit_nests_in_the_callers_own():
    with threadpool_limits(2):
        with one_thread("blas"):
            assert (thread_counts("blas"), thread_counts("openmp")) == ({1}, {2})
            with one_thread():
                assert thread_counts("openmp") == {1}
            assert (thread_counts("blas"), thread_counts("openmp")) == ({1}, {2})
        assert thread_counts("blas") == {2}


VERSION_2 = "memory.max", "memory.current", "anon 5\nactive_file 30\ninactive_file 70\n"
VERSION_1 = "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file 100\n"


@pytest.mark.parametrize(
    ("membership", "limits", "files"),
    [
        ("0::/", {".": 1000}, VERSION_2),
        ("0::/batch/job", {"batch": 1000, "batch/job": "max"}, VERSION_2),
        ("5:cpu:/\n4:memory:/docker/unseen\n0::/", {"memory": 1000}, VERSION_1),
    ],
)
def test_free_memory_follows_the_control_group(tmp_path, monkeypatch, membership, limits, files):
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "cgroup")
    assert machine.free_memory() > 10**6
    (tmp_path / "cgroup").write_text(membership)
    for group, limit in limits.items():
        (tmp_path / group).mkdir(exist_ok=True)
        (tmp_path / group / files[0]).write_text(f"{limit}\n")
        (tmp_path / group / files[1]).write_text("600\n")
        (tmp_path / group / "memory.stat").write_text(files[2])
    assert machine.free_memory() == 1000 - 600 + 100
