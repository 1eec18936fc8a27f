"""Reads `--weights`, and keeps pickles from running code."""

import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from safetensors.torch import load_file

from .network import RefusalError, Request

RANDOM = "random"


@contextmanager
def guarded_pickles(path: str, trust: bool) -> Iterator[None]:
    """Unless they are trusted, pickles may hold only tensors, whoever reads them."""
    refusal = RefusalError(
        f"{path}: it holds pickled objects, which can run any code; add --trust-code if you trust the file"
    )
    watching = not trust

    def watch(event: str, _: object) -> None:
        if watching and event == "pickle.find_class":
            raise refusal

    # PyTorch's reader of tensors is no `pickle.Unpickler`, so this hook does not hear it.
    sys.addaudithook(watch)
    if not trust:
        os.environ["TORCH_FORCE_WEIGHTS_ONLY_LOAD"] = "1"
    try:
        yield
    except RuntimeError as error:
        if not trust and "TorchScript archives" in str(error):
            raise RefusalError(
                f"{path}: TorchScript can run any code; add --trust-code if you trust it"
            ) from error
        raise
    except pickle.UnpicklingError as error:
        raise (
            refusal
            if "Unsupported global" in str(error)
            else RefusalError(f"{path}: not a PyTorch or safetensors file")
        ) from error
    finally:
        watching = False


def read_weights(request: Request) -> dict[str, Any]:
    """Empty if none are named, or random ones."""
    if request.weights in ("", RANDOM):
        return {}
    with open(request.weights, "rb") as file:
        is_safetensors = file.read(9)[8:] == b"{"
    with guarded_pickles(request.weights, request.trust):
        state = (
            load_file(request.weights)
            if is_safetensors
            else torch.load(request.weights, map_location="cpu", weights_only=not request.trust)
        )
    # Training scripts save the weights beside the optimiser's state.
    for key in ("state_dict", "model_state_dict", "model", "net"):
        if isinstance(state, dict) and isinstance(state.get(key), dict | torch.nn.Module):
            state = state[key]
    state = state.state_dict() if isinstance(state, torch.nn.Module) else state
    if not isinstance(state, dict) or not state or not all(map(torch.is_tensor, state.values())):
        raise RefusalError(f"{request.weights}: it holds no state_dict")
    for prefix in ("module.", "_orig_mod."):
        if all(name.startswith(prefix) for name in state):
            state = {name.removeprefix(prefix): value for name, value in state.items()}
    return state


def classes_in(state: dict[str, Any], module: Any) -> int | None:
    """How many classes the weights are for, going by the module's last matrix or filter."""
    last = [name for name, value in module.state_dict().items() if value.dim() > 1][-1]
    return int(state[last].shape[0]) if last in state else None


def apply_weights(module: Any, state: dict[str, Any], path: str) -> None:
    if not state:
        return
    try:
        module.load_state_dict(state)
    except RuntimeError as error:
        detail = " ".join(str(error).partition("\n")[2].split())
        raise RefusalError(f"{path}: the weights do not fit the model: {detail[:300]}") from error


def settle_statistics(module: Any, example: Any) -> None:
    """With random weights and untrained batch normalisation, every input would get the same scores."""
    for layer in module.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = None
    with torch.no_grad():
        module.train()(example)
