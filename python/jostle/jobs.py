"""Talking to a job, the process that does the work. The requests are the structs in src/**/requests.hpp."""

from __future__ import annotations

import json
import os
import threading
import warnings
from collections.abc import Mapping
from typing import Any, Self

from jostle import _core

StrPath = str | os.PathLike[str]
Files = dict[str, bytes]
MOST_REMEMBERED_BYTES = 1 << 28


def start_job(fuzzer: str, settings: Mapping[str, object], options: Mapping[str, object]) -> _core.Job:
    """The `options` are those of `jostle fuzz`, by name. Each has a value or a list of them, or else None."""
    lists = {key: value if isinstance(value, list) else [value] for key, value in options.items()}
    words = {key: [str(each) for each in values if each is not None] for key, values in lists.items()}
    words["set"] = [
        f"{key}={json.dumps(value) if isinstance(value, bool | list | tuple) else value}"
        for key, value in settings.items()
    ]
    return _core.Job(fuzzer, json.dumps(words))


def ask(
    job: _core.Job, request: Mapping[str, Any], files: Files | None = None
) -> tuple[dict[str, Any], Files]:
    text, sent = job.ask(json.dumps(request), files or {})
    reply = json.loads(text)
    for note in reply.pop("notes"):
        warnings.warn(note, stacklevel=3)
    return reply, sent


def path_to_json(path: StrPath) -> list[int]:
    return list(os.fsencode(os.path.abspath(path)))


class JobOwner:
    """Keeps a job until `close`, the end of a `with` block, or its own end."""

    _job: _core.Job

    def close(self) -> None:
        self._job.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Conversation:
    """With a job whose answers depend on earlier requests. A fork's new job is told those again."""

    def __init__(self, job: _core.Job) -> None:
        self._job = job
        #: None once they are too large.
        self._requests: list[tuple[Mapping[str, Any], Files]] | None = []
        self._bytes = 0
        self._informed = os.getpid()
        # By process, since a fork may inherit one that is held.
        self._locks: dict[int, threading.Lock] = {}

    def ask(
        self, request: Mapping[str, Any], files: Files, *, changes_state: bool
    ) -> tuple[dict[str, Any], Files]:
        with self._locks.setdefault(os.getpid(), threading.Lock()):
            if self._informed != os.getpid():
                self._inform()
            answer = ask(self._job, request, files)
            if changes_state and self._requests is not None:
                self._requests.append((request, files))
                self._bytes += sum(map(len, files.values()))
                if self._bytes > MOST_REMEMBERED_BYTES:
                    self._requests = None
            return answer

    def _inform(self) -> None:
        if self._requests is None:
            raise _core.JostleError(
                f"it was given over {MOST_REMEMBERED_BYTES >> 20} MB, which a fork does not inherit; "
                "make a new one in this process"
            )
        # An earlier attempt may have been cut short.
        self._job.close()
        for request, files in self._requests:
            self._job.ask(json.dumps(request), files)
        self._informed = os.getpid()
