"""Prints whether a function needs an argument, or else "absent" or "unloadable".

Usage: signatures.py FILE:NAME. The file is run only if its text does not tell, since one that builds a module
may need the converter's Python.
"""

from __future__ import annotations

import ast
import inspect
import os
import sys
from pathlib import Path


def by_text(source: bytes, name: str) -> bool | None:
    for statement in reversed(ast.parse(source).body):
        if isinstance(statement, ast.ClassDef) and statement.name == name:
            return False
        if isinstance(statement, ast.FunctionDef) and statement.name == name:
            takes = statement.args
            return len(takes.posonlyargs + takes.args) > len(takes.defaults) or bool(
                takes.vararg and not takes.kwarg
            )
    return None


def by_loading(file: Path, name: str) -> bool | str:
    from .workers.function import load

    if not callable(function := getattr(load(file), name, None)):
        return "absent"
    if inspect.isclass(function):
        return False
    try:
        inspect.signature(function).bind()
    except (TypeError, ValueError):
        return True
    # An object such as a Keras model takes anything.
    return not inspect.isfunction(function) and "*args" in str(inspect.signature(function))


if __name__ == "__main__":
    path, _, wanted = sys.argv[1].rpartition(":")
    try:
        told = by_text(Path(path).read_bytes(), wanted)
        answer = by_loading(Path(path), wanted) if told is None else told
    except (Exception, SystemExit):  # Whoever runs it says why.
        answer = "unloadable"
    print(f"\n{answer}", flush=True)
    # Nothing of the user's may print after it.
    os._exit(0)
