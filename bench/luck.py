"""How many findings a model that was trained on its own fixes, beside the share that `replay` expects."""

import json
import re
import subprocess
from pathlib import Path

from changes import RESNET18
from classifiers import DATA, RESNET20, exported, fuzz, has_data, table_row
from harness import PROGRAMS


def run(scratch: Path) -> None:
    if not has_data():
        return
    mnist, resnet56 = DATA / "mnist", DATA / "cifar10" / "resnet56.onnx"
    table_row("Findings of", "Other model", "Findings", "Fixed, %", "Expected, %")
    for model, other, data, cases in (
        (RESNET20, resnet56, "cifar10", 8000),
        (resnet56, RESNET20, "cifar10", 8000),
        (mnist / "lenet4.onnx", mnist / "lenet5.onnx", "mnist", 50000),
        (mnist / "lenet5.onnx", mnist / "mnist-8.onnx", "mnist", 50000),
        (exported(RESNET18), exported("hf:microsoft/resnet-18"), "imagenet", 2500),
    ):
        found = fuzz(scratch, model, "--data", DATA / data, "--cases", cases, "--seed", 2)["path"]
        command = [PROGRAMS / "jostle", "replay", found, "--model", other, "--json"]
        result = subprocess.run(command, capture_output=True, text=True)
        verdicts = [json.loads(line)["verdict"] for line in result.stdout.splitlines()]
        fixed = 100 * verdicts.count("pass") / len(verdicts)
        (expected,) = re.findall(r"about (\d+)%", result.stderr)
        table_row(model.name, other.name, len(verdicts), f"{fixed:.0f}", expected)
