"""A machine's shared copy of the arrays."""

import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ateam.errors import ProtocolError
from ateam.protocol.arrays import array_bytes, array_info
from ateam_agents.process.array_cache import ArrayCache

ARRAY = np.arange(100_000.0).reshape(-1, 4)
DATA = bytes(array_bytes(ARRAY))


@pytest.fixture(autouse=True)
def private_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def test_agents_fetch_an_array_once_between_them_and_the_last_one_cleans_up(tmp_path):
    offsets, caches = [], [ArrayCache("secret", "run") for _ in range(6)]

    def chunk_at(offset):
        offsets.append(offset)
        return DATA[offset : offset + 300_000]

    with ThreadPoolExecutor(6) as pool:
        arrays = list(pool.map(lambda cache: cache.get(array_info(ARRAY), chunk_at), caches))
    assert offsets == [0, 300_000, 600_000]
    arrays[0][:] = 0  # One agent's slip does not reach the others.
    assert all(np.array_equal(array, ARRAY) for array in arrays[1:])
    del arrays
    for cache in caches:
        assert len(list(tmp_path.iterdir())) == 1
        cache.close()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("chunk", [b"", DATA + b"x", DATA[::-1]], ids=["empty", "long", "wrong"])
def test_a_bad_download_is_refused_and_not_kept(chunk):
    cache = ArrayCache("secret", "run")
    with pytest.raises(ProtocolError):
        cache.get(array_info(ARRAY), lambda offset: chunk)
    assert not cache.digests()
    assert np.array_equal(cache.get(array_info(ARRAY), lambda offset: DATA), ARRAY)


def test_a_frozen_download_does_not_hold_up_the_others():
    frozen, other = ArrayCache("secret", "run"), ArrayCache("secret", "run")

    def while_frozen(offset):
        assert np.array_equal(other.get(array_info(ARRAY), lambda offset: DATA), ARRAY)
        return DATA

    assert np.array_equal(frozen.get(array_info(ARRAY), while_frozen), ARRAY)
