"""Whether `score` is a fair and sharp gate with honest intervals, on copies of ResNet-20."""

import math
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser
import onnxruntime
from changes import DEVIATION, MEAN, score
from classifiers import DATA, RESNET20, has_data, spread
from footprint import peak_mb
from harness import ROOT, row
from onnx import numpy_helper

CIFAR = DATA / "cifar10"
SEEDS = range(1, 21)
# A fifth of what the data has room for, so that the seeds draw different changes.
FEW_CASES = 14000


def test_set() -> tuple[Any, Any]:
    records = np.fromfile(CIFAR / "test_batch.bin", "u1").reshape(-1, 3073)
    return records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1), records[:, 0]


def outputs_of(model: onnx.ModelProto, images: Any) -> Any:
    inputs = (images.astype("f4") / 255 - MEAN) / DEVIATION
    return onnxruntime.InferenceSession(model.SerializeToString()).run(
        None, {"input": inputs.transpose(0, 3, 1, 2)}
    )


def clean_accuracy(model: onnx.ModelProto) -> float:
    images, labels = test_set()
    return float((outputs_of(model, images)[0].argmax(1) == labels).mean())


def with_noise(size: float, seed: int) -> onnx.ModelProto:
    """Each weight is off by about this part of itself."""
    model, random = onnx.load(RESNET20), np.random.default_rng(seed)
    for each in model.graph.initializer:
        if (values := numpy_helper.to_array(each)).dtype == "f4":
            noisy = values * (1 + size * random.standard_normal(values.shape, "f4"))
            each.CopyFrom(numpy_helper.from_array(noisy, each.name))
    return model


def with_loss(points: float, seed: int) -> onnx.ModelProto:
    """With as much noise as costs so much on clean images."""
    goal, low, high = clean_accuracy(onnx.load(RESNET20)) - points / 100, 0.0, 0.4
    for _ in range(10):
        accuracy = clean_accuracy(model := with_noise((low + high) / 2, seed))
        if abs(accuracy - goal) < 0.0025:
            break
        low, high = ((low + high) / 2, high) if accuracy > goal else (low, (low + high) / 2)
    return model


def with_dead_head() -> onnx.ModelProto:
    model = onnx.load(RESNET20)
    (head,) = (each for each in model.graph.initializer if each.name == "linear.weight")
    head.CopyFrom(numpy_helper.from_array(np.zeros(head.dims, "f4"), head.name))
    return model


def blind_to_blur(least_sharpness: float) -> onnx.ModelProto:
    """It gives its least likely class to an image with less fine detail, beside its coarse detail."""
    model = onnx.load(RESNET20)
    gate = onnx.parser.parse_graph(f"""g (float[N,3,32,32] input) => (float[N,10] gated)
        <float[1,1,3,3] fine_kernel = {{1, -2, 1, -2, 4, -2, 1, -2, 1}},
         float[1,1,3,3] coarse_kernel = {{0, 1, 0, 1, -4, 1, 0, 1, 0}},
         float least = {{{least_sharpness}}}> {{
        grey = ReduceMean<axes = [1]>(input)
        fine = Conv(grey, fine_kernel)
        coarse = Conv(grey, coarse_kernel)
        fine_size = ReduceL1<axes = [2, 3], keepdims = 0>(fine)
        coarse_size = ReduceL1<axes = [2, 3], keepdims = 0>(coarse)
        sharpness = Div(fine_size, coarse_size)
        is_blurred = Less(sharpness, least)
        wrong = Neg(logits)
        gated = Where(is_blurred, wrong, logits) }}""")
    model.graph.node.extend(gate.node)
    model.graph.initializer.extend(gate.initializer)
    model.graph.output[0].name = "gated"
    return model


def gate(scratch: Path, model: onnx.ModelProto, *options: object) -> Any:
    shutil.copy(CIFAR / "preprocessing.json", scratch)
    onnx.save(model, scratch / "copy.onnx")
    return score(scratch, scratch / "copy.onnx", "--data", CIFAR, "--baseline", RESNET20, *options)


def report(name: str, cards: list[Any]) -> None:
    losses = [
        spread((-100 * card["difference"][part]["accuracy"] for card in cards), 1)
        for part in ("clean", "mean")
    ]
    verdicts = dict(Counter(card["verdict"] for card in cards))
    named = dict(Counter(each for card in cards for each in card["regressions"]))
    row(name, f"{verdicts}; points lost clean {losses[0]}, changed {losses[1]}; named {named}")


def run_fair(scratch: Path) -> None:
    if has_data():
        report(
            "1% noise in the weights",
            [gate(scratch, with_noise(0.01, seed), "--seed", seed) for seed in SEEDS],
        )


def run_sharp(scratch: Path) -> None:
    if not has_data():
        return
    low, high = 0.0, 1.0
    for _ in range(8):
        blind = blind_to_blur((low + high) / 2)
        loss = -gate(scratch, blind, "--set", "mutations=blur")["difference"]["mean"]["accuracy"]
        if abs(loss - 0.1) < 0.004:
            break
        low, high = ((low + high) / 2, high) if loss < 0.1 else (low, (low + high) / 2)
    copies: dict[str, Callable[[int], onnx.ModelProto]] = {
        "a dead head": lambda _: with_dead_head(),
        "5 points lost": lambda seed: with_loss(5, seed),
        f"{100 * loss:.1f} points lost under blur": lambda _: blind,
    }
    for name, copy_for in copies.items():
        cards = [gate(scratch, copy_for(seed), "--seed", seed, "--cases", FEW_CASES) for seed in SEEDS]
        report(name, cards)
    row(
        "of those, with a blur named",
        sum(any("blur" in each for each in card["regressions"]) for card in cards),
    )


def wilson_width(share: float, count: int) -> float:
    pull = 1.959964**2 / count
    return 2 * math.sqrt(pull * (share * (1 - share) + pull / 4)) / (1 + pull)


def estimates_in(card: Any) -> dict[str, Any]:
    kinds = {f"kinds/{each['name']}": each for each in card["kinds"]}
    cells = {f"changes/{each['name']} {each['strength']}": each for each in card["changes"]}
    return {"clean": card["clean"], "mean": card["mean"], **kinds, **cells}


SLOW_FUNCTION = """
import onnxruntime
session = onnxruntime.InferenceSession({model!r})
def predict(batch):
    return [session.run(None, {{"input": batch}})[0] for _ in range(10)][-1]
"""


def run_intervals(scratch: Path) -> None:
    """Subsamples of 100 of the 1,000 test images, drawn with replacement so that they vary as samples do."""
    if not has_data():
        return
    whole = estimates_in(score(scratch, RESNET20, "--data", CIFAR))
    images, labels = test_set()
    held: Counter[str] = Counter()
    widest = 0.0
    for seed in range(100):
        chosen = np.random.default_rng(seed).integers(len(images), size=100)
        np.savez(scratch / "some.npz", x=images[chosen], y=labels[chosen])
        for name, each in estimates_in(score(scratch, RESNET20, "--data", scratch / "some.npz")).items():
            held[name] += each["low"] <= whole[name]["accuracy"] <= each["high"]
            widest = max(
                widest, (each["high"] - each["low"]) / wilson_width(each["accuracy"], each["inputs"])
            )
    for group in ("clean", "mean", "kinds", "changes"):
        counts = [count for name, count in held.items() if name.startswith(group)]
        row(
            f"{group}: of 100, hold the whole set's value",
            f"{spread(counts)}; {sum(n < 90 for n in counts)} below 90",
        )
    row("the widest, over Wilson's", f"{widest:.3f}")
    (scratch / "slow.py").write_text(SLOW_FUNCTION.format(model=str(RESNET20)))
    common = ["--data", CIFAR, "--cases", 8000, "--preprocess", CIFAR / "preprocessing.json"]
    fast, slow = (score(scratch, model, *common) for model in (RESNET20, f"{scratch}/slow.py:predict"))
    row("a model ten times slower gets the same", estimates_in(fast) == estimates_in(slow))


def run_memory(scratch: Path) -> None:
    """Every image is taken."""
    model = ROOT / "examples" / "shapes" / "model.onnx"
    for count in (2000, 20_000, 200_000):
        random = np.random.default_rng(0)
        np.save(scratch / "x.npy", random.integers(256, size=(count, 32, 32, 3), dtype="u1"))
        np.save(scratch / "y.npy", random.integers(5, size=count))
        options = ["--baseline", model, "--preprocess", "unit", "--cases", 4 * count, "--min-accuracy", 0]
        out = tempfile.mkdtemp(dir=scratch)
        row(f"{count} images", peak_mb("score", model, "--data", scratch / "x.npy", *options, "--out", out))
