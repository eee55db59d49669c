"""Who calls a service, and what they may do."""

from contextvars import ContextVar
from dataclasses import dataclass
from enum import StrEnum


class Permission(StrEnum):
    READ = "read"
    CARE = "care"
    SEND = "send"
    SCORE = "score"
    SIGN = "sign"
    LABEL = "label"
    EXPORT = "export"
    ADMINISTER = "administer"
    MONITOR = "monitor"

    @property
    def meaning(self) -> str:
        return _MEANINGS[self]


_MEANINGS = {
    Permission.READ: "read studies, reports, signals and the ward",
    Permission.CARE: "admit patients, enter intake and notes, acknowledge alerts, and end or reassign studies",
    Permission.SEND: "send recordings, samples and scoring",
    Permission.SCORE: "edit a study's events",
    Permission.SIGN: "interpret, sign and amend reports",
    Permission.LABEL: "label ECG strips",
    Permission.EXPORT: "download the data of many studies at once",
    Permission.ADMINISTER: "manage users and tokens, read the audit log and erase studies",
    Permission.MONITOR: "read metrics",
}

# A signature is a person's.
TOKEN_PERMISSIONS = frozenset(Permission) - {Permission.SIGN}


@dataclass(frozen=True)
class Caller:
    name: str
    full_name: str
    permissions: frozenset[Permission]
    is_person: bool = False


STACK = Caller("stack", "The stack's own token", TOKEN_PERMISSIONS)
METRICS = Caller("metrics", "The metrics token", frozenset({Permission.MONITOR}))

ON_BEHALF_HEADER = "sleepward-on-behalf-of"
serving: ContextVar[Caller | None] = ContextVar("serving", default=None)


def on_behalf() -> dict[str, str]:
    """Headers for a call to another service, so that it is audited under the caller who is being served."""
    caller = serving.get()
    return {ON_BEHALF_HEADER: caller.name} if caller else {}
