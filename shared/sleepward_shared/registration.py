"""What a sender and the severity service say to each other over HTTP. Labels, age and intake take this way alone."""

from enum import StrEnum
from typing import Annotated

import msgspec
from msgspec import Meta

from sleepward_shared.context import Context
from sleepward_shared.messages import Fingerprint, Lane, Run, VersionedContext
from sleepward_shared.signals import MAX_DURATION_H, Channel, Stream


class ChannelDescription(msgspec.Struct, frozen=True):
    channel: Channel
    label: str


class RecordingDescription(msgspec.Struct, frozen=True):
    duration_s: Annotated[float, Meta(gt=0, le=MAX_DURATION_H * 3600)]
    channels: Annotated[tuple[ChannelDescription, ...], Meta(min_length=1)]
    context: Context = Context()  # Without the age, which the severity service adds.
    header_age_years: Annotated[float, Meta(ge=0, le=120)] | None = None
    simulated: bool = False
    notes: tuple[str, ...] = ()

    @property
    def streams(self) -> list[Stream]:
        return [stream for stream in Stream if self.channels_of(stream)]

    def channels_of(self, stream: Stream) -> tuple[Channel, ...]:
        return tuple(each.channel for each in self.channels if each.channel.role.stream is stream)


class Registration(msgspec.Struct, frozen=True):
    fingerprint: Fingerprint
    lane: Lane
    recording: RecordingDescription
    intake: dict[str, object] | None = None  # Stored only if the recording is accepted.


class Admission(msgspec.Struct, frozen=True):
    run: Run
    context: VersionedContext
    needs_signals: bool  # False where the study already has its final report.
    analysed_s: float  # A paced sender that starts again catches up to here at full speed.


class State(StrEnum):
    AWAITING_RECORDING = "awaiting_recording"
    STREAMING = "streaming"
    RESCORING = "rescoring"
    FINAL = "final"
    FAILED = "failed"  # Every stream has ended, but an analyser could not finish.

    @property
    def is_settled(self) -> bool:
        return self in (State.FINAL, State.FAILED)


class StudyProgress(msgspec.Struct, frozen=True):
    study: str
    state: State
    revision: int
    analysed_s: float  # How far the slowest stream has come.
    simulated: bool
