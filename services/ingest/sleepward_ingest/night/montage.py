"""Chooses one track of a file for each role."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from sleepward_ingest.night.options import IGNORE, POSITION, SUPINE_CODE, Assignment, ReadOptions
from sleepward_ingest.night.roles import Match, electrode_pairs, is_position, match_role, possible_roles
from sleepward_ingest.night.units import UnusableError, conversion, holds_therapy_pressure, is_flat
from sleepward_ingest.readers.source import Source, Track
from sleepward_shared.errors import SleepwardError
from sleepward_shared.signals import Channel, Role

_ASSIGNED_RANK = -1


@dataclass(frozen=True)
class Choice:
    track: Track
    numbers: tuple[int, ...]  # Of the file's signals, from 0. Of two, the second is subtracted.
    channel: Channel
    scale: float  # From the track's unit to the channel's.
    rank: int
    why: str

    @property
    def name(self) -> str:
        return f"{self.track.label!r} (signal {' less '.join(str(number + 1) for number in self.numbers)})"


@dataclass
class Montage:
    choices: list[Choice] = field(default_factory=list)
    position: int | None = None
    fitted: set[Assignment] = field(default_factory=set)
    left_out: dict[int, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def choose_channels(source: Source, options: ReadOptions) -> Montage:
    montage = Montage()
    free = dict(enumerate(source.tracks))
    for target in (IGNORE, POSITION, *Role):
        _assign(source, options, target, free, montage)
    taken = {choice.channel.role for choice in montage.choices}

    candidates: dict[Role, list[Choice]] = {}
    for number, track in free.items():
        match = match_role(track)
        if match and match.role is Role.NASAL_PRESSURE and holds_therapy_pressure(track):
            match = Match(Role.PAP_PRESSURE, match.rank, "its steady pressure")
            montage.notes.append(
                f"Channel {track.label!r} stays above what a cannula gives, and is read as PAP pressure."
            )
        if match and match.role in taken:
            montage.left_out[number] = f"another channel was assigned to {match.role}"
        elif match:
            if choice := _choice(source, (number,), match.role, match.rank, match.why, montage):
                candidates.setdefault(match.role, []).append(choice)
        elif is_position(track) and montage.position is None and not track.fault:
            montage.position = number
    if pair := _electrode_pair(source, candidates.get(Role.ECG, []), montage):
        candidates[Role.ECG] = [pair]
    for role, choices in candidates.items():
        montage.choices.append(_best(role, choices, montage))

    used = {choice.channel.role for choice in montage.choices}
    for number, track in free.items():
        if (roles := possible_roles(track)) and not used & set(roles):
            montage.left_out[number] = f"it could be {' or '.join(roles)}"
            montage.notes.append(
                f"Channel {track.label!r} is left out: {montage.left_out[number]}. Say which with --channel ROLE=LABEL."
            )
    return montage


def drop_idle_duplicates(montages: Sequence[Montage]) -> None:
    """An input that nothing was plugged into gives way to another file's, such as a separate oximeter's."""
    for role in Role:
        offers = [(montage, c) for montage in montages for c in montage.choices if c.channel.role is role]
        if len(offers) > 1 and role is not Role.PAP_PRESSURE:
            idle = [(montage, choice) for montage, choice in offers if is_flat(choice.track)]
            for montage, choice in idle if len(idle) < len(offers) else ():
                montage.choices.remove(choice)


def require_assigned(montages: Sequence[tuple[Source, Montage]], options: ReadOptions) -> None:
    for assignment in options.assignments:
        is_unmet = assignment.target != SUPINE_CODE and not any(assignment in m.fitted for _, m in montages)
        if assignment.required and is_unmet:
            raise _lacking(montages, f"channel {assignment.label!r} for {assignment.target}")


def require_usable(montages: Sequence[tuple[Source, Montage]]) -> None:
    if not any(montage.choices for _, montage in montages):
        has_tracks = any(source.tracks for source, _ in montages)
        advice = "Name one with --channel ROLE=LABEL." if has_tracks else "Give it together with the night's signals."
        notes = [note for _, montage in montages for note in montage.notes]
        raise _lacking(montages, "usable flow, belt, CO2, SpO2, pulse or ECG channel", *(notes or [advice]))


def _lacking(montages: Sequence[tuple[Source, Montage]], what: str, *remarks: str) -> SleepwardError:
    names = ", ".join(str(source.path) for source, _ in montages)
    labels = [repr(track.label) for source, _ in montages for track in source.tracks]
    found = ", ".join(labels[:12]) + (f" and {len(labels) - 12} more" if len(labels) > 12 else "")
    return SleepwardError(" ".join([f"{names} has no {what} (found: {found or 'none'}).", *remarks]))


def track_of(source: Source, numbers: tuple[int, ...]) -> Track:
    first, *others = (source.tracks[number] for number in numbers)
    if not others:
        return first
    (second,) = others
    mismatch = None if (first.rate_hz, first.unit) == (second.rate_hz, second.unit) else "its rates or units differ"
    return replace(
        first,
        label=f"{first.label}-{second.label}",
        read=lambda start, end: first.read(start, end) - second.read(start, end),
        fault=first.fault or second.fault or mismatch,
    )


def _assign(source: Source, options: ReadOptions, target: str, free: dict[int, Track], montage: Montage) -> None:
    for assignment in options.labels_for(target):
        numbers = _find(source, assignment)
        # What was typed for this night outranks the lab's map, whatever the order of the roles.
        typed = {n for other in options.assignments if other.required for n in _find(source, other)}
        if not numbers or (not assignment.required and (typed & set(numbers) or not set(numbers) <= free.keys())):
            continue
        montage.fitted.add(assignment)
        for number in numbers:
            free.pop(number, None)
        if target == IGNORE:
            montage.left_out |= dict.fromkeys(numbers, "it is to be ignored")
        elif target == POSITION:
            montage.position = numbers[0]
            return
        else:
            why = "--channel" if assignment.required else "the channel map"
            if choice := _choice(source, numbers, Role(target), _ASSIGNED_RANK, why, montage):
                montage.choices.append(choice)
                return
            if assignment.required:
                raise SleepwardError(f"{source.path}: {montage.notes[-1]}")


def _find(source: Source, assignment: Assignment) -> tuple[int, ...]:
    """A label, a signal's number as #3, or two of these with a minus between."""

    def numbers_of(label: str) -> list[int]:
        found = [
            n for n, t in enumerate(source.tracks) if label.strip().casefold() in (t.label.casefold(), f"#{n + 1}")
        ]
        if len(found) > 1 and assignment.target != IGNORE:
            options = " or ".join(f"{assignment.target}=#{number + 1}" for number in found)
            raise SleepwardError(f"{source.path} has {len(found)} channels named {label!r}. Choose {options}.")
        return found

    def readings() -> Iterator[list[int]]:
        yield numbers_of(assignment.label)
        for minus in re.finditer("-", assignment.label):
            first, second = numbers_of(assignment.label[: minus.start()]), numbers_of(assignment.label[minus.end() :])
            yield first + second if first and second else []

    return tuple(next(filter(None, readings()), ()))


def _choice(
    source: Source, numbers: tuple[int, ...], role: Role, rank: int, why: str, montage: Montage
) -> Choice | None:
    track = track_of(source, numbers)
    try:
        scale, unit = conversion(track, role, montage.notes)
    except UnusableError as error:
        montage.left_out |= dict.fromkeys(numbers, str(error))
        montage.notes.append(f"Channel {track.label!r} is left out: {error}.")
        return None
    return Choice(track, numbers, Channel(role, track.rate_hz, unit), scale, rank, why)


def _electrode_pair(source: Source, leads: list[Choice], montage: Montage) -> Choice | None:
    """Two single electrodes make a lead, where the file has nothing but electrodes."""
    for first, second in electrode_pairs([lead.track for lead in leads]):
        numbers = (*leads[first].numbers, *leads[second].numbers)
        difference = track_of(source, numbers)
        if not difference.fault and not any(map(is_flat, (leads[first].track, leads[second].track, difference))):
            return _choice(source, numbers, Role.ECG, leads[first].rank, "a pair of electrodes", montage)
    return None


def _best(role: Role, choices: list[Choice], montage: Montage) -> Choice:
    if len(choices) == 1:
        return choices[0]
    # Montages keep inputs that nothing was plugged into.
    flat = {choice.numbers for choice in choices if is_flat(choice.track)}
    best, *others = sorted(choices, key=lambda choice: (choice.numbers in flat, choice.rank))
    for other in others:
        montage.left_out[other.numbers[0]] = "it is flat" if other.numbers in flat else f"{best.name} is used as {role}"
    # A PAP device records several pressures, and any of them shows whether it was on.
    if role is not Role.PAP_PRESSURE:
        montage.notes.append(f"{best.name} is used as {role}, and not {', '.join(other.name for other in others)}.")
    return best
