from datetime import timedelta

import edfio
import numpy as np
import pytest

from sleepward_ingest.recording import open_recording
from sleepward_shared.context import Stage, StageSpan
from sleepward_shared.errors import SleepwardError
from sleepward_shared.signals import Role
from tests.support.edf import START, signal, wave, write_edf


def after(seconds):
    return START + timedelta(seconds=seconds)


def test_files_are_aligned_by_their_clocks_in_any_order(tmp_path):
    paths = [
        write_edf(tmp_path / "first.edf", [signal("SpO2", 1, [95] * 60)]),
        write_edf(tmp_path / "past-midnight.edf", [signal("SpO2", 1, [90] * 60)], start=after(7200)),
        write_edf(tmp_path / "stages.edf", [], [(40, 30, "Sleep stage 2")], start=after(-30)),
    ]
    recording, reversed_recording = open_recording(paths), open_recording(paths[::-1])

    expected = [*[95] * 60, *[np.nan] * 7140, *[90] * 60]
    np.testing.assert_allclose(recording.timeline.read(Role.SPO2, 0, 7260), expected, atol=0.001)
    assert recording.description.context.stages == (StageSpan(10, 30, Stage.N2),)
    assert recording.description == reversed_recording.description
    assert recording.fingerprint() == reversed_recording.fingerprint() != open_recording(paths[:2]).fingerprint()


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ({"signals": [wave("Airflow")], "start": after(30)}, "both hold airflow for the same time"),
        ({"signals": [wave("Airflow", 20)], "start": after(90)}, "at different rates"),
        ({"signals": [wave("ECG")], "patient": edfio.Patient(code="B")}, "name different patients"),
        ({"signals": [], "annotations": [(0, 30, "Sleep stage 2")], "start": after(86400)}, "outside the recording"),
    ],
)
def test_files_that_do_not_make_one_night_are_refused(tmp_path, second, cause):
    first = write_edf(tmp_path / "a.edf", [wave("Airflow")], patient=edfio.Patient(code="A"))
    with pytest.raises(SleepwardError, match=cause):
        open_recording([first, write_edf(tmp_path / "b.edf", **second)])


def test_a_pap_devices_night_of_several_parts_is_one_treated_night(real_data):
    recording = open_recording(list((real_data / "breathing/cpap-night-2").iterdir()))

    assert sum(span.duration_s for span in recording.timeline.recorded) == pytest.approx(5.4 * 3600, rel=0.02)
    treated = recording.description.context.treated_seconds(round(recording.description.duration_s))
    assert all(treated[round(span.start_s) : round(span.end_s)].all() for span in recording.timeline.recorded)
