"""Plants faults in the copies of `./dev bench pairs`, by rules that know nothing of Jostle.

Usage: pair_faults.py FOLDER OUT SEED COUNT. It prints a line of JSON for each. A fault counts only if ONNX
Runtime runs the model, and gives other outputs than for the sound copy.
"""

import json
import random
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

#: Changes the graph, and returns the first node that is then wrong, with a description. None if it cannot.
Rule = Callable[[onnx.GraphProto, random.Random], tuple[onnx.NodeProto, str] | None]


def constants_of(graph: onnx.GraphProto) -> dict[str, onnx.TensorProto]:
    constants = {each.name: each for each in graph.initializer}
    return constants | {
        node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"
    }


def first_reader(graph: onnx.GraphProto, name: str) -> onnx.NodeProto | None:
    """The first node that reads the constant, or what is made of it, together with a computed value."""
    fixed, made = set(constants_of(graph)), {name}
    node: onnx.NodeProto
    for node in graph.node:
        is_fixed = all(each in fixed for each in node.input if each)
        if made & set(node.input):
            if not is_fixed:
                return node
            made |= set(node.output)
        if is_fixed:
            fixed |= set(node.output)
    return None


def store(tensor: onnx.TensorProto, values: Any) -> None:
    tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))


def change_weight(graph: onnx.GraphProto, draw: random.Random) -> tuple[onnx.NodeProto, str] | None:
    """One element goes to the far end of its tensor's range."""
    weights = [
        (name, each)
        for name, each in constants_of(graph).items()
        if np.prod(each.dims) >= 16 and "scale" not in name and "zero_point" not in name
    ]
    name, tensor = draw.choice(weights)
    values = numpy_helper.to_array(tensor).copy()
    index = draw.randrange(values.size)
    is_high = float(values.flat[index]) > (float(values.min()) + float(values.max())) / 2
    values.flat[index] = values.min() if is_high else values.max()
    store(tensor, values)
    reader = first_reader(graph, name)
    return reader and (reader, f"element {index} of {name}")


def change_attribute(graph: onnx.GraphProto, draw: random.Random) -> tuple[onnx.NodeProto, str] | None:
    """Padding moves to one side, another axis or order is taken, or a factor doubles."""
    known = {"pads", "axis", "axes", "perm", "alpha", "beta", "mode", "nearest_mode"}
    node, attribute = draw.choice(
        [(node, each) for node in graph.node for each in node.attribute if each.name in known]
    )
    if attribute.name == "pads":
        half = len(attribute.ints) // 2
        attribute.ints[:] = [0] * half + [
            a + b for a, b in zip(attribute.ints, attribute.ints[half:], strict=False)
        ]
    elif attribute.name == "perm":
        attribute.ints[-2:] = attribute.ints[-2:][::-1]
    elif attribute.name == "axes":
        attribute.ints[0] -= 1
    elif attribute.name == "axis":
        attribute.i -= 1
    elif attribute.name in ("alpha", "beta"):
        attribute.f *= 2
    else:
        attribute.s = {b"nearest": b"linear", b"floor": b"ceil", b"constant": b"edge"}.get(
            attribute.s, attribute.s
        )
    return node, f"{attribute.name} of {node.op_type}"


def change_scale(graph: onnx.GraphProto, draw: random.Random) -> tuple[onnx.NodeProto, str] | None:
    """A quantiser's scale, or in a float model a single factor, is multiplied for all that read it."""
    constants = constants_of(graph)
    factors = {name for node in graph.node if node.op_type in ("Mul", "Div") for name in node.input}
    names = [
        name for name, each in constants.items() if "scale" in name or (name in factors and not each.dims)
    ]
    if not names:
        return None
    name, factor = draw.choice(names), draw.choice([0.125, 0.5, 2, 8])
    values = numpy_helper.to_array(constants[name])
    store(constants[name], np.asarray(values * factor, values.dtype))
    reader = first_reader(graph, name)
    return reader and (reader, f"{name} times {factor}")


def swap_operands(graph: onnx.GraphProto, draw: random.Random) -> tuple[onnx.NodeProto, str] | None:
    """Two operands of a node change places, or two nodes of one kind exchange their weights."""
    shapes = {name: tuple(each.dims) for name, each in constants_of(graph).items()}
    for each in graph.node:
        if each.op_type == "DequantizeLinear" and each.input[0] in shapes:
            shapes[each.output[0]] = shapes[each.input[0]]
    node = draw.choice([each for each in graph.node if len(each.input) > 1 and "uantize" not in each.op_type])
    if node.op_type in ("Sub", "Div", "MatMul", "Concat", "Pow"):
        node.input[0], node.input[1] = node.input[1], node.input[0]
        return node, f"the operands of {node.op_type}"
    place = 3 if node.op_type == "QLinearConv" else 1
    if node.input[place] not in shapes or len(shapes[node.input[place]]) < 2:
        return None
    alike = [
        each
        for each in graph.node
        if each.op_type == node.op_type and shapes.get(each.input[place]) == shapes[node.input[place]]
    ]
    other = draw.choice(alike)
    node.input[place], other.input[place] = other.input[place], node.input[place]
    return min(node, other, key=alike.index), f"the weights of two {node.op_type}"


RULES: dict[str, Rule] = {
    "weight": change_weight,
    "attribute": change_attribute,
    "scale": change_scale,
    "operands": swap_operands,
}


def outputs_of(model: onnx.ModelProto, folder: Path) -> list[Any]:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    feed = {}
    for port in session.get_inputs():
        if "int" in port.type:
            tokens = np.random.default_rng(0).integers(1000, 30000, (1, 32))
            feed[port.name] = (
                tokens if port.name == "input_ids" else np.full((1, 32), "mask" in port.name, np.int64)
            )
        else:
            feed[port.name] = np.load(folder / "input.npy").astype(
                np.float16 if "16" in port.type else np.float32
            )
    return list(session.run(None, feed))


def sort_nodes(graph: onnx.GraphProto) -> None:
    """An exchanged weight may be dequantised after its new reader."""
    fixed = set(constants_of(graph)) | {""}
    nodes = sorted(graph.node, key=lambda node: not set(node.input) <= fixed)
    graph.ClearField("node")
    graph.node.extend(nodes)


def plant(copy: Path, rule: Rule, draw: random.Random) -> tuple[onnx.ModelProto, str, str] | None:
    model = onnx.load(copy)
    try:
        planted = rule(model.graph, draw)
        if planted is None:
            return None
        value = planted[0].output[0]
        sort_nodes(model.graph)
        outputs = outputs_of(model, copy.parent)
    except Exception:  # ONNX Runtime's errors have no common base.
        return None
    sound = outputs_of(onnx.load(copy), copy.parent)
    return None if all(map(np.array_equal, outputs, sound)) else (model, value, planted[1])


if __name__ == "__main__":
    models, out = Path(sys.argv[1]), Path(sys.argv[2])
    chooser = random.Random(int(sys.argv[3]))
    out.mkdir(parents=True, exist_ok=True)
    folders = sorted(each for each in models.iterdir() if each.is_dir())
    for number in range(int(sys.argv[4])):
        kind = list(RULES)[number % len(RULES)]
        copies = sorted(
            each for each in folders[number % len(folders)].glob("*.onnx") if each.stem != "original"
        )
        fault = None
        while fault is None:
            sound_copy = chooser.choice(copies)
            fault = plant(sound_copy, RULES[kind], chooser)
        onnx.save(fault[0], out / f"{number}.onnx")
        line = {
            "model": out / f"{number}.onnx",
            "copy": sound_copy,
            "kind": kind,
            "value": fault[1],
            "what": fault[2],
        }
        print(json.dumps(line, default=str), flush=True)
