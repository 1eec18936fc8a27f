"""Exits with status 1 while the model fails on this mutant, and 0 once it does not.

Status 2 means that it could not be run, so nothing is known.
Usage: python repro.py [MODEL.onnx [OTHER.onnx ...]]
Needs numpy and onnxruntime, and onnx if the fault is in a hidden value.
"""

import json
import os
import sys
import traceback
from pathlib import Path
from typing import Any


def give_up(*error: Any) -> None:
    traceback.print_exception(*error)
    sys.exit(2)


sys.excepthook = give_up

import numpy as np
import onnxruntime

HERE = Path(__file__).resolve().parent
FINDING = json.loads((HERE / "finding.json").read_text(encoding="utf-8"))


def classify(number: int, name: str) -> Any:
    """The class that one of the models gives seed or mutant, or None if a value is not finite."""
    recorded = FINDING["models"][number]
    named = sys.argv[number + 1 :]
    model: Any = named[0] if named else os.path.expanduser(recorded["path"])
    if not os.path.isfile(model):
        print(f"{model}: there is no such model; name it after this script", file=sys.stderr)
        sys.exit(2)
    hidden = FINDING.get("hidden_value") if number == 0 else None
    if hidden:
        import onnx

        proto = onnx.load(model)
        if any(hidden in node.output for node in proto.graph.node):
            proto.graph.output.add().name = hidden
        model = proto.SerializeToString()
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    extras = recorded.get(f"{name}_extras", {})
    feed = {port.name: np.load(HERE / extras.get(port.name, recorded[name])) for port in session.get_inputs()}
    shape = session.get_inputs()[0].shape
    copies = max(shape[0], 1) if shape and isinstance(shape[0], int) else 1
    names = [output.name for output in session.get_outputs()]
    values = session.run(None, {key: row.repeat(copies, 0) for key, row in feed.items()})
    outputs: Any = dict(zip(names, values))
    scores = outputs.get(recorded["output"], outputs[names[0]]).reshape(copies, -1)[0]
    if not np.isfinite(scores).all() or not np.isfinite(outputs.get(hidden, 0)).all():
        return None
    return int(scores.argmax() if scores.size > 1 else scores[0] > recorded["threshold"])


numbers = range(len(FINDING["models"]))
seed, mutant = ([classify(number, name) for number in numbers] for name in ("seed", "mutant"))
print(f"label {FINDING['label']}, seed {seed}, mutant {mutant}")
fails = {"misclassification": mutant != [FINDING["label"]], "disagreement": len(set(mutant)) > 1}
sys.exit(1 if None in mutant or fails.get(FINDING["kind"]) or set(seed) != {FINDING["label"]} else 0)
