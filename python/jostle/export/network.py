"""What every kind of source is loaded into."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

Inputs = dict[str, Any]

SAMPLE_TEXTS = [
    "A warm, funny film that I would gladly see again, and again, with anybody who asks me to.",
    "Dull.",
    "Café prices for naïve tourists!",
]

TASK_KEYS = [
    "id2label",
    "problem_type",
    "finetuning_task",
    "sbert_ce_default_activation_function",
    "sentence_transformers",
]
# These say how its images are prepared, and name a timm model's classes.
INPUT_KEYS = ["pretrained_cfg", "model_type", "label_names"]


class RefusalError(Exception):
    """Something that the user can put right. The message names the cause."""


@dataclass
class Request:
    source: str
    folder: str
    weights: str = ""
    tokenizer: str = ""
    size: list[int] = field(default_factory=list)
    trust: bool = False
    # Whether a sentence's embedding is wanted in place of a classifier's scores.
    embedding: bool = False
    # "encoder" or "decoder" if the source holds the weights of that network of AdaIN.
    adain: str = ""


@dataclass
class Network:
    module: Any
    # The first is traced, and the export must agree with the source on all.
    examples: list[Inputs]
    # The axes of every input that stay open.
    open_axes: dict[int, str]
    # Written beside the model: text as it is, and anything else as JSON.
    files: dict[str, Any] = field(default_factory=dict)
    # The source's own way from a Pillow image to one input, which Jostle's is held against.
    processor: Callable[[Any], Any] | None = None


def task_of(config: dict[str, Any]) -> dict[str, Any]:
    """The keys of a Hugging Face config.json that tell what the scores mean."""
    return {key: config[key] for key in TASK_KEYS if config.get(key) is not None}


def task_files(folder: Path) -> dict[str, Any]:
    """The config.json for a model that lies in `folder`, if the one there tells anything."""
    try:
        config = dict(json.loads((folder / "config.json").read_text(encoding="utf-8-sig")))
    except (OSError, TypeError, ValueError):  # It is absent, or some other kind of file.
        return {}
    kept = task_of(config) | {key: config[key] for key in INPUT_KEYS if key in config}
    return {"config.json": kept} if kept else {}


def scores_of(output: Any) -> Any:
    if isinstance(output, dict):
        return output["logits"] if "logits" in output else next(iter(output.values()))
    return output[0] if isinstance(output, tuple | list) else output


class Positional(torch.nn.Module):  # type: ignore[misc]
    """Takes a module's keyword inputs in order, and gives only its scores."""

    def __init__(self, inner: Any, names: list[str]) -> None:
        super().__init__()
        self.inner, self.names = inner, names

    def forward(self, *inputs: Any) -> Any:
        return scores_of(self.inner(**dict(zip(self.names, inputs, strict=True))))


def image_examples(*shape: int) -> list[Inputs]:
    return [{"pixels": torch.randn(batch, *shape)} for batch in (2, 1, 3)]


def size_or(request: Request, usual: list[int]) -> list[int]:
    return [request.size[0], request.size[-1]] if request.size else usual


def text_examples(tokenizer: Any, names: list[str], pads: bool = True) -> list[Inputs]:
    """A padded batch, and then texts alone. `tokenizer` is one of the `tokenizers` package."""

    def batch_of(texts: list[str]) -> Inputs:
        rows = [torch.tensor(tokenizer.encode(text).ids) for text in texts]
        pad = torch.nn.utils.rnn.pad_sequence
        ids, mask = pad(rows, batch_first=True), pad([torch.ones_like(row) for row in rows], batch_first=True)
        known = {"input_ids": ids, "attention_mask": mask, "token_type_ids": torch.zeros_like(ids)}
        return {name: known[name] for name in names}

    first = SAMPLE_TEXTS[:2] if pads else SAMPLE_TEXTS[:1]
    return [batch_of(first), *(batch_of([text]) for text in SAMPLE_TEXTS)]
