"""What the ECG analyser says about a night."""

import msgspec

from sleepward_shared.context import Span


class RateLimits(msgspec.Struct, frozen=True):
    """The limits for the patient's age."""

    bradycardia_below_bpm: int
    tachycardia_above_bpm: int
    pause_over_s: float


class AfEpisode(msgspec.Struct, frozen=True, array_like=True):
    start_s: int
    duration_s: int
    counted_s: int  # The part that enters the burden: readable, asleep and with the lights off.
    mean_hr_bpm: float
    confidence: float
    strip_start_s: int
    strip_duration_s: int
    highlights_s: tuple[tuple[int, int], ...]  # Start and end of the strip's stretches that speak most for AF.


class RateRun(msgspec.Struct, frozen=True, array_like=True):
    start_s: int
    duration_s: int
    extreme_hr_bpm: float


class Gap(msgspec.Struct, frozen=True, array_like=True):
    """The time from one beat to the next."""

    start_s: float
    duration_s: float


class Period(msgspec.Struct, frozen=True):
    """The figures of the night's untreated, PAP or oxygen time."""

    name: str
    analysed_s: int
    mean_hr_bpm: float | None
    af_burden: float | None


class Rhythm(msgspec.Struct, frozen=True):
    """What the network says. It speaks for adults only."""

    model: str
    af_s: int
    episodes: tuple[AfEpisode, ...]
    window_start_s: tuple[int, ...]
    window_permille: tuple[tuple[int, int, int, int] | None, ...]  # Normal, AF, other, noise; None with no signal.


class EcgSummary(msgspec.Struct, frozen=True, kw_only=True):
    reason: str | None = None  # Why there are no figures.
    analysed_s: int = 0
    noise_s: int = 0
    no_signal_s: int = 0
    mean_hr_bpm: float | None = None
    min_hr_bpm: float | None = None
    max_hr_bpm: float | None = None
    trend_step_s: int = 30
    trend_hr_bpm: tuple[int | None, ...] = ()
    limits: RateLimits | None = None
    bradycardia: tuple[RateRun, ...] = ()
    tachycardia: tuple[RateRun, ...] = ()
    pause_count: int = 0
    pauses: tuple[Gap, ...] = ()  # The longest ones, where there are very many.
    doubtful_gaps: tuple[Gap, ...] = ()  # The trace does not tell whether the heart or the lead stopped.
    periods: tuple[Period, ...] = ()
    readable_spans: tuple[Span, ...] | None = None  # Over the whole recording.
    rhythm: Rhythm | None = None
    rhythm_reason: str | None = None  # Why there is no rhythm.
