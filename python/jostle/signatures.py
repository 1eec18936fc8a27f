"""Prints whether a function needs an argument, without running its file. Usage: signatures.py FILE:NAME"""

import ast
import sys
from pathlib import Path


def needs_argument(source: bytes, name: str) -> bool:
    try:
        statements = ast.parse(source).body
    except (SyntaxError, ValueError):  # Whoever runs it says so.
        return False
    while statements:
        match statement := statements.pop():
            case ast.FunctionDef(name=own, args=takes) if own == name:
                return len(takes.posonlyargs + takes.args) > len(takes.defaults)
            case ast.ClassDef(name=own) if own == name:
                return False
            # Such as `predict = model.predict_proba`, or a lambda.
            case ast.Assign(targets=[ast.Name(id=own)], value=value) if own == name:
                if isinstance(value, ast.Lambda):
                    return len(value.args.args) > len(value.args.defaults)
                return isinstance(value, ast.Attribute) and value.attr.startswith(("predict", "decision"))
            case ast.If() | ast.With() | ast.Try():
                statements += statement.body
    return False


if __name__ == "__main__":
    file, _, name = sys.argv[1].rpartition(":")
    print(needs_argument(Path(file).read_bytes(), name))
