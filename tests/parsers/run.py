"""Runs the libFuzzer targets of targets.cpp, one on each core: run.py [SECONDS] [NAME]...

What each has learnt stays in build/parsers/NAME, and an input that breaks it is saved beside that.
"""

import gzip
import io
import json
import os
import re
import struct
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import scipy.io

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "build" / "release" / "bin"
RESULTS = ROOT / "build" / "parsers"
PIXELS = np.arange(4 * 6 * 6 * 3, dtype=np.uint8).reshape(4, 6, 6, 3)


def saved(write, *arguments, **options):
    stream = io.BytesIO()
    write(stream, *arguments, **options)
    return stream.getvalue()


def protocol():
    report = {"skipped": "", "matched": "a", "pattern": {}, "index": 3, "coverage": {"kernels": [1]}}
    finding = {"finding": {"kind": "crash", "title": "t"}, "folders": [1, 0]}
    for header, blobs in (({}, []), (report, []), (report | finding, [b"repro.py", b"print()"])):
        parts = [json.dumps(header).encode(), *blobs]
        yield struct.pack(f"<{len(parts) + 1}Q", len(parts), *map(len, parts)) + b"".join(parts)


def arrays():
    labels = np.arange(4)
    for array in (
        PIXELS,
        np.asfortranarray(PIXELS / 255),
        labels.astype(">i4"),
        np.eye(4),
        labels.astype(str),
    ):
        yield saved(np.save, array)
    yield saved(np.savez, x_test=PIXELS, y_test=labels)
    yield saved(np.savez_compressed, images=PIXELS, labels=labels)
    yield struct.pack(">4I", 0x803, 4, 6, 18) + PIXELS.tobytes()
    yield gzip.compress(struct.pack(">2I", 0x801, 4) + bytes(range(4)))
    for compressed in (False, True):
        yield saved(scipy.io.savemat, {"labels": labels, "x": np.ones(4)}, do_compression=compressed)
    yield bytes(3073)


def tables():
    texts = [
        'text,label\n"A ""fine"", long film",1\nA dull one,0\n',
        "Labels\n\nfile;class\na.png;cat\ncats/b;dog\n",
        '{"text": "A fine film", "label": 1}\n{"text": "Dull", "label": "bad"}\n',
        '{"id2label": {"0": "cat", "1": "dog"}}',
        '[["n01", "cat"], ["n02", "dog"]]',
        "n01440764 tench, Tinca tinca\nn01443537 goldfish\n",
        "layer\tunit\tdescription\nconv1\t0\tred\nconv2\t2\tstripes\n",
        "car n 2 1 @ 2 1 02958343 02959942\nauto n 1 1 @ 1 1 02958343\n",
    ]
    yield from (text.encode() for text in texts)
    yield texts[0].encode("utf-16")


def settings():
    yield b'[[finding]]\nid = "a-1"\nreason = """why"""\nlink = 2026-01-01\ncase = "known/a-1"\n'
    yield b'{"format": 1, "fuzzer": "compiler", "set": {"a": "1"}, "target": {"name": "tvm"}}'
    yield b'{"mean": [0.5, 0.5, 0.5], "std": 0.2, "channels": "BGR", "size": [32, 32], "crop": 0.9}'
    yield b'{"image_mean": [0.5], "do_rescale": true, "size": {"shortest_edge": 8}, "crop_size": 7}'
    yield b"1h30m"
    yield "caf\xe9 \x1b[2J".encode("utf-16")


def binaries():
    yield (PROGRAMS / "libjostle-crash-trace.so").read_bytes()
    yield b"frame 1234 library.so\n    #0 0x55 in void a::f<int>(int) const /src/a.cc:1:2\n"


def onnx_files():
    tests = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
    for path in sorted(tests.rglob("*.*"))[::40]:
        if path.stat().st_size < 4096:
            yield path.read_bytes()


TARGETS = {
    seeds.__name__.removesuffix("_files"): seeds
    for seeds in (protocol, arrays, tables, settings, binaries, onnx_files)
}


def fuzz(name, seconds):
    corpus = RESULTS / name
    corpus.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(TARGETS[name]()):
        (corpus / f"seed-{index}").write_bytes(seed)
    options = [
        f"-max_total_time={seconds}",
        "-timeout=60",
        "-rss_limit_mb=4096",
        f"-artifact_prefix={corpus}-",
    ]
    variables = os.environ | {
        "JOSTLE_PARSER": name,
        "OMP_NUM_THREADS": "1",
        "LSAN_OPTIONS": f"suppressions={Path(__file__).with_name('leaks.txt').resolve()}",
        "UBSAN_OPTIONS": "print_stacktrace=1",
    }
    log = RESULTS / f"{name}.log"
    with tempfile.TemporaryDirectory() as folder, log.open("w") as output:
        command = [ROOT / "build" / "fuzz" / "bin" / "jostle-fuzz", *options, corpus]
        status = subprocess.run(command, cwd=folder, env=variables, stderr=output).returncode
    done = re.search(r"#(\d+)\s+DONE\s+cov: (\d+)", log.read_text(errors="replace"))
    is_clean = status == 0 and done is not None
    outcome = f"clean: {int(done[1]):,} inputs, {int(done[2]):,} edges" if is_clean else f"FAILED; see {log}"
    print(f"{name:<10}{outcome}", flush=True)
    return is_clean


if __name__ == "__main__":
    names = sys.argv[1:]
    seconds = int(names.pop(0)) if names and names[0].isdigit() else 600
    if unknown := set(names) - set(TARGETS):
        sys.exit(f"no target {', '.join(sorted(unknown))}; there are {', '.join(TARGETS)}")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        sys.exit(0 if all(list(pool.map(lambda name: fuzz(name, seconds), names or TARGETS))) else 1)
