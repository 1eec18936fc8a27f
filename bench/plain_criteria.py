"""Each criterion in plain PyTorch. Each takes the profile, and returns what probes and commits a batch."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch


@dataclass
class Rows:
    neurons: Any
    classes: Any
    sizes: list[int]

    def layers(self) -> Any:
        return self.neurons.split(self.sizes, 1)


Step = Callable[[Rows], object]


def bit_set(cells_of: Callable[[Rows], Any], profile: Rows) -> Step:
    covered = torch.zeros_like(cells_of(Rows(profile.neurons[:1], None, profile.sizes)))

    def step(rows: Rows) -> object:
        cells = cells_of(rows)
        gain = (cells & ~covered).sum()
        covered.logical_or_(cells)
        return gain

    return step


def key_set(keys_of: Callable[[Rows], list[Any]]) -> Step:
    seen: set[Any] = set()
    return lambda rows: seen.update(set(keys_of(rows)) - seen)


def nc(profile: Rows) -> Step:
    def scaled(layer: Any) -> Any:
        low, high = layer.aminmax(dim=1, keepdim=True)
        return (layer - low) / (high - low)

    return bit_set(lambda rows: (torch.cat([scaled(x) for x in rows.layers()], 1) > 0.75).any(0), profile)


def kmnc(profile: Rows, k: int = 100) -> Step:
    low, high = profile.neurons.aminmax(dim=0)

    def cells(rows: Rows) -> Any:
        inside = (rows.neurons >= low) & (rows.neurons <= high) & (high > low)
        sections = (k * (rows.neurons - low) / (high - low)).long().clamp(0, k - 1) + k * torch.arange(
            len(low)
        )
        return torch.zeros(k * len(low), dtype=torch.bool).index_fill_(0, sections[inside], True)

    return bit_set(cells, profile)


def nbc(profile: Rows) -> Step:
    low, high = profile.neurons.aminmax(dim=0)
    return bit_set(lambda rows: torch.cat([rows.neurons < low, rows.neurons > high], 1).any(0), profile)


def snac(profile: Rows) -> Step:
    high = profile.neurons.amax(0)
    return bit_set(lambda rows: (rows.neurons > high).any(0), profile)


def tknc(profile: Rows) -> Step:
    def tops(layer: Any) -> Any:
        return torch.zeros_like(layer, dtype=torch.bool).scatter_(1, layer.topk(10).indices, True).any(0)

    return bit_set(lambda rows: torch.cat([tops(layer) for layer in rows.layers()]), profile)


def tknp(_: Rows) -> Step:
    return key_set(
        lambda rows: list(map(tuple, torch.cat([x.topk(50).indices for x in rows.layers()], 1).tolist()))
    )


def cc(profile: Rows) -> Step:
    centres = [layer[:1] for layer in profile.layers()]

    def step(rows: Rows) -> None:
        for i, layer in enumerate(rows.layers()):
            for row in layer:
                if (centres[i] - row).square().sum(1).min() > 1000:
                    centres[i] = torch.cat([centres[i], row[None]])

    step(profile)
    return step


def surprise(profile: Rows, width: float, score: Callable[[Any, Any], Any]) -> Step:
    """`score` gets a trace, and which rows of the profile have its class."""

    def keys(rows: Rows) -> list[Any]:
        pairs = ((z, profile.classes == label) for z, label in zip(rows.neurons, rows.classes, strict=True))
        return [float(score(z, own)) // width for z, own in pairs if own.sum() > 1]

    return key_set(keys)


def lsc(profile: Rows, h: float = 0.2) -> Step:
    def score(z: Any, own: Any) -> Any:
        squares = (profile.neurons[own] - z).square().sum(1)
        return (
            -(-squares / (2 * h * h)).logsumexp(0)
            + own.sum().log()
            + len(z) * math.log(2 * math.pi * h * h) / 2
        )

    return surprise(profile, 10, score)


def dsc(profile: Rows) -> Step:
    def score(z: Any, own: Any) -> Any:
        distance, nearest = (profile.neurons[own] - z).norm(dim=1).min(0)
        return distance / torch.cdist(profile.neurons[own][nearest][None], profile.neurons)[0, ~own].min()

    return surprise(profile, 0.1, score)


def nlc(profile: Rows) -> Step:
    """Starts warm. It keeps each layer's whole covariance, as the formula has it."""
    layers = profile.layers()
    counts, means = [len(layer) for layer in layers], [layer.mean(0) for layer in layers]
    covariances = [layer.T.cov(correction=0) for layer in layers]
    scores = [covariance.abs().mean() for covariance in covariances]

    def step(rows: Rows) -> None:
        for i, layer in enumerate(rows.layers()):
            w, shift = len(layer) / (counts[i] + len(layer)), layer.mean(0) - means[i]
            merged = (
                (1 - w) * covariances[i] + w * layer.T.cov(correction=0) + w * (1 - w) * shift.outer(shift)
            )
            if (score := merged.abs().mean()) > scores[i]:
                counts[i] += len(layer)
                means[i], covariances[i], scores[i] = means[i] + w * shift, merged, score

    return step


# MDSC is missing because its plain form needs a covariance of 3 GB for each class of ResNet-50.
CRITERIA = {make.__name__: make for make in (nc, kmnc, nbc, snac, tknc, tknp, cc, lsc, dsc, nlc)}
