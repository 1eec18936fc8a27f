"""Runs a reproducer's model through an adapter, whose text it carries."""

from . import HOLE

VARIABLES = NAME = SOURCE = COMPILE = ARGUMENTS = RUN = NAMES = graph = model = runs = HOLE

# section: variables
import os

os.environ.update(VARIABLES)

# section: load
import os
import sys
import types

# The adapter. Run this script in its folder if it imports or reads what lies there.
source = SOURCE
adapter = sys.modules["adapter"] = types.ModuleType("adapter")
adapter.__file__ = os.path.abspath(NAME)
sys.path.append(os.getcwd())
exec(source, vars(adapter))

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
