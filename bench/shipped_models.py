"""Makes the models of `./dev bench shipped` as their users do, in the folder that it is given.

It runs in an environment of its own, which has ONNX Runtime's tools.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers import float16, optimizer
from skl2onnx import to_onnx
from sklearn.datasets import load_wine
from sklearn.ensemble import RandomForestClassifier

DOWNLOADS = {
    "minilm-float32": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "minilm-int8": ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
    "kokoro": ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
    "piper": ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
}


def make_minilm_copies(folder: Path) -> None:
    source = str(folder / "minilm-float32.onnx")
    half = float16.convert_float_to_float16(onnx.load(source), keep_io_types=True)
    optimizer.OnnxModel(half).save_model_to_file(str(folder / "minilm-float16.onnx"))
    fused = optimizer.optimize_model(source, model_type="bert", num_heads=12, hidden_size=384)
    fused.save_model_to_file(str(folder / "minilm-fused.onnx"))
    quantizer = MatMulNBitsQuantizer(onnx.load(source), block_size=32, is_symmetric=True)
    quantizer.process()
    quantizer.model.save_model_to_file(str(folder / "minilm-4bit.onnx"))


def build_smollm(folder: Path) -> None:
    builder = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-p", "int4", "-e", "cpu"]
    options = ["-m", "HuggingFaceTB/SmolLM2-135M-Instruct", "--extra_options", "hf_token=false"]
    # It loads the system's C++ library before PyTorch, which needs a newer one.
    libraries = os.environ | {"LD_LIBRARY_PATH": f"{sys.base_prefix}/lib"}
    places: list[str | Path] = ["-o", folder / "smollm2", "-c", folder / "downloads"]
    subprocess.run([*builder, *places, *options], env=libraries, check=True)
    shutil.rmtree(folder / "downloads", ignore_errors=True)


def fit_forest(folder: Path) -> None:
    features, labels = load_wine(return_X_y=True)
    forest = RandomForestClassifier(random_state=0).fit(features, labels)
    onnx.save(to_onnx(forest, features[:1].astype(np.float32)), folder / "forest.onnx")


if __name__ == "__main__":
    models = Path(sys.argv[1])
    models.mkdir(parents=True, exist_ok=True)
    for name, (repository, file) in DOWNLOADS.items():
        shutil.copyfile(hf_hub_download(repository, file), models / f"{name}.onnx")
    fit_forest(models)
    make_minilm_copies(models)
    build_smollm(models)
