import numpy as np
import pytest

from sleepward_ingest.readers.source import Track
from sleepward_ingest.recording import open_recording
from sleepward_ingest.roles import match_role
from sleepward_shared.signals import Role
from tests.support.edf import signal, wave, write_edf


@pytest.mark.parametrize(
    ("label", "unit", "transducer", "role"),
    [
        ("NASAL_PRES", "", "", Role.NASAL_PRESSURE),
        ("Flow Th.", "", "", Role.THERMAL_FLOW),
        ("Resp Airflow", "", "", Role.AIRFLOW),
        ("Flow", "cmH2O", "", Role.NASAL_PRESSURE),
        ("Flow Patient", "", "Thermistor", Role.THERMAL_FLOW),
        ("Flow Patient", "", "CPAP device", Role.PAP_FLOW),
        ("Pressure", "cmH2O", "CPAP", Role.PAP_PRESSURE),
        ("EEG Chest", "uV", "", Role.THORAX),
        ("Resp (abdomen)", "", "", Role.ABDOMEN),
        ("Sa02", "%", "", Role.SPO2),
        ("H.R.", "bpm", "", Role.PULSE),
        ("EtC02", "mmHg", "", Role.END_TIDAL_CO2),
        ("ECG EKG2-EKG", "uV", "", Role.ECG),
        ("ECG V5", "mV", "", Role.ECG),
        ("ECG HR", "bpm", "", Role.PULSE),
        ("ECG RR", "ms", "", None),
        ("O2", "uV", "", None),
        ("EEG O2-M1", "uV", "", None),
        ("SpO2-Quality", "", "", None),
        ("TcCO2", "mmHg", "", None),
    ],
)
def test_role_of_a_channel(label, unit, transducer, role):
    match = match_role(Track(label, unit, 100, 0, None, transducer))
    assert (match and match.role) == role


@pytest.mark.parametrize(
    ("label", "unit", "stored", "role", "delivered"),
    [
        ("SpO2", "", 0.95, Role.SPO2, 95),
        ("SpO2", "%", 95, Role.SPO2, 95),
        ("EtCO2", "kPa", 5.3, Role.END_TIDAL_CO2, 39.75),
        ("EtCO2", "%", 5.6, Role.END_TIDAL_CO2, 39.93),
        ("EtCO2", "", 40, Role.END_TIDAL_CO2, 40),
    ],
)
def test_units_are_converted(tmp_path, label, unit, stored, role, delivered):
    timeline = open_recording([write_edf(tmp_path / "n.edf", [signal(label, 1, [stored] * 60, unit)])]).timeline
    np.testing.assert_allclose(timeline.read(role, 0, 60), delivered, atol=0.01)


@pytest.mark.parametrize(("label", "unit", "stored"), [("EtCO2", "V", 0.4), ("EtCO2", "", 5.3), ("SpO2", "V", 0.95)])
def test_a_channel_whose_unit_cannot_be_told_is_left_out_with_a_note(tmp_path, label, unit, stored):
    recording = open_recording([write_edf(tmp_path / "n.edf", [wave("Flow"), signal(label, 1, [stored] * 60, unit)])])
    assert list(recording.timeline.channels) == [Role.AIRFLOW]
    assert f"{label!r} is left out" in recording.description.notes[0]


def test_of_several_leads_a_connected_one_is_chosen_and_named(tmp_path):
    signals = [signal("ECG II", 10, np.zeros(600)), wave("ECG I"), wave("ECG 2")]
    description = open_recording([write_edf(tmp_path / "n.edf", signals)]).description

    assert [each.label for each in description.channels] == ["ECG 2"]
    assert description.notes == ("'ECG 2' (signal 3) is used as ecg, and not 'ECG I' (signal 2), 'ECG II' (signal 1).",)
