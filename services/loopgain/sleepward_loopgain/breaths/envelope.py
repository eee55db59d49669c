"""A wave's excursion second by second, and where the wave is a signal at all."""

from dataclasses import dataclass, replace

import numpy as np

from sleepward_loopgain.arrays import Flags, Floats, cover, lagged, range_sums, running_mean
from sleepward_loopgain.breaths.baseline import BASELINE_S, baseline_by_second
from sleepward_loopgain.extraction.features import BELT_ROLES, BreathingFeatures, is_pressure, wave_roles
from sleepward_shared.analyser import Channels
from sleepward_shared.context import run_edges
from sleepward_shared.signals import Role

LONGEST_APNOEA_S = 300
_EXCURSION_S = 5
_APNOEA_SHARE = 0.1
_BELT_APNOEA_SHARE = 0.2  # A belt always carries the heartbeat.
_PRESSURE_APNOEA_SHARES = (0.15, 0.28)  # The root of a pressure magnifies its noise, so the limit rises with that.
_NOISE_ROUGHNESS = 0.2  # Of the excursion. White noise gives 0.35, and breathing at 60 a minute 0.1.
_FEWEST_BREATHING_S = 40
_SMALLEST_BASELINE = 0.25  # Of the night's usual excursion.


@dataclass(frozen=True)
class Envelope:
    role: Role
    wave: int
    is_pressure: bool
    apnoea_share: float  # Of the baseline: any less is no breath.
    highest: Floats
    lowest: Floats
    baseline: Floats  # A normal breath's excursion, linearised.
    relative: Floats  # The excursion over the baseline; NaN where the signal is lost.
    clarity: Floats  # From 0 for noise to 1 for a clean wave.
    lobe_middle_s: Floats
    lobe_peak: Floats

    @property
    def valid(self) -> Flags:
        return np.isfinite(self.relative)

    def without(self, lost: Flags) -> "Envelope":
        return replace(self, relative=np.where(lost, np.nan, self.relative))

    def relative_within(self, width_s: int) -> Floats:
        """As `relative`, but over the `width_s` seconds that start at each second."""
        excursion = _excursion(self.highest, self.lowest, range(1 - width_s, 1), is_pressure=self.is_pressure)
        return np.where(self.valid, excursion / self.baseline, np.nan)

    def largest_lobe(self, start_s: float, end_s: float) -> float:
        """As `relative`, but of the lobes between two times, which are known to a tenth of a second."""
        first, stop = self.lobe_middle_s.searchsorted((start_s, end_s))
        second = int(start_s)
        size = float(2 * self.lobe_peak[first:stop].max(initial=0) / self.baseline[second])
        return np.nan if np.isnan(self.relative[second]) else size


def find_envelope(role: Role, channels: Channels, features: BreathingFeatures) -> Envelope | None:
    """None for a wave that never looks like breathing."""
    wave, squared = wave_roles(channels).index(role), is_pressure(role, channels)
    highest, lowest, roughness = (
        column[:, wave].astype(np.float64) for column in (features.highest, features.lowest, features.roughness)
    )
    around = range(-(_EXCURSION_S // 2), _EXCURSION_S // 2 + 1)
    recorded = np.isfinite(highest)
    raw = np.where(recorded, _excursion(highest, lowest, around, is_pressure=False), np.nan)
    excursion = np.sqrt(2 * raw) if squared else raw
    noisiness = running_mean(roughness, 30) / np.maximum(running_mean(raw, 30), 1e-30)
    breathlike = (noisiness < _NOISE_ROUGHNESS) & (excursion > 0)
    if breathlike.sum() < _FEWEST_BREATHING_S:
        return None

    # The night's usual breath, even if the sensor lay on the pillow for most of it.
    sizes = excursion[breathlike]
    usual = float(np.median(sizes[sizes >= 0.15 * np.quantile(sizes, 0.9)]))
    apnoea_share = _BELT_APNOEA_SHARE if role in BELT_ROLES else _APNOEA_SHARE
    if squared:
        # White noise spans five times its roughness in the quietest moments.
        noise_span = 5 * np.quantile(running_mean(roughness, _EXCURSION_S)[recorded], 0.01)
        apnoea_share = float(np.clip(1.25 * np.sqrt(2 * noise_span) / usual, *_PRESSURE_APNOEA_SHARES))
    breathing = breathlike & (excursion > apnoea_share * usual)
    lost = ~recorded | (running_mean(breathing, BASELINE_S) < 0.1)
    if role not in BELT_ROLES:
        lost |= (raw == 0) & (np.abs(highest - np.median(highest[recorded])) > np.median(raw[breathing]) / 2)
    lost |= _silences_of_unknown_length(~breathing, lost)
    if lost.all():
        return None
    baseline = np.fmax(baseline_by_second(np.where(lost, np.nan, excursion), ~breathing), _SMALLEST_BASELINE * usual)
    relative = np.where(lost, np.nan, excursion / baseline)
    clarity = np.nan_to_num(2 - 2 * noisiness / _NOISE_ROUGHNESS).clip(0, 1)
    mine = features.lobe_wave == wave
    lobes = (features.lobe_start_s[mine] + features.lobe_duration_s[mine] / 2, features.lobe_peak[mine])
    return Envelope(role, wave, squared, apnoea_share, highest, lowest, baseline, relative, clarity, *lobes)


def _excursion(highest: Floats, lowest: Floats, lags: range, *, is_pressure: bool) -> Floats:
    top = np.fmax.reduce([lagged(highest, lag, np.nan) for lag in lags])
    span: Floats = top - np.fmin.reduce([lagged(lowest, lag, np.nan) for lag in lags])
    return np.sqrt(2 * span) if is_pressure else span


def _silences_of_unknown_length(silent: Flags, lost: Flags) -> Flags:
    """A silence that no apnoea could last, or that runs into lost signal or an end of the recording."""
    starts, ends = run_edges(silent)
    touches = (range_sums(lost, starts - 1, ends + 1) > 0) | (starts == 0) | (ends == len(silent))
    doubtful = touches | (ends - starts > LONGEST_APNOEA_S)
    # The excursion's window sees the breaths on either side for a little longer than they last.
    margin = _EXCURSION_S // 2
    return cover(starts[doubtful] - margin, ends[doubtful] + margin, len(silent))
