"""Models of the `transformers` package, from the hub or from a folder."""

import json
from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer
from transformers.utils import cached_file

from .network import (
    SAMPLE_TEXTS,
    Network,
    Positional,
    RefusalError,
    Request,
    image_examples,
    size_or,
    task_of,
    text_examples,
)
from .weights import RANDOM, apply_weights, guarded_pickles, read_weights
from .zoos import load_timm

USUAL_TOKENS = 512


class SentenceEmbedding(torch.nn.Module):  # type: ignore[misc]
    """CLIP's projected output, or else the mean over the tokens."""

    def __init__(self, encoder: Any) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, input_ids: Any, attention_mask: Any) -> Any:
        output = self.encoder(input_ids=input_ids, attention_mask=attention_mask)
        if "text_embeds" in output:
            return output.text_embeds
        mask = attention_mask[..., None].float()
        return (output.last_hidden_state * mask).sum(1) / mask.sum(1)


class Repository:
    def __init__(self, request: Request, name: str) -> None:
        self.request = request
        self.name, _, revision = (name, "", "") if Path(name).is_dir() else name.partition("@")
        self.revision = revision or None
        self.options = {"revision": self.revision, "trust_remote_code": request.trust}

    def read_json(self, file: str) -> Any:
        try:
            path = cached_file(self.name, file, revision=self.revision)
            return json.loads(Path(path).read_text(encoding="utf-8-sig"))
        except (OSError, TypeError, ValueError) as error:
            raise RefusalError(f"{self.request.source}: its {file} cannot be had: {error}") from error

    def model(self, kind: Any) -> Any:
        request = self.request
        if request.weights:
            config = transformers.AutoConfig.from_pretrained(self.name, **self.options)
            model = kind.from_config(config, attn_implementation="eager", trust_remote_code=request.trust)
            if request.weights != RANDOM:
                apply_weights(model, read_weights(request), request.weights)
            return model.float()
        with guarded_pickles(request.source, request.trust):
            model, loading = kind.from_pretrained(
                self.name,
                attn_implementation="eager",
                dtype=torch.float32,
                output_loading_info=True,
                weights_only=not request.trust,
                **self.options,
            )
        if missing := [key for key in loading["missing_keys"] if not (request.embedding and "pooler" in key)]:
            raise RefusalError(f"{request.source}: it has no trained weights for {min(missing)}")
        return model

    def text_network(self, model: Any) -> Network:
        wrapped = transformers.AutoTokenizer.from_pretrained(self.name, **self.options)
        if not hasattr(wrapped, "backend_tokenizer") or len(wrapped) <= len(wrapped.all_special_tokens):
            raise RefusalError(f"{self.request.source}: it has no tokenizer that `tokenizers` can run")
        tokenizer = Tokenizer.from_str(wrapped.backend_tokenizer.to_str())
        tokenizer.no_padding()
        tokenizer.enable_truncation(
            token_limit(wrapped.model_max_length, model.config), direction=wrapped.truncation_side
        )
        if any(
            tokenizer.encode(text).ids != wrapped(text, truncation=True).input_ids for text in SAMPLE_TEXTS
        ):
            raise RefusalError(f"{self.request.source}: its tokenizer does more than tokenizer.json can say")
        names = ["input_ids", "attention_mask"]
        # They tell the sides of a pair apart.
        if not self.request.embedding and getattr(model.config, "type_vocab_size", 0) > 1:
            names.append("token_type_ids")
        # Without a padding token, a decoder cannot tell where each text of a batch ends.
        pads = self.request.embedding or model.config.pad_token_id is not None
        examples = text_examples(tokenizer, names, pads)
        tokenizer.enable_padding(pad_id=model.config.pad_token_id or 0, pad_token=wrapped.pad_token or "")
        return Network(
            SentenceEmbedding(model) if self.request.embedding else Positional(model, names),
            examples,
            {0: "batch", 1: "tokens"} if pads else {1: "tokens"},
            {"tokenizer.json": tokenizer.to_str()},
        )

    def image_network(self, model: Any) -> Network:
        from PIL import Image

        processor = transformers.AutoImageProcessor.from_pretrained(self.name, **self.options)

        def process(image: Any) -> Any:
            return processor(image, return_tensors="pt")["pixel_values"][0]

        is_grey = getattr(model.config, "num_channels", 3) == 1
        channels, *size = process(Image.new("L" if is_grey else "RGB", (640, 480))).shape
        return Network(
            Positional(model, ["pixel_values"]),
            image_examples(channels, *size_or(self.request, size)),
            {0: "batch"},
            {"preprocessor_config.json": processor.to_json_string()},
            process,
        )


def token_limit(stated: int, config: Any) -> int:
    positions: int = getattr(config, "max_position_embeddings", 0)
    if positions <= 0:
        return min(stated, USUAL_TOKENS)
    # RoBERTa's positions start at 2.
    return min(stated, positions - 2 if "roberta" in config.model_type else positions)


def load_hugging_face(request: Request, name: str) -> Network:
    transformers.logging.set_verbosity_error()
    repository = Repository(request, name)
    config = repository.read_json("config.json")
    if "pretrained_cfg" in config:
        network = load_timm(request, f"local-dir:{name}" if Path(name).is_dir() else f"hf-hub:{name}")
        network.files["config.json"] = task_of(config)
        return network
    if (
        "auto_map" in config
        and config.get("model_type") not in transformers.CONFIG_MAPPING
        and not request.trust
    ):
        raise RefusalError(f"{request.source}: it needs code of its own; add --trust-code if you trust it")
    if request.embedding:
        is_clip = config.get("model_type", "").startswith("clip")
        kind = transformers.CLIPTextModelWithProjection if is_clip else transformers.AutoModel
        return repository.text_network(repository.model(kind))
    architecture = " ".join(config.get("architectures") or [])
    if "ForImageClassification" in architecture:
        model = repository.model(transformers.AutoModelForImageClassification)
        network = repository.image_network(model)
    elif "ForSequenceClassification" in architecture:
        model = repository.model(transformers.AutoModelForSequenceClassification)
        network = repository.text_network(model)
    else:
        raise RefusalError(
            f"{request.source}: not a classifier of images or texts: it is {architecture or 'unnamed'}"
        )
    network.files["config.json"] = task_of(config | {"id2label": model.config.id2label})
    return network
