"""End-tidal readings, from a capnogram or a monitor's trend, and their alignment to the breaths that gave them."""

from dataclasses import dataclass

import numpy as np

from sleepward_loopgain.arrays import Floats, lagged
from sleepward_loopgain.extraction.features import BreathingFeatures, trend_roles
from sleepward_shared.analyser import Channels
from sleepward_shared.signals import Role

_PLAUSIBLE_MMHG = {Role.END_TIDAL_CO2: (15, 100), Role.END_TIDAL_O2: (40, 700)}
_GOOD_PLATEAU_S = 0.4
_DELAYS_S = np.arange(-2, 14.1, 0.5)
_ALIGNMENT_BREATHS = 1500
_FEWEST_ALIGNED = 30
_HELD_S = 10  # How long a reading speaks for.


@dataclass(frozen=True)
class Readings:
    role: Role
    time_s: Floats
    mmhg: Floats
    quality: Floats

    def nearest(self, time_s: Floats, within_s: float) -> tuple[Floats, Floats]:
        """The readings and their quality; NaN and 0 where there is none."""
        index = np.searchsorted((self.time_s[1:] + self.time_s[:-1]) / 2, time_s)
        found = np.abs(self.time_s[index] - time_s) <= within_s
        return np.where(found, self.mmhg[index], np.nan), found * self.quality[index]

    def by_second(self, seconds: int) -> Floats:
        mmhg, quality = self.nearest(np.arange(seconds) + 0.5, _HELD_S / 2)
        return np.where(quality > 0.5, mmhg, np.nan)


def read_gases(channels: Channels, features: BreathingFeatures) -> dict[Role, Readings]:
    """By END_TIDAL_CO2 and END_TIDAL_O2. The capnogram outranks the trend, unless it failed for much of the night."""
    seconds = len(features.trends_mmhg)
    sources = [
        (Role.END_TIDAL_CO2, features.end_tidal_s, features.end_tidal_mmhg, features.plateau_s / _GOOD_PLATEAU_S),
        *(
            (role, np.arange(seconds) + 0.5, features.trends_mmhg[:, column], np.ones(seconds))
            for column, role in enumerate(trend_roles(channels))
        ),
    ]
    gases: dict[Role, Readings] = {}
    for role, time_s, mmhg, quality in sources:
        kept = (mmhg >= _PLAUSIBLE_MMHG[role][0]) & (mmhg <= _PLAUSIBLE_MMHG[role][1])
        if not kept.any():
            continue
        if role not in gases or 2 * np.isfinite(gases[role].by_second(seconds)).sum() < kept.sum():
            gases[role] = Readings(role, time_s[kept], mmhg[kept].astype(float), quality[kept].clip(0, 1).astype(float))
    return gases


def find_delay_s(readings: Readings, end_s: Floats, ventilation: Floats, breath_s: float) -> float | None:
    """The sampling line's delay: the one at which a reading first answers to the size of its own breath.

    Timing alone cannot tell it, as regular breaths match again after each whole breath.
    """
    sign = -1 if readings.role is Role.END_TIDAL_CO2 else 1
    deep = np.flatnonzero((ventilation > 0.6) & (lagged(ventilation, 1) > 0.6))
    chosen = deep[:: max(1, len(deep) // _ALIGNMENT_BREATHS)]
    sizes = np.column_stack([lagged(ventilation, lag, 1)[chosen] for lag in (0, -1, 1)])
    ends_s, previous_ends_s = end_s[chosen], end_s[chosen - 1]

    def effects(delay_s: float) -> tuple[float, float, float]:
        """The evidence that the own breath moves the reading, its effect, and that of the next breath."""
        now, before = (readings.nearest(t + delay_s, breath_s / 2)[0] for t in (ends_s, previous_ends_s))
        known = np.isfinite(now + before)
        if known.sum() < _FEWEST_ALIGNED:
            return 0, 0, 0
        design = np.column_stack([sizes[known], before[known]])
        design, target = design - design.mean(axis=0), now[known] - now[known].mean()
        inverse = np.linalg.pinv(design.T @ design, hermitian=True)
        slopes = inverse @ (design.T @ target)
        error = np.sqrt(inverse[0, 0] * np.mean((target - design @ slopes) ** 2)) + 1e-12
        return sign * slopes[0] / error, sign * slopes[0], sign * slopes[1]

    fits = np.array([effects(delay_s) for delay_s in _DELAYS_S])
    evidence = np.convolve(np.pad(fits[:, 0], 1, mode="edge"), np.ones(3) / 3, mode="valid")
    best = int(np.argmax(evidence))
    if evidence[best] < 3:
        return None
    # The middle of the delays that pick the same readings.
    near = np.abs(_DELAYS_S - _DELAYS_S[best]) < breath_s
    delay_s = float(np.median(_DELAYS_S[near & (evidence >= 0.95 * evidence[best])]))
    return delay_s - breath_s if fits[best, 2] > 0.3 * fits[best, 1] else delay_s
