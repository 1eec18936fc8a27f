"""Serves an adapter: host.py ADAPTER.py NATIVE.so SCRATCH"""

from __future__ import annotations

import copy
import ctypes
import hashlib
import importlib.util
import inspect
import os
import sys
import time
import traceback
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from .arrays import TYPE_CODES, decode_inputs, encode_outputs
from .breakpoints import Breakpoints
from .copying import connections, has_children
from .protocol import Header, Message, die_with_parent, loading, serve

PACKAGE = Path(__file__).parents[1]


class AdapterError(Exception):
    """The adapter is at fault, and not its compiler."""


def import_adapter(path: Path) -> Any:
    # An adapter may have the name of the package that it imports, and Jostle's own all do.
    if path.parent != PACKAGE / "adapters":
        sys.path.append(str(path.parent))
    spec = importlib.util.spec_from_file_location("jostle_adapter", path)
    assert spec
    assert spec.loader
    adapter = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(adapter)
    for name in ["transform"] if rewrites(adapter) else ["compile", "run"]:
        if not callable(vars(adapter).get(name)):
            raise AdapterError(f"it has no function {name}")
    return adapter


def rewrites(adapter: Any) -> bool:
    """One that has both kinds of function may have only imported something by that name."""
    return "transform" in vars(adapter) and not {"compile", "run"} <= vars(adapter).keys()


def as_model(answer: Any) -> bytes:
    """An empty one is for the reference to refuse."""
    answer = answer.SerializeToString() if hasattr(answer, "SerializeToString") else answer
    if not isinstance(answer, (bytes, bytearray, memoryview, type(None))):
        raise ValueError(f"transform gave a {type(answer).__name__} where a model's bytes should be")
    return bytes(answer or b"")


def newest_opset() -> int:
    """That of the onnx that the adapter has imported, or 0."""
    defs = sys.modules.get("onnx.defs")
    return int(defs.onnx_opset_version()) if defs else 0


def stamp_of(file: Path) -> str:
    """The same wherever the file is moved. A large one takes too long to read."""
    status = file.stat()
    if status.st_size > 1 << 20 or not os.access(file, os.R_OK):
        return f"{file.name} {status.st_size} {int(status.st_mtime)}"
    return f"{file.name} {hashlib.sha256(file.read_bytes()).hexdigest()}"


def stamp_loaded_files() -> str:
    """Changes with any module or library of the compiler that the adapter has loaded."""
    files = {
        str(vars(module).get("__file__")) for module in list(sys.modules.values()) if inspect.ismodule(module)
    }
    files |= {
        line.split(maxsplit=5)[-1]
        for line in Path("/proc/self/maps").read_text(errors="replace").splitlines()
        if ".so" in line
    }
    stamps = sorted(
        stamp_of(Path(file))
        for file in files
        if os.path.isfile(file) and "jostle-crash-trace" not in file and not file.startswith(str(PACKAGE))
    )
    return hashlib.sha256(ascii(stamps).encode()).hexdigest()


def as_output(value: Any) -> Any:
    if value is None:  # As ONNX Runtime's own package gives for an output that a pass has lost.
        raise ValueError("an output has no value")
    if isinstance(value, (list, tuple)):
        if value and all(isinstance(item, dict) for item in value):
            return [[as_output(np.array([*item])), np.array([*item.values()], "float32")] for item in value]
        if any(isinstance(item, (list, tuple, int, float)) for item in value):
            raise AdapterError("run gave a list of numbers where an array should be")
        return [as_output(item) for item in value]
    array = np.asarray(value)
    if (
        isinstance(value, np.ndarray)
        and array.dtype.kind in "OUS"
        and all(isinstance(each, (str, bytes)) for each in array.flat)
    ):
        return array.astype(object)
    if array.dtype.kind in "OUS":
        raise AdapterError(f"run gave a {type(value).__name__} where an array should be")
    if array.dtype.name not in TYPE_CODES:
        raise NotImplementedError(f"Jostle cannot take {array.dtype.name} from an adapter")
    return array


def overwrite(path: Path, contents: bytes) -> None:
    """On ext4, a file that is emptied first is written through to the disk."""
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
        file.write(contents)
        file.truncate()


class Host:
    def __init__(self, path: Path, native: Any, scratch: Path) -> None:
        self.path = path
        self.connections = connections()
        with loading():
            self.adapter = import_adapter(path)
        self.rewrites = rewrites(self.adapter)
        self.breakpoints = Breakpoints(native)
        self.model_file = scratch / "model.onnx"
        self.stage = ""

    def greeting(self) -> Header:
        stated = vars(self.adapter)
        entry = stated["transform" if self.rewrites else "compile"]
        declared = list(inspect.signature(entry).parameters.values())[1:]
        parameters = [each for each in declared if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
        return {
            "version": str(stated.get("VERSION", "")),
            "library": str(stated.get("LIBRARY", "")),
            "passes": [str(name) for name in stated.get("PASSES", ())],
            "lacks": [str(name) for name in stated.get("LACKS", ())],
            "parameters": {each.name: type(each.default).__name__ for each in parameters},
            "loaded_files": stamp_loaded_files(),
            "copies": True,
            "loads": "load" in stated and not self.rewrites,
            "places": "placement" in stated and not self.rewrites,
            "warms_up": "warm_up" in stated,
            "transforms": self.rewrites,
            "evaluates": "evaluate" in stated and self.rewrites,
            "newest_opset": newest_opset(),
            "source": importlib.util.decode_source(self.path.read_bytes()),
        }

    def may_copy(self) -> bool:
        """An adapter with `warm_up` has asked for copies. Another may rely on having something to itself."""
        return hasattr(self.adapter, "warm_up") or (not has_children() and connections() <= self.connections)

    def enter(self, stage: str) -> None:
        self.stage = stage
        # For when it does not come back.
        os.write(2, f"\nstage {stage}\n".encode())

    def transform(self, header: Header, model: str) -> Message:
        self.enter("compile")
        if header["action"] == "evaluate":
            return encode_outputs([as_output(each) for each in self.adapter.evaluate(model)])
        answer = self.adapter.transform(model, **header["keywords"])
        models = answer if isinstance(answer, dict) and answer else {"": answer}
        return {"models": [*map(str, models)]}, [*map(as_model, models.values())]

    def serve(self, header: Header, model: Any, inputs: list[Any]) -> Message:
        if self.rewrites:
            return self.transform(header, model)
        if hasattr(self.adapter, "load"):
            self.enter("import")
            model = self.adapter.load(model)
            if header["load_only"]:
                return encode_outputs([])
        self.enter("compile")
        compiled = self.adapter.compile(model, **header["keywords"])
        if header["action"] == "place":
            return {"message": str(self.adapter.placement(compiled))}, []
        return encode_outputs(self.run(header, compiled, inputs))

    def run(self, header: Header, compiled: Any, inputs: list[Any]) -> list[Any]:
        self.enter("run")
        outputs, values = [], iter(inputs)
        for _ in range(header["runs"]):
            results = self.adapter.run(compiled, dict(zip(header["input_names"], values)))
            if results is None:
                raise AdapterError("run gave None where its outputs should be")
            if isinstance(results, dict):
                if missing := [name for name in header["output_names"] if name not in results]:
                    raise AdapterError(f"run gave no output '{missing[0]}'")
                results = [results[name] for name in header["output_names"]]
            # A second run may write over the first's memory.
            for result in results if isinstance(results, (list, tuple)) else [results]:
                outputs.append(copy.deepcopy(as_output(result)))
        return outputs

    def refusal(self, error: BaseException) -> Header:
        frames = traceback.extract_tb(error.__traceback__)
        in_adapter = frames[-1].filename in (str(self.path), __file__)
        is_slip = isinstance(error, (NameError, AttributeError, TypeError, KeyError)) and in_adapter
        if is_slip or isinstance(error, (AdapterError, ImportError, SystemExit)):
            return adapter_fault(error, self.path)
        explain = getattr(self.adapter, "explain", lambda error: f"{type(error).__name__}: {error}")
        try:
            message = str(explain(error))
        except Exception as slip:  # From the adapter's own code.
            return adapter_fault(slip, self.path)
        if self.rewrites and not in_adapter and (place := place_of_slip(error)):
            message = f"in {place}: {message}"
        ending = "unsupported" if isinstance(error, NotImplementedError) else "error"
        return {"ending": ending, "message": message, "stage": self.stage}

    def answer(self, header: Header, blobs: list[bytes]) -> Message:
        if header["action"] == "warm_up":
            with loading():
                vars(self.adapter).get("warm_up", tuple)()
            return {}, []
        if header["action"] == "plant":
            self.breakpoints.plant(self.adapter.LIBRARY, blobs[0])
            return {}, []
        if header["action"] == "collect":
            return {"blocks": self.breakpoints.take()}, []
        try:
            overwrite(self.model_file, b"" if header["path"] else blobs[0])
        except OSError as error:
            return {"ending": "broken", "message": f"it cannot write to its scratch folder: {error}"}, []
        try:
            inputs = decode_inputs(header, blobs)
        except NotImplementedError as error:
            return {"ending": "unsupported", "message": str(error)}, []
        if header["traced"]:
            self.breakpoints.forget()
        start = time.perf_counter()
        try:
            reply, data = self.serve(header, header["path"] or str(self.model_file), inputs)
        except (Exception, SystemExit) as error:  # Whatever the target raises is its answer.
            reply, data = {**self.refusal(error), "causes": causes_of(error)}, []
        reply["seconds"] = time.perf_counter() - start
        if header["traced"]:
            reply["blocks"] = self.breakpoints.take()
        return reply, data


def place_of_slip(error: BaseException) -> str:
    """Python's own errors are worded alike wherever a tool runs into them."""
    while error.__cause__ is not None and error.__cause__.__traceback__ is not None:
        error = error.__cause__
    frame = traceback.extract_tb(error.__traceback__)[-1]
    is_slip = isinstance(error, (LookupError, TypeError, AttributeError, AssertionError, ArithmeticError))
    return f"{frame.name} of {Path(frame.filename).name}" if is_slip else ""


def causes_of(error: BaseException) -> str:
    """Its own words and those of what led to it, of which `explain` keeps only some."""
    chain = [error]
    while (cause := chain[-1].__cause__) is not None and cause not in chain:
        chain.append(cause)
    return "".join(line for each in chain for line in traceback.format_exception_only(type(each), each))


def describe_fault(error: BaseException, path: Path) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [each.lineno for each in frames if each.filename == str(path)]
    place = f"line {lines[-1]}: " if lines else ""
    if isinstance(error, ModuleNotFoundError) and frames[-1].filename != str(path):
        # The compiler is there, and its install is broken.
        return f"{place}ImportError: {error}"
    if isinstance(error, SystemExit):
        return error.code if isinstance(error.code, str) else f"{place}it exits with status {error.code or 0}"
    return place + (str(error) if isinstance(error, AdapterError) else f"{type(error).__name__}: {error}")


def adapter_fault(error: BaseException, path: Path) -> Header:
    """An adapter says that its Python lacks something by failing to import it, or by exiting with a text."""
    is_own = traceback.extract_tb(error.__traceback__)[-1].filename == str(path)
    lacks = isinstance(error, ModuleNotFoundError) or (
        isinstance(error, SystemExit) and isinstance(error.code, str)
    )
    return {
        "ending": "missing" if is_own and lacks else "adapter_fault",
        "message": describe_fault(error, path),
    }


def main(path: Path, native_library: str, scratch: Path) -> None:
    warnings.simplefilter("ignore")
    native = ctypes.CDLL(native_library, use_errno=True)
    die_with_parent()
    os.environ["JOSTLE_SCRATCH"] = str(scratch)
    os.environ["LD_PRELOAD"] = os.environ.get("LD_PRELOAD", "").replace(native_library, "").strip()
    try:
        host = Host(path, native, scratch)
    except (Exception, SystemExit) as error:  # From the adapter's own code.
        return serve(adapter_fault(error, path), lambda *_: ({}, []))
    native.jostle_trace_crashes()
    try:
        serve(host.greeting(), host.answer, before_copy=host.breakpoints.remove_taken, may_copy=host.may_copy)
    except BaseException as error:
        # In an orderly exit the channel would close first, and the parent's kill would look like a crash.
        print("\n" + " ".join(describe_fault(error, path).split()), flush=True)
        os._exit(1)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]))
