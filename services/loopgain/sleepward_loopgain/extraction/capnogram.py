"""Reads an end-tidal value at each fall of the capnogram."""

import numpy as np

from sleepward_loopgain.arrays import Floats
from sleepward_loopgain.extraction.grid import GRID_HZ

HISTORY_SAMPLES = 60
_LOOK_BACK = np.arange(-15, 0)
_SMALLEST_SWING_MMHG = 8
_PLATEAU_SHARE = 0.9


def end_tidal_readings(history: Floats, samples: Floats, start_s: float) -> tuple[Floats, Floats, Floats]:
    """The time of each fall, the top of the plateau before it, and how long that plateau lasted."""
    joined = np.concatenate([history, samples])
    smooth = (joined[:-2] + joined[1:-1] + joined[2:]) / 3
    top, bottom = np.fmax.reduce(smooth), np.fmin.reduce(smooth)
    middle = (top + bottom) / 2 if top - bottom >= _SMALLEST_SWING_MMHG else np.nan
    first = len(smooth) - len(samples)
    falls = first + np.flatnonzero((smooth[first - 1 : -1] >= middle) & (smooth[first:] < middle))
    before = smooth[falls[:, None] + _LOOK_BACK]
    peaks = before.max(axis=1)
    plateau_s = (before >= _PLATEAU_SHARE * peaks[:, None]).sum(axis=1) / GRID_HZ
    return start_s + (falls - first - 1) / GRID_HZ, peaks, plateau_s
