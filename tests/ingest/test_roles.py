import numpy as np
import pytest

from sleepward_ingest.night.options import ReadOptions, parse_assignments
from sleepward_ingest.night.recording import open_recording
from sleepward_ingest.night.roles import match_role
from sleepward_ingest.readers.source import Track
from sleepward_shared.errors import SleepwardError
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
        ("II", "mV", "", Role.ECG),
        ("I", "", "", None),
        ("DC01", "%", "SpO2", Role.SPO2),
        ("DC01", "%", "", None),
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


def opened(tmp_path, signals, *typed, channel_map=None):
    if channel_map:
        (tmp_path / "map.txt").write_text(channel_map, "utf-8-sig")
    assignments = parse_assignments(typed, channel_map and tmp_path / "map.txt")
    return open_recording([write_edf(tmp_path / "n.edf", signals)], ReadOptions(assignments))


def labels(recording):
    return {each.channel.role.value: each.label for each in recording.description.channels}


def test_two_electrodes_make_a_lead_only_where_there_is_no_lead(tmp_path):
    heart, brain = np.sin(np.arange(600.0)), np.cos(np.arange(600.0) / 7)
    electrodes = [signal("ECG1", 10, brain + heart), signal("ECG2", 10, brain)]

    np.testing.assert_allclose(opened(tmp_path, electrodes).timeline.read(Role.ECG, 0, 60), heart, atol=0.001)
    assert labels(opened(tmp_path, [*electrodes, wave("ECG II")])) == {"ecg": "ECG II"}
    assert labels(opened(tmp_path, [wave("X-1"), wave("X-2")], "ecg=x-1-X-2")) == {"ecg": "X-1-X-2"}


def test_the_command_line_outranks_the_labs_map_which_outranks_the_labels(tmp_path):
    signals = [wave("Flow"), wave("DC01"), wave("DC02"), wave("Chest")]
    lab = "# Room 2\r\nAirflow = DC09\r\nairflow = dc01\r\nignore = Chest\r\n"

    assert labels(opened(tmp_path, signals)) == {"airflow": "Flow", "thorax": "Chest"}
    assert labels(opened(tmp_path, signals, channel_map=lab)) == {"airflow": "DC01"}
    assert labels(opened(tmp_path, signals, "airflow=DC02", channel_map=lab)) == {"airflow": "DC02"}
    assert labels(opened(tmp_path, signals, "abdomen=DC01", channel_map=lab)) == {"airflow": "Flow", "abdomen": "DC01"}


def test_repeated_labels_are_told_apart_by_transducer_or_number(tmp_path):
    signals = [wave("Flow Patient", transducer_type=kind) for kind in ("Thermistor", "Pressure")]

    assert list(labels(opened(tmp_path, signals))) == ["nasal_pressure", "thermal_flow"]
    assert opened(tmp_path, signals, "airflow=#2").timeline.choices[Role.AIRFLOW].numbers == (1,)
    with pytest.raises(SleepwardError, match=r"2 channels named 'Flow Patient'\. Choose airflow=#1 or airflow=#2"):
        opened(tmp_path, signals, "airflow=Flow Patient")


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ([], "'Resp' is left out: it could be airflow or thorax or abdomen"),
        (["airflow=Rsp"], r"no channel 'Rsp' for airflow \(found: 'Resp'\)"),
        (["air=Resp"], "is not ROLE=LABEL. The roles are nasal_pressure"),
        (["capnogram=Resp"], "its unit '' is not mmHg"),
    ],
)
def test_what_cannot_be_told_is_named_and_not_guessed(tmp_path, typed, cause):
    with pytest.raises(SleepwardError, match=cause):
        opened(tmp_path, [wave("Resp")], *typed)
