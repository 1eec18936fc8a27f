"""`import jostle`, held against the command."""

import copy
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import jostle
import numpy as np
import pytest
import torch
from support import model_of, run, run_json, write_adapter
from torch import nn

NAMES = ["nc", "kmnc", "nbc", "snac", "tknc", "tknp", "cc", "lsc", "dsc", "mdsc", "nlc"]
CHAIN = model_of("g (float[3] x) => (float[3] y) { a = Neg(x)\n b = Sin(a)\n y = Abs(b) }")


def test_generate_gives_the_cases_of_the_command(tmp_path):
    run("generate", "--cases", 5, "--seed", 3, "--nodes", 4, "--ops", "Add,Abs", "--out", tmp_path / "cases")
    with jostle.Target() as target:
        cases = target.generate(5, seed=3, nodes=4, ops=["Add", "Abs"])
        for case, folder in zip(cases, sorted((tmp_path / "cases").iterdir()), strict=True):
            assert case.files == {
                str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*.*")
            }
            assert target.check(case) == target.check(folder)
            assert list(case.outputs) == [value.name for value in case.model.graph.output]


def test_a_failure_is_judged_and_reduced(tmp_path):
    adapter = write_adapter(tmp_path / "mine.py", "if 'Sin' in operators: operators['Sin'].op_type = 'Cos'")
    target = jostle.Target(str(adapter))
    case = jostle.Case.of(CHAIN, {"x": np.float32([1, 2, 3])})
    assert jostle.check(CHAIN).verdict == "pass"
    assert target.check(case).verdict == "wrong-result"
    small = jostle.reduce(case, target=target)
    assert (small.nodes_before, [node.op_type for node in small.case.model.graph.node]) == (3, ["Sin"])
    assert target.check(small.case.save(tmp_path / "small")).failed
    with pytest.raises(jostle.InputError, match="holds something else"):
        small.case.save(tmp_path / "small")


@pytest.mark.parametrize(
    ("call", "word"),
    [
        (lambda: jostle.check("absent.onnx"), "absent.onnx"),
        (lambda: jostle.Target("nothing"), "nothing"),
        (lambda: jostle.generate(nodes=0), "nodes"),
        (lambda: jostle.generate(ops=["Nope"]), "Nope"),
        (lambda: jostle.Target(device="gpu"), "cuda"),
        (lambda: jostle.open_run("absent"), "not a run"),
        (lambda: jostle.Criterion("zzz"), "kmnc"),
        (lambda: jostle.Criterion("kmnc").add(np.ones((2, 2))), "profile"),
        (lambda: jostle.Criterion("nc", k=3).add(np.ones((2, 2))), "no setting 'k'"),
        (lambda: jostle.Criterion("nc").add([np.ones((2, 2)), np.ones((3, 2))]), "shapes"),
    ],
)
def test_bad_arguments_are_value_errors(call, word):
    with pytest.raises(ValueError, match=word):
        call()


def test_a_run_opens(tmp_path):
    summary = run_json("fuzz", "compiler", "--ops", "LRN", "--cases", 50, "--seed", 1, "--out", tmp_path)
    opened = jostle.open_run(tmp_path)
    assert (opened.fuzzer, opened.cases, opened.options["seed"]) == ("compiler", summary["cases"], 1)
    assert (
        [each.record["id"] for each in opened.findings] == [each["id"] for each in summary["findings"]] != []
    )


def test_what_was_not_judged_has_not_passed(tmp_path):
    refusing = write_adapter(
        tmp_path / "mine.py", "if 'Sin' in operators: raise NotImplementedError('no Sin')"
    )
    verdict = jostle.check(CHAIN, target=str(refusing))
    assert (verdict.verdict, verdict.passed, verdict.failed) == ("unsupported", False, False)
    foreign = model_of("g (float[3] x) => (float[3] y) { a = Neg(x)\n y = com.microsoft.SampleOp(a) }")
    foreign.opset_import.add(domain="com.microsoft", version=1)
    verdict = jostle.check(foreign)
    assert (verdict.verdict, verdict.passed, verdict.judged_nodes, verdict.nodes) == ("partial", True, 1, 2)
    options = ["fuzz", "compiler", "--ops", "Abs", "--jobs", 1, "--out", tmp_path / "run"]
    run(*options, "--time", "0.000001s")
    empty = jostle.open_run(tmp_path / "run")
    assert (empty.findings, empty.passed) == ([], False)
    assert "no case was run" in empty.shortfall
    run_json(*options, "--resume", "--cases", 5)
    assert jostle.open_run(tmp_path / "run").passed


def test_a_long_call_lets_threads_run_and_ends_on_ctrl_c(tmp_path):
    target = jostle.Target(
        str(write_adapter(tmp_path / "slow.py", "if 'Sin' in operators: time.sleep(60)")),
        settings={"timeout_seconds": 60},
    )
    quick = model_of("g (float[3] x) => (float[3] y) { y = Neg(x) }")
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(target.check, quick).result().verdict == "pass"
    # A shell starts its background jobs with Ctrl-C ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The timer can only fire if the call has released the GIL.
    threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        target.check(CHAIN)
    assert target.check(quick).verdict == "pass"


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_activations_give_the_values_of_the_command(tmp_path, name):
    random = np.random.default_rng(0)
    for file, rows, spread in (("data.npz", 30, 2), ("profile.npz", 90, 1)):
        layers = {
            f"layer{index}": spread * random.normal(size=(rows, size)) for index, size in enumerate([60, 3])
        }
        np.savez(tmp_path / file, **layers, **{"class": np.arange(rows) % 3})
    options = ["--activations", tmp_path / "data.npz", "--profile", tmp_path / "profile.npz", "--batch", 30]
    expected = run_json("coverage", "neurons", "--criterion", name, *options)
    data = np.load(tmp_path / "data.npz")
    criterion = jostle.Criterion(name, profile=np.load(tmp_path / "profile.npz"))
    gain = criterion.probe([data["layer0"], data["layer1"]], data["class"])
    assert criterion.count == 0
    assert criterion.add(data) == expected["value"] > 0
    assert gain == pytest.approx(criterion.count)


@pytest.mark.parametrize(
    ("name", "settings"), [("kmnc", {"k": 20}), ("dsc", {}), ("cac", {"k": 2, "min_expected": 1})]
)
def test_a_module_gives_the_values_of_its_onnx_export(tmp_path, name, settings):
    torch.manual_seed(0)
    layers = [
        nn.Conv2d(1, 4, 3),
        nn.ReLU(inplace=True),
        nn.Flatten(),
        nn.Dropout(),
        nn.Linear(144, 6),
        nn.Tanh(),
    ]
    model = nn.Sequential(*layers, nn.Linear(6, 3, bias=False))
    pixels = (torch.rand(400, 1, 8, 8) * torch.rand(400, 1, 1, 1) * 255).to(torch.uint8)
    torch.onnx.export(
        copy.deepcopy(model).eval(),
        (pixels[:1] / 255,),
        tmp_path / "model.onnx",
        dynamo=False,
        input_names=["x"],
        dynamic_axes={"x": {0: "n"}},
    )
    np.save(tmp_path / "data.npy", pixels[:200, 0])
    np.save(tmp_path / "profile.npy", pixels[200:, 0])
    options = [
        "--data",
        tmp_path / "data.npy",
        "--profile",
        tmp_path / "profile.npy",
        "--preprocess",
        "unit",
        "--batch",
        200,
    ]
    options += [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]
    expected = run_json("coverage", "neurons", tmp_path / "model.onnx", "--criterion", name, *options)

    loader = torch.utils.data.DataLoader(
        torch.utils.data.TensorDataset(pixels[200:] / 255, torch.zeros(200)), 64
    )
    criterion = jostle.Criterion(name, model, profile=loader, **settings)
    assert criterion.add(pixels[:200] / 255) == pytest.approx(expected["value"], rel=0.01)
    assert criterion.value > 0
    assert criterion.sizes == expected["layers"]
    assert model.training
    assert not any(each._forward_hooks for each in model.modules())


def test_offer_takes_only_rows_that_gain():
    criterion = jostle.Criterion("nc", threshold=0.5, scaled=False)
    assert criterion.offer(np.array([[1, 0], [1, 0], [np.nan, 1], [0, 1]])).tolist() == [
        True,
        False,
        False,
        True,
    ]
    assert criterion.value == 1


def test_a_target_that_cannot_open_says_so_each_time():
    target = jostle.Target(settings={"colour": 1})
    for _ in range(2):
        with pytest.raises(jostle.InputError, match="colour"):
            target.check(CHAIN)


def test_a_target_keeps_its_python_when_the_folder_changes(tmp_path, monkeypatch):
    (tmp_path / "python").symlink_to(sys.executable)
    monkeypatch.chdir(tmp_path)
    with jostle.Target(python="./python") as target:
        monkeypatch.chdir("/")
        assert len(target.generate(1)) == 1


def test_a_target_that_needs_a_gpu_is_not_given_the_cpu(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    adapter = write_adapter(tmp_path / "mine.py", "pass")
    adapter.with_suffix(".toml").write_text("devices = ['cuda']")
    with pytest.raises(jostle.InputError, match="needs an NVIDIA GPU"):
        jostle.Target(str(adapter)).check(CHAIN)


def test_closing_ends_a_call_on_another_thread(tmp_path):
    change = f"if 'Sin' in operators: open({str(tmp_path / 'asleep')!r}, 'w'); time.sleep(600)"
    adapter = write_adapter(tmp_path / "slow.py", change)
    with (
        ThreadPoolExecutor(1) as pool,
        jostle.Target(str(adapter), settings={"timeout_seconds": 600}) as target,
    ):
        call = pool.submit(target.check, CHAIN)
        while not (tmp_path / "asleep").exists() and not call.done():
            time.sleep(0.05)
    assert "closed" in str(call.exception())


def test_a_case_takes_sequences():
    model = model_of("g (seq(float[N]) x) => (float[M] y) { y = ConcatFromSequence<axis = 0>(x) }")
    case = jostle.Case.of(model, {"x": [np.ones(2, "f4"), np.ones(3, "f4")]})
    assert list(map(len, case.inputs["x"])) == [2, 3]
    assert jostle.check(case).verdict == "pass"


def test_a_batch_may_come_with_its_labels():
    model, inputs = nn.Linear(4, 30), torch.randn(2, 4)
    values = {
        jostle.Criterion("nc", model).add(data)
        for data in (inputs, (inputs, torch.zeros(2)), {"pixels": inputs}, [inputs[:1], inputs[1:]])
    }
    assert len(values) == 1
