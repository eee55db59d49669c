"""Global and local explanations of any function of standardised features."""

from collections.abc import Callable

import numpy as np

from sleepward_shared.modelling.metrics import Floats

Predictor = Callable[[Floats], Floats]
_GLOBAL_DRAWS = 2000
_LOCAL_DRAWS = 128
_LOCAL_SD = 0.1


def explain_globally(predict: Predictor, support_vectors: Floats) -> Floats:
    """Each feature's mean marginal contribution, by Monte Carlo resampling of the support vectors.

    One vector is turned into another a feature at a time, in random order. A change is counted in the direction of
    the feature's increase, as the plain changes would cancel.
    """
    count, width = support_vectors.shape
    if not count:
        return np.zeros(width)
    rng = np.random.default_rng(0)
    points, targets = support_vectors[rng.integers(count, size=(2, _GLOBAL_DRAWS))]
    rows = np.arange(_GLOBAL_DRAWS)
    totals, before = np.zeros(width), predict(points)
    for features in rng.permuted(np.tile(np.arange(width), (_GLOBAL_DRAWS, 1)), axis=1).T:
        directions = np.sign(targets[rows, features] - points[rows, features])
        points[rows, features] = targets[rows, features]
        after = predict(points)
        totals += np.bincount(features, directions * (after - before), minlength=width)
        before = after
    return totals / _GLOBAL_DRAWS


def explain_locally(predict: Predictor, point: Floats) -> Floats:
    """The coefficients of a linear model fitted to the predictions around `point`."""
    draws = np.random.default_rng(0).normal(0, _LOCAL_SD, (_LOCAL_DRAWS, len(point)))
    # Mirrored pairs cancel the intercept and the curvature.
    offsets = np.vstack([draws, -draws])
    return np.asarray(np.linalg.lstsq(offsets, predict(point + offsets))[0], np.float64)
