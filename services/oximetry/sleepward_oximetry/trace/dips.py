"""The dip rule by which the shipped model's training table was made. It must not be improved here."""

import numpy as np

from sleepward_oximetry.trace.series import Series, rolling

_LOWEST_WITHIN_S = 5
_APART_S = 15
_LOOK_BACK_S = 60


def dip_depths(spo2: Series, threshold_points: float) -> Series:
    lowest_nearby = spo2 == rolling(np.fmin, spo2, _LOWEST_WITHIN_S, _LOWEST_WITHIN_S)
    deep_enough = rolling(np.fmax, spo2, _LOOK_BACK_S, 0) - spo2 >= threshold_points
    values = np.nan_to_num(spo2).tolist()
    depths = []
    previous = -_APART_S
    for second in np.flatnonzero(lowest_nearby & deep_enough).tolist():
        if second - previous < _APART_S:
            continue
        depth = max(values[max(0, previous, second - _LOOK_BACK_S) : second + 1]) - values[second]
        if depth >= threshold_points:
            depths.append(depth)
            previous = second
    return np.array(depths, np.float64)
