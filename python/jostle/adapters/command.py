"""A program that is given a case folder, and writes the outputs into it."""

from __future__ import annotations

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import onnx
from onnx import numpy_helper
from onnx.external_data_helper import uses_external_data

UNSUPPORTED_STATUS = 77
CRASHES = (signal.SIGILL, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGSEGV)


def compile(path: str, command: str = "", folder: str = ".") -> Any:
    try:
        return path, [*map(os.path.expanduser, shlex.split(command))], os.path.expanduser(folder)
    except ValueError as error:
        raise SystemExit(f"the command cannot be split into words: {error}") from error


def run(compiled: Any, inputs: dict[str, Any]) -> list[Any]:
    path, words, folder = compiled
    if any(isinstance(value, list) for value in inputs.values()):
        raise NotImplementedError("a command takes no sequences")
    if any(map(uses_external_data, onnx.load(path, load_external_data=False).graph.initializer)):
        raise NotImplementedError("a command takes no model with its weights in other files")
    # Jostle clears this folder, even after a kill.
    scratch = os.environ.get("JOSTLE_SCRATCH")
    with tempfile.TemporaryDirectory(dir=scratch) as case:
        data = Path(case, "test_data_set_0")
        data.mkdir()
        shutil.copyfile(path, Path(case, "model.onnx"))
        for index, (name, value) in enumerate(inputs.items()):
            onnx.save_tensor(numpy_helper.from_array(value, name), data / f"input_{index}.pb")
        try:
            # A cluster's worker may lack the folder.
            cwd = folder if os.path.isdir(folder) else None
            ended = subprocess.run([*words, case], cwd=cwd, stderr=subprocess.PIPE, check=False)
        except OSError as error:
            raise SystemExit(f"{words[0]} does not start: {error.strerror}") from error
        # A shell reports its program's crash as 128 and the signal.
        crash = ended.returncode - 128 if ended.returncode - 128 in CRASHES else -ended.returncode
        if crash > 0:
            # It becomes this process's own. Python handles or ignores some signals.
            with contextlib.suppress(OSError):
                signal.signal(crash, signal.SIG_DFL)
            os.kill(os.getpid(), crash)
        if ended.returncode > 0:
            lines = ended.stderr.decode(errors="replace").replace(case, "CASE").strip().splitlines()
            kind = NotImplementedError if ended.returncode == UNSUPPORTED_STATUS else RuntimeError
            raise kind(lines[-1] if lines else f"exit status {ended.returncode}")
        outputs: list[Any] = []
        while (file := data / f"output_{len(outputs)}.pb").exists():
            try:
                outputs.append(numpy_helper.to_array(onnx.load_tensor(file)))
            except Exception as error:  # Protobuf, NumPy and ONNX each have their own.
                raise SystemExit(f"its {file.name} is no ONNX tensor: {error}") from error
        if not outputs:
            raise SystemExit("it wrote no test_data_set_0/output_0.pb")
        return outputs


def explain(error: Exception) -> str:
    return str(error)
