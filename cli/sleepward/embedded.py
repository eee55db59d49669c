"""The embedded shell: reader, analysers and join in one process, with no server."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from sleepward.services import WORKER_FOR_STREAM, build_analyser
from sleepward_ingest.chunking import full_chunk_s, read_blocks
from sleepward_ingest.recording import Recording, open_recording
from sleepward_severity.patient import Intake, Patient
from sleepward_severity.report import Report, Summaries, build_report
from sleepward_shared.analyser import AnyAnalyser, ModelPaths, Night, join_features
from sleepward_shared.errors import SleepwardError
from sleepward_shared.session import Session
from sleepward_shared.settings import load_settings

Paths = Sequence[str | PathLike[str]]


def analyze(
    paths: Paths, intake: Intake | None = None, models: ModelPaths | None = None, step_s: float | None = None
) -> Report:
    """The report of one night. Without `models`, the settings choose them."""
    recording = open_recording([Path(path) for path in paths], step_s)
    return analyze_recording(recording, intake, models or load_settings().models)


def analyze_recording(
    recording: Recording, intake: Intake | None, models: ModelPaths, on_progress: Callable[[float], None] | None = None
) -> Report:
    """`on_progress` is given the share of the work that each step completed."""
    description = recording.description
    patient = Patient(intake, description.header_age_years)
    streams = description.streams
    summaries = {}
    for analyser in [build_analyser(WORKER_FOR_STREAM[stream], models) for stream in streams]:
        night = _extract(recording, patient, analyser, lambda share: on_progress and on_progress(share / len(streams)))
        summaries[analyser.stream] = analyser.summarise(night)
    return build_report(description, patient, Summaries.of(summaries), models)


def extract_night(paths: Paths, analyser: AnyAnalyser, step_s: float | None = None) -> Night[Any]:
    """One analyser's features of a night, with the context that its files give."""
    recording = open_recording([Path(path) for path in paths], step_s)
    if analyser.stream not in recording.description.streams:
        raise SleepwardError(f"{paths[0]} has no {analyser.stream} channel.")
    return _extract(recording, Patient(None, recording.description.header_age_years), analyser, lambda _: None)


def _extract(
    recording: Recording, patient: Patient, analyser: AnyAnalyser, on_progress: Callable[[float], object]
) -> Night[Any]:
    description = recording.description
    channels = description.channels_of(analyser.stream)
    session = Session(analyser, channels)
    parts = []
    start_s = 0.0
    while start_s < description.duration_s:
        end_s = min(start_s + full_chunk_s(channels), description.duration_s)
        parts += session.add(read_blocks(channels, recording.timeline.read, start_s, end_s), end_s)
        on_progress((end_s - start_s) / description.duration_s)
        start_s = end_s
    parts += session.finish(description.duration_s)
    context = patient.applied_to(description.context)
    return Night(session.channels, description.duration_s, join_features(parts), context, ended=True)
