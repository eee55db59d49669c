"""What a sender tells the severity service over HTTP before it publishes, and the answer. None of it enters a topic."""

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
