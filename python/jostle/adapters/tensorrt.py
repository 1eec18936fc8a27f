"""TensorRT, strongly typed and with TF32 off. Polygraphy moves the tensors."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any

import tensorrt
from polygraphy import cuda
from polygraphy.backend.trt import CreateConfig, Profile, TrtRunner, engine_from_bytes

VERSION = tensorrt.__version__
LACKS = ("float64", "sequence")

# Polygraphy searches this variable for libcudart. Of the wheels' folders it knows only CUDA 12's, which comes
# first here too, since a TensorRT that installed it may run on a driver that is too old for CUDA 13.
wheels = [file.parent for entry in sys.path for file in Path(entry).glob("nvidia/*/lib/libcudart.so*")]
folders = [os.environ.get("LD_LIBRARY_PATH"), *map(str, sorted(wheels, reverse=True))]
os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, folders))
cuda.wrapper()


class Logger(tensorrt.ILogger):  # type: ignore[misc]
    """A build that fails returns nothing, and says why only here."""

    def __init__(self) -> None:
        tensorrt.ILogger.__init__(self)
        self.errors: list[str] = []

    def log(self, severity: Any, message: str) -> None:
        if severity in (tensorrt.Logger.INTERNAL_ERROR, tensorrt.Logger.ERROR):
            self.errors.append(message)


logger = Logger()


def load(path: str) -> Any:
    builder = tensorrt.Builder(logger)
    # Releases without this flag know no other kind of network.
    flag = getattr(tensorrt.NetworkDefinitionCreationFlag, "STRONGLY_TYPED", None)
    network = builder.create_network(0 if flag is None else 1 << int(flag))
    parser = tensorrt.OnnxParser(network, logger)
    if not parser.parse_from_file(path):
        error = parser.get_error(0)
        raise (NotImplementedError if "UNSUPPORTED" in str(error.code()) else RuntimeError)(error.desc())
    return builder, network, parser


def compile(model: Any, optimize: bool = True) -> Any:
    """The engine is built in `run`, since its profile needs the inputs' shapes."""
    return model, 3 if optimize else 0


def run(compiled: Any, inputs: dict[str, Any]) -> list[Any]:
    (builder, network, _parser), level = compiled
    profile = Profile()
    for port in map(network.get_input, range(network.num_inputs)):
        value = inputs[port.name]
        extent = tuple(value.ravel().tolist()) if port.is_shape_tensor else value.shape
        profile.add(port.name, extent, extent, extent)
    config = CreateConfig(tf32=False, profiles=[profile], builder_optimization_level=level)
    logger.errors.clear()
    engine = builder.build_serialized_network(network, config(builder, network))
    if engine is None:
        raise RuntimeError(" ".join(logger.errors) or "the builder gave no engine")
    with TrtRunner(engine_from_bytes(engine)) as runner:
        results = runner.infer(inputs, check_inputs=False)
        return [results[network.get_output(index).name].copy() for index in range(network.num_outputs)]
