"""Heartbeats that slow in an apnoea and race after it, and their ECG."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sleepward_ingest.simulator.control import Breathing
from sleepward_ingest.simulator.scenario import Scenario
from sleepward_ingest.simulator.sensors import Wave, lagged
from sleepward_shared.context import Span, seconds_within

ECG_HZ = 256
_RESTING_BPM = 62
_AF_BPM = 98
_AF_EPISODE_S = 3600  # A larger burden is shared between several episodes.
# Lead II as Gaussian waves: seconds from the R peak, millivolts, width in seconds.
_P_WAVE = ((-0.16, 0.14, 0.022),)
_QRST_WAVES = ((-0.028, -0.09, 0.008), (0, 1.1, 0.0105), (0.028, -0.22, 0.01), (0.21, 0.1, 0.055), (0.265, 0.24, 0.038))


@dataclass(frozen=True)
class Heart:
    beats_s: Wave
    in_af: NDArray[np.bool_]  # For each second.
    af_episodes: tuple[Span, ...]

    def pulse(self, _: np.random.Generator) -> Wave:
        seconds = np.arange(len(self.in_af), dtype=np.float64)
        return np.round(60 / lagged(np.interp(seconds, self.beats_s[1:], np.diff(self.beats_s)), 3))

    def ecg(self, rng: np.random.Generator) -> NDArray[np.float32]:
        count = len(self.in_af) * ECG_HZ
        beats_s = self.beats_s[self.beats_s < len(self.in_af)]
        offsets = np.arange(-ECG_HZ // 4, ECG_HZ // 2)
        p_wave, qrst = (
            sum(mv * np.exp(-0.5 * ((offsets / ECG_HZ - at_s) / width_s) ** 2) for at_s, mv, width_s in waves)
            for waves in (_P_WAVE, _QRST_WAVES)
        )
        shapes = np.array([p_wave + qrst, qrst], dtype=np.float32)
        heights = 1 + 0.04 * np.sin(2 * np.pi * beats_s / 4) + rng.normal(0, 0.015, len(beats_s))
        padded = 0.008 * rng.standard_normal(count + len(offsets) + 1, dtype=np.float32)
        for beat_s, height in zip(beats_s.tolist(), heights.tolist(), strict=True):
            first = round(beat_s * ECG_HZ)
            padded[first : first + len(offsets)] += height * shapes[int(self.in_af[int(beat_s)])]
        ecg = padded[-offsets[0] :][:count]
        ecg += np.resize(0.04 * np.sin(2 * np.pi * np.arange(7 * ECG_HZ, dtype=np.float32) / (7 * ECG_HZ)), count)
        for episode in self.af_episodes:
            stretch = ecg[round(episode.start_s) * ECG_HZ : round(episode.end_s) * ECG_HZ]
            phase = 2 * np.pi * np.cumsum(rng.normal(6.2, 8, len(stretch))) / ECG_HZ
            stretch += 0.04 * np.sin(phase) + 0.015 * np.sin(2 * phase)
        return ecg


def beat(scenario: Scenario, breathing: Breathing, rng: np.random.Generator) -> Heart:
    episodes = _plan_af(scenario, rng)
    in_af = seconds_within(episodes, scenario.duration_s)
    seconds = np.arange(scenario.duration_s, dtype=np.float64)
    ventilation = np.interp(seconds, breathing.start_s + breathing.duration_s / 2, breathing.ventilation)
    breath_count = np.interp(seconds, breathing.start_s, np.arange(len(breathing.start_s)))
    sinus_bpm = (
        _RESTING_BPM
        + 7 * lagged(np.minimum(ventilation, 2) - 1, 5)
        + 12 * lagged(seconds_within(breathing.arousals, scenario.duration_s).astype(np.float64), 3)
        + 1.8 * np.minimum(ventilation, 1.5) * np.sin(2 * np.pi * breath_count)
        + 25 * lagged(rng.normal(0, 1, len(seconds)) * (seconds > 0), 100)
    ).tolist()
    beats_s = [0.4]
    while (now_s := beats_s[-1]) < scenario.duration_s:
        if in_af[int(now_s)]:
            beats_s.append(now_s + 0.3 + rng.gamma(4, (60 / _AF_BPM - 0.3) / 4))
        else:
            beats_s.append(now_s + 60 / sinus_bpm[int(now_s)] + rng.normal(0, 0.008))
    return Heart(np.array(beats_s), in_af, episodes)


def _plan_af(scenario: Scenario, rng: np.random.Generator) -> tuple[Span, ...]:
    af_s = round(scenario.af_burden * scenario.duration_s)
    if af_s in (0, scenario.duration_s):
        return (Span(0, af_s),) if af_s else ()
    count = -(-af_s // _AF_EPISODE_S)
    slot_s, episode_s = scenario.duration_s // count, af_s // count
    return tuple(
        Span(slot * slot_s + int(rng.uniform(0.2, 0.8) * (slot_s - episode_s)), episode_s) for slot in range(count)
    )
