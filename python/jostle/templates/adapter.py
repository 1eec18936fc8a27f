"""Runs a reproducer's model through an adapter, whose text it carries."""

from . import HOLE

VARIABLES = NAME = SOURCE = COMPILE = ARGUMENTS = RUN = NAMES = graph = model = runs = HOLE

# section: variables
import os

os.environ.update(VARIABLES)

# section: load
import importlib.util
import linecache
import sys
import types
from pathlib import Path

# The adapter, unless the command line names another. What it imports or reads beside it is sought here.
source = SOURCE
file = Path(sys.argv[1] if sys.argv[1:] else NAME).absolute()
adapter = sys.modules["adapter"] = types.ModuleType("adapter")
adapter.__file__ = str(file)
sys.path.append(str(file.parent))
if sys.argv[1:]:
    source = importlib.util.decode_source(file.read_bytes())
linecache.cache[str(file)] = len(source), None, source.splitlines(keepends=True), str(file)
exec(compile(source, file, "exec"), vars(adapter))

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
