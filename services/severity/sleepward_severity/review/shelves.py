"""The lists that a study can stand in."""

from enum import StrEnum


class Shelf(StrEnum):
    ALL = "all"
    TO_READ = "to_read"  # Final and unsigned, or changed since it was signed.
    SIGNED = "signed"
    RUNNING = "running"
    FAILED = "failed"

    @property
    def key(self) -> str:
        """A sorted set of study ids, in the list's order."""
        return f"shelf:{self}"
