"""Brings a track to the unit that the analysers expect, and looks at its values where the header is no help."""

import numpy as np

from sleepward_ingest.readers.source import Track
from sleepward_shared.signals import MAX_RATE_HZ, MIN_RATE_HZ, Role

_GASES = (Role.CAPNOGRAM, Role.END_TIDAL_CO2, Role.END_TIDAL_O2)
# A percentage is of dry gas at sea level: 760 mmHg less 47 of water vapour.
_MMHG_PER_UNIT = {"mmhg": 1.0, "torr": 1.0, "kpa": 7.50062, "%": 7.13, "vol%": 7.13}
_CMH2O_PER_UNIT = {"cmh2o": 1.0, "mbar": 1.01972, "hpa": 1.01972, "pa": 0.0101972}
_PLAUSIBLE_CO2_MMHG = (20, 100)
_LOWEST_PAP_CMH2O = 3
_PROBES = 40
_PROBE_S = 10


class UnusableError(Exception):
    """Says why a track cannot play its role."""


def conversion(track: Track, role: Role, notes: list[str]) -> tuple[float, str]:
    """The factor, and the unit that it gives."""
    if track.fault:
        raise UnusableError(track.fault)
    if not MIN_RATE_HZ <= track.rate_hz <= MAX_RATE_HZ:
        raise UnusableError(f"its rate of {track.rate_hz:g} Hz is not between one a minute and {MAX_RATE_HZ} Hz")
    unit = track.unit.lower().replace(" ", "")
    if role in _GASES:
        if unit in _MMHG_PER_UNIT:
            return _MMHG_PER_UNIT[unit], "mmHg"
        low, high = _PLAUSIBLE_CO2_MMHG
        if unit or role is Role.END_TIDAL_O2 or not low <= _usual_peak(track) <= high:
            raise UnusableError(f"its unit {track.unit!r} is not mmHg, Torr, kPa or %")
        notes.append(f"Channel {track.label!r} has no unit. Its values fit mmHg, which is assumed.")
        return 1.0, "mmHg"
    if role is Role.PAP_PRESSURE:
        if unit not in _CMH2O_PER_UNIT:
            raise UnusableError(f"its unit {track.unit!r} is not cmH2O, mbar or hPa")
        return _CMH2O_PER_UNIT[unit], "cmH2O"
    if role in (Role.SPO2, Role.PULSE) and unit in ("v", "mv") and _usual_peak(track) < 20:
        raise UnusableError("it holds a voltage that was not calibrated")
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


def holds_therapy_pressure(track: Track) -> bool:
    """For a channel named only "pressure". A cannula's swings are about zero, while PAP stays at 4 cmH2O or more."""
    factor = _CMH2O_PER_UNIT.get(track.unit.lower().replace(" ", ""))
    if factor is None or track.fault or "nasal" in track.label.lower() or not track.label.lower().startswith("pres"):
        return False
    samples = _probe(track) * factor
    stretches = np.array_split(samples, max(1, min(_PROBES, samples.size // max(1, round(_PROBE_S * track.rate_hz)))))
    return bool(samples.size and np.mean([np.percentile(part, 10) >= _LOWEST_PAP_CMH2O for part in stretches]) >= 0.1)


def is_flat(track: Track) -> bool:
    return len(np.unique(_probe(track))) < 2
