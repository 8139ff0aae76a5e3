import os

import pytest

from export_runners import MISSING


@pytest.fixture(params=MISSING)
def target(request):
    # Where PostgreSQL is set up, as in CI, nothing may be missing.
    if MISSING[request.param] and "ATEAM_TEST_POSTGRES" not in os.environ:
        pytest.skip(f"{request.param} is not set up")
    return request.param
