from pathlib import Path

import pytest
from click.testing import CliRunner

from ateam_launch.commands.cli import main
from made_up import write_mixed
from processes import Sandbox


@pytest.fixture(scope="session")
def data_folder():
    """The public data sets, which live beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return folder


@pytest.fixture
def sandbox(tmp_path):
    box = Sandbox(tmp_path)
    yield box
    box.close()


@pytest.fixture
def ateam(tmp_path, monkeypatch):
    """Runs a command in this process, in a scratch folder that holds data.csv."""
    monkeypatch.chdir(tmp_path)
    write_mixed(tmp_path / "data.csv")

    def run(*arguments, code=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run


@pytest.fixture
def dask_cluster():
    """Two workers on loopback, each a process of its own."""
    distributed = pytest.importorskip("distributed")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, worker_dashboard_address="127.0.0.1:0", **loopback
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client
