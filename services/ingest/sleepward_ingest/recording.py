"""One night, opened from one or more files."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from sleepward_ingest.marks import context_from
from sleepward_ingest.montage import choose_channels
from sleepward_ingest.pap import pap_periods
from sleepward_ingest.readers import read_source
from sleepward_ingest.readers.source import Annotation, Source
from sleepward_ingest.timeline import PlacedFile, Timeline
from sleepward_shared.errors import SleepwardError
from sleepward_shared.registration import ChannelDescription, RecordingDescription
from sleepward_shared.signals import MAX_DURATION_H, Excerpt, Role


@dataclass(frozen=True)
class Recording:
    paths: Sequence[Path]
    timeline: Timeline
    description: RecordingDescription

    def fingerprint(self) -> str:
        """Tells recordings apart by their bytes, whatever the files' names or order."""
        digests = []
        for path in self.paths:
            with path.open("rb") as file:
                digests.append(hashlib.file_digest(file, "sha256").digest())
        return hashlib.sha256(b"".join(sorted(digests))).hexdigest()[:32]

    def excerpt(self, role: Role, start_s: float, end_s: float) -> Excerpt | None:
        channel = self.timeline.channels.get(role)
        start_s, end_s = max(0.0, start_s), min(end_s, self.timeline.duration_s)
        if channel is None or end_s <= start_s:
            return None
        return Excerpt(channel, channel.index_at(start_s) / channel.rate_hz, self.timeline.read(role, start_s, end_s))


def open_recording(paths: Sequence[Path], step_s: float | None = None) -> Recording:
    """Reads headers and annotations; samples are read when they are asked for."""
    sources = [read_source(path, step_s) for path in paths]
    _require_one_patient(sources)
    sources, offsets_s = _align(sources)
    montages = [choose_channels(source) for source in sources]
    notes = [note for source, (_, more) in zip(sources, montages, strict=True) for note in (*source.notes, *more)]
    if not any(choices for choices, _ in montages):
        raise SleepwardError(_no_usable_channel(sources, notes))

    # The night starts with its first usable signal, even where a file of annotations starts earlier.
    start_s = min(offset_s for offset_s, (choices, _) in zip(offsets_s, montages, strict=True) if choices)
    files = [
        PlacedFile(source, offset_s - start_s, choices)
        for source, offset_s, (choices, _) in zip(sources, offsets_s, montages, strict=True)
    ]
    timeline = Timeline(files)
    if timeline.duration_s > MAX_DURATION_H * 3600:
        raise SleepwardError(
            f"{_names(sources)} spans {timeline.duration_s / 3600:.0f} hours; the limit is {MAX_DURATION_H}."
        )
    _require_one_night(files, timeline)

    annotations = [
        Annotation(a.start_s + f.offset_s, a.duration_s, a.text) for f in files for a in f.source.annotations
    ]
    context = context_from(annotations, timeline.duration_s)
    description = RecordingDescription(
        duration_s=timeline.duration_s,
        channels=tuple(ChannelDescription(c, timeline.labels[role]) for role, c in timeline.channels.items()),
        context=msgspec.structs.replace(context, therapy=(*context.therapy, *pap_periods(timeline))),
        header_age_years=next((source.age_years for source in sources if source.age_years is not None), None),
        simulated=any(source.simulated for source in sources),
        notes=tuple(dict.fromkeys(notes)),
    )
    return Recording(paths, timeline, description)


def _require_one_patient(sources: Sequence[Source]) -> None:
    for identities in ([source.patient_code for source in sources], [source.patient_name for source in sources]):
        if len({identity.casefold() for identity in identities if identity}) > 1:
            raise SleepwardError(f"The headers of {_names(sources)} name different patients.")


def _align(sources: list[Source]) -> tuple[list[Source], list[float]]:
    """The files in the order of their clocks, and how long after the first each one starts."""
    if len(sources) == 1:
        return sources, [0.0]
    starts = []
    for source in sources:
        if source.started_at is None:
            raise SleepwardError(f"{source.path} has no readable start time, so it cannot be aligned with the others.")
        starts.append((source.started_at, source))
    starts.sort(key=lambda start: (start[0], start[1].path.name))
    return [source for _, source in starts], [(time - starts[0][0]).total_seconds() for time, _ in starts]


def _require_one_night(files: Sequence[PlacedFile], timeline: Timeline) -> None:
    for file in files:
        times_s = [file.offset_s + mark.start_s for mark in file.source.annotations]
        if times_s and not file.choices and (min(times_s) >= timeline.duration_s or max(times_s) < -24 * 3600):
            raise SleepwardError(f"The annotations of {file.source.path} lie outside the recording. Check its clock.")


def _no_usable_channel(sources: Sequence[Source], notes: Sequence[str]) -> str:
    labels = [repr(track.label) for source in sources for track in source.tracks]
    found = ", ".join(labels[:12]) + (f" and {len(labels) - 12} more" if len(labels) > 12 else "")
    cause = f"{_names(sources)} has no usable flow, belt, CO2, SpO2, pulse or ECG channel (found: {found or 'none'})."
    return " ".join([cause, *notes])


def _names(sources: Sequence[Source]) -> str:
    return ", ".join(str(source.path) for source in sources)
