"""Runs the exported networks on one window."""

import os
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from sleepward_ecg.window import CLASSES, WINDOW_S, qrs_height
from sleepward_shared.errors import SleepwardError
from sleepward_shared.signals import Samples

MODELS_DIR = Path(__file__).with_name("models")
SHIPPED_MODEL = MODELS_DIR / "ecg.onnx"
INFO_KEY = "sleepward"
FORMAT = 1  # Changes with the window, its conditioning or the graph's inputs and outputs.
BEAT_THRESHOLD = 0.5

# onnxruntime's wheels report to Microsoft and store a device id, unless this is set before they load.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


class ModelInfo(msgspec.Struct, frozen=True):
    """Stored in the ONNX file's metadata."""

    format: int
    name: str
    trained_on: frozenset[str]  # The people's keys, so that an evaluation can tell that it is not a fair one.


@dataclass(frozen=True)
class Reading:
    beat_s: NDArray[np.float32]  # From the window's start.
    beat_confidence: NDArray[np.float32]
    probabilities: NDArray[np.float32]  # In the order of CLASSES; NaN where the window has no signal.
    af_evidence: NDArray[np.float32]  # Log odds for each second.


class EcgModel:
    def __init__(self, path: Path | None = None) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()  # For a program that loaded it first.
        path = path or SHIPPED_MODEL
        if not path.is_file():
            raise SleepwardError(f"The ECG model {path} does not exist.")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        try:
            self._session = onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])
            self.info = msgspec.json.decode(self._session.get_modelmeta().custom_metadata_map[INFO_KEY], type=ModelInfo)
        except Exception as error:  # onnxruntime's errors share no narrower base.
            raise SleepwardError(f"{path} is not an ECG model written by `sleepward train ecg`.") from error
        if self.info.format != FORMAT:
            raise SleepwardError(f"{path} has model format {self.info.format}, not {FORMAT}. Train it again.")

    def read(self, window: Samples) -> Reading:
        """Takes WINDOW_SAMPLES conditioned samples, in any unit."""
        height = qrs_height(window)
        if not 0 < height < np.inf:
            no_beats = np.empty(0, np.float32)
            return Reading(
                no_beats, no_beats, np.full(len(CLASSES), np.nan, np.float32), np.zeros(WINDOW_S, np.float32)
            )
        beat_s, confidence, probabilities, af_evidence = self._session.run(None, {"ecg": window[None] / height})
        found = confidence > BEAT_THRESHOLD
        return Reading(beat_s[found], confidence[found], probabilities[0], af_evidence[0])
