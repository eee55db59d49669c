"""Whether one flow or belt wave moves. A second is so few samples that plain Python outruns numpy."""

import math
from enum import IntEnum
from functools import lru_cache

import msgspec
import numpy as np
from numpy.typing import NDArray

from sleepward_shared.signals import Samples

WINDOW_S = 5  # Holds a stroke of the slowest breath.

_GRID_HZ = 10
_NOISE_ROUGHNESS = 0.28  # Of the excursion. White noise gives 0.43, and breathing at 60 a minute 0.13.
_NOISE_IS_STILL_BELOW = 3  # Times the limit for a still wave.
_USUAL_FROM_WINDOWS = 3
_USUAL_OF_WINDOWS = 60
_LEARN_EVERY_S = 10
_GIVE_UP_S = 30
_RELEARN_AFTER_S = 600  # No apnoea lasts so long, so a small clean wave is a sensor that has moved.


class Motion(IntEnum):
    UNKNOWN = 0
    BREATHING = 1
    STILL = 2
    NOISY = 3
    DEAD = 4  # Missing, at its rail, or never alive.


class Wave(msgspec.Struct, array_like=True):
    motion: Motion = Motion.UNKNOWN
    breathless_s: int = 0  # Since it last showed a breath.
    contradicted_s: int = 0  # Of those, the seconds in which another sensor did.
    highest: list[float] = []  # These three have a value for each second of the window.
    lowest: list[float] = []
    roughness: list[float] = []
    excursions: list[float] = []  # Of the last minutes' breathing.
    usual: float = 0.0  # Their median, once there are enough.
    middle: float = 0.0

    def take(self, samples: Samples, second: int, still_share: float) -> None:
        """A wave is still under `still_share` of its usual excursion."""
        values = _on_grid(samples)
        if values and math.isfinite(sum(values)):
            self._slide(values)
            motion = self._judge(second, still_share) if len(self.highest) == WINDOW_S else self.motion
        else:
            self.highest, self.lowest, self.roughness = [], [], []
            motion = Motion.DEAD
        if motion is Motion.BREATHING:
            self.breathless_s = self.contradicted_s = 0
        elif motion is Motion.STILL and self.motion is Motion.BREATHING:
            self.breathless_s = WINDOW_S
        else:
            self.breathless_s += 1
        self.motion = motion

    def _slide(self, values: list[float]) -> None:
        bends = 0.0
        if len(values) == _GRID_HZ:
            bends = sum([abs(a - 2 * b + c) for a, b, c in zip(values, values[1:], values[2:], strict=False)])
        self.highest = [*self.highest[1 - WINDOW_S :], max(values)]
        self.lowest = [*self.lowest[1 - WINDOW_S :], min(values)]
        self.roughness = [*self.roughness[1 - WINDOW_S :], bends / (_GRID_HZ - 2)]

    def _judge(self, second: int, still_share: float) -> Motion:
        highest, lowest = max(self.highest), min(self.lowest)
        excursion = highest - lowest
        is_clean = sum(self.roughness) / WINDOW_S < _NOISE_ROUGHNESS * excursion > 1e-6 * abs(highest)
        if is_clean and self.breathless_s >= _RELEARN_AFTER_S and self.usual:
            self.excursions, self.usual = [], 0.0
        limit = still_share * self.usual
        if is_clean and excursion > limit and second % (_LEARN_EVERY_S if self.usual else WINDOW_S) == 0:
            self._learn(excursion, (highest + lowest) / 2)
        if not self.usual:
            if not is_clean:
                self.excursions = []
            return Motion.DEAD if self.breathless_s >= _GIVE_UP_S else Motion.UNKNOWN
        if excursion > (limit if is_clean else _NOISE_IS_STILL_BELOW * limit):
            return Motion.BREATHING if is_clean else Motion.NOISY
        is_railed = excursion <= 1e-6 * abs(highest) and abs(highest - self.middle) > self.usual
        return Motion.DEAD if is_railed else Motion.STILL

    def _learn(self, excursion: float, middle: float) -> None:
        self.excursions = [*self.excursions[1 - _USUAL_OF_WINDOWS :], excursion]
        self.middle = middle
        if len(self.excursions) >= _USUAL_FROM_WINDOWS:
            self.usual = sorted(self.excursions)[len(self.excursions) // 2]


def _on_grid(samples: Samples) -> list[float]:
    if len(samples) <= _GRID_HZ:
        return list(map(float, samples))
    starts, counts = _steps(len(samples))
    means: list[float] = (np.add.reduceat(samples, starts, dtype=np.float64) / counts).tolist()
    return means


@lru_cache(maxsize=64)
def _steps(count: int) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    edges = np.arange(_GRID_HZ + 1) * count // _GRID_HZ
    return edges[:-1], np.diff(edges).astype(np.float64)
