"""One analyser's work on one study in the streaming shell: messages in, features and findings out."""

import logging
import time
from typing import Any, Literal

import msgspec

from sleepward_shared import codec
from sleepward_shared.analyser import AnyAnalyser, Night, join_features
from sleepward_shared.errors import SleepwardError
from sleepward_shared.messages import (
    Chunk,
    ContextChanged,
    Ended,
    Finding,
    Gap,
    Opened,
    Run,
    SignalMessage,
    VersionedContext,
)
from sleepward_shared.runtime.kafka import MAX_MESSAGE_BYTES
from sleepward_shared.session import Session, SessionSnapshot

logger = logging.getLogger(__name__)

# A running summary reads the whole night so far, so they come more seldom as they grow dearer.
_SHORTEST_SUMMARY_INTERVAL_S = 1.0
_INTERVAL_PER_SUMMARY_COST = 20


class Snapshot(msgspec.Struct, frozen=True):
    """With no session, the run is over, and this keeps repeated messages from starting it again."""

    run: Run
    context: VersionedContext | None = None
    session: SessionSnapshot | None = None
    format_version: Literal[1] = 1


class Analysis:
    def __init__(self, analyser: AnyAnalyser, run: Run) -> None:
        self.run = run
        self.unsaved_features: list[Any] = []
        self._analyser = analyser
        self._context: VersionedContext | None = None
        self._session: Session[Any, Any, Any] | None = None
        self._duration_s: float | None = None
        self._failure: str | None = None
        self._summarised: tuple[float, int] | None = None
        self._next_summary_at_s = 0.0

    @classmethod
    def restore(cls, analyser: AnyAnalyser, snapshot: Snapshot) -> "Analysis":
        analysis = cls(analyser, snapshot.run)
        if snapshot.session:
            try:
                analysis._session = Session.restore(analyser, snapshot.session)
                analysis._context = snapshot.context
            except Exception as error:
                analysis._fail_with(error)
        return analysis

    def snapshot(self) -> Snapshot:
        return Snapshot(self.run, self._context, self._session.snapshot()) if self._session else Snapshot(self.run)

    @property
    def is_running(self) -> bool:
        return self._session is not None

    def start(self, first: SignalMessage) -> None:
        try:
            if not isinstance(first, Opened):
                raise SleepwardError("The start of the stream never arrived.")
            self._session, self._context = Session(self._analyser, first.channels), first.context
        except Exception as error:
            self._fail_with(error)

    def take(self, message: SignalMessage) -> None:
        if self._session is None or self._context is None or self._duration_s is not None:
            return
        try:
            match message:
                case Opened() | ContextChanged() if message.context.version > self._context.version:
                    self._context, self._next_summary_at_s = message.context, 0.0
                case Chunk():
                    self.unsaved_features += self._session.add(message.blocks, message.end_s)
                case Gap():
                    self.unsaved_features += self._session.skip(message.start_s, message.end_s)
                case Ended():
                    self.unsaved_features += self._session.finish(message.duration_s)
                    self._duration_s = message.duration_s
        except Exception as error:
            self._fail_with(error)

    @property
    def has_finding(self) -> bool:
        if self._session is None or self._context is None:
            return self._failure is not None
        position_s = self._session.position_s
        is_news = position_s > 0 and (position_s, self._context.version) != self._summarised
        return self._duration_s is not None or (is_news and time.monotonic() >= self._next_summary_at_s)

    def finding(self, saved_features: list[bytes]) -> Finding:
        """Call only when `has_finding`. After a finding that has `ended`, the analysis is over."""
        if self._session and self._context:
            try:
                return self._summarise(self._session, self._context, saved_features)
            except Exception as error:
                self._fail_with(error)
        reason, self._failure = self._failure or "", None
        return Finding.failed(self.run, self._analyser.stream, reason)

    def _summarise(self, session: Session[Any, Any, Any], context: VersionedContext, saved: list[bytes]) -> Finding:
        started_s = time.thread_time()
        ended = self._duration_s is not None
        position_s = session.position_s if self._duration_s is None else self._duration_s
        parts = [codec.decode(part, self._analyser.features_type) for part in saved] + self.unsaved_features
        night = Night(session.channels, position_s, join_features(parts), context.context, ended)
        summary = codec.encode(self._analyser.summarise(night))
        if len(summary) > MAX_MESSAGE_BYTES:
            raise SleepwardError(f"The summary is larger than {MAX_MESSAGE_BYTES >> 20} MiB.")
        if ended:
            self._session = None
        self._summarised = (position_s, context.version)
        interval_s = max(_SHORTEST_SUMMARY_INTERVAL_S, _INTERVAL_PER_SUMMARY_COST * (time.thread_time() - started_s))
        self._next_summary_at_s = time.monotonic() + interval_s
        return Finding(
            run=self.run,
            stream=self._analyser.stream,
            position_s=position_s,
            context_version=context.version,
            ended=ended,
            summary=summary,
        )

    def _fail_with(self, error: Exception) -> None:
        """The same input would fail the same way after a restart, so this study ends and the others go on."""
        expected = isinstance(error, SleepwardError)
        self._failure = str(error) if expected else f"The analyser met an internal error ({type(error).__name__})."
        self._session = None
        logger.error("Run %s failed: %s", self.run.fingerprint[:8], self._failure, exc_info=None if expected else error)
