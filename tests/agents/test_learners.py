"""Whatever the searches do, a fitness is that of a model fitted from scratch."""

import json
from dataclasses import astuple, replace

import numpy as np
import pytest

from ateam.dataset import Dataset
from ateam.errors import ProtocolError
from ateam.neighbours.hvdm import fit_hvdm
from ateam.neighbours.voting import knn_predict
from ateam.protocol.jobs import KINDS, RESCORE, Job
from ateam.published.spaces.space import plain_space
from ateam.published.trees.arrays import FULL_GROWN, TreeOptions
from ateam.published.trees.growing import grow_tree
from ateam.published.voting.ensemble import Ensemble, Member
from ateam.sampling import class_quotas, spread_rows
from ateam_agents.learners import make_evaluator
from ateam_agents.search.moves import Moves
from ateam_agents.search.problem import Problem
from ateam_agents.search.searches import SEARCHES
from ateam_agents.worker import Worker
from made_up import awkward

LEARNERS = {"c45": TreeOptions(), "full-grown": FULL_GROWN, "knn": None}
NO_SWAPS = np.empty((0, 2), np.int32)


def random_clusters(labels, count, rng):
    """Each row's part in a random division of the classes, each of which gets at least one."""
    sizes = np.bincount(labels)
    counts = class_quotas(sizes, count, even=False)
    ranks = np.floor(spread_rows(labels, rng) * sizes[labels]).astype(np.int32)
    return ((np.cumsum(counts) - counts)[labels] + ranks % counts[labels]).astype(np.int32)


def make_problem(seed, learner):
    rng, data = np.random.default_rng(seed), awkward(seed, 260)
    rows, options = np.arange(120, dtype=np.int32), LEARNERS[learner]
    return Problem(
        rows=rows,
        candidates=data.take(rows),
        clusters=random_clusters(data.labels[rows], int(rng.integers(5, 60)), rng),
        strict=seed % 4 == 0,
        scoring=data,
        weights=rng.integers(1, 4, 260).astype(np.int32),
        hvdm=fit_hvdm(data),
        learner="c45" if options else "knn",
        details=json.dumps(options._asdict() if options else {}),
    )


def from_scratch(problem, learner, individual):
    """Whether the learner gets each scoring row right."""
    train, scoring = problem.candidates.take(np.sort(individual)), problem.scoring
    if learner == "knn":
        return knn_predict(train, scoring.values, 1, problem.hvdm) == scoring.labels
    tree = grow_tree(train, LEARNERS[learner])
    model = Ensemble([Member(plain_space(np.arange(len(train.arity))), tree, tree.probabilities)])
    return model.predict(scoring.values) == scoring.labels


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("seed", range(16))
def test_every_accepted_individual_has_its_true_fitness(seed, learner):
    problem, rng = make_problem(seed, learner), np.random.default_rng(seed)
    evaluator = make_evaluator(problem)
    moves = Moves(evaluator)
    evaluator.load(moves.first_individual(rng))
    first, seen = evaluator.fitness, set()
    for turn in range(160):
        before = evaluator.fitness
        SEARCHES[KINDS[turn % 4]](evaluator, moves, rng, 6 if turn % 4 == 3 else 1)
        individual = evaluator.individual
        right = from_scratch(problem, learner, individual)
        assert before <= evaluator.fitness == problem.weights[right].sum()
        assert set(evaluator.misses()) == set(np.flatnonzero(~right))
        assert len(set(individual)) == problem.size
        assert set(problem.candidates.labels[individual]) == set(problem.candidates.labels)
        if problem.strict:
            assert problem.clusters[individual].tolist() == list(range(problem.size))
        seen.add(individual.tobytes())
    assert len(seen) > 1 and evaluator.fitness >= first


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_leap_to_another_large_individual_has_its_true_fitness(learner):
    problem, rng = make_problem(1, learner), np.random.default_rng(0)
    rows = np.arange(260, dtype=np.int32)
    clusters = random_clusters(problem.scoring.labels, 150, rng)
    problem = replace(problem, rows=rows, candidates=problem.scoring, clusters=clusters)
    evaluator = make_evaluator(problem)
    moves = Moves(evaluator)
    for swaps in 0, 40, 0, 40:
        evaluator.load(moves.first_individual(rng))
        evaluator.climb(moves.anywhere(rng, swaps))
        right = from_scratch(problem, learner, evaluator.individual)
        assert evaluator.fitness == problem.weights[right].sum()


@pytest.mark.parametrize("power", [1, 7])
def test_the_nearest_rule_is_exact_where_sketches_spare_it_distances(power):
    rng = np.random.default_rng(power)
    values = (rng.normal(size=(1500, 6)) ** power).round(1)  # with no gaps, but ties and outliers
    labels = ((values[:, 0] > 0) ^ (rng.random(1500) < 0.2)).astype(np.int32)
    data, rows = Dataset(values, labels, np.zeros(6, np.int32), 2), np.arange(1500, dtype=np.int32)
    clusters = random_clusters(labels, 70, rng)
    problem = Problem(rows, data, clusters, False, data, rows % 3, fit_hvdm(data), "knn")
    evaluator = make_evaluator(problem)
    moves = Moves(evaluator)
    evaluator.load(moves.first_individual(rng))
    for kind in KINDS * 3:
        SEARCHES[kind](evaluator, moves, rng, 60)
        right = from_scratch(problem, "knn", evaluator.individual)
        assert evaluator.fitness == problem.weights[right].sum()


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_job_gives_the_same_result_whatever_its_worker_did_before(learner):
    context, used = make_problem(1, learner).to_context(1, 1, 1), Worker()
    parents = used.run(
        Job(0, 0, 0, RESCORE, 0, 1, NO_SWAPS[:0], NO_SWAPS), lambda: context
    ).individuals
    for number, kind in enumerate(KINDS * 3):
        job = Job(0, 0, number, kind, number, 80, parents, NO_SWAPS)
        one, other = used.run(job, lambda: context), Worker().run(job, lambda: context)
        assert [np.asarray(value).tolist() for value in astuple(one)] == [
            np.asarray(value).tolist() for value in astuple(other)
        ]


@pytest.mark.parametrize("name", ["labels", "clusters", "arity", "weights", "scoring_labels"])
def test_a_context_with_an_index_out_of_range_is_refused(name):
    context = make_problem(1, "c45").to_context(1, 1, 1)
    damaged = context.arrays[name].copy()
    damaged[0] = -5
    with pytest.raises(ProtocolError):
        Problem.from_context(replace(context, arrays={**context.arrays, name: damaged}))


def test_the_nearest_neighbour_rule_refuses_a_context_with_one_slot():
    problem = make_problem(1, "knn")
    context = replace(problem, clusters=np.zeros_like(problem.clusters)).to_context(1, 1, 1)
    with pytest.raises(ProtocolError, match="two slots"):
        Worker().run(Job(0, 0, 0, RESCORE, 0, 1, NO_SWAPS[:0], NO_SWAPS), lambda: context)
