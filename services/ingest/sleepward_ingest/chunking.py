"""Cuts a night into the messages of its streams."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from sleepward_shared.context import Span
from sleepward_shared.messages import Chunk, Ended, Gap, Opened, Run, SignalMessage, VersionedContext
from sleepward_shared.session import Block
from sleepward_shared.signals import Channel, Role, Samples, Stream

_CHUNK_BYTES = 400_000
_LONGEST_CHUNK_S = 600

SampleReader = Callable[[Role, float, float], Samples]


def full_chunk_s(channels: Sequence[Channel]) -> int:
    """The length of chunk that is cheapest to send: a message costs more than its size does."""
    busiest_hz = max(sum(c.rate_hz for c in channels if c.role.stream is stream) for stream in Stream)
    return max(1, min(_LONGEST_CHUNK_S, int(_CHUNK_BYTES / (4 * busiest_hz))))


def read_blocks(channels: Sequence[Channel], read: SampleReader, start_s: float, end_s: float) -> dict[Role, Block]:
    return {c.role: Block(c.index_at(start_s), read(c.role, start_s, end_s)) for c in channels}


def night_messages(
    run: Run,
    context: VersionedContext,
    channels: Sequence[Channel],
    recorded: Sequence[Span],
    read: SampleReader,
    chunk_s_at: Callable[[float], float],
) -> Iterator[tuple[float, Mapping[Stream, SignalMessage]]]:
    """In order of time: the moment at which a bedside sender would have them, and a message for each stream."""
    streams = {s: found for s in Stream if (found := tuple(c for c in channels if c.role.stream is s))}
    yield 0.0, {stream: Opened(run=run, channels=own, context=context) for stream, own in streams.items()}
    position_s = 0.0
    for span in recorded:
        if span.start_s > position_s:
            yield span.start_s, dict.fromkeys(streams, Gap(run=run, start_s=position_s, end_s=span.start_s))
            position_s = span.start_s
        span_end_s = round(span.end_s, 6)
        while position_s < span_end_s:
            end_s = min(position_s + chunk_s_at(position_s), span_end_s)
            yield (
                end_s,
                {
                    s: Chunk(run=run, blocks=read_blocks(own, read, position_s, end_s), end_s=end_s)
                    for s, own in streams.items()
                },
            )
            position_s = end_s
    yield position_s, dict.fromkeys(streams, Ended(run=run, duration_s=position_s))
