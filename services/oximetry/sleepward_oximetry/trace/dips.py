"""The dip rule by which the shipped model's training table was made. It can count one fall twice."""

import numpy as np

from sleepward_oximetry.trace.series import SECONDS_PER_HOUR, Series, rolling, valid_seconds

COMMON_STEP_S = 4
# Measured on HuGCDN's signals, without their labels. Busier nights have deeper dips, and lose no more.
_MISSED_SHARE = 0.1
_MISSED_UP_TO_PER_H = 15
_LOWEST_WITHIN_S = 5
_APART_S = 15
_LOOK_BACK_S = 60


def dips_per_hour(spo2: Series, threshold_points: float) -> tuple[float, float]:
    """The count and the summed depth, alike for any step up to 4 s. The trace needs some valid seconds.

    Fast oximeters catch brief nadirs that slow ones miss. So every trace is read as a slow one would read it, in each
    of its four phases, and the usual share of missed dips is added back.
    """
    phases = (np.repeat(spo2[phase::COMMON_STEP_S], COMMON_STEP_S) for phase in range(COMMON_STEP_S))
    depths = np.concatenate([dip_depths(held, threshold_points) for held in phases])
    hours = COMMON_STEP_S * valid_seconds(spo2) / SECONDS_PER_HOUR
    missed_per_h = _MISSED_SHARE * min(len(depths) / hours, _MISSED_UP_TO_PER_H)
    return len(depths) / hours + missed_per_h, float(depths.sum()) / hours + missed_per_h * threshold_points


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
