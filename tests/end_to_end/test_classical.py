"""Classical models, and the values beyond plain arrays that a graph takes or gives."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from harness import generate
from onnx import TensorProto, helper, numpy_helper
from support import lines_of, run, run_script, write_adapter, write_case

ROWS = np.array([[0.25], [1.5]], "float32")


def model_with(nodes, inputs, outputs, opset=21):
    imports = [helper.make_opsetid("", opset), helper.make_opsetid("ai.onnx.ml", 3)]
    return helper.make_model(
        helper.make_graph(nodes, "g", inputs, outputs), opset_imports=imports, ir_version=13
    )


def stump(labels, weights, class_ids, threshold=0.5):
    """A classifier of one split, which ends as scikit-learn's converter ends it."""
    is_text = isinstance(labels[0], str)
    named = {"classlabels_strings" if is_text else "classlabels_int64s": labels}
    tree = helper.make_node(
        "TreeEnsembleClassifier", ["x"], ["label", "scores"], domain="ai.onnx.ml",
        nodes_treeids=[0, 0, 0], nodes_nodeids=[0, 1, 2], nodes_featureids=[0, 0, 0],
        nodes_modes=["BRANCH_LEQ", "LEAF", "LEAF"], nodes_values=[threshold, 0.0, 0.0],
        nodes_truenodeids=[1, 0, 0], nodes_falsenodeids=[2, 0, 0],
        class_treeids=[0, 0], class_nodeids=[1, 2], class_ids=class_ids, class_weights=weights, **named,
    )  # fmt: skip
    key = TensorProto.STRING if is_text else TensorProto.INT64
    each = helper.make_map_type_proto(key, helper.make_tensor_type_proto(TensorProto.FLOAT, None))
    return model_with(
        [tree, helper.make_node("ZipMap", ["scores"], ["maps"], domain="ai.onnx.ml", **named)],
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [2, 1])],
        [
            helper.make_tensor_value_info("label", key, [2]),
            helper.make_value_info("maps", helper.make_sequence_type_proto(each)),
        ],
    )


def verdict_of(case, *options):
    (line,) = lines_of(run("check", case, "--json", *options))
    return line["verdict"]


@pytest.mark.parametrize("labels", [["pear", "fig", "é"], [7, -1, 3]])
def test_labels_and_maps_are_judged_with_their_keys(tmp_path, labels):
    case = write_case(tmp_path / "case", stump(labels, [0.25, 0.75], [0, 2]), ROWS)
    assert verdict_of(case) == "pass"
    assert verdict_of(case, "--target", write_adapter(tmp_path / "mine.py")) == "pass"
    halved = """for each in model.graph.node[0].attribute:
        if each.name == "class_weights": each.floats[0] /= 2"""
    assert verdict_of(case, "--target", write_adapter(tmp_path / "half.py", halved)) == "wrong-result"

    def recorded(top, keys, last=0.75):
        onnx.save_tensor(numpy_helper.from_array(np.array(top)), case / "test_data_set_0" / "output_0.pb")
        maps = onnx.SequenceProto(elem_type=onnx.SequenceProto.MAP)
        for row in np.array([[0.25, 0, 0], [0, 0, last]], "float32"):
            values = numpy_helper.from_list(list(map(np.array, row[::-1])))
            if isinstance(keys[0], str):
                each = helper.make_map("", TensorProto.STRING, [key.encode() for key in keys[::-1]], values)
            else:
                each = helper.make_map("", TensorProto.INT64, keys[::-1], values)
            maps.map_values.append(each)
        (case / "test_data_set_0" / "output_1.pb").write_bytes(maps.SerializeToString())
        return verdict_of(case, "--target", "recorded")

    assert recorded(labels[::2], labels) == "pass"
    assert recorded(labels[:2], labels) == "wrong-result"
    assert recorded(labels[::2], [labels[0], labels[1] * 2, labels[2]]) == "wrong-result"
    assert recorded(labels[::2], labels, last=0.7575) == "wrong-result"


@pytest.mark.parametrize("attempts", [0, 2000])
def test_the_binary_forest_of_onnxruntime_1_26_is_found_and_its_script_fails(tmp_path, attempts):
    case = write_case(tmp_path / "case", stump(["no", "yes"], [0.25, 0.75], [0, 0]), ROWS)
    assert verdict_of(case) == "wrong-result"
    run("reduce", case, "--set", f"reduce_attempts={attempts}", "--out", tmp_path / "small")
    (script,) = Path(tmp_path / "small").rglob("repro.py")
    result = run_script(script)
    assert (result.returncode, result.stderr, result.stdout.split()[-1]) == (1, "", "wrong")


@pytest.mark.parametrize("code", [TensorProto.INT4, TensorProto.INT2, TensorProto.FLOAT8E5M2])
def test_low_bit_inputs_and_outputs_are_packed_or_unsupported(tmp_path, code):
    model = model_with(
        [
            helper.make_node("Cast", ["x"], ["wide"], to=TensorProto.FLOAT),
            helper.make_node("Cast", ["wide"], ["y"], to=code),
        ],
        [helper.make_tensor_value_info("x", code, [5])],
        [
            helper.make_tensor_value_info("wide", TensorProto.FLOAT, [5]),
            helper.make_tensor_value_info("y", code, [5]),
        ],
        opset=25,
    )
    case = write_case(
        tmp_path / "case", model, np.array([1, -2, 0, -1, 1]).astype(helper.tensor_dtype_to_np_dtype(code))
    )
    assert verdict_of(case) == "pass"
    assert verdict_of(case, "--target", write_adapter(tmp_path / "mine.py")) == "unsupported"


@pytest.mark.parametrize("labels", [["SECRET1", "SECRET2", "SECRET3"], [0x51525354, 0x51525355, 0x51525356]])
def test_cases_hold_nothing_that_a_corpus_model_has_learnt(tmp_path, labels):
    onnx.save(stump(labels, [0.123456, 0.654321], [0, 2], threshold=0.345678), tmp_path / "mine.onnx")
    generate(tmp_path / "cases", 20, 1, "--corpus", tmp_path / "mine.onnx", "--set", "corpus_chance=1")
    models = [onnx.load(file) for file in tmp_path.glob("cases/*/model.onnx")]
    assert (
        sum(any(node.op_type == "TreeEnsembleClassifier" for node in each.graph.node) for each in models) >= 5
    )
    text = "".join(map(str, models))
    assert [secret for secret in [*map(str, labels), "0.12345", "0.65432", "0.34567"] if secret in text] == []


def test_an_adapter_is_given_strings(tmp_path):
    encoder = helper.make_node(
        "LabelEncoder", ["x"], ["y"], domain="ai.onnx.ml", keys_strings=["é", ""], values_int64s=[4, 5]
    )
    ports = [[helper.make_tensor_value_info(name, code, [3])] for name, code in (("x", 8), ("y", 7))]
    case = write_case(tmp_path / "case", model_with([encoder], *ports), np.array(["", "é", "fig"], object))
    assert verdict_of(case, "--target", write_adapter(tmp_path / "mine.py")) == "pass"
