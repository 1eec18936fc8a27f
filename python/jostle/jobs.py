"""Talking to a job, the process that does the work. The requests are those of src/*/service.cpp."""

from __future__ import annotations

import json
import os
import threading
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self

from jostle import _core

StrPath = str | os.PathLike[str]
MOST_REMEMBERED_BYTES = 1 << 28


def ask(
    job: _core.Job, request: Mapping[str, Any], blobs: Sequence[bytes] = ()
) -> tuple[dict[str, Any], list[bytes]]:
    text, parts = job.ask(json.dumps(request), list(blobs))
    reply = json.loads(text)
    for note in reply.pop("notes"):
        warnings.warn(note, stacklevel=3)
    return reply, parts


def files_in(reply: Mapping[str, Any], blobs: Sequence[bytes]) -> dict[str, bytes]:
    return {name: blobs[index] for name, index in reply["folders"][""].items()}


def path_to_json(path: StrPath) -> list[int]:
    return list(os.fsencode(os.path.abspath(path)))


def settings_to_json(settings: Mapping[str, object]) -> dict[str, str]:
    """As `--set` gives them."""
    return {
        key: json.dumps(value) if isinstance(value, bool | list | tuple) else str(value)
        for key, value in settings.items()
    }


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
        self._requests: list[tuple[Mapping[str, Any], Sequence[bytes]]] | None = []
        self._bytes = 0
        self._informed = os.getpid()
        # By process, since a fork may inherit one that is held.
        self._locks: dict[int, threading.Lock] = {}

    def ask(
        self, request: Mapping[str, Any], blobs: Sequence[bytes] = (), *, changes_state: bool
    ) -> tuple[dict[str, Any], list[bytes]]:
        with self._locks.setdefault(os.getpid(), threading.Lock()):
            if self._informed != os.getpid():
                self._inform()
            answer = ask(self._job, request, blobs)
            if changes_state and self._requests is not None:
                self._requests.append((request, blobs))
                self._bytes += sum(map(len, blobs))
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
        for request, blobs in self._requests:
            self._job.ask(json.dumps(request), list(blobs))
        self._informed = os.getpid()
