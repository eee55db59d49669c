"""Finds a channel's role from its label, unit and transducer."""

import re
from typing import NamedTuple

from sleepward_ingest.readers.source import Track
from sleepward_shared.signals import Role

# Whole labels, the most telling first. Substrings would mislead: O2 is an EEG electrode, and PR is part of Pres.
_LABELS = {
    Role.NASAL_PRESSURE: "nasal pressure, nasal pres, nasalp, cannula, cannula flow, ptaf, pflow, pressure flow, npt,"
    " naf, nasal, pres, pressure",
    Role.THERMAL_FLOW: "thermistor, thermocouple, therm, term, flow th, oral thermistor, nasal/oral, oro-nasal,"
    " resp n, aux ac",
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
_PRESSURE_UNITS = ("cmh2o", "mbar", "hpa", "pa")


class Match(NamedTuple):
    role: Role
    rank: int  # Of several channels in one role, the lowest rank is the best.


def _squash(text: str) -> str:
    return re.sub(r"[^a-z0-9]", "", text.lower())


_MATCHES = {
    _squash(label): Match(role, rank)
    for role, labels in _LABELS.items()
    for rank, label in enumerate(labels.split(","))
}


def match_role(track: Track) -> Match | None:
    match = _MATCHES.get(_squash(track.label)) or _MATCHES.get(_squash(_TYPE_PREFIX.sub("", track.label)))
    if match is None:
        is_ecg = _ANY_ECG_LEAD.match(track.label) and not _NOT_AN_ECG.search(f"{track.label} {track.unit}")
        return Match(Role.ECG, len(_MATCHES)) if is_ecg else None
    if match.role in (Role.AIRFLOW, Role.NASAL_PRESSURE):
        role = _flow_sensor(track, match.role)
        return Match(role, match.rank if role is match.role else len(_MATCHES))
    return match


def _flow_sensor(track: Track, labelled: Role) -> Role:
    transducer = track.transducer.lower()
    if re.search(r"\b(c|a|bi|v)?pap\b", transducer):
        return Role.PAP_FLOW if labelled is Role.AIRFLOW else Role.PAP_PRESSURE
    if "therm" in transducer:
        return Role.THERMAL_FLOW
    if "pressure" in transducer or "cannula" in transducer or _squash(track.unit) in _PRESSURE_UNITS:
        return Role.NASAL_PRESSURE
    return labelled
