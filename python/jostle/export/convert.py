"""Writes a network as ONNX, and checks that ONNX Runtime then gives what PyTorch does."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch

from .network import Network, RefusalError, scores_of

OPSET = 18
# Of the largest score. Float32 kernels that sum in another order stay well within it.
TOLERANCE = 1e-3


def by_tracing(network: Network, file: Path) -> None:
    example = network.examples[0]
    torch.onnx.export(
        network.module,
        tuple(example.values()),
        file,
        input_names=list(example),
        output_names=["scores"],
        dynamic_axes=dict.fromkeys(example, network.open_axes),
        opset_version=OPSET,
        dynamo=False,
    )


def by_dynamo(network: Network, file: Path) -> None:
    program, inputs = network.module, tuple(network.examples[0].values())
    if not isinstance(program, torch.export.ExportedProgram):
        shapes = torch.export.ShapesCollection()
        for tensor in inputs:
            shapes[tensor] = dict.fromkeys(network.open_axes, torch.export.Dim.AUTO)
        program = torch.export.export(program, inputs, dynamic_shapes=shapes)
    names = list(network.examples[0])
    torch.onnx.export(
        program, (), file, input_names=names, opset_version=OPSET, external_data=False, verbose=False
    )


def difference(network: Network, file: Path) -> float:
    """The largest over the examples, as a part of the largest score."""
    session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
    module: Any = network.module
    module = module.module() if isinstance(module, torch.export.ExportedProgram) else module
    differences = []
    for example in network.examples:
        with torch.no_grad():
            expected = scores_of(module(*example.values())).numpy()
        feeds = {port.name: example[port.name].numpy() for port in session.get_inputs()}
        actual = session.run(None, feeds)[0]
        if actual.shape != expected.shape:
            return np.inf
        differences.append(np.abs(actual - expected).max() / max(np.abs(expected).max(), 1e-6))
    return float(np.max(differences))


def convert(network: Network, file: Path, source: str) -> float:
    """Returns the `difference`. Tracing is tried first, since it takes a fraction of the time."""
    attempts = [(by_dynamo, network)]
    if not isinstance(network.module, torch.export.ExportedProgram):
        network.module.eval()
        attempts.insert(0, (by_tracing, network))
    if 2 in network.open_axes:
        attempts.append(
            (by_tracing, replace(network, examples=network.examples[:-1], open_axes={0: "batch"}))
        )
    causes = []
    for export, each in attempts:
        try:
            export(each, file)
            if (apart := difference(each, file)) <= TOLERANCE:
                return apart
            causes.append(f"the export's scores differ from PyTorch's by {apart:.2g} of the largest")
        except Exception as error:  # The exporters raise whatever the model's code does.
            causes.append(f"{type(error).__name__}: {error}")
    raise RefusalError(f"{source}: it cannot be converted to ONNX: {causes[0]}")
