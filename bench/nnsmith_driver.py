"""Runs NNSmith's own fuzzing loop on ONNX Runtime, and prints its figures as JSON before each case.

The last line counts, so a case on which NNSmith hangs or dies is not held against it.
Runs in NNSmith's virtual environment. Usage: nnsmith_driver.py SECONDS NODES FOLDER
"""

import functools
import json
import math
import resource
import signal
import statistics
import sys
import time
from typing import Any
from unittest import mock

import hydra
import onnx
import torch
from nnsmith.abstract.op import Reshape
from nnsmith.cli.fuzz import FuzzingLoop

# NNSmith was written for a private function that ONNX has dropped, and for the TorchScript exporter.
vars(onnx)["_serialize"] = onnx.ModelProto.SerializeToString
torch.onnx.export = functools.partial(torch.onnx.export, dynamo=False)
torch.set_num_threads(1)


def main(seconds: str, nodes: str, folder: str) -> None:
    overrides = ["model.type=onnx", "backend.type=onnxruntime", "fuzz.seed=1"]
    overrides += [f"fuzz.time={seconds}s", f"mgen.max_nodes={nodes}", f"fuzz.root={folder}"]
    requires = Reshape.requires

    def requires_positive(op: Any, inputs: Any) -> Any:
        return requires(op, inputs) + [size > 0 for size in op.target_shape]

    # NNSmith's test of what the target supports dies if the solver happens to give a Reshape two sizes of -1.
    with (
        hydra.initialize_config_module("nnsmith.config", version_base=None),
        mock.patch.object(Reshape, "requires", requires_positive),
    ):
        loop = FuzzingLoop(hydra.compose("main", overrides))

    # Its solver can run away with both time and memory.
    signal.alarm(int(seconds) + 2)
    resource.setrlimit(resource.RLIMIT_DATA, (8 << 30, 8 << 30))
    sizes: list[int] = []
    make_testcase = loop.make_testcase

    def make_and_measure(seed: int) -> Any:
        if sizes:
            figures = {"cases": loop.status.n_testcases, "cpu_seconds": time.process_time() - start}
            print(json.dumps({**figures, "median_elements": statistics.median(sizes)}), flush=True)
        testcase = make_testcase(seed)
        sizes.extend(math.prod(value.shape) for value in testcase.model.torch_model.ir.vars.values())
        return testcase

    loop.make_testcase = make_and_measure
    start = time.process_time()  # after imports and the test of what the target supports
    loop.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
