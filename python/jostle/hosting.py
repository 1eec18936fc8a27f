"""Runs a command of Jostle whose models are objects of this process, and answers its calls of them."""

from __future__ import annotations

import contextlib
import functools
import os
import selectors
import signal
import socket
import subprocess
import sys
from pathlib import Path
from typing import Any

from jostle import _core
from jostle.workers import protocol
from jostle.workers.function import Function, answer

PROGRAM = Path(_core.__file__).with_name("bin") / "jostle"
# Done, a failure that was seen, and too little judged.
STATUSES_WITH_RESULT = (0, 1, 4)
BAD_INPUT = 2


def run_module(module: Any, batch: Any) -> Any:
    """In evaluation mode and on its own device. The module is left as it was."""
    torch = sys.modules["torch"]
    weights = next((each for each in module.parameters() if each.is_floating_point()), torch.empty(0))
    with contextlib.ExitStack() as undo, torch.no_grad():
        for each in module.modules():
            undo.callback(setattr, each, "training", each.training)
        result = module.eval()(torch.from_numpy(batch).to(weights))
    return result[0] if isinstance(result, tuple) else result


class Host:
    """The objects are called on the thread that calls `run`, and what they raise comes out of it."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._functions: dict[str, Function] = {}

    def source_of(self, model: Any) -> str:
        """What the command line calls it."""
        if isinstance(model, str | os.PathLike):
            return str(os.fspath(model))
        if not callable(model):
            raise _core.InputError(f"a model is a path, a function or a module, not a {type(model).__name__}")
        is_module = "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)
        name = getattr(model, "__name__", type(model).__name__).strip("<>")
        source = f"{'module' if is_module else 'python'}:{name}"
        source += f"-{len(self._functions) + 1}" if source in self._functions else ""
        self._functions[source] = functools.partial(run_module, model) if is_module else model
        return source

    def run(self, words: list[str]) -> str:
        """Returns its JSON. What it says goes to `sys.stderr`."""
        place = words.index("--")
        command = [str(PROGRAM), *words[:place], "--json", "--no-config", *words[place:]]
        with contextlib.ExitStack() as stack:
            listener = stack.enter_context(socket.socket(socket.AF_UNIX))
            # The path of a socket must be short, and that of the scratch folder need not be.
            folder = os.open(self._scratch, os.O_PATH)
            stack.callback(os.close, folder)
            listener.bind(address := f"/proc/{os.getpid()}/fd/{folder}/caller")
            listener.listen()
            result = stack.enter_context((self._scratch / "result").open("w+"))
            variables = os.environ | {"JOSTLE_CALLER": address}
            child = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=result, stderr=subprocess.PIPE, env=variables
            )
            stack.enter_context(child)
            # It saves what it has, and ends its own children.
            stack.callback(child.send_signal, signal.SIGINT)
            said = self._serve(listener, child, stack)
            if child.wait() not in STATUSES_WITH_RESULT:
                error = _core.InputError if child.returncode == BAD_INPUT else _core.JostleError
                raise error(said.strip().rpartition("\n")[2].removeprefix("jostle: "))
            result.seek(0)
            return result.read()

    def _serve(
        self, listener: socket.socket, child: subprocess.Popen[bytes], stack: contextlib.ExitStack
    ) -> str:
        """Until the command has said all that it will. Returns the end of that."""
        assert child.stderr
        said = b""
        selector = stack.enter_context(selectors.DefaultSelector())
        selector.register(listener, selectors.EVENT_READ)
        selector.register(child.stderr, selectors.EVENT_READ)
        while True:
            for key, _ in selector.select():
                if key.fileobj is listener:
                    worker = stack.enter_context(listener.accept()[0])
                    source, (descriptor,), *_ = socket.recv_fds(worker, 4096, 1)
                    channel = stack.enter_context(socket.socket(fileno=descriptor))
                    channel.setblocking(True)
                    stream = channel.makefile("rwb")
                    stack.callback(close_quietly, stream)
                    protocol.send(stream, {}, [])
                    selector.register(
                        channel, selectors.EVENT_READ, (stream, self._functions[source.decode()])
                    )
                elif key.fileobj is not child.stderr:
                    if not answer_next(*key.data):
                        selector.unregister(key.fileobj)
                elif more := os.read(key.fd, 1 << 16):
                    said = (said + more)[-(1 << 16) :]
                    print(more.decode(errors="replace"), end="", file=sys.stderr, flush=True)
                else:
                    return said.decode(errors="replace")


def close_quietly(stream: Any) -> None:
    with contextlib.suppress(ConnectionError):
        stream.close()


def answer_next(stream: Any, function: Function) -> bool:
    """False once the job has gone."""
    request = None
    with contextlib.suppress(ConnectionError):
        request = protocol.receive(stream)
    if request is not None:
        reply = answer(function, *request)
        with contextlib.suppress(ConnectionError):
            protocol.send(stream, *reply)
    return request is not None
