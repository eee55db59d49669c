"""Each study's signals on disk: one file of little-endian float32 for each channel, so that any stretch is one read.

    STUDY/FINGERPRINT/STREAM/index.json
    STUDY/FINGERPRINT/STREAM/ROLE.f32

Samples are written at their own positions, so writing a message twice changes nothing.
"""

import os
import secrets
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

from sleepward_shared.messages import Chunk, Gap, Opened, Run, SignalMessage
from sleepward_shared.signals import Channel, Excerpt, Role, Samples, Stream

_SAMPLE = np.dtype("<f4")
_GAP_WRITE_SAMPLES = 1 << 20


class StreamIndex(msgspec.Struct, frozen=True):
    channels: tuple[Channel, ...]
    format_version: Literal[1] = 1


class StudyArchive:
    def __init__(self, archive_dir: Path, run: Run) -> None:
        self._dir = archive_dir / run.study / run.fingerprint

    def index(self, stream: Stream) -> StreamIndex | None:
        try:
            return msgspec.json.decode((self._dir / stream / "index.json").read_bytes(), type=StreamIndex)
        except FileNotFoundError:
            return None

    def store(self, stream: Stream, message: SignalMessage) -> None:
        """Returns once the message is on disk. After a hole nothing is written, until a replay fills it."""
        index = self.index(stream)
        if index is None and isinstance(message, Opened):
            (self._dir / stream).mkdir(mode=0o700, parents=True, exist_ok=True)
            self._write_index(stream, StreamIndex(message.channels))
        if index is None:
            return
        for channel in index.channels:
            if isinstance(message, Chunk) and (block := message.blocks.get(channel.role)):
                self._write(stream, channel.role, block.first_index, block.samples)
            elif isinstance(message, Gap):
                end = channel.index_at(message.end_s)
                for first in range(channel.index_at(message.start_s), end, _GAP_WRITE_SAMPLES):
                    pause = np.full(min(_GAP_WRITE_SAMPLES, end - first), np.nan, np.float32)
                    self._write(stream, channel.role, first, pause)

    def reaches(self, stream: Stream, time_s: float) -> bool:
        index = self.index(stream)
        return index is not None and all(self._count(stream, c.role) >= c.index_at(time_s) for c in index.channels)

    def excerpt(self, role: Role, start_s: float, end_s: float) -> Excerpt | None:
        """As much of the stretch as has been archived."""
        index = self.index(role.stream)
        channel = next((c for c in index.channels if c.role is role), None) if index else None
        if channel is None:
            return None
        first = channel.index_at(max(0.0, start_s))
        count = min(channel.index_at(end_s), self._count(role.stream, role)) - first
        if count <= 0:
            return None
        samples = np.fromfile(self._path(role.stream, role), _SAMPLE, count, offset=first * _SAMPLE.itemsize)
        return Excerpt(channel, first / channel.rate_hz, samples)

    def read(self, role: Role, start_s: float, end_s: float) -> Samples:
        """A stretch that lies within the night. A slow channel may have no sample in it."""
        excerpt = self.excerpt(role, start_s, end_s)
        return excerpt.samples if excerpt else np.empty(0, np.float32)

    def _path(self, stream: Stream, role: Role) -> Path:
        return self._dir / stream / f"{role}.f32"

    def _count(self, stream: Stream, role: Role) -> int:
        path = self._path(stream, role)
        return path.stat().st_size // _SAMPLE.itemsize if path.exists() else 0

    def _write(self, stream: Stream, role: Role, first_index: int, samples: Samples) -> None:
        if first_index <= self._count(stream, role) < first_index + len(samples):
            _write_through(self._path(stream, role), first_index * _SAMPLE.itemsize, samples.astype(_SAMPLE).tobytes())

    def _write_index(self, stream: Stream, index: StreamIndex) -> None:
        draft = self._dir / stream / f"index.{secrets.token_hex(4)}.tmp"
        _write_through(draft, 0, msgspec.json.encode(index))
        draft.replace(self._dir / stream / "index.json")


def _write_through(path: Path, offset_bytes: int, payload: bytes) -> None:
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
        file.seek(offset_bytes)
        file.write(payload)
        file.flush()
        os.fsync(file.fileno())
