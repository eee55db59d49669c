"""The worker that every analyser runs in. docs/architecture.md states its delivery guarantee."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import cast

from sleepward_shared import codec
from sleepward_shared.analyser import AnyAnalyser, join_features
from sleepward_shared.messages import ContextChanged, Finding, Lane, Opened, SignalMessage
from sleepward_shared.runtime import metrics
from sleepward_shared.runtime.analysis import Analysis, Snapshot
from sleepward_shared.runtime.consumer import Subscription
from sleepward_shared.runtime.delivery import Handler, Record
from sleepward_shared.runtime.ledger import Write
from sleepward_shared.runtime.service import Connections, Service


def analyser_service(analyser: AnyAnalyser, connections: Connections) -> Service:
    return Service(
        [
            Subscription(lane, {lane.topic(analyser.stream): partial(AnalyserHandler, analyser, lane, connections)})
            for lane in Lane
        ]
    )


class AnalyserHandler(Handler):
    def __init__(self, analyser: AnyAnalyser, lane: Lane, connections: Connections) -> None:
        self._analyser = analyser
        self._lane = lane
        self._redis = connections.redis
        self._sender = connections.sender
        self._running: dict[str, Analysis] = {}

    @property
    def is_due(self) -> bool:
        return any(analysis.has_finding for analysis in self._running.values())

    async def handle(self, records: Sequence[Record]) -> list[Write]:
        # A summary that was put off is made even if its stream has fallen silent.
        by_study: dict[str, list[SignalMessage]] = {study: [] for study, a in self._running.items() if a.has_finding}
        for record in records:
            # A malformed chunk leaves a hole in the sample numbers, which fails its study at the next message.
            if message := record.decode(SignalMessage):
                by_study.setdefault(message.run.study, []).append(message)
        writes: list[Write] = []
        findings: list[Finding] = []
        for study, messages in by_study.items():
            await self._advance(study, messages, writes, findings)
        # Findings go out before the state is saved: a crash in between repeats them, and never loses them.
        await self._sender.send((self._lane.findings_topic, finding) for finding in findings)
        return writes

    async def _advance(
        self, study: str, messages: list[SignalMessage], writes: list[Write], findings: list[Finding]
    ) -> None:
        key = f"work:{self._lane.topic(self._analyser.stream)}:{study}"
        snapshot_key, features_key = f"{key}:snapshot", f"{key}:features"
        known = self._running.pop(study, None) or await self._load(snapshot_key)
        analysis = await asyncio.to_thread(self._take, known, messages)
        if analysis is None:
            return

        if analysis.has_finding:
            saved = cast(list[bytes], await self._redis.lrange(features_key, 0, -1)) if analysis is known else []
            findings.append(finding := await asyncio.to_thread(analysis.finding, saved))
            if finding.ended:
                metrics.FINISHED_STREAMS.labels(finding.stream, "failed" if finding.failure else "ok").inc()
        if analysis is not known or not analysis.is_running:
            writes.append(("DEL", features_key))
        if analysis.is_running:
            self._running[study] = analysis
            if analysis.unsaved_features:
                writes.append(("RPUSH", features_key, codec.encode(join_features(analysis.unsaved_features))))
                analysis.unsaved_features.clear()
        writes.append(("SET", snapshot_key, codec.encode(analysis.snapshot())))

    async def _load(self, snapshot_key: str) -> Analysis | None:
        stored = cast(bytes | None, await self._redis.get(snapshot_key))
        return Analysis.restore(self._analyser, codec.decode(stored, Snapshot)) if stored else None

    def _take(self, analysis: Analysis | None, messages: list[SignalMessage]) -> Analysis | None:
        for message in messages:
            if analysis is not None and message.run == analysis.run:
                analysis.take(message)
            elif _starts_a_run(message, analysis):
                analysis = Analysis(self._analyser, message.run)
                analysis.start(message)
        return analysis


def _starts_a_run(message: SignalMessage, current: Analysis | None) -> bool:
    """Any message but `Opened` starts a run only to fail it, so that nobody waits for its report."""
    if isinstance(message, ContextChanged):
        return False
    if current is None:
        return True
    if message.run.fingerprint != current.run.fingerprint:
        # The same revision again means that the study's id was given out anew.
        return isinstance(message, Opened) and message.run.revision >= current.run.revision
    return message.run.revision > current.run.revision
