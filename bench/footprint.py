"""Peak memory: of each criterion on ResNet-50, and of a small model as its data grows."""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from classifiers import DATA, has_data, resnet
from guidance import CRITERIA
from harness import PROGRAMS, ROOT, row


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
