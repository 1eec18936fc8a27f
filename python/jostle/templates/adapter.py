"""Runs a reproducer's model through an adapter, which is either loaded from its file or copied in."""

from . import HOLE

VARIABLES = FILE = COMPILE = ARGUMENTS = RUN = NAMES = graph = model = runs = HOLE

# section: variables
import os

os.environ.update(VARIABLES)

# section: load
import importlib.machinery
import os
import sys

file = os.path.expanduser(FILE)
sys.path.append(os.path.dirname(file))
adapter = importlib.machinery.SourceFileLoader("adapter", file).load_module()

# section: run
import tempfile
from typing import Any

import numpy as np
import onnx


def outputs_of(answer: Any) -> Any:
    if isinstance(answer, dict):
        answer = [answer[output.name] for output in graph.output]
    answer = answer if isinstance(answer, (list, tuple)) else [answer]
    return [each if isinstance(each, list) else np.array(each) for each in answer]


with tempfile.TemporaryDirectory() as folder:
    onnx.save(model, path := folder + "/model.onnx")
    compiled = COMPILE(ARGUMENTS)
    results = [value for inputs in runs for value in outputs_of(RUN(compiled, inputs))]
version = NAMES.get("VERSION", "")
