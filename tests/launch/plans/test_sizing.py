import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss

from ateam import ATeamClassifier
from ateam.dataset import Dataset
from ateam.training import Training
from ateam_launch.coordinator.search import search
from ateam_launch.plans import make_plan
from ateam_launch.plans.stack.budget import StackBudget
from ateam_launch.plans.stack.sizing import Ladder
from ateam_launch.settings import Settings


def climbed(losses, most=None):
    ladder = Ladder.up_to(25, 6400, most, 1)
    while not ladder.finished:
        ladder.losses.append(losses(ladder.rungs[len(ladder.losses)]))
    return ladder


def test_the_ladder_stops_soon_after_the_loss_levels_off():
    ladder = climbed(lambda size: 0.5 + 2 / min(size, 100))
    assert (ladder.rungs[ladder.best], ladder.voters) == (100, 1)
    assert len(ladder.losses) < len(ladder.rungs)


def test_a_flat_start_does_not_end_the_climb_and_a_steep_top_gets_a_vote():
    ladder = climbed(lambda size: 0.7 * min(1, (100 / size) ** 0.2))
    assert (ladder.rungs[ladder.best], ladder.voters) == (6400, 4)


@pytest.mark.parametrize(("level_from", "voters"), [(4000, 4), (2000, 1)])
def test_a_higher_rung_that_gains_nothing_leaves_the_vote_of_the_usual_effort(level_from, voters):
    ladder = Ladder.up_to(25, 8000, None, 1, usual=5000)
    ladder.losses = [min(size, level_from) ** -0.1 for size in ladder.rungs]
    assert (ladder.rungs[ladder.best], ladder.voters) == (level_from, voters)


def test_a_given_size_is_used_unless_it_does_harm():
    level, harmful = climbed(lambda size: 0.5, 800), climbed(lambda size: 0.5 + size / 4000, 800)
    assert (level.rungs[level.best], level.voters) == (800, 1)
    assert harmful.rungs[harmful.best] <= 50


def test_a_vote_gets_room_by_what_it_gains():
    ladder = climbed(lambda size: 0.5)
    ladder.blind_loss = 0.7
    none, some, more = map(ladder.room_for_vote, (-0.001, 0.002, 0.02))
    assert none == 0 and 50 < some < 70 and more == pytest.approx(10 * some, rel=0.02)


def test_teams_that_agree_get_no_room_for_their_vote():
    values = np.random.default_rng(0).integers(2, size=(2000, 3))
    model = ATeamClassifier(effort=0.3, random_state=0).fit(values, values[:, 0])
    assert model.size_ <= 10 and model.score(values, values[:, 0]) == 1


def test_effort_widens_and_lengthens_the_search():
    budgets = [StackBudget(effort, 5000, 1) for effort in (1, 4, 16)]
    assert [4 * budget.width for budget in budgets] == [8, 16, 32]
    work = [budget.rung_jobs(100) * budget.seconds(100) for budget in budgets]
    assert np.divide(work, work[0]) == pytest.approx([1, 4, 16], rel=0.5)


def test_out_of_fold_predictions_know_nothing_of_their_labels():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=600).astype(np.int32)
    data = Dataset(rng.normal(size=(600, 4)), labels, np.zeros(4, np.int32), 2)
    plan = make_plan(Training(data), Settings(size=200, effort=0.1))
    fit = plan.finish(search(plan))
    assert log_loss(labels, fit.out_of_fold) > 0.685
    assert np.abs(fit.ensemble.predict_proba(rng.normal(size=(500, 4))) - 0.5).mean() < 0.08


def test_many_folds_give_a_model_as_good_and_no_larger():
    X, y = make_classification(4000, 8, n_informative=6, n_clusters_per_class=4, random_state=0)
    few, many = (
        ATeamClassifier(size=120, n_folds=folds, effort=0.2, random_state=0).fit(X[:1500], y[:1500])
        for folds in (4, 12)
    )
    assert many.size_ <= 120
    losses = [log_loss(y[1500:], model.predict_proba(X[1500:])) for model in (few, many)]
    assert losses[1] < 1.1 * losses[0]
