"""Adding splits to a draft, one after another, each against what is still wrong."""

import numpy as np

from ateam.compiled.lanes import LANES
from ateam.dataset import Flags, Floats, Ints, Records
from ateam.sampling import draw_by_priority
from ateam.stack.fitting.constraints import vote_signs
from ateam.stack.fitting.draft import SPLIT, VOTE, Draft, joined
from ateam.stack.fitting.measuring import outputs_of
from ateam.stack.fitting.nodes import (
    OUTPUTS,
    Paths,
    Residuals,
    Sample,
    draw_sample,
    find_reach,
    take_in_votes,
)
from ateam.stack.fitting.offers import Offers
from ateam.stack.fitting.splitting import (
    CUTS,
)
from ateam.stack.fitting.task import Task

_SAMPLE = 4096  # rows that judge one split
_PROTOTYPE_BLOCKS = 24
_DAMPING = 0.6  # of a new split's votes
_WEAKEST_VOTE = 0.15  # as a share of the gain of the split's best output
_NEW_TREES = 0.25  # the share of new branches that start at node 0
_BRANCH_NUMBERS = 20  # of the room, for each split that one branch may have


class Grower:
    """Grows one draft. `blocks` are those that judge the splits."""

    def __init__(self, draft: Draft, task: Task, blocks: Ints, rng: np.random.Generator) -> None:
        self._task, self._rng, self._votes = task, rng, [draft.votes]
        first_terms = np.append(0, np.cumsum(draft.term_counts())).astype(np.int32)
        self._paths = Paths(task.rows.cells, task.inputs, draft.terms, first_terms, draft.splits)
        self._signs, self._depths = list(vote_signs(draft, task)), draft.depths().tolist()
        self._rows, stakes = _residuals(draft, task, blocks)
        prototypes = rng.permutation(task.prototypes)[:_PROTOTYPE_BLOCKS]
        self._prototypes, _ = _residuals(draft, task, prototypes)
        children = np.bincount(draft.splits["parent"], minlength=draft.n_nodes)
        self._odds = np.sqrt(stakes) / (1 + children) * self._open(slice(None))
        self._sample, self._chosen = Sample.sized(_SAMPLE), Sample.sized(CUTS)
        regularisation = task.regularisation * len(blocks) / len(task.fitted) + 1e-3
        self.offers = Offers(draft, task, regularisation, _SAMPLE, rng)

    def grow(self, room: float, greedy: bool) -> Draft:
        """Add branches worth about `room`, at random nodes: the best splits, or random ones."""
        rng, number = self._rng, self._task.prices.number
        tries = room / number / 2
        while room > 0 and tries > 0:
            start = draw_by_priority(self._odds[1:], int(rng.random() > _NEW_TREES), rng)
            leaves, promise = (start + 1).tolist() or [0], [1.0]
            for _ in range(1 + int(rng.random() * rng.random() * room / number / _BRANCH_NUMBERS)):
                if room <= 0 or not any(promise):
                    break
                place = int(np.argmax(promise * rng.random(len(promise))))
                price, gain = self._split(leaves[place], greedy)
                room, tries, promise[place] = room - price, tries - 1, 0
                if price:
                    leaves += [len(self._odds) - 2, len(self._odds) - 1]
                    promise += list(np.sqrt(gain) * self._odds[-2:])
        empty = Draft(self._paths.terms[:0], self._paths.splits, self._votes[0][:0])
        return empty.adding(self._paths.terms, joined(*self._votes))

    def _open(self, nodes: slice) -> Flags:
        """Whether each of some nodes may get a split."""
        shallow = np.array(self._depths[nodes]) < self._task.deepest
        return shallow & np.any(self._signs[nodes], axis=1)

    def _split(self, node: int, greedy: bool) -> tuple[int, float]:
        """Add one split under a node. Returns its price and gain, which are 0 if none was found."""
        rng, paths, prices = self._rng, self._paths, self._task.prices
        energies = np.zeros(self._rows.gradients.shape[1])
        find_reach(paths, node, self._rows, energies)
        find_reach(paths, node, self._prototypes, energies[:0])
        outputs = draw_by_priority(energies, OUTPUTS, rng)
        if not len(outputs):
            return 0, 0
        count, stake = draw_sample(self._rows, outputs, rng.random(), self._sample)
        chosen, _ = draw_sample(self._prototypes, outputs, rng.random(), self._chosen)
        if not chosen:  # None reaches the node, so any may propose a cut.
            self._prototypes.reach[:] = 1
            chosen, _ = draw_sample(self._prototypes, outputs, rng.random(), self._chosen)
        if count < 2 or not chosen:
            return 0, 0
        sample = Sample(self._sample.rows[:count], self._sample.derivatives[:count])
        offer = self.offers.best(sample, self._chosen.rows[:chosen], greedy)
        if offer is None:
            return 0, 0
        strong = np.flatnonzero(offer.gains > _WEAKEST_VOTE * offer.gains.max())
        birth = origin = rng.integers(2**31)
        if (feature := offer.feature) >= 0:
            origin = paths.splits["origin"][np.argmax(paths.splits["feature"] == feature)]
        else:
            feature = offer.terms["feature"] = len(paths.first_terms) - 1
            terms = joined(paths.terms, offer.terms)
            first_terms = np.append(paths.first_terms, np.int32(len(terms)))
            paths = paths._replace(terms=terms, first_terms=first_terms)
        split = node, feature, offer.threshold, offer.slope, offer.prototype, birth, origin
        self._paths = paths._replace(splits=joined(paths.splits, np.array([split], SPLIT)))
        self._add_votes(node, offer.terms, outputs[strong], _DAMPING * offer.votes.take(strong, 1))
        self._depths += [self._depths[node] + 1] * 2
        stakes = stake / 2 * np.array([1 - offer.share, offer.share]).clip(0)
        self._odds[node] /= 2
        self._odds = np.append(self._odds, np.sqrt(stakes) * self._open(slice(-2, None)))
        return offer.price + prices.vote * len(strong), float(offer.gains.sum())

    def _add_votes(self, node: int, terms: Records, outputs: Ints, values: Floats) -> None:
        """Give the newest split's children those of the votes (2, outputs) that are allowed."""
        signs = np.array([self._signs[node]] * 2)
        if self._task.inputs["direction"][terms["input"]].any():
            signs &= np.eye(2, dtype=np.bool_)
        if not signs.all():
            values = values * np.where(values < 0, signs[:, :1], signs[:, 1:])
        self._signs += list(signs)
        take_in_votes(self._paths, len(self._paths.splits) - 1, self._rows, outputs, values)
        votes = np.empty((2, len(outputs)), VOTE)
        votes["node"] = 2 * len(self._paths.splits) + np.array([[-1], [0]])
        votes["output"], votes["value"] = outputs, values
        self._votes.append(votes.ravel())


def _residuals(draft: Draft, task: Task, blocks: Ints) -> tuple[Residuals, Floats]:
    found, room = outputs_of(draft, task, blocks), np.empty((2, len(blocks), LANES), np.float32)
    return Residuals(blocks, found.gradients, found.hessians, *room), found.stakes
