import numpy as np
import pytest

from sleepward_shared.signals import Channel, Role
from tests.breathing import measures
from tests.support.nights import extract


@pytest.mark.parametrize("name", ["cpap-night-1", "cpap-night-2"])
def test_ventilation_and_rate_agree_with_the_cpap_device(real_data, name):
    night = measures.against_cpap_device(real_data / "breathing" / name)
    for ours, theirs in (night.ventilation_l_per_min, night.rate_per_min):
        assert ours == pytest.approx(theirs, rel=0.1)
    assert night.apnoeas_per_h[0] < 5


@pytest.mark.parametrize("whole_record", [True, False])
def test_the_periodic_stretch_of_santa_fe_b_is_found(real_data, whole_record):
    ((episode, overlap_s),) = measures.santa_fe_episodes(real_data, whole_record=whole_record)
    assert overlap_s > 500
    assert episode.cycle_s == pytest.approx(46, abs=5)


def test_each_breath_of_a_real_capnogram_gives_the_top_of_its_plateau(real_data):
    capnogram = np.load(real_data / "breathing/capnogram-60hz.npy")
    falls = np.flatnonzero((capnogram[:-1] > 15) & (capnogram[1:] <= 15))
    features = extract(measures.ANALYSER, {Channel(Role.CAPNOGRAM, 60): capnogram}, len(capnogram) / 60)
    assert features.end_tidal_s == pytest.approx(falls / 60, abs=0.3)
    assert features.end_tidal_mmhg == pytest.approx([capnogram[fall - 60 : fall].max() for fall in falls], abs=1.5)
