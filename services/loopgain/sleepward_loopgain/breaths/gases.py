"""End-tidal readings, from a capnogram or a monitor's trend, and their alignment to the breaths that gave them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sleepward_loopgain.arrays import Floats, Indices, lagged
from sleepward_loopgain.extraction.features import BreathingFeatures, trend_roles
from sleepward_shared.analyser import Channels
from sleepward_shared.signals import Role

_PLAUSIBLE_MMHG = {Role.END_TIDAL_CO2: (15, 100), Role.END_TIDAL_O2: (40, 700)}
_GOOD_PLATEAU_S = 0.4
_DELAYS_S = np.arange(-1, 14.1, 0.5)
_ALIGNMENT_BREATHS = 1500
_FEWEST_ALIGNED = 30
_HELD_S = 10  # How long a reading speaks for.


@dataclass(frozen=True)
class Readings:
    role: Role
    time_s: Floats
    mmhg: Floats
    quality: Floats

    @cached_property
    def _boundaries_s(self) -> Floats:
        return (self.time_s[1:] + self.time_s[:-1]) / 2

    def index_near(self, time_s: Floats) -> Indices:
        return np.searchsorted(self._boundaries_s, time_s)

    def nearest(self, time_s: Floats, within_s: float) -> tuple[Floats, Floats]:
        """The readings and their quality; NaN and 0 where there is none."""
        index = self.index_near(time_s)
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
    """The sampling line's delay, from a breath's end to its reading. None where too few breaths have one."""
    deep = np.flatnonzero((ventilation > 0.6) & (lagged(ventilation, 1) > 0.6))
    chosen = deep[:: max(1, len(deep) // _ALIGNMENT_BREATHS)]
    if len(chosen) < _FEWEST_ALIGNED:
        return None
    by_timing = _delay_by_timing(readings, end_s[chosen], breath_s)
    return _delay_by_response(readings, end_s, ventilation, chosen, breath_s) if by_timing is None else by_timing


def _delay_by_timing(readings: Readings, ends_s: Floats, breath_s: float) -> float | None:
    """A capnogram falls as each breath ends. None for a trend, or for breaths so even that any whole number fits."""
    offsets_s = np.array([readings.time_s[readings.index_near(ends_s + delay_s)] - ends_s for delay_s in _DELAYS_S])
    found_s = np.median(offsets_s, axis=1)
    scatter_s = np.quantile(np.abs(offsets_s - found_s[:, None]), 0.6, axis=1) + 0.02
    best = int(np.argmin(scatter_s))
    rivals = np.abs(found_s - found_s[best]) > breath_s / 2
    return float(found_s[best]) if rivals.any() and scatter_s[best] < 0.6 * scatter_s[rivals].min() else None


def _delay_by_response(
    readings: Readings, end_s: Floats, ventilation: Floats, chosen: Indices, breath_s: float
) -> float | None:
    """The delay at which each reading is best explained by the one before it and the size of its own breath."""
    sign = -1 if readings.role is Role.END_TIDAL_CO2 else 1

    def fit(delay_s: float) -> tuple[float, float, float]:
        """The unexplained variance, the effect of the own breath, and that of the next."""
        now, before = (readings.nearest(end_s[breath] + delay_s, breath_s / 2)[0] for breath in (chosen, chosen - 1))
        known = np.isfinite(now + before)
        if known.sum() < _FEWEST_ALIGNED:
            return np.inf, 0, 0
        table = np.array([now, before, ventilation[chosen], lagged(ventilation, -1, 1)[chosen]])[:, known]
        table -= table.mean(axis=1, keepdims=True)
        causal, with_next = (np.linalg.lstsq(table[1:stop].T, table[0])[0] for stop in (3, 4))
        variance = float(np.mean((table[0] - causal @ table[1:3]) ** 2)) if sign * causal[1] > 0 else np.inf
        return variance, sign * with_next[1], sign * with_next[2]

    variances, own, following = np.array([fit(delay_s) for delay_s in _DELAYS_S]).T
    best = int(np.argmin(variances))
    if np.isinf(variances[best]):
        return None
    # The middle of the delays that pick the same readings.
    same = (np.abs(_DELAYS_S - _DELAYS_S[best]) < breath_s) & (variances <= 1.05 * variances[best])
    delay_s = float(np.median(_DELAYS_S[same]))
    # A reading that answers to the next breath belongs to that one.
    is_late = following[best] > 0.3 * own[best] and delay_s - breath_s >= _DELAYS_S[0]
    return delay_s - breath_s if is_late else delay_s
