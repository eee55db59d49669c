"""Chooses one track of a file for each role, and brings it to the unit that the analysers expect."""

from dataclasses import dataclass

import numpy as np

from sleepward_ingest.readers.source import Source, Track
from sleepward_ingest.roles import match_role
from sleepward_shared.signals import MAX_RATE_HZ, MIN_RATE_HZ, Channel, Role

_GASES = (Role.CAPNOGRAM, Role.END_TIDAL_CO2, Role.END_TIDAL_O2)
# A percentage is of dry gas at sea level: 760 mmHg less 47 of water vapour.
_MMHG_PER_UNIT = {"mmhg": 1.0, "torr": 1.0, "kpa": 7.50062, "%": 7.13, "vol%": 7.13}
_CMH2O_PER_UNIT = {"cmh2o": 1.0, "mbar": 1.01972, "hpa": 1.01972, "pa": 0.0101972}
_PLAUSIBLE_CO2_MMHG = (20, 100)
_PROBES = 40
_PROBE_S = 10


@dataclass(frozen=True)
class Choice:
    track: Track
    channel: Channel
    scale: float  # From the track's unit to the channel's.
    rank: int


class _UnusableError(Exception):
    """Says why a track cannot play its role."""


def choose_channels(source: Source) -> tuple[list[Choice], list[str]]:
    """The chosen tracks, and notes on what was left out or assumed."""
    notes: list[str] = []
    candidates: dict[Role, list[Choice]] = {}
    for track in source.tracks:
        if match := match_role(track):
            try:
                scale, unit = _conversion(track, match.role, notes)
            except _UnusableError as error:
                notes.append(f"Channel {track.label!r} is left out: {error}.")
            else:
                choice = Choice(track, Channel(match.role, track.rate_hz, unit), scale, match.rank)
                candidates.setdefault(match.role, []).append(choice)

    chosen = []
    for role, choices in candidates.items():
        if len(choices) > 1:
            # Montages keep inputs that nothing was plugged into.
            choices.sort(key=lambda choice: (_is_flat(choice.track), choice.rank))
            numbered = [f"{c.track.label!r} (signal {source.tracks.index(c.track) + 1})" for c in choices]
            notes.append(f"{numbered[0]} is used as {role}, and not {', '.join(numbered[1:])}.")
        chosen.append(choices[0])
    return chosen, notes


def _conversion(track: Track, role: Role, notes: list[str]) -> tuple[float, str]:
    if track.fault:
        raise _UnusableError(track.fault)
    if not MIN_RATE_HZ <= track.rate_hz <= MAX_RATE_HZ:
        raise _UnusableError(f"its rate of {track.rate_hz:g} Hz is not between one a minute and {MAX_RATE_HZ} Hz")
    unit = track.unit.lower().replace(" ", "")
    if role in _GASES:
        if unit in _MMHG_PER_UNIT:
            return _MMHG_PER_UNIT[unit], "mmHg"
        low, high = _PLAUSIBLE_CO2_MMHG
        if unit or role is Role.END_TIDAL_O2 or not low <= _usual_peak(track) <= high:
            raise _UnusableError(f"its unit {track.unit!r} is not mmHg, Torr, kPa or %")
        notes.append(f"Channel {track.label!r} has no unit. Its values fit mmHg, which is assumed.")
        return 1.0, "mmHg"
    if role is Role.PAP_PRESSURE:
        if unit not in _CMH2O_PER_UNIT:
            raise _UnusableError(f"its unit {track.unit!r} is not cmH2O, mbar or hPa")
        return _CMH2O_PER_UNIT[unit], "cmH2O"
    if role in (Role.SPO2, Role.PULSE) and unit in ("v", "mv") and _usual_peak(track) < 20:
        raise _UnusableError("it holds a voltage that was not calibrated")
    if role is Role.SPO2:
        return (100.0 if 0.5 <= _usual_peak(track) <= 1.01 else 1.0), "%"
    return 1.0, "bpm" if role is Role.PULSE else track.unit


def _probe(track: Track) -> np.ndarray:
    """Samples from short stretches all through the file."""
    length = min(track.sample_count, max(1, round(_PROBE_S * track.rate_hz)))
    firsts = np.unique(np.linspace(0, track.sample_count - length, _PROBES).astype(int)).tolist()
    samples = np.concatenate([track.read(first, first + length) for first in firsts])
    return np.extract(np.isfinite(samples), samples)


def _usual_peak(track: Track) -> float:
    samples = _probe(track)
    readings = samples[samples > 0.1]
    return float(np.percentile(readings, 95)) if readings.size else 0.0


def _is_flat(track: Track) -> bool:
    return len(np.unique(_probe(track))) < 2
