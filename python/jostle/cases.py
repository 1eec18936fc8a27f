"""A test case in memory. `onnx` is imported only when it is needed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from jostle import _core
from jostle.jobs import StrPath

if TYPE_CHECKING:
    import onnx


def fed_inputs(model: onnx.ModelProto) -> list[onnx.ValueInfoProto]:
    weights = {tensor.name for tensor in model.graph.initializer}
    return [value for value in model.graph.input if value.name not in weights]


@dataclass(frozen=True)
class Case:
    """The files of a case's folder, by their paths in it."""

    files: Mapping[str, bytes] = field(repr=False)

    @staticmethod
    def of(model: onnx.ModelProto, inputs: Mapping[str, Any] | None = None) -> Case:
        """Without `inputs`, they are generated when the case runs."""
        from onnx import numpy_helper

        files = {"model.onnx": model.SerializeToString()}
        if inputs is not None:
            declared = fed_inputs(model)
            names = [value.name for value in declared]
            if set(names) != set(inputs):
                raise _core.InputError(f"the model's inputs are {names}, not {list(inputs)}")
            for index, value in enumerate(declared):
                given = inputs[value.name]
                files[f"test_data_set_0/input_{index}.pb"] = (
                    numpy_helper.from_list(list(map(np.asarray, given)), value.name)
                    if value.type.HasField("sequence_type")
                    else numpy_helper.from_array(np.asarray(given), value.name)
                ).SerializeToString()
        return Case(files)

    @property
    def model(self) -> onnx.ModelProto:
        import onnx

        return onnx.load_from_string(self.files["model.onnx"])

    @property
    def inputs(self) -> dict[str, Any]:
        """Arrays by name, and lists of them for sequences. A map is a dict."""
        return self._values("input", fed_inputs(self.model))

    @property
    def outputs(self) -> dict[str, Any]:
        """The same for what the reference computed."""
        return self._values("output", list(self.model.graph.output))

    def save(self, folder: StrPath) -> Path:
        """Writes the case as `folder`, which must be new or empty."""
        _core.save_folder(folder, dict(self.files))
        return Path(folder)

    def _values(self, kind: str, declared: Sequence[onnx.ValueInfoProto]) -> dict[str, Any]:
        import onnx
        from onnx import numpy_helper

        values: dict[str, Any] = {}
        for index, value in enumerate(declared):
            if (data := self.files.get(f"test_data_set_0/{kind}_{index}.pb")) is None:
                continue
            if value.type.HasField("sequence_type"):
                values[value.name] = numpy_helper.to_list(onnx.SequenceProto.FromString(data))
            else:
                values[value.name] = numpy_helper.to_array(onnx.TensorProto.FromString(data))
        return values
