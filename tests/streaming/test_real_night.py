"""Eight hours of real flow, SpO2 and ECG through the whole stack."""

import json
import subprocess
import sys

import numpy as np
import pytest
import wfdb

from tests.support.stack import analyzed

RECORDS = [101, 112, 115, 203, 122, 106, 119, 205, 201, 220, 230, 116, 109, 118, 124, 215]
RECORD_S = 1800


@pytest.mark.slow
def test_a_real_night_comes_back_over_http(stack, real_data, real_ecg, study, tmp_path):
    night = tmp_path / "night.edf"
    subprocess.run([sys.executable, real_data.parent / "tools/compose_night.py", night], check=True)
    beats = 0
    for record in RECORDS:
        labels = wfdb.rdann(str(real_ecg("mitdb") / str(record)), "atr", sampto=RECORD_S * 360)
        beats += np.isin(labels.symbol, list("NLRBAaJSVrFejnE/fQ")).sum()

    result = stack.run("replay", night, "--study", study, "--wait", "--json")

    report = stack.report(study)
    assert report == json.loads(result.stdout) == analyzed(night)
    for section in ("respiration", "oximetry", "ecg"):
        assert report[section]["analysed_s"] > 7 * 3600
    assert report["ecg"]["mean_hr_bpm"] == pytest.approx(beats / (8 * 60), abs=3)
    in_af = np.zeros(8 * 3600, bool)
    for episode in report["ecg"]["episodes"]:
        in_af[round(episode["start_s"]) : round(episode["start_s"] + episode["duration_s"])] = True
    af_s = dict(zip(RECORDS, in_af.reshape(-1, RECORD_S).sum(axis=1), strict=True))
    # The annotations give 203 about 24 minutes of AF and flutter, and 201 about 10.
    assert af_s.pop(203) > 15 * 60
    assert af_s.pop(201) > 7 * 60
    assert sum(af_s.values()) < 0.03 * 7 * 3600
