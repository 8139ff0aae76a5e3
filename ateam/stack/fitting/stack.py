"""The stacked vote while it is being fitted: its trees, and every row's probabilities."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ateam.compiled.bits import signed, unsigned
from ateam.compiled.jit import kernel, step
from ateam.compiled.pinning import pinned_kernel
from ateam.compiled.vectors import Vector, load, spread, store, total, where
from ateam.dataset import Flags, Floats, Ints, Records, Singles
from ateam.stack.fitting.axes import Cells
from ateam.stack.fitting.errors import BAND, LANES, steepness
from ateam.stack.fitting.tree import MOST_TERMS, NODE, Tree, route
from ateam.stack.fitting.votes import settle_votes

_LEAST_SHARE = 1e-20  # A smaller one could underflow, and then never rise again.


@dataclass(eq=False)
class Member:
    """A tree with its votes, for the classes of some neighbouring bands."""

    tree: Tree
    bands: range
    leaves: Ints  # (rows,)
    odds: Singles
    cast: Flags  # as in `Votes`
    source: Any = None  # the caller's note of where the tree came from

    @property
    def size(self) -> int:
        return int(self.cast.sum() + self.tree.nodes["cost"][self.tree.splits].sum())


class _Rows(NamedTuple):
    targets: Singles  # (bands, rows, LANES)
    weights: Singles  # (rows,)
    powers: Singles  # (bands, rows, LANES): the probabilities, times `totals`
    totals: Floats  # (rows,)

    def mean_loss(self) -> float:
        """The log loss, by the rows' weights."""
        shares = self.powers / self.totals[:, None].astype(np.float32)
        losses = np.einsum("brl,brl->r", self.targets, -np.log(shares + np.float32(_LEAST_SHARE)))
        return float(np.average(losses, weights=self.weights))


class _Without(NamedTuple):
    """A member whose votes are to be left out."""

    first: int  # of its bands
    leaves: Ints
    odds: Singles


class Stack:
    """Votes are fitted one tree at a time, each against all the others.

    Classes are numbered by their lanes here. Of two classes, only the second gets votes.
    """

    def __init__(
        self, cells: Cells, targets: Singles, weights: Singles, n_classes: int, firmness: float
    ) -> None:
        """`firmness` multiplies the errors, so that the prior holds the votes back less."""
        self.firmness = firmness
        self.cells, self.n_classes, self.members = cells, n_classes, list[Member]()
        self.steepness, lanes = steepness(n_classes), np.arange(len(targets) * LANES)
        self._real = (lanes < n_classes).reshape(-1, 1, LANES)
        self._voting = self._real & (lanes >= (n_classes == 2)).reshape(self._real.shape)
        sizes = (targets * weights[:, None]).sum(axis=1, dtype=np.float64) + 1e-3
        self.base = np.log(sizes / sizes.sum())  # (bands, LANES): the votes of node 0
        powers = np.repeat(np.exp(self.base).astype(np.float32)[:, None], len(weights), axis=1)
        self.rows = _Rows(targets, weights, powers * self._real, np.ones(len(weights)))
        self._everyone = np.arange(len(weights), dtype=np.int32)
        self.normalise()

    def new_member(self, bands: range, n_categories: int) -> Member:
        """A tree of one leaf, which changes nothing."""
        leaves, odds = np.zeros_like(self._everyone), np.ones((1, len(bands), 2, LANES), np.float32)
        return Member(Tree.blank(1, n_categories), bands, leaves, odds, odds[:, :, 0] > 1)

    def stakes(self, member: Member) -> Singles:
        """The sum of each row's errors in the member's bands, as they would be without it."""
        stakes = np.zeros(len(self._everyone), np.float32)
        _sum_stakes(self.rows, _Without(member.bands.start, member.leaves, member.odds), stakes)
        return stakes

    def row_errors(self, member: Member, rows: Ints) -> Singles:
        """Some rows' errors, likewise."""
        return self._errors(member, np.arange(len(rows), dtype=np.int32), len(rows), rows)

    def refit(self, member: Member, price: float, rate: float, rival: Tree | None = None) -> bool:
        """Fit a member's votes again, at `rate` of their best values, and drop what does not pay.

        A rival tree takes the place of the member's own if it gains more. Returns whether it did.
        """
        tree, leaves = member.tree, member.leaves
        votes = settle_votes(tree.nodes, self._errors(member, leaves, len(tree.nodes)), price)
        if rival is not None:
            others = route(rival, self.cells, self._everyone)
            found = settle_votes(rival.nodes, self._errors(member, others, len(rival.nodes)), price)
            if found.gains[0] > votes.gains[0]:
                tree, leaves, votes = rival, others, found
        odds, cast, replaced = votes.odds ** np.float32(rate), votes.cast, tree is rival
        undone, done = (
            o[:, :, side] ** (1 / self.steepness) for o, side in ((member.odds, 1), (odds, 0))
        )
        _change_votes(self.rows, member.bands.start, member.leaves, undone, leaves, done)
        if not votes.gains[tree.splits].all():
            tree, homes = tree.pruned(votes.gains > 0)
            kept = np.unique(homes, return_index=True)[1]
            leaves, odds, cast = homes[leaves], odds[kept], cast[kept]
        member.tree, member.leaves, member.odds, member.cast = tree, leaves, odds, cast
        return replaced

    def refit_warily(
        self, member: Member, price: float, rate: float, rival: Tree | None = None
    ) -> bool:
        """Like `refit`, but it takes back a loss of splits or votes that the true loss refutes."""
        old, rows = replace(member), self.rows
        before = rows._replace(powers=rows.powers.copy(), totals=rows.totals.copy())
        number = 2 * price / (self.firmness * self.steepness * rows.weights.sum())  # in mean loss
        tries = [(rival, price)] * (rival is not None) + [(None, price), (None, price / 4)]
        for offered, asked in tries:
            replaced = self.refit(member, asked, rate, offered)
            if old.size <= member.size and not replaced:
                return False
            if rows.mean_loss() - before.mean_loss() < number * (old.size + 1 - member.size):
                return replaced
            vars(member).update(vars(old))
            rows.powers[:], rows.totals[:] = before.powers, before.totals
        return False

    def dissolve(self, member: Member) -> None:
        """Move the votes of a tree of one leaf to node 0."""
        self.base[member.bands] += self.scores_of(member)[0]
        if member in self.members:
            self.members.remove(member)

    def scores_of(self, member: Member) -> Floats:
        """A member's votes, summed down to each node: (nodes, bands, LANES)."""
        return np.log(member.odds[:, :, 0].astype(np.float64)) / self.steepness

    def normalise(self) -> None:
        """Make `powers` the probabilities. Call it now and then, or they could overflow."""
        _normalise(self.rows, (_LEAST_SHARE * self._real).astype(np.float32))

    def shares(self, rows: Ints) -> Singles:
        """The probabilities (rows, classes) of some rows, as of the last `normalise`."""
        return np.hstack(self.rows.powers[:, rows])[:, : self.n_classes]  # type: ignore[call-overload]

    def count_numbers(self) -> tuple[int, Records]:
        """The model's size, and one split for each sum of several terms.

        A sum is paid for once. So this also sets the cost of each split to what dropping it saves.
        """
        places = [(member.tree.nodes, member.tree.splits) for member in self.members]
        splits = self._splits()
        summing = np.flatnonzero(splits["terms"] > 1)
        _, firsts, sums, users = np.unique(
            features_of(splits[summing]), return_index=True, return_inverse=True, return_counts=True
        )
        costs, further = splits["cost"], 2 * (splits["terms"][summing[firsts]] - 1)
        costs[summing] = 2 + (further * (users == 1))[sums]
        ends = np.cumsum([len(at) for _, at in places], dtype=np.intp)
        for (nodes, at), own in zip(places, np.split(costs, ends), strict=False):
            nodes["cost"][at] = own
        votes = self.n_classes - 1 + sum(np.count_nonzero(member.cast) for member in self.members)
        return int(votes + costs.sum() + further[users > 1].sum()), splits[summing[np.sort(firsts)]]

    def used_axes(self) -> Ints:
        """Those that some split tests."""
        splits = self._splits()
        return np.unique(splits["axes"][np.arange(MOST_TERMS) < splits["terms"][:, None]])

    def _splits(self) -> Records:
        """A copy of those of all members."""
        own = (member.tree.nodes.take(member.tree.splits) for member in self.members)
        return np.concatenate([np.empty(0, NODE), *own])

    def _errors(
        self, member: Member, groups: Ints, n_groups: int, rows: Ints | None = None
    ) -> Singles:
        sums, bands = np.zeros((n_groups, len(member.bands), 2, LANES), np.float32), member.bands
        without = _Without(bands.start, member.leaves, member.odds)
        _sum_errors(self.rows, without, self._everyone if rows is None else rows, groups, sums)
        sums *= np.repeat(self._voting[bands] * np.float32(self.firmness), 2, axis=1)
        return sums


def features_of(nodes: Records) -> np.ndarray:
    """A key for each node, which is equal for splits that test the same sum."""
    used = np.tile(np.arange(MOST_TERMS) < nodes["terms"][:, None], 2)
    words = np.hstack([nodes["axes"], nodes["weights"].view(np.int32)]) * used
    return words.view(f"V{words.itemsize * 2 * MOST_TERMS}").ravel()


def in_bands(shares: np.ndarray) -> Singles:
    """Shares (rows, classes) as (bands, rows, LANES)."""
    padded = np.pad(shares.astype(np.float32), [(0, 0), (0, -shares.shape[1] % LANES)])
    return np.ascontiguousarray(padded.reshape(len(shares), -1, LANES).transpose(1, 0, 2))


@step
def _errors_of(rows: _Rows, without: _Without, band: int, row: int) -> tuple[Vector, Vector]:
    """A row's excess and lack, in one of a member's bands."""
    at = ((without.first + band) * len(rows.weights) + row) * LANES
    one = spread(np.float32(1), LANES)
    shares = load(rows.powers, at, LANES) * (1 / np.float32(rows.totals[unsigned(row)]))
    targets, weight = load(rows.targets, at, LANES), rows.weights[unsigned(row)]
    own = (without.leaves[unsigned(row)] * without.odds.shape[1] + band) * BAND
    excess = (one - targets) * shares * load(without.odds, own + LANES, LANES)
    lack = targets * (one - where(shares < one, shares, one)) * load(without.odds, own, LANES)
    return excess * weight, lack * weight


@pinned_kernel
def _sum_errors(rows: _Rows, without: _Without, some: Ints, groups: Ints, sums: Singles) -> None:
    """`groups` stands beside `some`."""
    for band in range(sums.shape[1]):
        for place in range(len(some)):
            excess, lack = _errors_of(rows, without, band, signed(some[place]))
            at = (groups[place] * sums.shape[1] + band) * BAND
            store(sums, at, load(sums, at, LANES) + excess)
            store(sums, at + LANES, load(sums, at + LANES, LANES) + lack)


@pinned_kernel
def _sum_stakes(rows: _Rows, without: _Without, stakes: Singles) -> None:
    for band in range(without.odds.shape[1]):
        for row in range(len(stakes)):
            excess, lack = _errors_of(rows, without, band, row)
            stakes[row] += total(excess + lack)


@kernel
def _change_votes(
    rows: _Rows, first: int, old: Ints, undone: Singles, new: Ints, done: Singles
) -> None:
    """Multiply each row's powers by the factors of its old leaf and of its new one."""
    n_rows, width = len(old), done.shape[1] * LANES
    for band in range(done.shape[1]):
        for row in range(n_rows):
            at = ((first + band) * n_rows + row) * LANES
            before = load(rows.powers, at, LANES)
            after = before * load(undone, old[row] * width + band * LANES, LANES)
            after = after * load(done, new[row] * width + band * LANES, LANES)
            store(rows.powers, at, after)
            changed = rows.totals[row] - np.float64(total(before)) + np.float64(total(after))
            rows.totals[row] = max(changed, np.float64(total(after)), _LEAST_SHARE)


@kernel
def _normalise(rows: _Rows, floors: Singles) -> None:
    n_rows = len(rows.totals)
    for band in range(len(floors)):
        floor = load(floors, band * LANES, LANES)
        for row in range(n_rows):
            at = (band * n_rows + row) * LANES
            shares = load(rows.powers, at, LANES) * (1 / rows.totals[row])
            store(rows.powers, at, where(shares > floor, shares, floor))
    for row in range(n_rows):
        rows.totals[row] = 0
    for band in range(len(floors)):
        for row in range(n_rows):
            rows.totals[row] += total(load(rows.powers, (band * n_rows + row) * LANES, LANES))
