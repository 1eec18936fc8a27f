"""Peak memory: of each criterion on ResNet-50, and of a small model as its data grows."""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from classifiers import DATA, has_data, resnet
from guidance import CRITERIA
from harness import PROGRAMS, ROOT, row
from tokenizers import Tokenizer, models, pre_tokenizers


def family_mb(pid: int) -> float:
    """Resident in a process and its descendants together."""
    try:
        own = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) / 256
        return own + sum(
            family_mb(int(child)) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        )
    except OSError:  # It has just ended.
        return 0


def peak_mb(*arguments: object) -> str:
    peak = 0.0
    with subprocess.Popen(
        [PROGRAMS / "jostle", *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        while process.poll() is None:
            peak = max(peak, family_mb(process.pid))
            time.sleep(0.02)
    return f"{peak:.0f} MB" if process.returncode == 0 else f"status {process.returncode}"


def run_tables(scratch: Path) -> None:
    """A text model that takes next to no memory, on the example's reviews over and over."""
    tokenizer = Tokenizer(models.WordLevel({"[UNK]": 0, "the": 1}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(scratch / "tokenizer.json"))
    graph = """<ir_version: 8, opset_import: ["": 13]> g (int64[1,T] ids) => (float[1,2] y)
        <float[2,2] words = {0, 1, 9, 0}, float[2,2] w = {1, 0, 0, 1}>
        { v = Gather(words, ids) m = ReduceMean<axes = [1], keepdims = 0>(v) y = MatMul(m, w) }"""
    onnx.save(onnx.parser.parse_model(graph), scratch / "model.onnx")
    (scratch / "classes.txt").write_text("negative\npositive")
    header, _, rows = (ROOT / "examples" / "reviews.csv").read_text().partition("\n")
    for megabytes in (1, 200):
        copies = megabytes * 10**6 // len(rows)
        (scratch / "reviews.csv").write_text(f"{header}\n{rows * copies}")
        options = ["--data", scratch / "reviews.csv", "--cases", 200, "--out", tempfile.mkdtemp(dir=scratch)]
        name = f"a CSV of {megabytes} MB, {copies * len(rows.splitlines())} texts"
        row(name, peak_mb("fuzz", "model", scratch / "model.onnx", "--jobs", 2, *options))


def run(scratch: Path) -> None:
    for count in (2000, 100_000):
        np.save(
            scratch / "images.npy",
            np.random.default_rng(0).integers(256, size=(count, 32, 32, 3), dtype="u1"),
        )
        subject = [
            ROOT / "examples" / "shapes" / "model.onnx",
            "--data",
            scratch / "images.npy",
            "--preprocess",
            "unit",
        ]
        fuzzing = peak_mb("fuzz", "model", *subject, "--cases", 2000, "--out", tempfile.mkdtemp(dir=scratch))
        row(
            f"{count} images: fuzzing, and measuring all",
            f"{fuzzing}, {peak_mb('coverage', 'neurons', *subject)}",
        )
    if not has_data():
        return
    # The sample over and over, for as many seeds and as large a profile as Jostle takes.
    for copy in range(8):
        for image in sorted((DATA / "imagenet" / "images").iterdir()):
            (scratch / "many").mkdir(exist_ok=True)
            (scratch / "many" / f"{copy}-{image.name}").symlink_to(image)
    for name in CRITERIA.split(","):
        options: list[object] = ["--criterion", name, "--out", tempfile.mkdtemp(dir=scratch)]
        # CAC keeps little of its profile, and takes many seconds for each input.
        options += ["--set", "profile_size=16", "--cases", 2] if name == "cac" else ["--cases", 8]
        row(f"ResNet-50, {name}", peak_mb("fuzz", "model", resnet(50), "--data", scratch / "many", *options))
