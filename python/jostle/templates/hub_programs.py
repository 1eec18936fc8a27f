"""The models of hubs as program files, with gradients, and without dropout, which would leave all open."""

# mypy: ignore-errors
# ruff: noqa: F811

from . import HOLE

NAME = HOLE

# section: torchvision
import torch
import torchvision

program = torchvision.models.get_model(NAME).eval()
# No weights are downloaded, and a layer that starts as zeros would hide all that comes before it.
for weight in program.parameters():
    weight.data += 0.02 * torch.randn_like(weight) * (not weight.any())
size = torchvision.models.get_model_weights(NAME).DEFAULT.transforms().crop_size[0]


def inputs():
    yield (torch.randn(2, 3, size, size),)


# section: timm
import timm
import torch

program = timm.create_model(NAME, pretrained=False).eval()
for weight in program.parameters():
    weight.data += 0.02 * torch.randn_like(weight) * (not weight.any())
shape = timm.data.resolve_model_data_config(program)["input_size"]


def inputs():
    yield (torch.randn(2, *shape),)


# section: hf
import torch
import transformers

config = transformers.AutoConfig.from_pretrained(NAME)
kind = getattr(transformers, (config.architectures or ["AutoModel"])[0], transformers.AutoModel)
model = kind.from_pretrained(NAME).eval()


def program(given):
    return [value for value in model(**given).values() if torch.is_tensor(value)]


def inputs():
    tokens = torch.randint(getattr(config, "vocab_size", 1), (2, 16))
    if model.main_input_name == "input_ids":
        given = {
            "input_ids": tokens,
            "attention_mask": (torch.arange(16) < torch.tensor([[16], [11]])).long(),
        }
    elif model.main_input_name == "pixel_values":
        size = getattr(config, "image_size", 224)
        given = {"pixel_values": torch.randn(2, getattr(config, "num_channels", 3), size, size)}
    elif model.main_input_name == "input_features":
        given = {"input_features": torch.randn(1, config.num_mel_bins, 2 * config.max_source_positions)}
    else:
        given = {model.main_input_name: torch.randn(2, 4000)}
    if config.is_encoder_decoder and model.main_input_name != "pixel_values":
        given["decoder_input_ids"] = tokens[: len(given[model.main_input_name]), :8]
    yield (given,)
