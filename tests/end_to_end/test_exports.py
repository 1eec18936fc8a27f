"""Models as people have them, and what needs a model from the hub."""

import json
import shutil
import sys
from pathlib import Path

import downloads
import numpy as np
import onnxruntime
import pytest
import torch
from harness import PROGRAMS, ROOT, measured
from jostle.export.adain import DECODER, ENCODER, layers_of
from PIL import Image
from reviews_example import REVIEWS, assert_real_texts, make_tokenizer
from semantics import captum_conductance, largest_error
from shapes_example import IMAGES, MODEL, assert_real, fuzz, refusal
from support import assert_refused, record_of, run, run_json
from torch import nn

pytestmark = pytest.mark.slow

DISTILBERT = "hf:distilbert/distilbert-base-uncased-finetuned-sst-2-english"
MINI_LM = "hf:sentence-transformers/all-MiniLM-L6-v2"
SOURCE = """
import torch
from torch import nn

def build():
    first = [nn.Conv2d(3, 6, 3, 1, 1), nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*first, nn.Conv2d(6, 9, 3, 1, 1), nn.Tanh(), nn.Flatten(), nn.Linear(9 * 16 * 16, 5))

def trained():
    network = build()
    network.load_state_dict(torch.load(__file__.replace("net.py", "saved/weights.pth")))
    return network

class Reader(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.layer = nn.Embedding(999, 4), nn.LSTM(4, 3, batch_first=True)
        self.head = nn.Linear(3, 2)

    def forward(self, ids):
        return self.head(self.layer(self.embed(ids))[0][:, -1])
"""


@pytest.fixture(scope="module", autouse=True)
def exporter():
    return downloads.set_up("export")


@pytest.fixture
def network(tmp_path):
    """With net.py and saved/weights.pth beside it."""
    (tmp_path / "net.py").write_text(SOURCE)
    (tmp_path / "saved").mkdir()
    exec(SOURCE, names := {})
    torch.manual_seed(1)
    module = names["build"]().eval()
    torch.save(module.state_dict(), tmp_path / "saved" / "weights.pth")
    return module


def assert_agrees(model, module):
    pixels = torch.randn(1, 3, 32, 32)
    session = onnxruntime.InferenceSession(model)
    actual = session.run(None, {session.get_inputs()[0].name: pixels.numpy()})[0]
    np.testing.assert_allclose(actual, module(pixels).detach(), atol=1e-4)


def error_of(*arguments):
    result = run("export", *arguments)
    assert result.returncode == 2
    return result.stderr.splitlines()[-1]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("form", ["function", "script", "pt2"])
def test_a_local_model(form, network, tmp_path):
    source = [tmp_path / f"net.{form}"]
    if form == "function":
        wrapped = {f"module.{name}": value for name, value in network.state_dict().items()}
        torch.save({"epoch": 3, "state_dict": wrapped}, tmp_path / "best.ckpt")
        source = [f"{tmp_path}/net.py:build", "--weights", tmp_path / "best.ckpt"]
    elif form == "script":
        torch.jit.script(network).save(source[0])
    else:
        with source[0].open("wb") as file:
            torch.export.save(torch.export.export(network, (torch.randn(1, 3, 32, 32),)), file)
    if form != "function":
        assert "--trust-code" in error_of(*source)
        source.append("--trust-code")
    (tmp_path / "classes.txt").write_text("a\nb\nc\nd\ne")
    (tmp_path / "preprocessing.json").write_text('{"preset": "unit"}')
    model = run_json("export", *source, "--out", tmp_path / "out")["model"]
    assert_agrees(model, network)
    summary = fuzz(tmp_path / "run", source[0], IMAGES / "star", *source[1:], "--method", "pgd", cases=60)
    assert "Converting" not in summary["said"]
    assert record_of(summary["findings"][0])["label_name"] in "abcde"
    assert_real(summary, model)


@pytest.mark.filterwarnings("ignore")
def test_torchscript_keeps_timms_preprocessing(network, tmp_path):
    torch.jit.script(network).save(tmp_path / "net.pt")
    config = {"input_size": [3, 32, 32], "mean": [0.25] * 3, "std": [0.5] * 3, "crop_pct": 0.8}
    (tmp_path / "config.json").write_text(json.dumps({"pretrained_cfg": config}))
    result = run(
        "coverage", "neurons", tmp_path / "net.pt", "--trust-code", "--data", min(IMAGES.glob("*/*"))
    )
    assert "(pixel / 255 - 0.25) / 0.5, crop 0.8" in result.stderr


def test_new_weights_are_exported_again(network, tmp_path):
    assert_agrees(run_json("export", f"{tmp_path}/net.py:trained")["model"], network)
    nn.init.normal_(network[-1].bias)
    torch.save(network.state_dict(), tmp_path / "saved" / "weights.pth")
    assert_agrees(run_json("export", f"{tmp_path}/net.py:trained")["model"], network)


def test_a_pickle_runs_only_when_it_is_trusted(network, tmp_path):
    class Planted:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    torch.save({"state_dict": network.state_dict(), "extra": Planted()}, tmp_path / "best.pth")
    weights = [f"{tmp_path}/net.py:build", "--weights", tmp_path / "best.pth"]
    assert "--trust-code" in error_of(tmp_path / "best.pth")
    assert "--trust-code" in error_of(*weights)
    assert not (tmp_path / "ran").exists()
    assert_agrees(run_json("export", *weights, "--trust-code")["model"], network)
    assert (tmp_path / "ran").exists()


@pytest.mark.filterwarnings("ignore")
def test_torchscript_is_not_run_as_weights(network, tmp_path):
    torch.jit.script(network).save(tmp_path / "script.pt")
    assert "--trust-code" in error_of(f"{tmp_path}/net.py:build", "--weights", tmp_path / "script.pt")


def test_a_folders_code_runs_only_when_it_is_trusted(tmp_path):
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = {
        "model_type": "own",
        "architectures": ["OwnForImageClassification"],
        "auto_map": {"AutoConfig": "own.C"},
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert "--trust-code" in error_of(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_mistakes_are_named(network, tmp_path):
    assert "--weights" in error_of(tmp_path / "saved" / "weights.pth")
    assert_refused(run("export", tmp_path / "net.py"), "net.py:build")
    assert_refused(run("export", tmp_path / "absent.pt2"), "No such file")
    assert_refused(run("export", MODEL), "needs no export")
    assert_refused(refusal(tmp_path / "run", MODEL, IMAGES, "--weights", "random"), "takes no --weights")
    assert_refused(refusal(tmp_path / "run", "hf:microsoft/resnet-50", tmp_path / "absent"), "absent")


def test_a_recurrent_model_with_its_tokenizer(network, tmp_path):
    make_tokenizer().save(str(tmp_path / "words.json"))
    source = [f"{tmp_path}/net.py:Reader", "--tokenizer", tmp_path / "words.json"]
    assert run_json("coverage", "neurons", *source, "--data", REVIEWS)["layers"] == [3] * 32 + [2]


@pytest.mark.parametrize("source", ["torchvision:mobilenet_v2", "timm:test_vit"])
def test_a_zoos_model_has_taps_and_gradients(source, tmp_path):
    model = run_json("export", source, "--weights", "random")["model"]
    assert len(measured("jostle-conductance", model, min(IMAGES.glob("*/*")), 0, tmp_path)["sizes"]) == 5
    assert_real(
        fuzz(tmp_path / "run", model, IMAGES / "star", "--method", "pgd", "--set", "seeds=2", cases=40), model
    )


def test_distilbert_from_the_hub(tmp_path):
    summary = fuzz(tmp_path / "run", DISTILBERT, REVIEWS, cases=400)
    assert summary["accuracy"] > 0.9
    assert summary["seeds_broken"] >= 5
    assert_real_texts(summary, run_json("export", DISTILBERT)["model"])
    assert record_of(summary["findings"][0])["label_name"] in ("NEGATIVE", "POSITIVE")


def test_the_imdb_example(tmp_path):
    sys.path.append(str(ROOT / "examples"))
    from imdb import build

    rows = REVIEWS.read_text().replace(",positive", ",1").replace(",negative", ",0").splitlines()
    (tmp_path / "reviews.csv").write_text("\n".join(rows + rows[1:] * 2))
    model = build(tmp_path / "reviews.csv", tmp_path / "imdb", PROGRAMS / "jostle")
    summary = fuzz(
        tmp_path / "run", model, model.with_name("test.csv"), "--method", "embedding", "--set", "laps=10"
    )
    assert (summary["seeds"], summary["mutants"]) == (10, 100)
    assert summary["preprocessing"]["size"] == [1, 50]


def test_conductance_agrees_with_captum(network, tmp_path):
    model = run_json("export", f"{tmp_path}/net.py:trained")["model"]
    ours = measured("jostle-conductance", model, min(IMAGES.glob("*/*")), 3, tmp_path)
    theirs = captum_conductance(
        network, [network[1], network[4]], torch.tensor(np.load(tmp_path / "input.npy")), 3
    )
    assert largest_error(ours, theirs) < 1e-3


def test_lg_explains_its_findings_and_names_its_substitutes(tmp_path):
    summary = fuzz(tmp_path / "run", MODEL, IMAGES, "--criterion", "lg", "--embedder", MINI_LM, cases=200)
    language = summary["language"]
    assert 0 < summary["accepted"] < summary["mutants"]
    assert 0 < summary["coverage"] < language["threshold"] < 1
    assert "not its own result" in summary["said"]
    page = Path(run("report", tmp_path / "run").stdout.strip()).read_text()
    assert MINI_LM in page
    assert "built-in describer" in page
    for finding in summary["findings"]:
        record = record_of(finding)
        seed, mutant = (record["explanation"][side] for side in ("seed", "mutant"))
        assert seed["sentence"].startswith(
            f"a photo of a {record['label_name']} with {seed['neurons'][0]['phrase']}"
        )
        assert mutant["sentence"].startswith(f"a photo of a {record['prediction_names'][0]} with")
        assert seed["neurons"][-1]["phrase"] in page
        assert mutant["neurons"][-1]["phrase"] in Path(finding["path"], "report.md").read_text()
    assert (
        run_json("fuzz", "model", "--resume", "--out", tmp_path / "run", "--cases", 260)["language"]
        == language
    )


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_describer_names_what_raises_a_channel(tmp_path):
    """Channel 0 responds to red and channel 1 to blue, and each is one class."""
    network = nn.Sequential(
        nn.Conv2d(3, 4, 1, bias=False),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(4, 2, bias=False),
    )
    network[0].weight.data = torch.tensor([[1.0, 0, -1], [-1, 0, 1], [0, 0, 0], [0, 0, 0]])[..., None, None]
    network[4].weight.data = torch.eye(2, 4)
    torch.onnx.export(network, (torch.zeros(1, 3, 16, 16),), tmp_path / "model.onnx", dynamo=False)
    (tmp_path / "classes.txt").write_text("rose\nsea")
    for number in range(32):
        pixels = np.full((16, 16, 3), 20, np.uint8)
        pixels[:, :8, 2 * (number % 2)], pixels[:, 8:, 2 - 2 * (number % 2)] = 220 + number, 170
        (folder := tmp_path / "images" / ("rose", "sea")[number % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / f"{number}.png")
    options = ["--criterion", "lg", "--embedder", MINI_LM, "--preprocess", "unit"]
    summary = fuzz(tmp_path / "run", tmp_path / "model.onnx", tmp_path / "images", *options)
    records = map(record_of, summary["findings"])
    assert {each["explanation"]["seed"]["neurons"][0]["phrase"] for each in records} == {
        "red smooth areas of rose",
        "blue smooth areas of sea",
    }


def test_lg_takes_a_table_of_phrases(tmp_path):
    sizes = measured("jostle-conductance", MODEL, min(IMAGES.glob("*/*")), 0, tmp_path)["sizes"]
    rows = [
        f"Unit {i} of {8 + layer};{i};features.{8 + layer}"
        for layer, size in enumerate(sizes)
        for i in range(size)
    ]
    table = tmp_path / "milan.csv"
    table.write_text("\n".join(["MILAN", "Description;Unit;Layer", *reversed(rows)]), encoding="utf-16")
    options = ["--criterion", "lg", "--embedder", MINI_LM, "--phrases", table]
    record = record_of(fuzz(tmp_path / "run", MODEL, IMAGES, *options, cases=100)["findings"][0])
    assert record["explanation"]["describer"] == "the table milan.csv"
    for layer, neuron in enumerate(record["explanation"]["seed"]["neurons"]):
        assert neuron["phrase"] == f"unit {neuron['channel']} of {8 + layer}"
    table.write_text("\n".join(f"{layer},999,edges" for layer in range(len(sizes))))
    assert "has no channel '999'" in refusal(tmp_path / "bad", MODEL, IMAGES, *options).stderr


def test_style_transfer_is_adain(tmp_path):
    torch.manual_seed(0)
    encoder = nn.Sequential(nn.Conv2d(3, 3, 1), *layers_of(ENCODER, 3, nn.MaxPool2d(2, ceil_mode=True)))
    decoder = nn.Sequential(*layers_of(DECODER, 512, nn.Upsample(scale_factor=2))[:-1])
    assert (len(encoder), len(decoder)) == (31, 29)
    for layer in (each for each in [*encoder, *decoder] if isinstance(each, nn.Conv2d)):
        nn.init.kaiming_normal_(layer.weight)
    decoder[-1].weight.data *= 0.1
    decoder[-1].bias.data += 0.5
    (style := tmp_path / "style").mkdir()
    torch.save(encoder.state_dict() | {"32.weight": torch.zeros(1)}, style / "vgg_normalised.pth")
    torch.save(decoder.state_dict(), style / "decoder.pth")
    painting = shutil.copy(min(IMAGES.glob("*/*")), style)
    options = ["--style", style, "--set", "mutations=style", "--set", "beta=1", "--criterion", "none"]
    finding = fuzz(tmp_path / "run", MODEL, IMAGES, *options, cases=40)["findings"][0]

    def features(file):
        return encoder(torch.tensor(np.array(Image.open(file))).permute(2, 0, 1)[None] / 255).detach()

    def moments(x):
        return x.mean((2, 3), keepdim=True), (x.var((2, 3), keepdim=True) + 1e-5).sqrt()

    content = features(Path(finding["path"], "seed.png"))
    (mean, deviation), (own_mean, own_deviation) = moments(features(painting)), moments(content)
    (step,) = record_of(finding)["steps"]
    mixed = content.lerp((content - own_mean) / own_deviation * deviation + mean, step["amount"])
    expected = (255 * decoder(mixed)[0].permute(1, 2, 0)).clamp(0, 255).detach()
    np.testing.assert_allclose(np.array(Image.open(Path(finding["path"], "mutant.png"))), expected, atol=1)
    assert "--style" in refusal(tmp_path / "bad", MODEL, IMAGES, "--set", "mutations=style").stderr
