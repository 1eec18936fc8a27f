"""Exits with status 1 while the model fails on this mutant, and 0 once it does not.

Status 2 means that it could not be run, so nothing is known.
Usage: python repro.py [MODEL [OTHER ...]], where each is an ONNX file or FILE.py:FUNCTION
Needs numpy, for an ONNX file onnxruntime, and onnx if the fault is in a hidden value.
"""

import json
import os
import runpy
import sys
import traceback
from pathlib import Path
from typing import Any


def give_up(*error: Any) -> None:
    traceback.print_exception(*error)
    sys.exit(2)


sys.excepthook = give_up

import numpy as np

HERE = Path(__file__).resolve().parent
FINDING = json.loads((HERE / "finding.json").read_text(encoding="utf-8"))
NAMES = ["seed", "mutant", *(["clear"] if "clear" in FINDING else [])]


def run_function(source: str, recorded: Any, name: str) -> Any:
    file, _, function = source.rpartition(":")
    sys.path.insert(0, os.path.dirname(os.path.abspath(file)))
    if FINDING["input"] == "text":
        sides = (HERE / f"{name}.txt").read_text(encoding="utf-8").split("\n")
        batch: Any = [tuple(sides) if len(sides) > 1 else sides[0]]
    else:
        batch = np.load(HERE / recorded[name])
    scores = runpy.run_path(file)[function](batch)
    scores = scores["logits"] if isinstance(scores, dict) else getattr(scores, "logits", scores)
    return np.asarray(scores.detach().cpu() if hasattr(scores, "detach") else scores).reshape(-1)


def run_onnx(model: Any, recorded: Any, name: str, hidden: Any) -> Any:
    """The scores, or None if the `hidden` value is not finite."""
    import onnxruntime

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
    return scores if np.isfinite(outputs.get(hidden, 0)).all() else None


def refuse(cause: str) -> None:
    print(f"{cause}; `jostle replay --model` takes any model", file=sys.stderr)
    sys.exit(2)


def answers_of(number: int) -> Any:
    """What one of the models makes of the seed and of each mutant, with None where a value is not finite."""
    recorded = FINDING["models"][number]
    own, named = os.path.expanduser(recorded["path"]), sys.argv[number + 1 :]
    model = named[0] if named else own
    was_function = ".py:" in own or own.startswith("python:")
    if own.startswith("module:") or was_function != bool(named and ".py:" in model):
        refuse(f"{model}: name a model of the kind of {os.path.basename(own)} after this script")
    if not was_function and not os.path.isfile(model):
        refuse(f"{model}: there is no such model; name it after this script")
    hidden = FINDING.get("hidden_value") if number == 0 else None
    rows = [
        run_function(model, recorded, name) if was_function else run_onnx(model, recorded, name, hidden)
        for name in NAMES
    ]
    rows = [row if row is not None and np.isfinite(row).all() else None for row in rows]
    finite = [row for row in rows if row is not None]
    if any(row.size != FINDING["classes"] and (row.size, FINDING["classes"]) != (1, 2) for row in finite):
        refuse(f"{model}: it gives another number of scores")
    # Another model may give probabilities in place of logits, or the reverse.
    is_bounded = all(((row >= 0) & (row <= 1)).all() for row in finite)
    threshold = recorded["threshold"] if os.path.abspath(model) == own else 0.5 * is_bounded
    return [None if row is None else decoded(row, threshold) for row in rows]


def decoded(scores: Any, threshold: float) -> Any:
    if FINDING["task"] == "regression":
        return scores.tolist()
    if FINDING["task"] == "multi-label":
        return np.flatnonzero(scores > threshold).tolist()
    return int(scores.argmax() if scores.size > 1 else scores[0] > threshold)


def agree(answers: Any, label: Any) -> bool:
    if None in answers or "tolerance" not in FINDING:
        return all(each == label for each in answers)
    return bool((np.abs(np.subtract(answers, label)) <= FINDING["tolerance"]).all())


def fails(answers: Any) -> bool:
    if None in answers or agree(answers, FINDING["label"]):
        return None in answers
    return FINDING["kind"] == "misclassification" or (
        FINDING["kind"] == "disagreement" and not agree(answers, answers[0])
    )


seed, *mutants = map(list, zip(*map(answers_of, range(len(FINDING["models"])))))
print(f"label {FINDING['label']}, seed {seed}, mutant {' and '.join(map(str, mutants))}")
sys.exit(1 if any(map(fails, mutants)) or not agree(seed, FINDING["label"]) else 0)
