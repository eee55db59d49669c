"""What a user can say about how a night's files are to be read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from sleepward_shared.errors import SleepwardError
from sleepward_shared.signals import Role
from sleepward_shared.tables import parse_number

POSITION = "position"
SUPINE_CODE = "supine"
IGNORE = "ignore"
_TARGETS = (*Role, POSITION, SUPINE_CODE, IGNORE)
_LARGEST_MAP_BYTES = 1 << 20


@dataclass(frozen=True)
class Assignment:
    """`ROLE=LABEL`, `ignore=LABEL`, or `supine=CODE` for the position sensor's value when lying on the back."""

    target: str
    label: str
    required: bool  # A lab's map covers many montages, so its labels need not be in every file.


@dataclass(frozen=True)
class ReadOptions:
    assignments: tuple[Assignment, ...] = ()  # Of several for one role, the first that fits wins.
    step_s: float | None = None
    salvage: bool = False
    same_patient: bool = False

    def labels_for(self, target: str) -> Sequence[Assignment]:
        return [assignment for assignment in self.assignments if assignment.target == target]


def parse_assignments(typed: Iterable[str], channel_map: Path | None) -> tuple[Assignment, ...]:
    assignments = [_assignment(text, "--channel", required=True) for text in typed]
    if channel_map:
        if not channel_map.is_file():
            raise SleepwardError(f"The channel map {channel_map} is not a file. Correct SLEEPWARD_CHANNEL_MAP.")
        if channel_map.stat().st_size > _LARGEST_MAP_BYTES:
            raise SleepwardError(f"{channel_map} is too large for a channel map.")
        for number, line in enumerate(channel_map.read_text("utf-8-sig", errors="replace").splitlines(), start=1):
            if line.strip() and not line.lstrip().startswith("#"):
                assignments.append(_assignment(line, f"{channel_map}, line {number}", required=False))
    return tuple(assignments)


def _assignment(text: str, where: str, *, required: bool) -> Assignment:
    name, _, label = (part.strip() for part in text.partition("="))
    target, label = name.lower().replace(" ", "_").replace("-", "_"), label.strip("\"'")
    if target not in _TARGETS or not label:
        raise SleepwardError(f"{where}: {text.strip()[:60]!r} is not ROLE=LABEL. The roles are {', '.join(_TARGETS)}.")
    if target == SUPINE_CODE and parse_number(label) is None:
        raise SleepwardError(f"{where}: supine takes the position sensor's number for lying on the back.")
    return Assignment(target, label, required)
