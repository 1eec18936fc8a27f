"""Stands in for `jostle station RANK THREADS` where only the coordinator's cost is measured.

It takes as long over a shard as a job that runs 250 cases a second, and sends one new corpus case with each.
It notes when each shard begins and ends, in the file that its argument names.
"""

import json
import os
import struct
import sys
import time
from collections.abc import Callable
from typing import Any, BinaryIO

CASES_PER_SECOND = 250
CORPUS_CASE = [b"model.onnx", bytes(2000), b"input_0.pb", bytes(500), b"input_1.pb", bytes(500)]


def read_frame(stream: BinaryIO) -> list[bytes]:
    (count,) = struct.unpack("<Q", stream.read(8))
    return [stream.read(length) for length in struct.unpack(f"<{count}Q", stream.read(8 * count))]


def frame(header: dict[str, Any], *blobs: bytes) -> bytes:
    parts = [json.dumps(header).encode(), *blobs]
    return struct.pack(f"<{len(parts) + 1}Q", len(parts), *map(len, parts)) + b"".join(parts)


def serve(spend: Callable[[int], float]) -> None:
    """`spend` is given a number of cases, and returns the seconds that they took."""
    read_frame(sys.stdin.buffer)
    os.write(0, frame({}))
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        (shard,) = json.loads(read_frame(sys.stdin.buffer)[0])["assignment"]["work"]["shards"]
        first, cases = shard["next"], shard["end"] - shard["next"]
        news = {"index": first, "coverage": {"kernels": [first]}, "corpus_note": {}}
        reports = [news, {"index": first + 1, "cases": cases - 1}][:cases]
        # Each report has a saved case and a case for the corpus.
        folders = [0, len(CORPUS_CASE) // 2, 0, 0][: 2 * len(reports)]
        os.write(
            0, frame({"shard_seconds": spend(cases), "reports": reports, "folders": folders}, *CORPUS_CASE)
        )


def wait_for(cases: int) -> float:
    seconds = cases / CASES_PER_SECOND
    with open(sys.argv[1], "a") as log:
        print(time.monotonic(), time.monotonic() + seconds, file=log)
    time.sleep(seconds)
    return seconds


if __name__ == "__main__":
    serve(wait_for)
