"""The lists of studies in Redis: one sorted set of ids for each filter, in the order in which they are shown."""

from enum import StrEnum

from redis.asyncio.client import Pipeline

from sleepward_severity.headline import Headline
from sleepward_shared.registration import State

_URGENT_LEAD_S = 1e10  # Ahead of any date.


class Shelf(StrEnum):
    ALL = "all"
    TO_READ = "to_read"  # Final and unsigned, or changed since it was signed.
    SIGNED = "signed"
    RUNNING = "running"
    FAILED = "failed"

    @property
    def key(self) -> str:
        return f"shelf:{self}"

    def holds(self, headline: Headline) -> bool:
        return {
            Shelf.ALL: True,
            Shelf.TO_READ: headline.state is State.FINAL and not headline.is_signed_as_it_stands,
            Shelf.SIGNED: headline.signed_version is not None,
            Shelf.RUNNING: not headline.state.is_settled,
            Shelf.FAILED: headline.state is State.FAILED,
        }[self]


def shelve(transaction: Pipeline, headline: Headline, created_s: float) -> None:
    is_urgent = bool(headline.urgent) and not headline.is_signed_as_it_stands
    for shelf in Shelf:
        if shelf.holds(headline):
            transaction.zadd(shelf.key, {headline.study: created_s + is_urgent * _URGENT_LEAD_S})
        else:
            transaction.zrem(shelf.key, headline.study)


def search_text(headline: Headline) -> str:
    day = headline.night.isoformat() if headline.night else None
    return "\n".join(filter(None, (headline.study, headline.patient_id, headline.bed, day))).casefold()
