"""Writes a program file's reproducer: the file, and one comparison. The result is a program file too."""

import ast
import itertools
import re
import textwrap
from typing import Any

from ..profiles.profile import Json
from ..reproducer import DIFFERS, FAILED, sources_of
from .observing import backward, drain, eager_mode
from .tidying import function_named

OBSERVE = """def observe(wrap):
    function = wrap(program)
    for args in {calls}:
        result = function(*{args}){backward}
    {ending}"""
MAYBE_ABSENT = """try:
        return {path}
    except Exception:
        return 'absent'"""
# What seeds each source of random numbers, and the words that show its use.
SEEDS = {
    "torch.manual_seed(0)": r"rand(?!int\(-8)|nn\.[A-Z]|normal|uniform|models|timm",
    "numpy.random.seed(0)": r"(numpy|np)\.random|from numpy import",
    "random.seed(0)": r"(?m)^\s*(import (.*, )?|from )random\b",
}
ERROR = """{expected}
try:
    {actual}
except Exception as error:
    traceback.print_exc()
    sys.exit({failed!r} + type(error).__name__)"""
DIFFERENCE = """expected = {expected}
actual = {actual}
print('eager:', expected, 'compiled:', actual, sep='\\n'){truth}
if {differ}:
    sys.exit({differs!r})"""
MODULES = {
    name: name
    for name in ("contextlib", "functools", "itertools", "numpy", "random", "runpy", "sys", "traceback")
} | {
    "mock": "unittest.mock as mock",
    "onnx.reference": "onnx.reference",
    "pytree": "torch.utils._pytree as pytree",
}


def has_state(tree: ast.Module) -> bool:
    """Whether one side could leave something behind for the other."""
    is_plain = all(isinstance(each, ast.Import | ast.ImportFrom | ast.FunctionDef) for each in tree.body)
    functions = {each.name for each in tree.body if isinstance(each, ast.FunctionDef)}
    owners = {ast.unparse(each.value) for each in ast.walk(tree) if isinstance(each, ast.Attribute)}
    return (
        not is_plain
        or bool(functions & owners or re.search(r"\bglobal |\.__\w+__ = |=[\[{]", ast.unparse(tree)))
        or "program" not in functions
    )


def yields_tuples(tree: ast.Module) -> bool:
    inputs = function_named(tree, "inputs")
    yields = [each for each in ast.walk(inputs or tree) if isinstance(each, ast.Yield | ast.YieldFrom)]
    return bool(inputs and yields) and all(isinstance(each.value, ast.Tuple) for each in yields)


def condition_of(fault: Json) -> str:
    if "allowed" not in fault:
        return "repr(actual) != repr(expected)"
    at = f"[{', '.join(map(str, fault['element']))}]" if fault["element"] else ""
    sides = [
        f"{name}{at}" if fault["is_tensor"] else f"torch.tensor({name}).double()"
        for name in ("actual", "expected")
    ]
    if not fault["allowed"]:
        return (
            f"not torch.equal({', '.join(sides)})"
            if fault["is_exact"]
            else f"not torch.allclose({', '.join(sides)}, equal_nan=True)"
        )
    absent = "actual is None or " if fault["aspect"] == "gradient" else ""
    return (
        f"{absent}not torch.allclose({', '.join(sides)}, rtol=0, atol={fault['allowed']:.2g}, equal_nan=True)"
    )


def script_of(text: str, fault: Json, dynamic: bool | None, device: str, exports: bool) -> str:
    tree = ast.parse(text)
    is_stop = fault["verdict"] in ("error", "crash", "timeout")
    outputs = fault.get("outputs", []) if fault.get("aspect", "gradient") == "gradient" else []
    observe = OBSERVE.format(
        calls="inputs()"
        if fault.get("is_last", True)
        else f"itertools.islice(inputs(), {fault['call'] + 1})",
        backward=f"\n        backward({', '.join(outputs)})" if outputs else "",
        args="args" if yields_tuples(tree) else "(args if type(args) is tuple else (args,))",
        ending=(MAYBE_ABSENT if fault.get("is_absent") else "return {path}").format(
            path="result" if is_stop else fault["path"]
        ),
    )
    functions: list[Any] = [each for each in (backward, drain) if f"{each.__name__}(" in observe]
    compile = "through_onnx" if exports else "torch.compile"
    if exports:
        from .exporting import through_onnx

        functions.append(through_onnx)
    if "torch.compile" in text:
        functions.append(eager_mode)
    helpers = sources_of(functions)
    compile = compile if dynamic is None else f"functools.partial({compile}, dynamic={dynamic})"
    side = "runpy.run_path(__file__)['observe']" if has_state(tree) else "observe"
    sides = {"expected": f"{side}(lambda function: function)", "actual": f"{side}({compile})"}
    if "torch.compile" in text:
        sides["expected"] = f"eager_mode()({side})(lambda function: function)"
    if is_stop:
        main = (
            ERROR.format(**sides, failed=FAILED) if fault["verdict"] == "error" else "\n".join(sides.values())
        )
    else:
        truth = f"  # In float64 {fault['truth']}." if fault.get("truth") else ""
        main = DIFFERENCE.format(**sides, truth=truth, differ=condition_of(fault), differs=DIFFERS)
    rest = "\n\n\n".join([*helpers, observe, "if __name__ == '__main__':\n" + textwrap.indent(main, "    ")])
    on_gpu = [f"torch.set_default_device({device!r})", "torch.backends.cudnn.allow_tf32 = False"]
    settings = on_gpu if device != "cpu" else []
    for seeding in (line for line, use in SEEDS.items() if re.search(use, text)):
        if side == "observe":
            rest = rest.replace("    function = wrap", f"    {seeding}\n    function = wrap")
        else:
            settings.append(seeding)
    start = [
        f"import {line}"
        for name, line in MODULES.items()
        if re.search(rf"(?<![\w.]){name}\.", "\n".join([rest, *settings])) and f"import {line}\n" not in text
    ]
    lines = text.splitlines()
    imports = [each.end_lineno or 0 for each in itertools.takewhile(is_import, tree.body)]
    head, body = lines[: max(imports, default=0)], lines[max(imports, default=0) :]
    if not any(re.match(r"import torch(,|$)", line) for line in head):
        head.append("import torch")
    future = [line for line in head if "__future__" in line]
    head = [
        *future,
        *start,
        *(line for line in head if line not in future),
        *[""] * bool(settings),
        *settings,
    ]
    return "\n".join([*head, *body, "", "", rest, ""])


def is_import(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Import | ast.ImportFrom) or (
        isinstance(getattr(statement, "value", None), ast.Constant) and isinstance(statement, ast.Expr)
    )
