"""Which beats and seconds of the night can be read, and the heart rate over any of them."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from sleepward_ecg.extractor import EPOCH_S, EcgFeatures
from sleepward_ecg.night.gaps import SURE_BEAT, Cause, cause_of_gap
from sleepward_ecg.window import NOISE
from sleepward_shared.summaries.ecg import Gap

NOISE_FROM_PROBABILITY = 0.7
MIN_WINDOW_BEATS = 3
MIN_SURE_SHARE = 0.6
RIPPLE_BELOW = 0.1  # Of the night's QRS height.
LONGEST_UNSURE_CYCLE_S = 1.5  # Beside an unsure beat, a longer interval more likely hides beats in noise.


@dataclass(frozen=True)
class Timeline:
    beat_s: NDArray[np.float64]  # Without those found in noise.
    pauses: list[Gap]
    doubtful_gaps: list[Gap]
    # The rest have one value for each second.
    readable: NDArray[np.bool_]
    cycles: NDArray[np.float64]  # The heart cycles, and parts of them, that fall in the second.
    timed_s: NDArray[np.float64]  # How much of the second those cycles cover.

    def mean_hr_bpm(self, seconds: slice | NDArray[np.bool_]) -> float | None:
        timed_s = float(self.timed_s[seconds].sum())
        return round(60 * float(self.cycles[seconds].sum()) / timed_s, 1) if timed_s > 0 else None


def build_timeline(features: EcgFeatures, pause_over_s: float) -> Timeline:
    unusable = features.missing | features.flat | _noisy_seconds(features)
    # A window with no beat in it is scaled up until its ripples can pass for beats, and those would split a pause.
    second = features.beat_s.astype(np.intp)
    in_noise, heights = unusable[second], features.peak[second]
    smallest = 0 if in_noise.all() else RIPPLE_BELOW * np.median(heights[~in_noise])
    kept = ~in_noise | ((features.beat_confidence > SURE_BEAT) & (heights >= smallest))
    features = replace(features, beat_s=features.beat_s[kept], beat_confidence=features.beat_confidence[kept])
    beat_s, duration_s = features.beat_s, len(features.peak)
    if len(beat_s) < 2:
        return Timeline(beat_s[:0], [], [], np.zeros(duration_s, np.bool_), np.zeros(duration_s), np.zeros(duration_s))

    second = beat_s.astype(np.intp)
    unusable_before = np.concatenate([[0], np.cumsum(unusable)])
    intervals_s = np.diff(beat_s, append=duration_s)
    is_sure = features.beat_confidence > SURE_BEAT
    longest_s = np.where(is_sure[:-1] & is_sure[1:], pause_over_s, LONGEST_UNSURE_CYCLE_S)
    is_cycle = (intervals_s[:-1] <= longest_s) & (unusable_before[second[1:] + 1] == unusable_before[second[:-1]])
    gaps: dict[Cause, list[Gap]] = {cause: [] for cause in Cause}
    # A pause is judged by the beats around it: a window that is mostly still can read as noise.
    for beat in np.flatnonzero(intervals_s > pause_over_s).tolist():
        cause = cause_of_gap(features, beat)
        gaps[cause].append(Gap(round(float(beat_s[beat]), 2), round(float(intervals_s[beat]), 2)))
        if cause is Cause.PAUSE:
            is_cycle[beat] = True

    def by_second(amounts: NDArray[np.float64]) -> NDArray[np.float64]:
        so_far: NDArray[np.float64] = np.interp(np.arange(duration_s + 1), beat_s, np.append(0, amounts.cumsum()))
        return np.diff(so_far)

    timed_s = by_second(is_cycle * intervals_s[:-1])
    readable = timed_s >= 0.5
    # A recording starts and ends in the middle of a cycle.
    readable[: second[0] + 1] |= is_cycle[0] & (beat_s[0] <= pause_over_s) & ~unusable[: second[0] + 1]
    readable[second[-1] :] |= is_cycle[-1] & (intervals_s[-1] <= pause_over_s) & ~unusable[second[-1] :]
    cycles = by_second(is_cycle.astype(np.float64))
    return Timeline(beat_s[~unusable[second]], gaps[Cause.PAUSE], gaps[Cause.DOUBTFUL], readable, cycles, timed_s)


def _noisy_seconds(features: EcgFeatures) -> NDArray[np.bool_]:
    edges_s = np.append(features.window_start_s, len(features.peak))

    def in_each_window(beat_s: NDArray[np.float64]) -> NDArray[np.intp]:
        ends_s: NDArray[np.int64] = edges_s[1:]
        return np.searchsorted(beat_s, ends_s) - np.searchsorted(beat_s, ends_s - EPOCH_S)

    sure_beats = in_each_window(features.beat_s[features.beat_confidence > SURE_BEAT])
    has_pulse = sure_beats >= np.maximum(MIN_WINDOW_BEATS, MIN_SURE_SHARE * in_each_window(features.beat_s))
    is_clear = has_pulse & (features.window_probabilities[:, NOISE] < NOISE_FROM_PROBABILITY)
    return np.repeat(~is_clear, np.diff(edges_s))
