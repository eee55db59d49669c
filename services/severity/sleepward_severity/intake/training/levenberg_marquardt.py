"""Least squares by Levenberg-Marquardt, with early stopping."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from sleepward_shared.modelling.metrics import Floats

# Heavy damping at first makes the early steps short and smooth, which leaves early stopping something to choose from.
_FIRST_DAMPING = 1.0
_DAMPING_FACTOR = 3.0
_DAMPING_RANGE = (1e-9, 1e10)
_MOST_STEPS = 120
_PATIENCE_STEPS = 6

OfWeights = Callable[[Floats], Floats]


def descend(residuals: OfWeights, jacobian: OfWeights, weights: Floats) -> Iterator[Floats]:
    """The weights after each step, for as long as a step lowers the sum of squares."""
    damping, errors = _FIRST_DAMPING, residuals(weights)
    identity = np.eye(len(weights))
    while True:
        slopes = jacobian(weights)
        curvature, gradient = slopes.T @ slopes, slopes.T @ errors
        while True:
            factor = cho_factor(curvature + damping * identity, check_finite=False)
            trial = weights - cho_solve(factor, gradient, check_finite=False)
            trial_errors = residuals(trial)
            if trial_errors @ trial_errors < errors @ errors:
                break
            damping *= _DAMPING_FACTOR
            if damping > _DAMPING_RANGE[1]:
                return
        weights, errors, damping = trial, trial_errors, max(damping / _DAMPING_FACTOR, _DAMPING_RANGE[0])
        yield weights


def stop_early(start: Floats, steps: Iterator[Floats], validation_loss: Callable[[Floats], float]) -> Floats:
    """The weights that did best on the validation rows, once several steps in a row have done no better."""
    best, best_loss, failures = start, validation_loss(start), 0
    for weights in islice(steps, _MOST_STEPS):
        if (loss := validation_loss(weights)) < best_loss:
            best, best_loss, failures = weights, loss, 0
        elif (failures := failures + 1) >= _PATIENCE_STEPS:
            break
    return best
