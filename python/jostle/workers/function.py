"""Runs a model that is a Python function from a batch to scores. Usage: function.py SOURCE

SOURCE is FILE.py:NAME. Any other is an object of the process that listens at $JOSTLE_CALLER, which is
handed this worker's channel.
"""

from __future__ import annotations

import array
import importlib.util
import os
import socket
import sys
import traceback
from pathlib import Path
from typing import Any, Callable

import numpy as np

from .protocol import CHANNEL_DESCRIPTOR, Header, Message, die_with_parent, serve

Function = Callable[[Any], Any]


def batch_in(header: Header, blobs: list[bytes]) -> Any:
    if "texts" in header:
        return [tuple(text.split("\n", 1)) if "\n" in text else text for text in header["texts"]]
    return np.frombuffer(blobs[0], header["type"]).reshape(header["shape"]).copy()


def answer(function: Function, header: Header, blobs: list[bytes]) -> Message:
    """Raises what the function does."""
    result: Any = function(batch_in(header, blobs))
    result = result.get("logits", result) if isinstance(result, dict) else getattr(result, "logits", result)
    if hasattr(result, "detach"):
        result = result.detach().cpu()
        result = result.float() if result.is_floating_point() else result
    try:
        scores = np.asarray(result)
    except ValueError:  # Its rows differ in length.
        scores = np.array(None)
    if scores.dtype.kind not in "fiub":
        return {"error": f"it returned a {type(result).__name__} that is no array of numbers"}, []
    return {"shape": scores.shape, "is_whole": scores.dtype.kind != "f"}, [scores.astype("float32").tobytes()]


def last_words(error: BaseException) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} ({Path(place.filename).name}, line {place.lineno})"


def load(path: Path) -> Any:
    sys.path.insert(0, str(path.parent))
    sys.argv = [str(path)]
    spec = importlib.util.spec_from_file_location(path.stem, path)
    assert spec
    assert spec.loader
    script = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(path.stem, script)
    spec.loader.exec_module(script)
    return script


def serve_file(source: str) -> None:
    file, _, name = source.rpartition(":")
    try:
        function = getattr(load(Path(file)), name)
    except Exception as error:  # The user's code may raise anything.
        sys.exit(" ".join(f"{file}: it cannot be loaded in {sys.executable}: {last_words(error)}".split()))

    if isinstance(function, getattr(sys.modules.get("torch.nn"), "Module", ())):
        sys.exit(f"{source}: it is a module; name its class, or a function without arguments that returns it")

    def guarded(header: Header, blobs: list[bytes]) -> Message:
        try:
            return answer(function, header, blobs)
        except (Exception, SystemExit) as error:
            return {"error": f"it raised {last_words(error)}"}, []

    serve({}, guarded)


def hand_over(source: str) -> None:
    if "JOSTLE_CALLER" not in os.environ:
        sys.exit(f"{source}: it was an object in a Python that has ended; name the model as FILE.py:FUNCTION")
    die_with_parent()
    with socket.socket(socket.AF_UNIX) as caller:
        caller.connect(os.environ["JOSTLE_CALLER"])
        channel = array.array("i", [CHANNEL_DESCRIPTOR])
        caller.sendmsg([source.encode()], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, channel)])
        caller.recv(1)


if __name__ == "__main__":
    (hand_over if sys.argv[1].startswith(("python:", "module:")) else serve_file)(sys.argv[1])
