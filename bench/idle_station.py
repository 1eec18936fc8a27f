"""Stands in for `jostle station SEAT THREADS` where only the coordinator's cost is measured.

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
CORPUS_CASE = [bytes(2000), bytes(500), bytes(500)]


def read_frame(stream: BinaryIO) -> list[bytes]:
    (count,) = struct.unpack("<Q", stream.read(8))
    return [stream.read(length) for length in struct.unpack(f"<{count}Q", stream.read(8 * count))]


def frame(header: dict[str, Any], *blobs: bytes) -> bytes:
    parts = [json.dumps(header).encode(), *blobs]
    return struct.pack(f"<{len(parts) + 1}Q", len(parts), *map(len, parts)) + b"".join(parts)


def reports(first: int, end: int) -> list[bytes]:
    plain = {"skipped": "", "matched": "", "pattern": None}
    files = {"model.onnx": 0, "test_data_set_0/input_0.pb": 1, "test_data_set_0/input_1.pb": 2}
    news = {"coverage": {"kernels": [first]}, "corpus_note": {}, "folders": {"corpus": files}}
    rest = [frame(plain | {"index": first + 1, "cases": end - first - 1})] if end > first + 1 else []
    return [frame(plain | news | {"index": first}, *CORPUS_CASE), *rest]


def serve(spend: Callable[[int], float]) -> None:
    """`spend` is given a number of cases, and returns the seconds that they took."""
    state = {"notes": [], "cpu_seconds": 0, "busy": False, "lost": False}
    read_frame(sys.stdin.buffer)
    os.write(0, frame(state))
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        assignment = read_frame(sys.stdin.buffer)[1]
        count, length = struct.unpack_from("<2Q", assignment)
        (shard,) = json.loads(assignment[8 + 8 * count :][:length])["shards"]
        seconds = spend(shard["end"] - shard["next"])
        os.write(0, frame(state | {"shard_seconds": seconds}, *reports(shard["next"], shard["end"])))


def wait_for(cases: int) -> float:
    seconds = cases / CASES_PER_SECOND
    with open(sys.argv[1], "a") as log:
        print(time.monotonic(), time.monotonic() + seconds, file=log)
    time.sleep(seconds)
    return seconds


if __name__ == "__main__":
    serve(wait_for)
