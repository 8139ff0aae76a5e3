"""The models that teach the default ensemble."""

import numpy as np
from ateam.stack.fitting.smoother import smoothed
from ateam.stack.fitting.teacher import denoised
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.datasets import make_moons
from sklearn.svm import SVC

from ateam.dataset import Dataset

HELD = np.arange(0, 30_000, 7, dtype=np.int32)


def table(values, labels):
    return Dataset(values, labels.astype(np.int32), np.zeros(values.shape[1], np.int32), 2)


def test_softened_labels_are_near_the_true_chances():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(30_000, 3))
    chances = expit(2 * values[:, 0])
    shares = denoised(table(values, rng.random(30_000) < chances), np.ones(30_000), HELD, rng)
    assert_allclose(shares.sum(axis=1), 1, atol=1e-4)
    assert np.abs(shares[:, 1] - chances).mean() < 0.05


def test_labels_are_not_softened_while_the_teacher_is_still_learning():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(30_000, 8))
    assert denoised(table(values, values.sum(axis=1) > 0), np.ones(30_000), HELD, rng) is None


def test_the_smoother_is_as_good_as_an_svm_and_heeds_weights():
    values, labels = make_moons(2200, noise=0.3, random_state=0)
    data, rng = table(values[:200], labels[:200]), np.random.default_rng(0)
    plain = smoothed(data, np.ones(200), values[200:], rng).argmax(axis=1)
    svm = SVC().fit(data.values, data.labels).score(values[200:], labels[200:])
    assert np.mean(plain == labels[200:]) > svm - 0.02
    weighted = smoothed(data, 1.0 + 9 * data.labels, values[200:], rng).argmax(axis=1)
    assert weighted.mean() > plain.mean() + 0.05
