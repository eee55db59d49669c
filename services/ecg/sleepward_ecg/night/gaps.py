"""Tells a heart that paused from a lead that came off."""

import math
from enum import Enum, auto

import numpy as np

from sleepward_ecg.extractor import EcgFeatures

FLANK_BEATS = 4
SURE_BEAT = 0.85
T_WAVE_S = 0.6
P_WAVE_S = 0.25
# Shares of the neighbouring QRS height. Blocked P waves stay under the first.
QUIET_BELOW = 0.35
NOISY_FROM = 0.6
JOLT_FROM = 2.5
ROUGHER_FROM = 2.0
LONGEST_PAUSE_S = 30
LONGEST_FLAT_DOUBT_S = 15


class Cause(Enum):
    PAUSE = auto()
    DOUBTFUL = auto()
    LEAD = auto()


def cause_of_gap(features: EcgFeatures, beat: int) -> Cause:
    """Why no beat follows beat number `beat` for a while, or until the features end."""
    is_open = beat == len(features.beat_s) - 1
    start_s = features.beat_s[beat]
    end_s = len(features.peak) if is_open else features.beat_s[beat + 1]
    whole = slice(int(start_s), math.ceil(end_s))
    inside = slice(math.ceil(start_s + T_WAVE_S), int(end_s - P_WAVE_S))
    flanks = slice(max(0, beat + 1 - FLANK_BEATS), beat + 1 + FLANK_BEATS)
    flank_seconds = features.beat_s[flanks].astype(np.intp)
    if (
        features.missing[whole].any()
        or len(flank_seconds) < FLANK_BEATS
        or np.median(features.beat_confidence[flanks]) < SURE_BEAT
    ):
        return Cause.LEAD
    if inside.start >= inside.stop:
        return Cause.DOUBTFUL
    height = np.median(features.peak[flank_seconds])
    level = features.peak[inside].max() / height
    is_rough = np.median(features.roughness[inside]) > ROUGHER_FROM * np.median(features.roughness[flank_seconds])
    if level >= NOISY_FROM or is_rough:
        return Cause.LEAD
    if features.flat[whole].any():
        return Cause.DOUBTFUL if end_s - start_s <= LONGEST_FLAT_DOUBT_S and not is_open else Cause.LEAD
    is_jolted = features.peak[whole].max() > JOLT_FROM * height
    if level >= QUIET_BELOW or is_jolted or is_open or end_s - start_s > LONGEST_PAUSE_S:
        return Cause.DOUBTFUL
    return Cause.PAUSE
