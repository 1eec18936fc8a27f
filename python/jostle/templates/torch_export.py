"""Exports a reproducer's program, and runs the model in ONNX's own evaluator."""

from . import HOLE

program = runs = HOLE

# section: run
from typing import Any

import numpy as np
import onnx
import onnx.reference
import torch


class Module(torch.nn.Module):  # type: ignore[misc]
    def forward(self, *inputs: Any) -> Any:
        return program(*inputs)


(inputs,) = runs
tensors = tuple(map(torch.tensor, inputs.values()))
model = torch.onnx.export(Module().eval(), tensors, input_names=list(inputs)).model_proto
onnx.checker.check_model(model, full_check=True)
results = [np.array(value) for value in onnx.reference.ReferenceEvaluator(model).run(None, inputs)]
version = torch.__version__
