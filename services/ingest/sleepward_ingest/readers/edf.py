"""Reads EDF, EDF+ and BDF a few records at a time.

edfio is the reference in the tests. It is not used here because it maps the whole file into memory, reads EDF+D as
if it had no pauses, and fails on annotations that are not UTF-8.
"""

import re
from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sleepward_ingest.readers.edf_header import EdfHeader, SignalHeader, read_header
from sleepward_ingest.readers.source import Annotation, Source, Track
from sleepward_shared.context import Span
from sleepward_shared.errors import SleepwardError
from sleepward_shared.signals import Samples

SIMULATOR_EQUIPMENT_CODE = "Sleepward_simulator"

_READ_BYTES = 8 << 20
_CLOCK_JITTER_S = 0.002
# One time-stamped annotation list: an onset, perhaps a duration, then texts.
_ANNOTATION_LIST = re.compile(rb"([+-]\d+(?:\.\d*)?)(?:\x15(\d+(?:\.\d*)?)?)?\x14([^\0]*)")


def read_edf(path: Path) -> Source:
    header = read_header(path)
    records = _Records(path, header)
    onsets_s, annotations = _read_annotations(records)
    # EDF+ puts the start's fraction of a second in the first record's time stamp.
    first_onset_s = onsets_s[0] if header.record_s and onsets_s and onsets_s[0] is not None else 0.0
    signals = [s for s in header.signals if header.record_s and s.samples_per_record and not s.holds_annotations]
    notes = []
    if records.count < header.stated_record_count:
        notes.append(
            f"A file is cut short: it holds {records.count} of the {header.stated_record_count} records it states."
        )
    segments = _segments(records, onsets_s) if signals else ()
    return Source(
        path=path,
        started_at=header.started_at and header.started_at + timedelta(seconds=first_onset_s),
        segments=segments,
        tracks=tuple(_track(records, signal) for signal in signals),
        annotations=tuple(Annotation(a.start_s - first_onset_s, a.duration_s, a.text) for a in annotations),
        patient_code=header.patient_subfield(0),
        patient_name=header.patient_subfield(3),
        age_years=header.age_years,
        simulated=SIMULATOR_EQUIPMENT_CODE in header.recording,
        notes=tuple(notes),
    )


class _Records:
    """The file's whole data records. Half a record at the end, as a file being written has, is left out."""

    def __init__(self, path: Path, header: EdfHeader) -> None:
        self.path = path
        self.header = header
        self.count = (path.stat().st_size - header.size_bytes) // header.record_bytes if header.record_bytes else 0
        if header.stated_record_count > 0:
            self.count = min(self.count, header.stated_record_count)
        if self.count == 0:
            raise SleepwardError(f"{path} holds no whole data record.")

    def bytes_of(self, signal: SignalHeader, first_record: int, end_record: int) -> Iterator[NDArray[np.uint8]]:
        """The signal's bytes, a row for each record, in pieces of bounded size."""
        record_bytes = self.header.record_bytes
        start = signal.record_offset_bytes
        end = start + signal.samples_per_record * self.header.bytes_per_sample
        step = max(1, _READ_BYTES // record_bytes)
        for first in range(first_record, end_record, step):
            shape = (min(step, end_record - first), record_bytes)
            offset = self.header.size_bytes + first * record_bytes
            if self.path.stat().st_size < offset + shape[0] * record_bytes:
                raise SleepwardError(f"{self.path} shrank while it was being read.")
            # A short-lived map touches only this signal's pages, and gives them back at once.
            yield np.array(np.memmap(self.path, np.uint8, "r", offset, shape)[:, start:end])

    def samples(self, signal: SignalHeader, first_index: int, end_index: int) -> Samples:
        first_record, skipped = divmod(first_index, signal.samples_per_record)
        end_record = -(-end_index // signal.samples_per_record)
        raw = np.concatenate(list(self.bytes_of(signal, first_record, end_record)))
        raw = raw.reshape(-1, self.header.bytes_per_sample)[skipped : skipped + end_index - first_index]
        if self.header.bytes_per_sample == 2:
            digital = raw.view("<i2")[:, 0]
        else:
            digital = np.pad(raw, ((0, 0), (1, 0))).view("<i4")[:, 0] >> 8
        gain, offset = signal.gain_and_offset or (np.nan, np.nan)
        return np.asarray(digital * gain + offset, np.float32)


def _track(records: _Records, signal: SignalHeader) -> Track:
    return Track(
        label=signal.label,
        unit=signal.unit,
        rate_hz=signal.samples_per_record / records.header.record_s,
        sample_count=signal.samples_per_record * records.count,
        read=partial(records.samples, signal),
        transducer=signal.transducer,
        fault=None if signal.gain_and_offset else "its calibration range is empty or unreadable",
    )


def _read_annotations(records: _Records) -> tuple[list[float | None], list[Annotation]]:
    """Each record's time stamp, where the file has them, and all annotations."""
    onsets_s: list[float | None] = []
    annotations = []
    for number, signal in enumerate(s for s in records.header.signals if s.holds_annotations):
        for rows in records.bytes_of(signal, 0, records.count):
            for row in rows:
                lists = _ANNOTATION_LIST.findall(row.tobytes())
                if number == 0:
                    onsets_s.append(float(lists[0][0]) if lists else None)
                annotations += [
                    Annotation(float(onset), float(duration or 0), text.decode(errors="replace"))
                    for onset, duration, texts in lists
                    for text in texts.split(b"\x14")
                    if text
                ]
    return onsets_s, annotations


def _segments(records: _Records, onsets_s: list[float | None]) -> tuple[Span, ...]:
    record_s = records.header.record_s
    if not records.header.discontinuous:
        return (Span(0.0, records.count * record_s),)
    known_s = [onset_s for onset_s in onsets_s if onset_s is not None]
    if len(known_s) < records.count:
        raise SleepwardError(f"{records.path} is marked as having pauses, but not every record has a time stamp.")
    segments = []
    start_s, length = 0.0, 0
    for number, onset_s in enumerate(known_s):
        pause_s = onset_s - known_s[0] - (start_s + length * record_s)
        if pause_s < -record_s / 2:
            raise SleepwardError(f"{records.path} is damaged: record {number + 1} starts before the one ahead of it.")
        if pause_s > _CLOCK_JITTER_S:
            segments.append(Span(start_s, length * record_s))
            start_s, length = onset_s - known_s[0], 0
        length += 1
    return (*segments, Span(start_s, length * record_s))
