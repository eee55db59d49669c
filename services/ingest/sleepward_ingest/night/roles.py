"""Finds a channel's role from its label, unit and transducer."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sleepward_ingest.readers.source import Track
from sleepward_shared.signals import Role

# Whole labels, the most telling first. Substrings would mislead: O2 is an EEG electrode, and PR is part of Pres.
_LABELS = {
    Role.NASAL_PRESSURE: "nasal pressure, nasal pres, nasalp, cannula, cannula flow, ptaf, pflow, pressure flow, npt,"
    " naf, nasal, pres, pressure",
    Role.THERMAL_FLOW: "thermistor, thermocouple, therm, term, flow th, oral thermistor, nasal/oral, oro-nasal,"
    " resp n, resp (nasal), aux ac",
    Role.AIRFLOW: "airflow, flow, flow patient, nasal flow, air, flow cu, flow eg, airlfow",
    Role.PAP_FLOW: "flow.40ms, cflow, cpap flow, pap flow, pap patient flow, mask flow",
    Role.PAP_PRESSURE: "press.40ms, maskpress.2s, press.2s, cpap pressure, pap pressure, mask pressure, cpress,"
    " cpap press, cpap, epap, ipap",
    Role.BELT_SUM: "sum, xsum, rip sum, sum effort, sum rips, thor+abdo",
    Role.THORAX: "thorax, thor, tho, thoracic, chest, thor res, thor effort, effort tho, rip thorax, rib cage, resp c",
    Role.ABDOMEN: "abdomen, abdo, abd, abdm, abdominal, abdo res, abdo effort, effort abd, rip abdomen, resp a",
    Role.CAPNOGRAM: "capnogram, capno, capnography, co2 wave, etco2 wave, nk etco2 wave, co2, pco2, cap",
    Role.END_TIDAL_CO2: "etco2, etc02, petco2, co2 endtidal, end tidal co2",
    Role.END_TIDAL_O2: "eto2, peto2, o2 endtidal, end tidal o2",
    Role.SPO2: "spo2, sao2, sp02, sa02, spo2.1s, saturation, osat, sat, so2, spo2-bb",
    Role.PULSE: "pulse, pulse rate, pulse.1s, puls, pr, pluse, heart rate, hr, hrate, dhr, derived hr",
    Role.ECG: "ecg ii, ekg ii, mlii, ecg mlii, ecg, ekg, ecg1-ecg2, ekg1-ekg2, ecg l-ecg r, ecg 2, ekg 2, ecg i, ekg i,"
    " ecg 1, ekg 1, ecg iii, ekg iii, ecg 3, ekg 3, ecg l, ecg r",
}
# EDF+ puts a signal type before the label, and labs often leave the wrong one there.
_TYPE_PREFIX = re.compile(r"^(eeg|resp|sao2|ecg)[ _]+", re.IGNORECASE)
_ANY_ECG_LEAD = re.compile(r"^(ecg|ekg)\b", re.IGNORECASE)
_NOT_AN_ECG = re.compile(r"\b(hr|rr|rate|pulse|bpm|quality|impedance|imp)\b", re.IGNORECASE)
_LEADS = ("ii", "i", "iii", "v", "v1", "v2", "v3", "v4", "v5", "v6", "mcl1", "avf", "avl", "avr")
_ELECTRODE = re.compile(r"e[ck]g([123lr])", re.IGNORECASE)
_ELECTRODE_PAIRS = (("1", "2"), ("l", "r"), ("1", "3"), ("2", "3"))
_SPARE_INPUT = re.compile(r"(dc|x|aux|ch|chan|channel|input) ?\d+", re.IGNORECASE)
_AMBIGUOUS = {
    **dict.fromkeys(("resp", "respiration", "breathing"), (Role.AIRFLOW, Role.THORAX, Role.ABDOMEN)),
    **dict.fromkeys(("effort", "belt", "rip"), (Role.THORAX, Role.ABDOMEN, Role.BELT_SUM)),
}
_POSITION_LABELS = {
    *("position", "pos", "possensor", "body", "bpos", "bodypos", "bodyposition", "ptposition", "manualpos"),
    *("posangle", "lage", "positon", "postion"),
}
_PRESSURE_UNITS = ("cmh2o", "mbar", "hpa", "pa")


class Match(NamedTuple):
    role: Role
    rank: int  # Of several channels in one role, the lowest rank is the best.
    why: str = "its label"


def _squash(text: str) -> str:
    return re.sub(r"[^a-z0-9]", "", text.lower().replace("₂", "2"))


_MATCHES = {
    _squash(label): Match(role, rank)
    for role, labels in _LABELS.items()
    for rank, label in enumerate(labels.split(","))
}


def match_role(track: Track) -> Match | None:
    match = _MATCHES.get(_squash(track.label)) or _MATCHES.get(_squash(_TYPE_PREFIX.sub("", track.label)))
    if match is None:
        is_ecg = _ANY_ECG_LEAD.match(track.label) and not _NOT_AN_ECG.search(f"{track.label} {track.unit}")
        if is_ecg:
            return Match(Role.ECG, len(_MATCHES))
        if (lead := _squash(track.label)) in _LEADS and _squash(track.unit) in ("mv", "uv", "v"):
            return Match(Role.ECG, len(_MATCHES) + _LEADS.index(lead), "a lead's name and a voltage")
        # An input with no name of its own, such as DC01, may still say what is plugged into it.
        named = _MATCHES.get(_squash(track.transducer)) if _SPARE_INPUT.fullmatch(track.label) else None
        return named and Match(named.role, len(_MATCHES), "its transducer")
    if match.role in (Role.AIRFLOW, Role.NASAL_PRESSURE):
        role = _flow_sensor(track, match.role)
        return match if role is match.role else Match(role, len(_MATCHES), "its label, with its unit or transducer")
    if match.role is Role.PULSE and _squash(track.unit) == "uv":
        return None  # The pulse wave, and not its rate.
    return match


def possible_roles(track: Track) -> tuple[Role, ...]:
    """For a label that could mean several things."""
    return _AMBIGUOUS.get(_squash(track.label), ())


def is_position(track: Track) -> bool:
    return _squash(_TYPE_PREFIX.sub("", track.label)) in _POSITION_LABELS


def electrode_pairs(tracks: Sequence[Track]) -> Iterator[tuple[int, int]]:
    """Positions in `tracks` to subtract, if they are all single electrodes. "ECG 1", with its space, is a lead."""
    matches = [_ELECTRODE.fullmatch(_TYPE_PREFIX.sub("", track.label)) for track in tracks]
    names = [match[1].lower() for match in matches if match]
    if len(names) == len(tracks):
        yield from ((names.index(a), names.index(b)) for a, b in _ELECTRODE_PAIRS if a in names and b in names)


def _flow_sensor(track: Track, labelled: Role) -> Role:
    transducer = track.transducer.lower()
    if re.search(r"\b(c|a|bi|v)?pap\b", transducer):
        return Role.PAP_FLOW if labelled is Role.AIRFLOW else Role.PAP_PRESSURE
    if "therm" in transducer:
        return Role.THERMAL_FLOW
    if "pressure" in transducer or "cannula" in transducer or _squash(track.unit) in _PRESSURE_UNITS:
        return Role.NASAL_PRESSURE
    return labelled
