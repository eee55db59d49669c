"""Restores a backup while the services are stopped. If it is cut short, they refuse to start until it is run again."""

import contextlib
import os
import shutil
import time
from pathlib import Path
from zipfile import ZipFile

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError
from redis.asyncio import Redis

from sleepward.backup.file import BLOCK_BYTES, Manifest
from sleepward.backup.resuming import resume_nights
from sleepward.backup.saving import is_lasting
from sleepward.backup.servers import Servers
from sleepward.backup.settings_files import restore_settings
from sleepward_severity.recovery.access_copy import AccessCopy
from sleepward_severity.recovery.copies import FILE_NAME, CopyFiles, StudyCopy
from sleepward_severity.recovery.erasing import finish_erasures, members
from sleepward_severity.recovery.keeper import RESTORING_FILE, STAMP_FILE, STAMP_KEY, archive_stamp
from sleepward_severity.recovery.keys import StoredKey, key_names
from sleepward_severity.recovery.rebuild import rebuild
from sleepward_severity.recovery.sealing import DamagedCopyError, unseal
from sleepward_severity.store import StudyStore
from sleepward_shared import codec
from sleepward_shared.archive import archived_studies
from sleepward_shared.durable import make_folder, sync, write_atomically
from sleepward_shared.erasure import ERASED_KEY, Tombstones
from sleepward_shared.errors import OutageError, SleepwardError
from sleepward_shared.runtime.kafka import connection_options
from sleepward_shared.settings import Settings
from sleepward_shared.study_keys import LOST_KEY


async def restore(
    backup: ZipFile, manifest: Manifest, servers: Servers, settings: Settings, *, replace: bool
) -> list[str]:
    """Returns what the user should know."""
    if not servers.are_stopped and (not servers.are_external or await _has_consumers(settings)):
        raise SleepwardError("Sleepward's services are running. Stop them, and restore again.")
    archive_dir, name = settings.archive_dir, manifest.made_at.isoformat().encode()
    async with Redis.from_url(servers.redis_url) as redis:
        marker = archive_dir / RESTORING_FILE
        if not replace and not (marker.exists() and marker.read_bytes() == name):
            await _require_empty(redis, archive_dir)
        make_folder(archive_dir)
        write_atomically(marker, name)

        tombstones = Tombstones(archive_dir)
        for study in {*manifest.erased, *await members(redis, ERASED_KEY)}:
            tombstones.add(study)
        erased = tombstones.studies()
        newer = _unpack_archive(backup, archive_dir, erased) | (archived_studies(archive_dir) - set(manifest.studies))
        await _replace_keys(backup, redis)
        store = StudyStore(redis, settings.models)
        AccessCopy(archive_dir).path.unlink(missing_ok=True)  # The backup's users and tokens take its place.
        await rebuild(redis, store, archive_dir, 0)
        await finish_erasures(redis, archive_dir)
        notes = await resume_nights(redis, store, archive_dir, servers)
        if servers.are_external:
            notes.append("Settings are left as they are. The backup, a ZIP file, has its own under settings/.")
        else:
            notes += restore_settings(backup, settings)
        stamp = max(archive_stamp(archive_dir), int(manifest.made_at.timestamp() * 10**6), time.time_ns() // 1000)
        await redis.set(STAMP_KEY, stamp)
        write_atomically(archive_dir / STAMP_FILE, b"%d" % stamp)
        lost = await members(redis, LOST_KEY)
    marker.unlink()
    sync(archive_dir)
    for what, studies in {
        "Erased since the backup, and not restored": erased.intersection(manifest.studies),
        "Newer here than in the backup, and kept": newer - erased - lost,
        "Only the signals are known of": lost,
    }.items():
        if studies:
            notes.append(f"{what}: {', '.join(sorted(studies))}")
    return notes


async def _has_consumers(settings: Settings) -> bool:
    admin = AIOKafkaAdminClient(**connection_options(settings))
    try:
        await admin.start()
        groups = [name for name, *_ in await admin.list_consumer_groups() if name.startswith("sleepward-")]
        answers = [answer for name in groups for answer in await admin.describe_consumer_groups([name])]
        return any(group["members"] for answer in answers for group in answer.to_object()["groups"])
    except KafkaError as error:
        raise OutageError(f"Kafka does not answer at {settings.kafka_servers}. A restore needs it.") from error
    finally:
        await admin.close()


async def _require_empty(redis: Redis, archive_dir: Path) -> None:
    if archived_studies(archive_dir) or any([await is_lasting(redis, name) for name in await key_names(redis)]):
        raise SleepwardError(
            "There is data here already. With --replace, the backup's users, tokens and audit log replace these,"
            " and studies that are newer here are kept. Back up first, or restore into an empty SLEEPWARD_HOME."
        )


def _unpack_archive(backup: ZipFile, archive_dir: Path, erased: set[str]) -> set[str]:
    """Returns the studies whose copy here is newer than the backup's."""
    files, newer = CopyFiles(archive_dir), set()
    for member in backup.infolist():
        folder, _, name = member.filename.partition("/")
        study, path = name.partition("/")[0], archive_dir / name
        if folder != "archive" or study in erased:
            continue
        if path.name == FILE_NAME:
            copy, present = unseal(backup.read(member), StudyCopy), None
            with contextlib.suppress(DamagedCopyError):
                present = files.read(study)
            if present and present.stamp > copy.stamp:
                newer.add(study)
            else:
                files.write(copy)
        else:
            make_folder(path.parent)
            # Not truncated: where the night went on after the backup, the rest of it stays.
            with backup.open(member) as source, os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                shutil.copyfileobj(source, file, BLOCK_BYTES)
            sync(path)
            sync(path.parent)
    return newer


async def _replace_keys(backup: ZipFile, redis: Redis) -> None:
    await redis.flushdb()
    for name in backup.namelist():
        if name.startswith("redis/"):
            async with redis.pipeline() as transaction:
                for key in codec.decode(backup.read(name), list[StoredKey]):
                    key.write(transaction)
                await transaction.execute()
    await redis.delete(LOST_KEY)  # The rebuild names them anew.
