"""Reads the neurons of a `torch.nn.Module` through hooks, and leaves the module as it was."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from jostle._core import InputError
from jostle.rows import Rows, to_array

USUAL_LAYERS = (
    nn.Linear,
    nn.Conv1d,
    nn.Conv2d,
    nn.Conv3d,
    nn.ConvTranspose1d,
    nn.ConvTranspose2d,
    nn.ConvTranspose3d,
)
CHANNELS_LAST = (nn.Linear, nn.LayerNorm, nn.Embedding, nn.RNNBase)
MOST_ROWS_AT_ONCE = 128


def first_tensor(value: Any) -> torch.Tensor:
    value = getattr(value, "logits", value)
    if isinstance(value, Mapping):
        value = list(value.values())
    return first_tensor(value[0]) if isinstance(value, list | tuple) else value


def is_one_batch(data: Any) -> bool:
    """Inputs alone, by name, or beside labels of a lower rank."""
    if isinstance(data, list | tuple) and len(data) == 2:
        return bool(getattr(data[0], "ndim", 0) > getattr(data[1], "ndim", 0))
    return isinstance(data, np.ndarray | torch.Tensor | Mapping)


def by_channel(value: torch.Tensor, channels: int, last: bool) -> torch.Tensor:
    """As [rows, channels, positions]. Features after a flatten go with their channel."""
    return (value.movedim(-1, 1) if last else value).reshape(len(value), channels, -1)


def scaled(value: torch.Tensor, factors: torch.Tensor, last: bool) -> torch.Tensor:
    if last:
        return value * factors.to(value).reshape(len(value), *[1] * (value.dim() - 2), -1)
    return (by_channel(value, factors.shape[1], last) * factors.to(value)[:, :, None]).reshape(value.shape)


@dataclass
class Layer:
    """One call of an observed submodule."""

    neurons: torch.Tensor
    has_channels_last: bool
    rank: int
    #: The channel means of what it read, if that has a channel for each neuron of the layer before.
    source: torch.Tensor | None


@dataclass
class Damping:
    """Scales the channels on the way from layer `link` to the next, with a row of factors for each input."""

    link: int
    factors: torch.Tensor
    at_next_input: bool


class Observer:
    def __init__(self, model: nn.Module, names: Sequence[str] | None, intervenes: bool) -> None:
        if not isinstance(model, nn.Module) or isinstance(model, torch.jit.ScriptModule):
            raise InputError(f"expected a torch.nn.Module that takes hooks, not {type(model).__name__}")
        named = dict(model.named_modules(remove_duplicate=False))
        if missing := [name for name in names or () if name not in named]:
            raise InputError(f"the model has no submodule '{missing[0]}'")
        self.observed = (
            {named[name] for name in names}
            if names
            else {each for each in named.values() if isinstance(each, USUAL_LAYERS)}
        )
        self.model = model
        self.intervenes = intervenes

    def observe(self, data: Any, damping: Sequence[NDArray[np.float32]]) -> Rows:
        """For cac, data without a `damping` are the profile."""
        neurons, causal, classes, sizes = [], [], [], []
        for batch in self._batches(data):
            layers, output = self._run(batch)
            sizes = [layer.neurons.shape[1] for layer in layers]
            neurons.append(torch.cat([layer.neurons for layer in layers], 1))
            if isinstance(output, torch.Tensor) and output.dim() == 2:
                classes += (output.argmax(1) if output.shape[1] > 1 else (output[:, 0] > 0).long()).tolist()
            if damping:
                causal += [self._effects(row[None], layers, damping) for row in batch]
            elif self.intervenes and len(layers) > 1:
                sources = [
                    one.neurons if later.source is None else later.source
                    for one, later in itertools.pairwise(layers)
                ]
                causal.append(torch.cat(sources, 1))
        if not neurons:
            raise InputError("there are no inputs")
        return Rows(
            to_array(torch.cat(neurons)), sizes, classes, to_array(torch.cat(causal)) if causal else None
        )

    def _batches(self, data: Any) -> Iterator[torch.Tensor]:
        weights = next(self.model.parameters(), torch.empty(0))
        for given in [data] if is_one_batch(data) else data:
            batch = first_tensor(given)
            batch = batch if isinstance(batch, torch.Tensor) else torch.tensor(batch)
            batch = batch.to(weights) if batch.is_floating_point() else batch.to(weights.device)
            yield from batch.split(MOST_ROWS_AT_ONCE) if len(batch) else ()

    def _effects(
        self, row: torch.Tensor, layers: list[Layer], damping: Sequence[NDArray[np.float32]]
    ) -> torch.Tensor:
        effects = []
        for link, matrix in enumerate(damping):
            for factors in torch.tensor(matrix).split(MOST_ROWS_AT_ONCE):
                change = Damping(link, factors, layers[link + 1].source is not None)
                damped, _ = self._run(row.repeat_interleave(len(factors), 0), change)
                effects.append(damped[link + 1].neurons.flatten())
        return torch.cat(effects)[None]

    def _run(self, batch: torch.Tensor, change: Damping | None = None) -> tuple[list[Layer], Any]:
        layers: list[Layer] = []

        def before(_: nn.Module, arguments: tuple[Any, ...]) -> Any:
            if change and change.at_next_input and change.link == len(layers) - 1:
                return scaled(arguments[0], change.factors, layers[-1].has_channels_last), *arguments[1:]
            return None

        def after(module: nn.Module, arguments: tuple[Any, ...], result: Any) -> Any:
            value = first_tensor(result)
            if value.dim() < 2 or len(value) != len(batch):
                raise InputError(f"{module} gives no row for each input; choose others with `layers`")
            last = isinstance(module, CHANNELS_LAST)
            neurons = by_channel(value, value.shape[-1 if last else 1], last).float().mean(2)
            source = source_of(arguments[0], layers[-1]) if self.intervenes and layers and arguments else None
            layers.append(Layer(neurons, last, value.dim(), source))
            if change and not change.at_next_input and change.link == len(layers) - 1:
                damped = scaled(value, change.factors, last)
                return (damped, *result[1:]) if isinstance(result, tuple) else damped
            return None

        with contextlib.ExitStack() as undo, torch.no_grad():
            for module in self.model.modules():
                undo.callback(setattr, module, "training", module.training)
            self.model.eval()
            for module in self.observed:
                undo.enter_context(module.register_forward_pre_hook(before))
                undo.enter_context(module.register_forward_hook(after))
            # A copy, since a model may change its input in place.
            output = first_tensor(self.model(batch.clone()))
        if not layers:
            raise InputError("the model ran no convolution or linear layer; name its layers with `layers`")
        return layers, output


def source_of(value: torch.Tensor, earlier: Layer) -> torch.Tensor | None:
    channels, last = earlier.neurons.shape[1], earlier.has_channels_last
    is_flattened = not last and value.dim() == 2 and value.shape[1] % channels == 0
    if is_flattened or (value.dim() == earlier.rank and value.shape[-1 if last else 1] == channels):
        return by_channel(value, channels, last).float().mean(2)
    return None
