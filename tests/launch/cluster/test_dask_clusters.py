"""Clusters that start empty, that also run the fit itself, or that need certificates."""

import joblib
import pytest
from sklearn.model_selection import cross_val_score

from ateam import ATeamClassifier
from made_up import mixed

distributed = pytest.importorskip("distributed")

# With a time limit, a search that gets no agent ends with another result instead of hanging.
QUICK = {"effort": 0.05, "n_agents": 0, "random_state": 0, "max_seconds": 120}


def threads_on_loopback(workers):
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
    )


def test_an_adaptive_cluster_starts_from_no_workers():
    with threads_on_loopback(0) as cluster, distributed.Client(cluster) as client:
        cluster.adapt(minimum=0, maximum=1, interval="100ms")
        there = ATeamClassifier(dask=client, **QUICK).fit(*mixed(200))
        assert not client.futures
    assert there.n_evaluations_ == ATeamClassifier(**QUICK).fit(*mixed(200)).n_evaluations_


def test_fits_that_joblib_runs_on_the_workers_leave_room_for_their_agents():
    def evaluations(model, *_):
        return model.n_evaluations_

    def run(model, **more):
        return cross_val_score(model, *mixed(200), cv=2, scoring=evaluations, **more).tolist()

    with (
        threads_on_loopback(1) as cluster,
        distributed.Client(cluster) as client,
        joblib.parallel_config("dask"),
    ):
        there = run(ATeamClassifier(dask=client, **QUICK), n_jobs=2)
    assert there == run(ATeamClassifier(**QUICK))


def test_a_secure_address_without_certificates_is_refused_in_one_line(ateam):
    with threads_on_loopback(0) as cluster:
        address = cluster.scheduler_address.replace("tcp", "tls")
        refusal = ateam("reduce", "data.csv", "--agents", 0, "--dask", address, code=2)
    assert "certificates" in refusal.stderr.splitlines()[-1]
