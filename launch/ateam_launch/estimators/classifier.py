"""The small ensemble as a scikit-learn classifier."""

from ateam.estimators.base import EnsembleClassifier
from ateam_launch.estimators.small_model import SmallModel


class ATeamClassifier(SmallModel, EnsembleClassifier):
    """A small ensemble of trees, grown on a few rows that teams of agents choose.

    The trees are grown on the kept rows alone. The search and the combiner look at all rows.

    Parameters
    ----------
    keep : int, float or "auto"
        The most distinct rows over the whole ensemble, as a count or a share.
    size : int, str or "auto"
        The most numbers in the model, or bytes of flash as in "600B" or "2KB".
        "auto" goes by the out-of-fold loss.
    max_columns : int, optional
        The most columns that the model reads. The search chooses them.
    monotonic_cst : list or dict of -1, 0 and 1, optional
        For each column: whether the probability of `classes_[1]` may only fall or rise with it.
    plain : bool
        Only steps on single columns, which a person can check by hand.
    teacher : a model with `predict_proba`, optional
        Make a small copy of it. A fitted one is used as it is, and of an unfitted one a copy is
        fitted on the training rows.
    init : a fitted model of ateam, or the path of a model file or a run, optional
        Start from it. `size="auto"` then keeps its size.
    n_folds : int, optional
        Stacking folds, each with a team of its own. The default preset has 4.
    n_agents : int, optional
        Agent processes. 0 searches in this process, and None decides by the size of the job.
        It never changes the result.
    preset : "default", "abdrkfste", "abdrste", "abis", "abdre-rr" or "abdre-rw"
    combine : "majority", "weighted" or "learned", optional
    prune : bool
        Keep only the trees that forward search chooses on the rows that were not kept.
    metric : "accuracy" or "balanced", optional
    effort : float or "max"
        Multiplies the search's budget. "max" goes on for as long as that gains.
    random_state : int, optional
        Fixes the result, unless `max_seconds` cuts the search short.
    nominal : list of names or positions, optional
        Columns of numbers that stand for categories.
    max_seconds : float, optional
        Stop the search then, with the best model so far.
    verbose : bool
        Show the progress of a fit on standard error, in a notebook too.
    dask : address or distributed.Client, optional
        Run agents on that cluster's workers.
    listen, advertise, join_file : optional
        Admit agents from other machines, as the command line's options do.
    width, population, strategy, iterations, patience, score_on, clustering, delta, \
kernel_width, fuzziness
        The papers' settings, as on the command line. None leaves one to the preset.

    Attributes
    ----------
    sample_indices_ : the positions of the kept rows, in rising order.
    size_ : the numbers that prediction needs.
    n_nodes_ : splits and leaves, over all trees.
    n_evaluations_ : the candidates that the search scored.
    """
