"""The codec, and the server's logic, against seeded damage to real messages."""

import copy
import random

import msgpack
import numpy as np
import pytest
from test_simulation import rig_after_job_zero

from ateam.errors import ProtocolError
from ateam.protocol import messages
from ateam.protocol.arrays import ArrayInfo, Manifest, array_bytes, array_info
from ateam.protocol.codec import VERSION, VersionError
from ateam.protocol.jobs import Brief, Job, Result

ROWS = np.arange(6, dtype=np.int32).reshape(1, 6)
SWAPS = np.array([[1, 2]], np.int32)
MANIFEST = Manifest(Brief(6, 9, 1, 1, 1), {"a": True, "b": 0.5}, {"x": array_info(ROWS)})
REQUESTS = [
    messages.Hello("slot", "tabu", "host", 12, "killed"),
    messages.Pull(Result(0, 0, 2, ROWS, np.array([5]), SWAPS, 3)),
    messages.Pull(None),
    messages.GetContext(0, 0),
    messages.GetChunk("0" * 64, 0),
    messages.GetLog(0),
    messages.GetStatus(),
    messages.Leave("left", "text"),
]
REPLIES = [
    Job(0, 1, 2, "tabu", 2**62, 5, ROWS, SWAPS),
    messages.Offer(MANIFEST, []),
    messages.Chunk(b"ab"),
]
ODDITIES = [None, True, -1, 0, 2**31, 2**64 - 1, -(2**63), 0.5, float("nan"), "", "x" * 300, b"x"]
ODDITIES += [[], [[]], [2**30, 2**30], [0, 2**31 - 1], {}, {"a": []}, msgpack.ExtType(1, b"")]


def framed(header, bulk=b""):
    packed = msgpack.packb(header)
    return len(packed).to_bytes(4, "little") + packed + bulk


def damaged(data, draw):
    """Either bytes are changed at random, or one value of a well-formed header is."""
    if draw.random() < 0.4:
        place = draw.randrange(len(data))
        return data[:place] + draw.randbytes(draw.randrange(3)) + data[place + draw.randrange(3) :]
    end = 4 + int.from_bytes(data[:4], "little")
    node = header = msgpack.unpackb(data[4:end])
    place = 3 if draw.random() < 0.9 else draw.randrange(3)
    while isinstance(node[place], list | dict) and node[place] and draw.random() < 0.9:
        node = node[place]
        place = draw.choice(list(node) if isinstance(node, dict) else range(len(node)))
    node[place] = copy.deepcopy(draw.choice(ODDITIES))
    return framed(header, data[end:])


@pytest.mark.parametrize(
    ("codec", "messages"), [(messages.REQUESTS, REQUESTS), (messages.REPLIES, REPLIES)]
)
def test_messages_survive_the_wire_and_damaged_ones_raise_only_protocol_errors(codec, messages):
    for message in messages:
        assert repr(codec.decode(codec.encode(message, 7))) == repr((message, 7))
    draw, refused = random.Random(0), 0
    for _ in range(20_000):
        try:
            codec.decode(damaged(codec.encode(draw.choice(messages)), draw))
        except ProtocolError:
            refused += 1
    assert 10_000 < refused < 20_000


def test_the_desk_outlives_any_damaged_request():
    rig, draw = rig_after_job_zero(width=2), random.Random(1)
    for _ in range(10_000):
        rig.join(b"peer")
        rig.dispatcher.receive(
            b"peer", damaged(messages.REQUESTS.encode(draw.choice(REQUESTS)), draw), 0
        )
        rig.replies.clear()
    rig.dispatcher.obey(None, 0)
    assert any(entry["event"] == "dropped" for entry in rig.log)
    assert rig.epochs.outcome(rig.dispatcher.memory, 0).stopped


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (framed([VERSION, 1, "Pull", [[[]] * 100_000]]), "too large"),
        (b"\x88\x13\0\0" + b"\x91" * 5000, "not msgpack"),
        (framed([VERSION, 1, "Goodbye", []]), "unknown"),
        (framed([VERSION, 1, "Pull", [[0, 0, 0, [2**30, 2**30], [1], [0, 2], 0]]]), "shorter"),
        (framed([VERSION, 1, "GetStatus", []], b"more"), "longer"),
    ],
    ids=range(5),
)
def test_a_refusal_names_its_cause(data, cause):
    with pytest.raises(ProtocolError, match=cause):
        messages.REQUESTS.decode(data)


def test_another_version_is_known_whatever_follows_it():
    with pytest.raises(VersionError, match=r"ateam 9\.9"):
        messages.REQUESTS.decode(framed(["9.9", {"new": "layout"}]))


@pytest.mark.parametrize(
    "array",
    [
        np.arange(6.0).reshape(2, 3),
        np.asfortranarray(np.arange(6.0).reshape(2, 3)),
        np.arange(24, dtype=np.int32).reshape(4, 6).T[::2],
        np.array([True, False]),
        np.empty((0, 3), np.float32),
    ],
)
def test_an_array_keeps_its_values_type_and_layout(array):
    copied = array_info(array).view(bytearray(array_bytes(array)))
    np.testing.assert_array_equal(copied, array, strict=True)
    assert np.isfortran(copied) == np.isfortran(array)


@pytest.mark.parametrize(
    "fields", [("../x", "<f8", [1]), ("0" * 64, "|O", [1]), ("0" * 64, "<f8", [-1, -1])]
)
def test_a_manifest_cannot_name_a_path_an_object_or_a_negative_size(fields):
    with pytest.raises(ProtocolError):
        ArrayInfo(*fields, False)
