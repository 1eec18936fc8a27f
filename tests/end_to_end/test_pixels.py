"""A model gets the pixels that its own pipeline would give it."""

import json
import shutil
import subprocess
from pathlib import Path

import downloads
import jostle
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import torchvision
from harness import ROOT
from jostle.jobs import ask, start_job
from PIL import Image
from shapes_example import IMAGES, NSGEN, fuzz, lone_model, refusal, shapes
from support import assert_refused, model_of, run, run_json
from torchvision.transforms import functional

BREAK_ALL = ["--method", "pgd", "--set", "linf=100"]


@pytest.fixture(scope="module")
def exporter():
    return downloads.set_up("export")


def check_pixels(job, folder, probes):
    channels = np.load(probes)["image0"].shape[-1]
    graph = f"g (float[1,{channels},H,W] x) => (float[1,{channels},1,1] y) {{ y = GlobalAveragePool(x) }}"
    onnx.save(model_of(graph), folder / "model.onnx")
    paths = {"model": list(bytes(folder / "model.onnx")), "probes": list(bytes(probes))}
    try:
        ask(job, {"message": "CheckPixels"} | paths)
    except jostle.InputError as error:
        return str(error)
    return ""


@pytest.mark.slow
def test_every_processor_is_imitated(exporter, tmp_path):
    script = Path(__file__).with_name("real_processors.py")
    search = f"import runpy, sys; sys.path.insert(0, {str(Path(jostle.__file__).parents[1])!r})"
    start = f"{search}; runpy.run_path({str(script)!r}, run_name='__main__')"
    subprocess.run([exporter, "-c", start, tmp_path], check=True, cwd=ROOT)
    job = start_job("model", {}, {})
    errors = {each.name: check_pixels(job, each, each / "probes.npz") for each in tmp_path.iterdir()}
    assert len(errors) > 40
    assert {name: error for name, error in errors.items() if error} == {}
    # The check sees a crop that only rounds the other way.
    wrong = {"preset": "imagenet", "size": 48, "crop": 0.95, "filter": "bicubic", "centre": "down"}
    (tmp_path / "timm-0" / "preprocessing.json").write_text(json.dumps(wrong))
    assert "differ by up to" in check_pixels(job, tmp_path / "timm-0", tmp_path / "timm-0" / "probes.npz")


@pytest.mark.slow
def test_an_export_whose_pixels_differ_is_refused(exporter, tmp_path):
    network = {"model_type": "vit", "architectures": ["ViTForImageClassification"], "image_size": 32}
    network |= {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1, "num_hidden_layers": 1}
    (tmp_path / "config.json").write_text(json.dumps(network))
    (tmp_path / "own.py").write_text(
        "from transformers import ViTImageProcessor as Base\n"
        "class ViTImageProcessor(Base):\n"
        "    def resize(self, image, **options): return super().resize(image.flip(-1), **options)\n"
    )
    processor = {"image_processor_type": "ViTImageProcessor", "size": 32}
    processor["auto_map"] = {"AutoImageProcessor": "own.ViTImageProcessor"}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(processor))
    result = run("export", tmp_path, "--weights", "random", "--trust-code")
    assert result.returncode == 2
    assert "cannot imitate its image processor" in result.stderr

    source = [tmp_path, "--weights", "random", "--trust-code"]
    (own := tmp_path / "more").mkdir()
    (own / "pixels.json").write_text('{"preset": "symmetric", "crop": 0}')
    measure = ["coverage", "neurons", *source, "--data", min(IMAGES.glob("*/*"))]
    assert_refused(run(*measure), "cannot imitate", "--preprocess")
    for preprocessing in ("symmetric", own / "pixels.json"):
        assert run(*measure, "--preprocess", preprocessing).returncode == 0
    copy = run_json("export", *source, "--preprocess", own / "pixels.json", "--out", own / "copy")["model"]
    assert "stretched" in run("coverage", "neurons", copy, *measure[-2:]).stderr


def test_a_preset_overrules_an_unknown_processor(tmp_path):
    model = lone_model(tmp_path)
    model.with_name("preprocessor_config.json").write_text('{"image_processor_type": "DonutImageProcessor"}')
    assert fuzz(tmp_path / "run", model, IMAGES, "--preprocess", "unit", cases=10)["accuracy"] == 1


@pytest.mark.slow
def test_the_users_preprocessing_stands_in_for_timms(exporter, tmp_path):
    config = {"architecture": "test_vit", "num_classes": 5, "pretrained_cfg": {"input_size": [3, 160, 160]}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "preprocessing.json").write_text(own := '{"preset": "unit", "crop": 0}')
    export = run_json("export", tmp_path, "--weights", "random")
    assert Path(export["model"]).with_name("preprocessing.json").read_text() == own


@pytest.mark.slow
def test_googlenet_keeps_its_input_transform(exporter, tmp_path):
    torch.manual_seed(0)
    network = torchvision.models.googlenet(transform_input=True, init_weights=False, num_classes=5)
    pixels = torch.randn(4, 3, 64, 64)
    for layer in network.modules():
        layer.momentum = None
    with torch.no_grad():
        network(pixels)
    torch.save(network.state_dict(), tmp_path / "weights.pth")
    export = run_json("export", "torchvision:googlenet", "--weights", tmp_path / "weights.pth", "--size", 64)
    assert export["pixels_checked"]
    actual = onnxruntime.InferenceSession(export["model"]).run(None, {"pixels": pixels.numpy()})[0]
    np.testing.assert_allclose(actual, network.eval()(pixels).detach(), atol=1e-3)


def seed_of(summary):
    return np.array(Image.open(Path(summary["findings"][0]["path"], "seed.png"))).astype(int)


@pytest.mark.parametrize("size", [(32, 32), (55, 40)])
def test_a_stated_crop_is_torchvisions_for_every_image(size, tmp_path):
    image = Image.fromarray(shapes()[0][0]).resize(size)
    image.save(tmp_path / "one.png")
    options = ["--preprocess", "unit", "--crop", 0.8, *BREAK_ALL]
    summary = fuzz(tmp_path / "run", lone_model(tmp_path), tmp_path / "one.png", *options)
    expected = np.array(functional.center_crop(functional.resize(image, [40]), [32]))
    assert np.abs(seed_of(summary) - expected).max() <= 1


def test_saved_mutants_are_not_cropped_again(tmp_path):
    model, options = lone_model(tmp_path), ["--preprocess", "unit", "--crop", 0.8]
    summary = fuzz(tmp_path / "run", model, IMAGES, *options, *NSGEN, "--save-mutants", tmp_path / "set")
    assert summary["seeds_broken"] > 5
    assert run_json("coverage", "neurons", model, "--data", tmp_path / "set", *options)["accuracy"] == 0


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"image_processor_type": "DonutImageProcessor"}, "DonutImageProcessor"),
        ({"image_processor_type": "ViTImageProcessor", "resample": 5}, "resample 5"),
        ({"do_resize": True, "size": {"shortest_edge": 32, "longest_edge": 40}}, "longest_edge"),
        ({"do_resize": True, "size": 40, "crop_size": 32}, "image_processor_type"),
        ({"image_processor_type": "ViTImageProcessor", "size": {"shortest_edge": 32}}, "--crop"),
        ({"image_processor_type": "ViTImageProcessor", "do_resize": False}, "--crop"),
    ],
)
def test_a_processor_that_cannot_be_imitated_is_refused(config, cause, tmp_path):
    model = lone_model(tmp_path)
    model.with_name("preprocessor_config.json").write_text(json.dumps(config))
    Image.new("RGB", (60, 40)).save(tmp_path / "oblong.png")
    assert_refused(refusal(tmp_path / "run", model, tmp_path / "oblong.png"), cause)


def test_an_earlier_export_with_wrong_pixels_is_refused(tmp_path):
    model = lone_model(tmp_path)
    data = shutil.copytree(IMAGES, tmp_path / "data")
    model.with_name("export.json").write_text('{"source": "timm:net", "weights": "", "torch": "2.13.0"}')
    model.with_name("preprocessing.json").write_text('{"divide_by": 255, "crop": 0}')
    assert_refused(refusal(tmp_path / "run", model, data), "export timm:net again")
    model.with_name("preprocessing.json").write_text('{"divide_by": 255, "crop": 1}')
    assert fuzz(tmp_path / "run", model, data, cases=10)["accuracy"] == 1
