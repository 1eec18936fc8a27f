"""tract's CPU runtime. Its Python package always optimises, and runs in one thread."""

from __future__ import annotations

import functools
import os
import re
import resource
from typing import Any, Callable

import onnx
import tract

VERSION = tract.version()
# Its 8-bit arithmetic saturates.
LACKS = ("sequence", "wrapping")


def load(path: str) -> Any:
    model = onnx.load(path, load_external_data=False)
    # The manifest's onnx is about as old as the release, which cannot know what later opsets have changed.
    if any(not each.domain and each.version > onnx.defs.onnx_opset_version() for each in model.opset_import):
        raise NotImplementedError("its opset is too new")
    sizes = [size for each in model.graph.input for size in each.type.tensor_type.shape.dim]
    if not all(size.WhichOneof("value") for size in sizes):
        raise NotImplementedError("it needs a name for each open size of an input")
    importer = tract.onnx()
    loaded = importer.load(path) if hasattr(importer, "load") else importer.model_for_path(path)
    # Before 0.23, `into_runnable` does not optimise.
    return loaded.into_optimized() if hasattr(loaded, "into_optimized") else loaded.into_model()


def compile(model: Any) -> Any:
    return model.into_runnable()


def run(compiled: Any, inputs: dict[str, Any]) -> list[Any]:
    return [output.to_numpy() for output in compiled.run(list(inputs.values()))]


# Reproducers end here.

# Names of nodes, and dumps of graphs and tensors.
CHATTER = re.compile(
    r'(node )?#\d+ "[^"]*" ?| ?ToTypedTranslator'
    r"|( ?ModelPatch \{| \(indices tensor|🟰|(?<=,[FIU]\d\d) -?\d).*"
)


def explain(error: Exception) -> str:
    """The last cause comes first, and then the step and the rule that led to it."""
    causes = re.split(r"\n\nCaused by:\s*(?:0: )?|\n +\d+: ", str(error))
    *context, cause = (CHATTER.sub("", " ".join(each.split())) for each in causes)
    rules = [each for each in context if each.startswith("Applying rule") and "Given" not in each]
    # In brackets, a shape does not tell one error from another.
    cause = re.sub(r"(?<!\S)(\S*),(?=[FIU]\d+\b|Bool\b)", r"[\1] ", cause)
    return f"{cause} ({'; '.join(context[:1] + rules[-1:])})" if context else cause


def without_backtrace(step: Callable[..., Any]) -> Callable[..., Any]:
    """A panic cannot leave tract's C interface, so Rust aborts, after a stack trace that takes as long as a
    hundred cases. It gives that up when a write fails, so the log gets room only for the place of the panic.
    """

    @functools.wraps(step)
    def limited(*arguments: Any) -> Any:
        usual, most = resource.getrlimit(resource.RLIMIT_FSIZE)
        if usual == resource.RLIM_INFINITY:
            resource.setrlimit(resource.RLIMIT_FSIZE, (os.fstat(2).st_size + 240, most))
        try:
            return step(*arguments)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, (usual, most))

    return limited


globals().update({step.__name__: without_backtrace(step) for step in (load, compile, run)})
