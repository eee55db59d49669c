"""The desk's work on the stored studies: who is in which bed, and whose a recording is."""

import secrets
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import cast

from msgspec.structs import replace
from redis.asyncio import Redis

from sleepward_severity.alerts.alert import Hold
from sleepward_severity.alerts.store import LIVE_KEY, AlertStore
from sleepward_severity.headline import Headline
from sleepward_severity.patient import Intake
from sleepward_severity.store import StudyStore
from sleepward_severity.study import Study
from sleepward_severity.ward import steps
from sleepward_severity.ward.logbook import Logbook, lasts, out_of_bed
from sleepward_severity.ward.stay import WAITING_KEY, Stay, bed_key
from sleepward_shared.errors import ConflictError, NotFoundError, SleepwardError
from sleepward_shared.registration import Registration


def new_study_id(now: datetime) -> str:
    return f"{now:%Y%m%d}-{secrets.token_hex(4)}"


class Desk:
    def __init__(self, redis: Redis, store: StudyStore) -> None:
        self._redis = redis
        self._store = store
        self.alerts = AlertStore(redis)

    async def change(self, study_id: str, step: Callable[[Study], Study]) -> Study:
        """Of a study that exists, or of the one that has taken it over."""
        study = await self._store.update((await self.study(study_id)).id, step)
        await self._tell_holds(study)
        return study

    async def study(self, study_id: str) -> Study:
        if (study := await self._store.study(study_id)) is None:
            raise NotFoundError(f"There is no study {study_id}.")
        return await self.study(study.continued_as) if study.continued_as else study

    async def in_beds(self) -> list[Headline]:
        """The live studies, and the admissions that wait for a recording."""
        ids = cast(set[bytes], await self._redis.sunion([LIVE_KEY, WAITING_KEY]))
        return list((await self._store.headlines(sorted(study_id.decode() for study_id in ids))).values())

    async def occupants(self, bed: str | None) -> list[Headline]:
        if bed is None:
            return []
        return [each for each in await self.in_beds() if each.bed and bed_key(each.bed) == bed_key(bed)]

    async def waiting(self) -> list[str]:
        return sorted(study_id.decode() for study_id in cast(set[bytes], await self._redis.smembers(WAITING_KEY)))

    async def admit(self, study_id: str, intake: Intake, stay: Stay, zone: str | None) -> Study:
        def admitted(study: Study) -> Study:
            if study != Study(study_id):
                raise ConflictError(f"The study id {study_id} is already used.")
            return Study(study_id, intake, stay=stay, logbook=Logbook(zone=zone))

        return await self._store.update(study_id, admitted)

    async def register(self, study_id: str, registration: Registration, intake: Intake | None) -> Study:
        """A recording that begins on an admitted patient's bed takes over the admission, unless there is any doubt."""
        now = datetime.now(UTC)

        def registered(before: Study) -> Study:
            was_growing = before.scoring is not None and before.scoring.recording.growing
            if steps.is_being_recorded(registration) or was_growing:
                logbook = before.logbook.begun_by(now - timedelta(seconds=registration.recording.duration_s))
                before = replace(before, logbook=logbook if before.scoring else logbook.pinned())
            study = before.with_recording(registration, intake)
            return steps.with_admission(study, admitted, "the sender", now) if admitted else study

        admitted = await self._claim(study_id, registration, intake, now)
        return await self._taking_over(admitted, study_id, registered)

    async def take_admission(self, study_id: str, admission_id: str, by: str, *, vouch: bool) -> Study:
        """The technologist says that the recording is this patient's."""

        def joined(study: Study) -> Study:
            study = steps.with_admission(study, admitted, by, datetime.now(UTC))
            return replace(study, vouched_for=study.patient_id) if vouch else study

        admitted = await self._store.update(admission_id, partial(steps.handed_over, study_id=study_id))
        return await self._taking_over(admitted, study_id, joined)

    async def position_now_s(self, study: Study) -> float | None:
        """How far into its recording a live bed is at this moment, even if its data stopped a while ago."""
        status = await self.alerts.status(study.id) if study.scoring and study.scoring.awaits_samples else None
        now = datetime.now(UTC)
        return max(
            (
                stream.position_s + (now - stream.newest_data_at).total_seconds()
                for stream in (status.streams.values() if status else ())
                if stream.newest_data_at
            ),
            default=None,
        )

    async def _claim(
        self, study_id: str, registration: Registration, intake: Intake | None, now: datetime
    ) -> Study | None:
        """The admission is marked first and cleared last, so a sender that tries again after a crash finds it."""
        if registration.bed is None or not steps.is_being_recorded(registration):
            return None
        waiting = await self._store.headlines(await self.waiting())
        here = [each.study for each in waiting.values() if bed_key(each.bed or "") == bed_key(registration.bed)]
        admissions = [study for admission_id in here if (study := await self._store.study(admission_id))]
        if claimed := next((each for each in admissions if each.continued_as == study_id), None):
            return claimed
        if len(admissions) != 1:
            return None
        known = await self._store.study(study_id) or Study(study_id)
        if known.scoring or known.stay or known.continued_as:
            return None
        if steps.doubt_about(admissions[0], registration.recording, intake or known.intake, now):
            return None
        if len(await self.occupants(registration.bed)) > 1:
            return None
        try:
            return await self._store.update(admissions[0].id, partial(steps.handed_over, study_id=study_id))
        except ConflictError:
            return None

    async def _taking_over(self, admitted: Study | None, study_id: str, step: Callable[[Study], Study]) -> Study:
        try:
            study = await self._store.update(study_id, step)
        except SleepwardError:
            if admitted:
                await self._store.update(admitted.id, lambda refused: replace(refused, continued_as=None))
            raise
        if admitted:
            await self._store.update(admitted.id, lambda taken: Study(taken.id, continued_as=study_id))
        await self._tell_holds(study)
        return study

    async def _tell_holds(self, study: Study) -> None:
        if study.logbook.notes and study.scoring and study.scoring.awaits_samples:
            holds = [Hold(span.start_s, None if lasts(span) else span.end_s) for span in out_of_bed(study.notes)]
            await self.alerts.set_holds(study.id, holds)
