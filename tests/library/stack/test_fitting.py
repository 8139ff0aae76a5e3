import numpy as np
import pytest
from scipy.special import log_softmax

from ateam.dataset import Dataset
from ateam.errors import ProtocolError
from ateam.objectives.losses import ABSOLUTE, LOGISTIC, LOSSES, SOFTMAX, SQUARED
from ateam.stack.fitting.assembling import assemble
from ateam.stack.fitting.axes import fit_axes, in_rows
from ateam.stack.fitting.calibration import best_factor
from ateam.stack.fitting.draft import SPLIT, TERM, VOTE, Draft
from ateam.stack.fitting.evidence import evidence
from ateam.stack.fitting.fitter import Fitter
from ateam.stack.fitting.genes import count_genes, from_genes, to_genes
from ateam.stack.fitting.measuring import outputs_of, sensitivity
from ateam.stack.fitting.merging import merged
from ateam.stack.fitting.polishing import polish
from ateam.stack.fitting.pruning import prune
from ateam.stack.fitting.task import Prices
from drafts import fitted_draft, made_up_task

ALL_LOSSES = LOGISTIC, SOFTMAX, SQUARED, ABSOLUTE


def scores_of(draft, task):
    return in_rows(outputs_of(draft, task, task.fitted).scores)


def exact_loss(draft, task):
    """By numpy's exp and log, which the kernels do without."""
    losses = LOSSES[task.rows.loss].losses(scores_of(draft, task), in_rows(task.rows.targets))
    return task.rows.weights.ravel() @ losses


@pytest.mark.parametrize("loss", ALL_LOSSES)
def test_the_kernels_loss_is_numpys_and_fitting_halves_it(loss):
    task, *_ = made_up_task(loss)
    draft = fitted_draft(task)
    exact = exact_loss(draft, task)
    assert outputs_of(draft, task, task.fitted).loss == pytest.approx(exact, rel=0.02)
    assert exact < exact_loss(draft.constant(task.rows.baseline), task) / 2
    assert draft.size(task) <= task.bound


@pytest.mark.parametrize("loss", [LOGISTIC, SOFTMAX, SQUARED])
def test_gradients_agree_with_finite_differences(loss):
    task, *_ = made_up_task(loss)
    draft, step = fitted_draft(task), 2e-3
    # At the optimum all gradients are near 0, and many rows may lie on the corner of a ramp.
    draft.votes["value"] *= 0.7
    draft.splits["slope"] = (0.77 * draft.splits["slope"]).clip(max=3)
    found, summed = (
        sensitivity(draft, task, task.fitted),
        (~draft.sets() & (draft.term_counts() > 1))[draft.terms["feature"]],
    )

    def moved(by, term=None, vote=None):
        other = draft.copy()
        if vote is not None:
            other.votes["value"][vote] += by
            other.votes["value"][found.anchors[vote]] -= by * found.vote_means[vote]
        else:
            other.terms["weight"][term] += by
            tests = other.splits["feature"] == draft.terms["feature"][term]
            other.splits["threshold"][tests] += by * found.term_means[term]
        return exact_loss(other, task)

    assert summed.any()
    for kind, places in ("term", np.flatnonzero(summed)), ("vote", range(len(draft.votes))):
        ours = getattr(found, f"{kind}_gradients")[places]
        slopes = [
            (moved(step, **{kind: at}) - moved(-step, **{kind: at})) / 2 / step for at in places
        ]
        assert ours == pytest.approx(slopes, abs=0.06 * np.abs(ours).max() + 0.2)


@pytest.mark.parametrize("loss", ALL_LOSSES)
def test_the_assembled_model_has_the_drafts_scores_and_size(loss):
    task, values, axes, outputs = made_up_task(loss, 150)
    draft = fitted_draft(task)
    ensemble, prototypes = assemble(draft, task.inputs, axes, outputs)
    ours, theirs = scores_of(draft, task), ensemble.scores(values)
    if loss == LOGISTIC:
        theirs = np.diff(theirs)
    if loss == SOFTMAX:
        ours, theirs = log_softmax(ours, axis=1), log_softmax(theirs, axis=1)
    assert np.mean(np.abs(ours - theirs) < 1e-2) > 0.995  # A row may lie right on a step.
    assert 0.9 * draft.size(task) <= ensemble.size <= draft.size(task)
    assert len(prototypes) == ensemble.n_trees
    assert np.isin(np.concatenate(prototypes) // 64, task.prototypes).all()
    lone = np.bincount(ensemble.terms["feature"])[ensemble.terms["feature"]] == 1
    for term in ensemble.terms[lone & (ensemble.terms["category"] == -1)]:
        cuts = ensemble.splits["threshold"][ensemble.splits["feature"] == term["feature"]]
        column = values[:, term["column"]]
        assert np.nanmin(column) <= cuts.min() and cuts.max() <= np.nanmax(column)


@pytest.mark.parametrize("side", [-1, 1])
def test_a_polish_keeps_a_ramps_threshold_in_range_so_assembling_need_not_move_it(side):
    task, values, axes, outputs = made_up_task(SQUARED)
    draft = Draft.constant(task.rows.baseline)._replace(
        terms=np.array([(0, 0, side)], TERM),
        splits=np.array([(0, 0, 30, 0.01, 0, 0, 0)], SPLIT),
        votes=np.array([(0, 0, 0), (2, 0, 1)], VOTE),
    )
    draft = polish(draft, task, 16, np.random.default_rng(0), 1, 4)
    ensemble, _ = assemble(draft, task.inputs, axes, outputs)
    assert ensemble.scores(values) == pytest.approx(scores_of(draft, task), abs=1e-4)


@pytest.mark.parametrize("prices", [Prices(), Prices(48, 0, 0, 16, 32, 0, 16)])
def test_pruning_keeps_within_any_bound_and_less_room_costs_loss(prices):
    task, *_ = made_up_task(SOFTMAX)
    task = task._replace(prices=prices, bound=round(200 * prices.number))
    draft, losses = fitted_draft(task), []
    for share in 0.9, 0.5, 0.15:
        smaller = prune(draft, task, int(share * task.bound), task.fitted, 1e-6)
        assert smaller.size(task) <= share * task.bound
        losses.append(
            exact_loss(from_genes(to_genes(smaller, count_genes(task, draft)), task), task)
        )
    blind = exact_loss(draft.constant(task.rows.baseline), task)
    assert losses == sorted(losses) and losses[0] < blind / 2


def test_pruning_drops_a_gate_that_is_always_open_and_keeps_what_is_beneath():
    task, *_ = made_up_task(SQUARED)
    draft = Draft(
        np.array([(0, 0, 1), (1, 1, 1)], TERM),
        np.array([(0, 0, -99, 0, 0, 0, 0), (2, 1, 0, 0, 0, 1, 1)], SPLIT),
        np.array([(0, 0, 0), (4, 0, 1)], VOTE),
    )
    smaller = prune(draft, task, task.bound, task.fitted, 0.02)
    assert len(smaller.splits) == 1
    assert scores_of(smaller, task) == pytest.approx(scores_of(draft, task), abs=1e-4)


def test_merging_strangers_gives_their_mean_and_siblings_share_what_they_inherit():
    task, *_ = made_up_task(SOFTMAX)
    drafts, shares = [fitted_draft(task, seed) for seed in range(3)], np.array([0.5, 0.3, 0.2])
    mean = np.tensordot(shares, [scores_of(draft, task) for draft in drafts], 1)
    assert scores_of(merged(drafts, shares), task) == pytest.approx(mean, abs=1e-4)
    fitters = [Fitter(task, np.random.default_rng(seed)) for seed in (7, 8)]
    siblings = [fitter.grown(drafts[0], 20, greedy=True) for fitter in fitters]
    pair = merged(siblings)
    assert len(pair.splits) == sum(len(own.splits) for own in siblings) - len(drafts[0].splits)
    mean = np.mean([scores_of(own, task) for own in siblings], axis=0)
    assert scores_of(pair, task) == pytest.approx(mean, abs=1e-4)


def test_damaged_genes_are_refused_or_safe_to_run():
    task, *_ = made_up_task(SOFTMAX)
    draft, rng, refused = fitted_draft(task), np.random.default_rng(0), 0
    genes = to_genes(draft, count_genes(task, draft))
    assert all(map(np.array_equal, from_genes(genes, task), draft))
    for _ in range(600):
        damaged = genes.copy()
        damaged[rng.integers(np.flatnonzero(genes)[-1])] = rng.choice(
            [-1, 1, 40, 2**31 - 1, -(2**31)]
        )
        try:
            terms, splits, votes = other = from_genes(damaged, task)
        except ProtocolError:
            refused += 1
            continue
        assert terms["input"].max() < len(task.inputs) and votes["node"].max() < other.n_nodes
        assert (splits["parent"] <= 2 * np.arange(len(splits))).all()
        assert np.isfinite(outputs_of(other, task, task.fitted[:1]).loss)
    assert refused > 200


@pytest.mark.parametrize(("wild", "share"), [(-9_999_999, 0.002), (1e300, 0.05), (999, 0.3)])
def test_a_code_for_unknown_is_outside_a_columns_bounds(wild, share):
    rng = np.random.default_rng(0)
    values = np.where(rng.random((3000, 1)) < share, wild, rng.normal(size=(3000, 1)))
    axes = fit_axes(Dataset(values, np.zeros(3000, np.int32), np.zeros(1, np.int32), 1))
    assert axes.bounds[0] == pytest.approx([-2.05, 2.05], abs=0.3)


def test_mere_copies_are_trimmed_and_equal_rows_with_their_own_labels_are_not():
    rng, arity = np.random.default_rng(0), np.zeros(2, np.int32)
    values = np.vstack([rng.normal(size=(1000, 2)), np.zeros((5000, 2))])
    for rate, least, most in (0, 0.01, 0.1), (0.02, 0.8, 0.84):
        labels = (rng.random(6000) < np.repeat([0.5, rate], [1000, 5000])).astype(np.int32)
        rows, weights, importance = evidence(Dataset(values, labels, arity, 2), np.ones(6000))
        assert least < weights[rows >= 1000].sum() / weights.sum() < most
        assert importance.sum() == pytest.approx(6000)
    _, weights, _ = evidence(
        Dataset(values[:1000], labels[:1000], arity, 2), 1 + 99.0 * labels[:1000]
    )
    assert weights.max() / weights.min() == pytest.approx(100)


@pytest.mark.parametrize("boldness", [0.75, 1, 1.4])
def test_calibration_undoes_too_bold_or_too_timid_scores(boldness):
    rng = np.random.default_rng(0)
    scores = 2 * rng.normal(size=(20_000, 1)) - 1
    labels = rng.random(scores.shape) < 1 / (1 + np.exp(-scores))
    factor = best_factor(LOGISTIC, boldness * scores, 1.0 * labels, np.ones(len(scores)))
    assert factor * boldness == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize("weight", [1, -1, 0.37, -2.9])
def test_a_step_on_a_value_or_beyond_all_keeps_each_rows_side_in_the_assembled_model(weight):
    task, values, _, outputs = made_up_task(SQUARED)
    values[:, 0] = values[:, 0].round().clip(-1, 1) * 0.7 + 3.1
    axes = fit_axes(Dataset(values, np.zeros(len(values), np.int32), np.array([0, 0, 0, 6]), 1))
    inputs = axes.inputs(np.ones(4), np.zeros(4, np.int32))
    task = task._replace(rows=task.rows._replace(cells=axes.place(values)), inputs=inputs)
    for threshold in -9, *np.unique(task.rows.cells[:, 0]) * np.float32(weight), 9:
        draft = Draft(
            np.array([(0, 0, weight)], TERM),
            np.array([(0, 0, threshold, 0, 0, 0, 0)], SPLIT),
            np.array([(0, 0, 0.5), (2, 0, 1)], VOTE),
        )
        ensemble, _ = assemble(draft, inputs, axes, outputs)
        assert ensemble.scores(values) == pytest.approx(scores_of(draft, task))
