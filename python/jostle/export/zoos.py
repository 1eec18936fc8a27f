"""The image classifiers of timm and torchvision."""

import math
from collections.abc import Callable
from typing import Any

from .network import Network, RefusalError, Request, image_examples, size_or
from .weights import RANDOM, apply_weights, classes_in, read_weights, settle_statistics

IMAGENET_CLASSES = 1000
# torchvision scales their inputs once more, but only when it loads their weights itself. The other heads
# serve only in training.
INCEPTIONS = ("googlenet", "inception_v3")
INCEPTION_OPTIONS = {"transform_input": True, "aux_logits": False, "init_weights": False}
AUXILIARY_HEADS = ("aux1.", "aux2.", "AuxLogits.")


def build(
    request: Request, make: Callable[..., Any], pretrained: dict[str, Any], unused: tuple[str, ...] = ()
) -> Any:
    """`make` takes `num_classes`, and the `pretrained` options to download its own weights.

    Weights whose names start with one of `unused` are left out.
    """
    state = {name: value for name, value in read_weights(request).items() if not name.startswith(unused)}
    if not request.weights:
        try:
            return make(**pretrained)
        except Exception as error:  # Each hub client has errors of its own.
            raise RefusalError(
                f"{request.source}: its weights cannot be downloaded; give a file with --weights, or use "
                f"--weights {RANDOM}. {error}"
            ) from error
    module = make()
    if classes := classes_in(state, module):
        module = make(num_classes=classes)
    apply_weights(module, state, request.weights)
    return module


def network_of(
    request: Request,
    module: Any,
    channels: int,
    preprocessing: dict[str, Any],
    processor: Any,
    names: list[str] | None,
) -> Network:
    examples = image_examples(channels, *preprocessing["size"])
    if request.weights == RANDOM:
        settle_statistics(module, examples[-1]["pixels"])
    files = {"preprocessing.json": preprocessing | {"divide_by": 255, "centre": "even"}}
    return Network(
        module, examples, {0: "batch"}, files | ({"classes.json": names} if names else {}), processor
    )


def imagenet_names() -> list[str]:
    from timm.data import ImageNetInfo

    info = ImageNetInfo()
    return [
        f"{info.index_to_label_name(index)} {info.index_to_description(index, detailed=False)}"
        for index in range(IMAGENET_CLASSES)
    ]


def load_timm(request: Request, name: str) -> Network:
    import timm

    if ":" not in name and not timm.is_model(name):
        raise RefusalError(f"{request.source}: timm has no such model")
    module = build(request, lambda **options: timm.create_model(name, **options), {"pretrained": True})
    config = timm.data.resolve_model_data_config(module)
    channels, *size = config["input_size"]
    size = size_or(request, size)
    frame = [math.floor(side / config["crop_pct"]) for side in size]
    centred = "cover" if frame[0] == frame[1] else "cover-rounded"
    parts = [side / whole for side, whole in zip(size, frame, strict=True)]
    preprocessing = {
        "mean": config["mean"],
        "std": config["std"],
        "size": size,
        "crop": parts[0] if parts[0] == parts[1] else parts,
        "resize": {"squash": "stretch", "border": "contain"}.get(config["crop_mode"], centred),
        "filter": config["interpolation"],
    }
    processor = timm.data.create_transform(**config | {"input_size": (channels, *size)})
    names = module.pretrained_cfg.get("label_names")
    if not names and module.num_classes == IMAGENET_CLASSES:
        names = imagenet_names()
    return network_of(request, module, channels, preprocessing, processor, names)


def load_torchvision(request: Request, name: str) -> Network:
    from torchvision import models

    if name.lower() not in models.list_models(models):
        raise RefusalError(f"{request.source}: torchvision has no such classifier")
    weights = models.get_model_weights(name).DEFAULT
    transform = weights.transforms()
    size = size_or(request, transform.crop_size * 2)
    is_inception = name.lower() in INCEPTIONS
    # What its own weights would have set.
    implied: dict[str, Any] = {}
    if request.weights and is_inception:
        implied = INCEPTION_OPTIONS
    elif request.weights and name.lower().startswith("vit_"):
        implied = {"image_size": size[0]}
    module = build(
        request,
        lambda **options: models.get_model(name, **implied, **options),
        {"weights": weights},
        AUXILIARY_HEADS if is_inception else (),
    )
    preprocessing = {
        "mean": transform.mean,
        "std": transform.std,
        "size": size,
        "crop": transform.crop_size[0] / transform.resize_size[0],
        "resize": "cover",
        "filter": transform.interpolation.value,
    }
    is_imagenet = classes_in(module.state_dict(), module) == IMAGENET_CLASSES
    return network_of(request, module, 3, preprocessing, transform, imagenet_names() if is_imagenet else None)
