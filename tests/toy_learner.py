"""A whole learner in one file: each row takes the class of the nearest class mean."""

import numpy as np

from ateam_agents.learners.base import Budget, Learner
from ateam_agents.search.evaluator import Evaluator
from ateam_agents.search.selection import admits, swap


def nearest_mean(train, values):
    numeric, classes = train.arity == 0, np.unique(train.labels)
    known, new = np.nan_to_num(train.values[:, numeric]), np.nan_to_num(values[:, numeric])
    means = np.array([known[train.labels == label].mean(axis=0) for label in classes])
    return classes[((new[:, None] - means) ** 2).sum(axis=2).argmin(axis=1)]


class MeanEvaluator(Evaluator):
    def _right(self, individual):
        train, scoring = self.problem.candidates.take(np.sort(individual)), self.problem.scoring
        return nearest_mean(train, scoring.values) == scoring.labels

    def misses(self):
        return np.flatnonzero(~self._right(self.individual))

    def _refit(self, changed):
        return int(self.problem.weights @ self._right(self.individual))

    def _attempt(self, swaps, margin, any_slot, scores):
        for turn, (slot, candidate) in enumerate(swaps):
            if admits(self.selection, int(slot), candidate):
                trial = self.individual.copy()
                trial[slot] = candidate
                scores[turn] = self.problem.weights @ self._right(trial)
                if scores[turn] >= self.fitness + margin:
                    swap(self.selection, int(slot), candidate, scores[turn])


class MeanLearner(Learner):
    title, evaluator = "Nearest mean", MeanEvaluator
    budget = Budget(4, 10, 200, 1e-4, 0, 0)

    def predict(self, train, values):
        return nearest_mean(train, values)
