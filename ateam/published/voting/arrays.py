"""An ensemble as flat arrays of bytes, and back.

Reading checks every index, since compiled code checks no bounds.
"""

from collections.abc import Mapping

import numpy as np

from ateam.dataset import Floats, Ints, Records
from ateam.ensembles.reading import read_array, require
from ateam.published.spaces.space import Space, join_spaces
from ateam.published.trees.arrays import LEAF, NODE, Tree
from ateam.published.voting.ensemble import Ensemble, Member

# The types are spelled out here, so that a change to NODE or Space cannot change what a file means.
_NODE_FIELDS = {
    "column": "<i4",
    "first": "<i4",
    "children": "<i4",
    "code": "<i4",
    "threshold": "<f8",
    "weight": "<f8",
}
_SPACE_FIELDS = {
    "starts": "<i4",
    "columns": "<i4",
    "categories": "<i4",
    "centres": "<f8",
    "coefficients": "<f8",
}
ARRAYS = {
    "tree_nodes": "<i4",
    "tree_features": "<i4",
    "counts": "<f8",
    "votes": "<f8",
    **_NODE_FIELDS,
    **_SPACE_FIELDS,
}
_LARGEST = 1e100  # Sums of weights or votes below this cannot overflow.


def pack_ensemble(ensemble: Ensemble) -> dict[str, bytes]:
    """The bytes of each of ARRAYS. The trees stand end to end, each with its own numbering."""
    spaces, trees, votes = zip(*ensemble.members, strict=True)
    nodes, space = np.concatenate([tree.nodes for tree in trees]), join_spaces(*spaces)
    arrays = {
        "tree_nodes": [len(tree.nodes) for tree in trees],
        "tree_features": [space.size for space in spaces],
        "counts": np.concatenate([tree.counts for tree in trees]),
        "votes": np.concatenate(votes),
        **{name: nodes[name] for name in _NODE_FIELDS},
        **space._asdict(),
    }
    return {name: np.asarray(arrays[name], kind).tobytes() for name, kind in ARRAYS.items()}


def unpack_ensemble(
    packed: Mapping[str, bytes], arity: Ints, n_classes: int, logits: bool
) -> Ensemble:
    """The inverse of `pack_ensemble`, for bytes that may be damaged."""
    arrays = {name: read_array(packed[name], np.dtype(kind)) for name, kind in ARRAYS.items()}
    space = Space(**{name: arrays[name] for name in _SPACE_FIELDS})
    space.check(len(arity))
    require((space.categories < arity[space.columns]).all(), "a feature names no known category")
    sizes, widths = arrays["tree_nodes"].astype(np.int64), arrays["tree_features"].astype(np.int64)
    n_nodes = sizes.sum()
    require(
        len(sizes) == len(widths) > 0
        and n_classes > 0
        and (sizes > 0).all()
        and (widths >= 0).all()
        and widths.sum() == space.size
        and all(len(arrays[name]) == n_nodes for name in _NODE_FIELDS)
        and len(arrays["counts"]) == len(arrays["votes"]) == n_nodes * n_classes,
        "the sizes of its arrays disagree",
    )
    nodes = np.zeros(n_nodes, NODE)
    for name in _NODE_FIELDS:
        nodes[name] = arrays[name]
    counts, votes = (arrays[name].reshape(n_nodes, n_classes) for name in ("counts", "votes"))
    require(
        _within(counts, 0) and _within(nodes["weight"], 0) and _within(votes, -_LARGEST * logits),
        "a weight or vote is out of range",
    )
    members, arities = [], space.arity(arity)
    for end, size, last, width in zip(sizes.cumsum(), sizes, widths.cumsum(), widths, strict=True):
        own, features = slice(end - size, end), np.arange(last - width, last)
        _check_tree(nodes[own], arities[features])
        members.append(Member(space.pick(features), Tree(nodes[own], counts[own]), votes[own]))
    return Ensemble(members, logits)


def _check_tree(nodes: Records, arity: Ints) -> None:
    """Every node but the root has one parent, which comes before it and tests a real feature."""
    at = np.flatnonzero(nodes["column"] != LEAF)
    splits = nodes[at]
    first, children = splits["first"].astype(np.int64), splits["children"].astype(np.int64)
    order = np.argsort(first)
    ends = np.cumsum([1, *children[order]])
    require(
        ((splits["column"] >= 0) & (splits["column"] < len(arity))).all()
        and ((first > at) & (children > 0)).all()
        and np.array_equal(ends, [*first[order], len(nodes)]),
        "the nodes of a tree do not form one",
    )
    parents, rest = np.repeat(splits[order], children[order]), nodes[1:]
    branches = arity[parents["column"]]
    numeric, eldest = branches == 0, parents["first"] == np.arange(1, len(nodes))
    require(
        (np.isnan(parents["threshold"]) != numeric).all()
        and (parents["children"][numeric] == 2).all()
        and ((rest["code"] >= 0) & (rest["code"] < np.where(numeric, 2, branches))).all()
        and (eldest | (rest["code"] > nodes["code"][:-1])).all()
        and (parents["weight"] > 1e-300).all()
        and (rest["weight"] <= parents["weight"] * (1 + 1e-6)).all(),
        "a split does not fit its branches",
    )


def _within(values: Floats, least: float) -> bool:
    return bool(((values >= least) & (values <= _LARGEST)).all())
