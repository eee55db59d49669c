"""Takes rejected AF and marked artefact out of the ECG's summary."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from sleepward_severity.review.edits import overlap_s
from sleepward_severity.sections.base import Missing
from sleepward_shared.context import Context, Span, Therapy, seconds_within, true_runs
from sleepward_shared.summaries.ecg import AfEpisode, EcgSummary, Gap, Period, RateRun

Seconds = NDArray[np.bool_]

_SHORTEST_RUN_S = 30  # Of AF, bradycardia or tachycardia.
_EXTREMES = "The lowest and highest heart rate are withheld: they may lie in ECG that is marked as artefact."
_EARLIER_RELEASE = (
    "The ECG was analysed by an earlier release, whose figures cannot follow this edit. "
    "Undo it, or replay the night as a new study."
)


def holds_af(summary: EcgSummary, span: Span) -> bool:
    episodes = summary.rhythm.episodes if summary.rhythm else ()
    return any(overlap_s(span, Span(episode.start_s, episode.duration_s)) > 0 for episode in episodes)


def edit_ecg(
    summary: EcgSummary, artefact: tuple[Span, ...], not_af: tuple[Span, ...], context: Context
) -> tuple[EcgSummary | Missing, list[str]]:
    """Also says what was withheld."""
    if summary.reason or not (artefact or not_af):
        return summary, []
    duration_s = len(summary.trend_hr_bpm) * summary.trend_step_s
    if summary.readable_spans is None:
        return _without_whole_episodes(summary, artefact, not_af)
    marked = seconds_within(artefact, duration_s)
    readable = seconds_within(summary.readable_spans, duration_s) & ~marked
    analysed = readable & context.counted_seconds(duration_s)
    if analysed.sum() < _SHORTEST_RUN_S:
        return Missing("All but a few seconds of the readable ECG are marked as artefact."), []

    hr_bpm = np.repeat(np.array(summary.trend_hr_bpm, np.float64), summary.trend_step_s)
    edited = _without_artefact(summary, marked, readable, hr_bpm)
    is_less_analysed = analysed.sum() < summary.analysed_s
    if is_less_analysed:
        edited = replace(
            edited,
            analysed_s=int(analysed.sum()),
            noise_s=summary.noise_s + summary.analysed_s - int(analysed.sum()),
            mean_hr_bpm=_mean(hr_bpm[analysed]),
            min_hr_bpm=None,
            max_hr_bpm=None,
        )
    in_af = None
    if summary.rhythm:
        kept = ~seconds_within(not_af, duration_s)
        episodes = tuple(
            part
            for each in summary.rhythm.episodes
            for part in _af_left(each, kept, marked, readable, analysed, hr_bpm)
        )
        af_s = sum(episode.counted_s for episode in episodes)
        edited = replace(edited, rhythm=replace(summary.rhythm, episodes=episodes, af_s=af_s))
        in_af = seconds_within(tuple(Span(each.start_s, each.duration_s) for each in episodes), duration_s)
    edited = replace(edited, periods=tuple(_periods(summary.periods, context, analysed, in_af, hr_bpm)))
    return edited, [_EXTREMES] if is_less_analysed else []


def _without_whole_episodes(
    summary: EcgSummary, artefact: tuple[Span, ...], not_af: tuple[Span, ...]
) -> tuple[EcgSummary | Missing, list[str]]:
    """Without knowing which seconds were readable, only an episode that is rejected whole can be taken out."""
    episodes = summary.rhythm.episodes if summary.rhythm else ()
    shared_s = {e: max((overlap_s(s, Span(e.start_s, e.duration_s)) for s in not_af), default=0) for e in episodes}
    if artefact or any(0 < shared_s[episode] < episode.duration_s for episode in episodes):
        return Missing(_EARLIER_RELEASE), [_EARLIER_RELEASE]
    left = tuple(episode for episode in episodes if shared_s[episode] <= 0)
    if summary.rhythm is None or left == episodes:
        return summary, []
    rhythm = replace(summary.rhythm, episodes=left, af_s=sum(episode.counted_s for episode in left))
    periods = tuple(replace(period, af_burden=None) for period in summary.periods)
    return replace(summary, rhythm=rhythm, periods=periods), []


def _without_artefact(
    summary: EcgSummary, marked: Seconds, readable: Seconds, hr_bpm: NDArray[np.float64]
) -> EcgSummary:
    def clear(gaps: Sequence[Gap]) -> tuple[Gap, ...]:
        return tuple(g for g in gaps if not marked[int(g.start_s) : math.ceil(g.start_s + g.duration_s)].any())

    # A step's mean is spoilt by any artefact in it.
    hr_bpm[np.repeat(marked.reshape(-1, summary.trend_step_s).any(axis=1), summary.trend_step_s)] = np.nan
    pauses = clear(summary.pauses)
    return replace(
        summary,
        readable_spans=tuple(Span(start, end - start) for start, end in true_runs(readable)),
        trend_hr_bpm=tuple(None if math.isnan(each) else int(each) for each in hr_bpm[:: summary.trend_step_s]),
        bradycardia=tuple(_runs_left(summary.bradycardia, marked, hr_bpm, np.fmin)),
        tachycardia=tuple(_runs_left(summary.tachycardia, marked, hr_bpm, np.fmax)),
        pauses=pauses,
        pause_count=summary.pause_count - (len(summary.pauses) - len(pauses)),
        doubtful_gaps=clear(summary.doubtful_gaps),
    )


def _runs_left(
    runs: Sequence[RateRun], marked: Seconds, hr_bpm: NDArray[np.float64], extreme: np.ufunc
) -> Iterator[RateRun]:
    for run in runs:
        within = slice(run.start_s, run.start_s + run.duration_s)
        if not marked[within].any():
            yield run
            continue
        for start, end in true_runs(~marked[within]):
            extreme_hr_bpm = float(extreme.reduce(hr_bpm[within][start:end]))
            if end - start >= _SHORTEST_RUN_S and not math.isnan(extreme_hr_bpm):
                yield RateRun(run.start_s + start, end - start, extreme_hr_bpm)


def _af_left(
    episode: AfEpisode,
    kept: Seconds,
    marked: Seconds,
    readable: Seconds,
    analysed: Seconds,
    hr_bpm: NDArray[np.float64],
) -> Iterator[AfEpisode]:
    """The parts of the episode that still hold 30 readable seconds. Artefact shortens it, but does not split it."""
    whole = slice(episode.start_s, episode.start_s + episode.duration_s)
    if kept[whole].all() and not marked[whole].any():
        yield episode
        return
    for start, end in true_runs(kept[whole]):
        seconds = episode.start_s + start + np.flatnonzero(readable[whole][start:end])
        if len(seconds) < _SHORTEST_RUN_S:
            continue
        start_s, end_s = int(seconds[0]), int(seconds[-1]) + 1
        part = replace(
            episode,
            start_s=start_s,
            duration_s=end_s - start_s,
            counted_s=int(analysed[seconds].sum()),
            mean_hr_bpm=_mean(hr_bpm[seconds]) or episode.mean_hr_bpm,
        )
        has_strip = np.isin(np.arange(episode.strip_duration_s) + episode.strip_start_s, seconds).all()
        yield part if has_strip else replace(part, strip_start_s=start_s, highlights_s=())


def _periods(
    periods: Sequence[Period], context: Context, analysed: Seconds, in_af: Seconds | None, hr_bpm: NDArray[np.float64]
) -> Iterator[Period]:
    for period in periods:
        if period.name == "untreated":
            seconds = analysed & ~context.treated_seconds(len(analysed))
        else:
            seconds = analysed & context.treated_seconds(len(analysed), Therapy(period.name))
        if (analysed_s := int(seconds.sum())) >= _SHORTEST_RUN_S:
            mean_hr_bpm = period.mean_hr_bpm if analysed_s == period.analysed_s else _mean(hr_bpm[seconds])
            burden = None if in_af is None else round(float(in_af[seconds].mean()), 4)
            yield Period(period.name, analysed_s, mean_hr_bpm, burden)


def _mean(hr_bpm: NDArray[np.float64]) -> float | None:
    known = hr_bpm[np.isfinite(hr_bpm)]
    return round(float(known.mean()), 1) if len(known) else None
