"""A target with a fault that a test plants and switches, and models to `check` on it."""

import numpy as np
import onnx
from onnx import helper, numpy_helper
from support import lines_of, model_of, run, write_adapter


def write_faulty(path, before="pass", after="pass"):
    """`before` may change the `inputs`, and `after` each output `y`. Both see `mode`, the text of a file."""
    path.with_name("mode").touch()
    source = write_adapter(path, top="import numpy as np\ndef warm_up(): pass").read_text()
    source = source[: source.index("def run(")].replace("options)\n", "options), operators, optimize\n")
    path.write_text(
        f"""{source}
def run(compiled, inputs):
    session, operators, optimize = compiled
    mode = open({str(path.with_name("mode"))!r}).read()
    {before}
    def altered(y):
        {after}
        return np.asarray(y)
    return [altered(y) if isinstance(y, np.ndarray) else y for y in session.run(None, inputs)]
"""
    )
    return path


def save(path, graph, **weights):
    model = model_of(graph)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    for name, value in weights.items():
        value = np.asarray(value)
        value = value.astype("f") if value.dtype == "float64" else value
        model.graph.initializer.append(numpy_helper.from_array(value, name))
    onnx.save(model, path)
    return path


def check(*arguments):
    result = run("check", "--json", *arguments)
    (line,) = lines_of(result)
    return line | {"status": result.returncode}
