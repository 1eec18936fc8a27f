"""Writes the node tests of the `onnx` package on the path as cases, which the package holds only as code."""

import sys
import warnings
from pathlib import Path
from typing import Any

import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases


def serialized(value: Any, declared: onnx.ValueInfoProto) -> bytes:
    if isinstance(value, onnx.TensorProto):
        return bytes(value.SerializeToString())
    convert: Any = {
        "tensor_type": numpy_helper.from_array,
        "sequence_type": numpy_helper.from_list,
        "optional_type": numpy_helper.from_optional,
        "map_type": numpy_helper.from_dict,
    }[declared.type.WhichOneof("value")]
    return bytes(convert(value, declared.name).SerializeToString())


def write(folder: Path) -> None:
    with warnings.catch_warnings(action="ignore"):
        tests = collect_testcases(None)  # type: ignore[arg-type]
    for test in tests:
        assert test.model is not None
        graph = test.model.graph
        for run, (inputs, outputs) in enumerate(test.data_sets or []):
            data = folder / test.name / f"test_data_set_{run}"
            data.mkdir(parents=True)
            for kind, values, ports in [("input", inputs, graph.input), ("output", outputs, graph.output)]:
                for index, (value, port) in enumerate(zip(values, ports, strict=False)):
                    (data / f"{kind}_{index}.pb").write_bytes(serialized(value, port))
        onnx.save(test.model, folder / test.name / "model.onnx")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
