"""Writes the ONNX file that the worker loads."""

import logging
import warnings
from pathlib import Path

import msgspec
import onnx
import torch

from sleepward_ecg.model import FORMAT, INFO_KEY, ModelInfo
from sleepward_ecg.offline.records import digest
from sleepward_ecg.training.networks import EcgNet
from sleepward_ecg.window import WINDOW_SAMPLES

OUTPUTS = ["beat_s", "beat_confidence", "probabilities", "af_evidence"]


def export(network: EcgNet, trained_on: frozenset[str], path: Path) -> None:
    network = network.cpu().eval()
    # The exporter reports on its own internals and on packages that are not used here.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        example = (torch.ones(1, WINDOW_SAMPLES),)
        program = torch.onnx.export(
            network, example, input_names=["ecg"], output_names=OUTPUTS, opset_version=18, dynamo=True, verbose=False
        )
    assert program is not None
    model = program.model_proto
    # Its notes hold stack traces, with the paths of the machine that trained the model.
    for part in (model.graph, *model.graph.node, *model.graph.value_info, *model.graph.initializer):
        part.ClearField("metadata_props")
    weights = b"".join(tensor.numpy().tobytes() for tensor in network.state_dict().values())
    info = ModelInfo(FORMAT, f"ecg-{digest(weights)[:8]}", trained_on)
    onnx.helper.set_model_props(model, {INFO_KEY: msgspec.json.encode(info, order="deterministic").decode()})
    path.write_bytes(model.SerializeToString())
