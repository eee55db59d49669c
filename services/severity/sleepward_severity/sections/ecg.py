"""The report's ECG section."""

import msgspec

from sleepward_severity.patient import Patient
from sleepward_severity.sections.base import Missing, Section, Status
from sleepward_shared.context import Span
from sleepward_shared.summaries.ecg import AfEpisode, EcgSummary, Gap, Period, RateLimits, RateRun, Rhythm


class Strip(Span, frozen=True):
    """Where to read an episode's ECG, and the stretches of it that speak most for AF."""

    highlights: tuple[Span, ...]


class Episode(Span, frozen=True):
    counted_s: int
    mean_hr_bpm: float
    confidence: float
    strip: Strip


class RateEvent(Span, frozen=True):
    extreme_hr_bpm: float


class Trend(msgspec.Struct, frozen=True):
    """The mean heart rate of each `step_s` seconds from the recording's start."""

    step_s: int
    hr_bpm: tuple[int | None, ...]


class Windows(msgspec.Struct, frozen=True):
    """Class probabilities in columns. A window lasts until the next one starts."""

    start_s: tuple[int, ...]
    normal: tuple[float | None, ...]
    af: tuple[float | None, ...]
    other: tuple[float | None, ...]
    noise: tuple[float | None, ...]


class EcgSection(Section, frozen=True, kw_only=True):
    analysed_s: int | None = None
    noise_s: int | None = None
    no_signal_s: int | None = None
    mean_hr_bpm: float | None = None
    min_hr_bpm: float | None = None
    max_hr_bpm: float | None = None
    af_burden: float | None = None
    af_s: int | None = None
    af_reason: str | None = None
    previously_unknown_af: bool | None = None
    episodes: tuple[Episode, ...] | None = None
    limits: RateLimits | None = None
    bradycardia: tuple[RateEvent, ...] | None = None
    tachycardia: tuple[RateEvent, ...] | None = None
    pause_count: int | None = None
    pauses: tuple[Span, ...] | None = None
    doubtful_gaps: tuple[Span, ...] | None = None
    periods: tuple[Period, ...] | None = None
    model: str | None = None
    trend: Trend | None = None
    windows: Windows | None = None


def ecg_section(summary: EcgSummary | Missing, patient: Patient) -> EcgSection:
    if isinstance(summary, Missing) or summary.reason is not None:
        return EcgSection(status=Status.UNAVAILABLE, reason=summary.reason)
    rates = EcgSection(
        analysed_s=summary.analysed_s,
        noise_s=summary.noise_s,
        no_signal_s=summary.no_signal_s,
        mean_hr_bpm=summary.mean_hr_bpm,
        min_hr_bpm=summary.min_hr_bpm,
        max_hr_bpm=summary.max_hr_bpm,
        af_reason=summary.rhythm_reason,
        limits=summary.limits,
        bradycardia=tuple(map(_rate_event, summary.bradycardia)),
        tachycardia=tuple(map(_rate_event, summary.tachycardia)),
        pause_count=summary.pause_count,
        pauses=tuple(map(_span, summary.pauses)),
        doubtful_gaps=tuple(map(_span, summary.doubtful_gaps)),
        periods=summary.periods,
        trend=Trend(summary.trend_step_s, summary.trend_hr_bpm),
    )
    if (rhythm := summary.rhythm) is None:
        return rates
    known_af = patient.intake.known_af if patient.intake else None
    return msgspec.structs.replace(
        rates,
        af_burden=round(rhythm.af_s / summary.analysed_s, 4),
        af_s=rhythm.af_s,
        previously_unknown_af=None if known_af is None or not rhythm.episodes else not known_af,
        episodes=tuple(map(_episode, rhythm.episodes)),
        model=rhythm.model,
        windows=_windows(rhythm),
    )


def _span(gap: Gap) -> Span:
    return Span(gap.start_s, gap.duration_s)


def _rate_event(run: RateRun) -> RateEvent:
    return RateEvent(run.start_s, run.duration_s, run.extreme_hr_bpm)


def _episode(found: AfEpisode) -> Episode:
    highlights = tuple(Span(start_s, end_s - start_s) for start_s, end_s in found.highlights_s)
    strip = Strip(found.strip_start_s, found.strip_duration_s, highlights)
    return Episode(found.start_s, found.duration_s, found.counted_s, found.mean_hr_bpm, found.confidence, strip)


def _windows(rhythm: Rhythm) -> Windows:
    columns = (tuple([row[i] / 1000 if row else None for row in rhythm.window_permille]) for i in range(4))
    return Windows(rhythm.window_start_s, *columns)
