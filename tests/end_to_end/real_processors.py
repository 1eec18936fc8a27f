"""Run by the exporter's Python: writes a folder with the file and the probes of each real processor."""

import json
import sys
from pathlib import Path

import timm
import transformers
from jostle.export.probes import write_probes
from PIL import Image

SQUARE = {"height": 48, "width": 48}
CLASSES = (
    "Beit Bit CLIP ConvNext DeiT EfficientNet Levit MobileNetV1 MobileNetV2 MobileViT Perceiver PoolFormer"
)
CLASSES += " PPLCNet Pvt Segformer Siglip ViT"
CHANGED = [
    ("Beit", {"size": 56, "crop_size": 48, "do_center_crop": True, "resample": 2}),
    ("Bit", {"size": {"shortest_edge": 57}, "crop_size": {"height": 48, "width": 40}, "resample": 1}),
    ("CLIP", {"size": 48, "crop_size": 48, "do_rescale": False, "image_mean": [120, 110, 100]}),
    ("ConvNext", {"size": 48, "do_normalize": None, "crop_size": None}),
    ("PoolFormer", {"size": 56, "crop_size": 48, "crop_pct": None}),
    ("DeiT", {"size": 56, "crop_size": 48, "default_to_square": False}),
    ("DeiT", {"size": 56, "do_center_crop": None}),
    ("ConvNext", {"size": 48, "crop_pct": 0.95, "do_center_crop": True, "crop_size": 40}),
    ("DeiT", {"size": {"height": 55, "width": 62}, "crop_size": 48}),
    ("DeiT", {"size": 41, "crop_size": 48}),
    ("DeiT", {"do_resize": False, "crop_size": 48}),
    ("EfficientNet", {"size": SQUARE, "resample": 0, "rescale_offset": True, "rescale_factor": 1 / 127.5}),
    ("EfficientNet", {"size": SQUARE, "do_normalize": False, "image_std": [0.4, 0.5, 0.6]}),
    ("EfficientNet", {"size": 60, "do_center_crop": True, "crop_size": 48, "include_top": False}),
    ("Levit", {"size": 48, "crop_size": 48}),
    ("Levit", {"size": {"height": 60, "width": 52}, "crop_size": 48}),
    ("MobileViT", {"size": 57, "crop_size": 48, "do_normalize": True, "do_flip_channel_order": False}),
    ("Perceiver", {"size": 48, "crop_size": 57}),
    ("Perceiver", {"size": 48, "do_center_crop": False}),
    ("PoolFormer", {"size": SQUARE, "crop_size": 48, "crop_pct": 0.95}),
    ("PoolFormer", {"size": {"height": 48, "width": 40}, "crop_size": 40}),
    ("ViT", {"size": [40, 48], "do_normalize": False, "crop_size": 32, "do_flip_channel_order": True}),
    ("ViT", {"size": {"shortest_edge": 48, "longest_edge": None}, "do_center_crop": True, "crop_size": 48}),
]
TIMM = [
    {"crop_pct": 0.95},
    {"crop_pct": 0.875, "interpolation": "bilinear", "input_size": [3, 48, 64]},
    {"crop_pct": 0.9, "crop_mode": "squash"},
    {"crop_pct": 1.15, "crop_mode": "squash"},
    {"crop_pct": 1.15},
    {"crop_pct": 0.9, "crop_mode": "border", "mean": [0.2, 0.5, 0.7]},
    {"input_size": [1, 48, 48], "mean": [0.4], "std": [0.3], "interpolation": "lanczos"},
]


def write(folder, files, make):
    folder.mkdir()
    for name, contents in files.items():
        (folder / name).write_text(json.dumps(contents))
    process, mode = make()
    write_probes(process, list(process(Image.new(mode, (64, 64))).shape), folder / "probes.npz")


def write_hugging_face(folder, config, model=None):
    def make():
        processor = transformers.AutoImageProcessor.from_pretrained(folder)
        return lambda image: processor(image, return_tensors="pt")["pixel_values"][0], "RGB"

    write(folder, {"preprocessor_config.json": config} | ({"config.json": model} if model else {}), make)


def write_timm(folder, config):
    transform = timm.data.create_transform(**timm.data.resolve_data_config(pretrained_cfg=config))
    mode = "L" if config["input_size"][0] == 1 else "RGB"
    write(folder, {"config.json": {"pretrained_cfg": config}}, lambda: (transform, mode))


def main(root):
    for name in CLASSES.split():
        write_hugging_face(root / f"{name}-defaults", {"image_processor_type": f"{name}ImageProcessor"})
    for index, (name, keys) in enumerate(CHANGED):
        kind = {"feature_extractor_type": f"{name}FeatureExtractor"}
        kind = kind if index % 2 else {"image_processor_type": f"{name}ImageProcessorFast"}
        write_hugging_face(root / f"{name}-{index}", kind | keys)
    for model_type in ("vit", "swin", "resnet", "deit", "dinov2", "mobilevitv2", "poolformer"):
        config = {"do_resize": True, "size": 56, "crop_size": 48}
        write_hugging_face(root / f"unnamed-{model_type}", config, {"model_type": model_type})
    for index, keys in enumerate(TIMM):
        write_timm(root / f"timm-{index}", {"input_size": [3, 48, 48]} | keys)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
