"""Small nights of flow and SpO2 with a chosen index."""

import numpy as np

from tests.oximetry.traces import night
from tests.support.edf import signal, write_edf

FLOW_HZ = 8


def write_drawn_night(path, events_per_h, hours=2.1, channels=("flow", "spo2"), annotations=(), depth=6):
    """Each apnoea lasts 16 s, and ends as its desaturation deepens."""
    time_s = np.arange(round(hours * 3600) * FLOW_HZ) / FLOW_HZ
    flow = np.sin(2 * np.pi * time_s / 4) * ((time_s - 4) % (3600 / events_per_h) >= 16)
    signals = {
        "flow": signal("Nasal Pressure", FLOW_HZ, flow + np.random.default_rng(0).normal(0, 0.003, len(flow))),
        "eeg": signal("EEG", 1, np.zeros(len(flow) // FLOW_HZ)),
        "spo2": signal("SpO2", 1, night(hours, events_per_h, depth, level=97), "%", physical_range=(0, 100)),
    }
    return write_edf(path, [signals[name] for name in channels], annotations, data_record_duration=60)
