"""The machines, their explanations and the figures of merit, each against a known answer."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import linear_kernel, rbf_kernel
from sklearn.svm import SVC, SVR

from sleepward_oximetry.svm.explanations import explain_globally, explain_locally
from sleepward_oximetry.svm.model import Scope
from sleepward_oximetry.trace.features import FEATURES
from sleepward_oximetry.training.cohort import Cohort
from sleepward_oximetry.training.fit import fit_machine, fit_model
from sleepward_oximetry.training.validation import figures
from sleepward_shared.modelling.folds import folds_by_person
from sleepward_shared.modelling.metrics import auc, calibration_error, icc

POINTS = np.random.default_rng(0).normal(size=(300, 4))
SLOPES = np.array([3.0, -2.0, 1.0, 0.0])


def simulated_cohort(count, seed):
    """Root AHI rises with the first feature, falls less with the second and has Laplace noise of scale 0.5."""
    rng = np.random.default_rng(seed)
    roots = rng.uniform(1, 5, (count, 3))
    ahi = np.square(np.maximum(2 + roots[:, 0] - 0.5 * roots[:, 1] + rng.laplace(0, 0.5, count), 0))
    scope = Scope(population="adult", coarsest_step_s=2, staged=False)
    return Cohort(scope, tuple(FEATURES)[:3], roots**2, ahi, ahi >= 5, roots[:, 0], np.arange(count).astype(str))


@pytest.mark.parametrize(("estimator", "decide"), [(SVR, "predict"), (SVC, "decision_function")])
def test_a_stored_machine_decides_as_scikit_learn_does(estimator, decide):
    targets = np.sign(POINTS[:200, 0] * POINTS[:200, 1] + POINTS[:200, 2])
    machine = fit_machine(estimator(kernel="precomputed", tol=1e-6), 0.3, POINTS[:200], targets)
    reference = estimator(kernel=lambda a, b: linear_kernel(a, b) / 4 + rbf_kernel(a, b, gamma=0.3), tol=1e-6)
    expected = getattr(reference.fit(POINTS[:200], targets), decide)(POINTS[200:])
    assert machine.decide(POINTS[200:]) == pytest.approx(expected, abs=1e-3)


def test_explanations_of_a_linear_model_are_its_slopes():
    mean_distance = 2 / np.sqrt(np.pi)  # Between two standard normal values.
    assert explain_globally(lambda x: x @ SLOPES + 7, POINTS) == pytest.approx(SLOPES * mean_distance, rel=0.1)
    assert explain_locally(lambda x: x @ SLOPES + 7, POINTS[0]) == pytest.approx(SLOPES)


def test_local_explanations_follow_a_curve_that_global_ones_average_out():
    def bowl(x):
        return x[:, 0] ** 2 + expit(x[:, 1])

    assert explain_locally(bowl, np.array([1.0, 0, 0, 0])) == pytest.approx([2, 0.25, 0, 0], abs=0.01)
    assert explain_locally(bowl, np.array([-2.0, 0, 0, 0])) == pytest.approx([-4, 0.25, 0, 0], abs=0.01)
    assert explain_globally(bowl, np.vstack([POINTS, -POINTS])) == pytest.approx([0, 0.24, 0, 0], abs=0.1)


def test_a_fitted_model_recovers_signs_order_noise_and_probabilities():
    model, unseen = fit_model(simulated_cohort(300, 1), "test"), simulated_cohort(4000, 2)
    centre = np.zeros(3)
    local = [explain_locally(model.regressor.decide_ahi, centre), explain_locally(model.classifier.decide, centre)]
    for first, second, third in (model.global_ahi_per_h, model.global_score, *local):
        assert first > -second > 2 * abs(third)

    assert model.laplace_scale == pytest.approx(0.5, rel=0.15)
    measured = figures(unseen, model.estimate(unseen.features))
    assert 0.93 < measured["coverage"] < 0.97
    assert measured["calibration_error"] < 0.04


def test_figures_of_merit_match_independent_values():
    truth, scores = POINTS[:, 0] > 0, np.round(POINTS[:, 0] + POINTS[:, 1])
    assert auc(truth, scores) == pytest.approx(roc_auc_score(truth, scores))
    assert auc(np.ones(3, bool), np.arange(3.0)) is None
    # Mean squares 5 (people), 2.5 (methods) and 0 (error): 5 / (5 + 2 * 2.5 / 5).
    assert icc(np.arange(5.0), np.arange(5.0) + 1) == pytest.approx(5 / 6)
    # Mean squares 9/2, 0 and 1/2 of five people: 4 / (5 - 2 * 0.5 / 5).
    assert icc(np.arange(5.0), np.array([1.0, 0, 2, 4, 3])) == pytest.approx(4 / 4.8)
    assert calibration_error(np.array([1, 0, 0, 1], bool), np.array([0.25, 0.25, 0.25, 1])) == pytest.approx(0.0625)


def test_folds_keep_a_person_together_and_spread_a_rare_class():
    people = np.repeat(np.arange(50), 3)
    folds = folds_by_person(people, people < 5, 5)
    assert (folds.reshape(50, 3) == folds[::3, None]).all()
    assert sorted(folds[:15:3]) == [0, 1, 2, 3, 4]
