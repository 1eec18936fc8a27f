"""The words by which a program file is told from others: what it calls, and the syntax that it uses."""

import ast
import re
from collections.abc import Set
from typing import NamedTuple

from ..outline import names_in

OPERATORS = {
    **{"Mult": "mul", "Div": "div", "FloorDiv": "floor_divide", "Mod": "remainder", "MatMult": "matmul"},
    **{"BitAnd": "bitwise_and", "BitOr": "bitwise_or", "BitXor": "bitwise_xor", "Invert": "bitwise_not"},
    **{"LShift": "bitwise_left_shift", "RShift": "bitwise_right_shift", "USub": "neg", "NotEq": "ne"},
    **{"LtE": "le", "GtE": "ge"},
}
SYNTAX = {
    **{
        ast.Try: "try",
        ast.Raise: "raise",
        ast.Yield: "yield",
        ast.YieldFrom: "yield from",
        ast.Delete: "del",
    },
    **{ast.GeneratorExp: "generator", ast.JoinedStr: "f-string", ast.Set: "set", ast.Dict: "dict"},
    **{ast.Nonlocal: "nonlocal", ast.Global: "global", ast.Match: "match", ast.While: "while", ast.If: "if"},
}
# The spellings of one operation.
SAME = {
    **dict.fromkeys(
        ("float", "double", "half", "bfloat16", "long", "int", "short", "char", "byte", "bool"), "to"
    ),
    **dict.fromkeys(("type_as",), "to"),
    **dict.fromkeys(("T", "mT", "t", "permute", "movedim", "moveaxis", "swapaxes", "swapdims"), "transpose"),
    **dict.fromkeys(("view", "flatten", "ravel", "unflatten", "view_as", "reshape_as"), "reshape"),
    **dict.fromkeys(("expand_as", "broadcast_to"), "expand"),
    **dict.fromkeys(("select", "narrow"), "index"),
    **dict.fromkeys(
        ("ones", "zeros", "ones_like", "zeros_like", "full_like", "new_ones", "new_zeros"), "full"
    ),
    **dict.fromkeys(
        ("append", "appendleft", "extend", "extendleft", "insert", "pop", "remove", "clear"),
        "a container's update",
    ),
    **dict.fromkeys(("min", "max"), "min or max"),
    "suppress": "try",
    **{"true_divide": "div", "divide": "div", "new_full": "full", "clip": "clamp", "multiply": "mul"},
}
# What an input or a constant is like. Each is a pattern for the text.
TRAITS = {
    "narrow integers": r"\.(u?int8|int16|uint16)\b|\.(byte|char|short)\(",
    "integers": r"\.(u?int\d+)\b|\.(byte|char|short|int|long)\(",
    "booleans": r"torch\.bool\b|\.bool\(|^\s+\w+ = sample\(.*\) > ",
    "half precision": r"\.b?float16\b|\.half\(|autocast",
    "float64": r"\.float64\b|\.double\(",
    "complex numbers": r"\.complex\d+|\dj\b",
    "NaN or infinity": r"\b(nan|inf)\b",
    "empty tensors": r"sample\(\d+, \([^)]*\b0\b|\[:0\]",
    "gradients": r"requires_grad",
}
MODULES = {"nn", "linalg", "special", "fft", "func", "ops", "autograd", "masked", "utils", "_dynamo"}
# Types, constants, and the names that the generator makes up.
NOT_AN_OPERATION = re.compile(
    r"(u?int|b?float|complex)\d+|nan|inf|functional|aten|(name|Class|t|x|g)\d+|[a-d]|extra|missing"
)
# Only a missing guard needs this.
CHANGE = "a change between calls"
# The types of input that Dynamo treats in a way of its own.
CONTAINERS = {"Counter", "OrderedDict", "defaultdict", "deque", "dict", "range", "set"}
UNTOLD = {
    "__init__",
    "forward",
    "program",
    "inputs",
    "sample",
    "shape",
    "tensor",
    "requires_grad_",
    "__name__",
    "type",
}


class Names(NamedTuple):
    """Those that a file makes up, which say nothing about a fault."""

    # Of its functions, classes and attributes.
    members: Set[str] = frozenset()
    # One of these may also be the name of a method, such as `count`.
    variables: Set[str] = frozenset()


def operator_of(node: ast.AST) -> str:
    name = type(node).__name__
    return OPERATORS.get(name, name.lower())


def words_in(node: ast.AST, own_names: Names) -> set[str]:
    words = set()
    members, variables = own_names
    for each in ast.walk(node):
        if isinstance(each, ast.Attribute) and not (
            isinstance(each.value, ast.Name) and each.value.id == "torch" and each.attr in MODULES
        ):
            words.add(re.sub(r"^_foreach_\w+_$", "_foreach_", each.attr))
        elif isinstance(each, ast.Call) and isinstance(each.func, ast.Name):
            words.update({each.func.id} - variables)
        elif isinstance(each, ast.keyword) and each.arg == "out":
            words.add("out=")
        elif isinstance(each, ast.BinOp) or (
            isinstance(each, ast.UnaryOp) and not isinstance(each.operand, ast.Constant)
        ):
            words.add(operator_of(each.op))
        elif isinstance(each, ast.AugAssign):
            words.add(operator_of(each.op) + "_")
        elif isinstance(each, ast.Compare):
            words.update(map(operator_of, each.ops))
        elif isinstance(each, ast.Subscript) and getattr(each.value, "attr", "") != "shape":
            words.add("index" if isinstance(each.ctx, ast.Load) else "index=")
        elif isinstance(each, ast.FunctionDef) and each.name.startswith("__"):
            words.add(each.name)
        elif isinstance(each, ast.withitem) and not ast.unparse(each).startswith("torch."):
            words.add("with")
        elif isinstance(each, ast.Assign) and isinstance(each.value, ast.Lambda):
            replaced = [target.attr for target in each.targets if isinstance(target, ast.Attribute)]
            words.update(f"a replaced {'special ' * name.startswith('__')}method" for name in replaced)
        elif type(each) in SYNTAX:
            words.add(SYNTAX[type(each)])
    return {SAME.get(word, word) for word in words - UNTOLD - members if not NOT_AN_OPERATION.fullmatch(word)}


def traits_of(text: str) -> set[str]:
    return {name for name, pattern in TRAITS.items() if re.search(pattern, text, re.MULTILINE)}


def names_made_in(tree: ast.Module) -> Names:
    defined = {each.name for each in ast.walk(tree) if isinstance(each, ast.FunctionDef | ast.ClassDef)}
    stored = {
        each.attr
        for each in ast.walk(tree)
        if isinstance(each, ast.Attribute) and ast.unparse(each.value) == "self"
    }
    return Names({name for name in defined | stored if not name.startswith("__")}, names_in(tree, ast.Store))
