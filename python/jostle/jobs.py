"""Talking to a job, the process that does the work. The requests are those of src/*/service.cpp."""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self

from jostle import _core

StrPath = str | os.PathLike[str]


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
