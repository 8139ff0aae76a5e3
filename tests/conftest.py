from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_folder():
    """The public data sets, which live beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return folder
