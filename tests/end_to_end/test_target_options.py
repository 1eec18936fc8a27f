"""An option is obeyed or refused. A stand-in for the driver lets the GPU targets start."""

import os
import subprocess
import sys

import downloads
import numpy as np
import pytest
from harness import ROOT
from support import assert_refused, lines_of, model_of, record_of, run, run_json, write_adapter, write_case

ENTRY = ["--set", "session.disable_prepacking=1"]
ADAPTER = ["--target", ROOT / "examples/adapter.py"]
COMMAND = ["--target", f"cmd:{sys.executable} {ROOT / 'examples/command.py'}"]
# The real ONNX Runtime, whose CUDA provider takes no node, and whose Sin is wrong.
FALLS_BACK = """import onnxruntime as ort
class Session(ort.InferenceSession):
    def __init__(self, path, options, providers, **rest):
        entry = options.get_session_config_entry("session.disable_prepacking")
        assert (providers[0][1]["device_id"], options.intra_op_num_threads, entry) == (1, 2, "1")
        super().__init__(path, options, providers=["CPUExecutionProvider"], **rest)
        self.sign = -1 if b"Sin" in open(path, "rb").read() else 1
    def get_providers(self): return ["CUDAExecutionProvider", "CPUExecutionProvider"]
    def run(self, *given): return [y * self.sign for y in super().run(*given)]
ort.InferenceSession, ort.get_available_providers = Session, lambda: Session.get_providers(None)
"""


@pytest.fixture
def sine(tmp_path):
    return write_case(
        tmp_path / "case", model_of("g (float[1] x) => (float[1] y) { y = Sin(x) }"), np.ones(1, "f")
    )


@pytest.fixture
def two_gpus(tmp_path):
    source = (
        "int cuInit(unsigned flags) { return 0; } int cuDeviceGetCount(int* count) { *count = 2; return 0; }"
    )
    build = ["clang", "-shared", "-nostdlib", "-xc", "-", "-o", tmp_path / "libcuda.so.1"]
    subprocess.run(build, input=source, text=True, check=True)
    return os.environ | {"LD_LIBRARY_PATH": str(tmp_path), "PYTHONPATH": str(tmp_path)}


@pytest.mark.slow
def test_an_option_that_would_be_ignored_is_refused(sine, real_library):
    for target, option in [
        (ADAPTER, ENTRY),
        (ADAPTER, ["--set", "threads=2"]),
        (ADAPTER, ["--device", "cuda"]),
        (ADAPTER, ["--binary", real_library]),
        (COMMAND, ENTRY),
        (COMMAND, ["--device", "cuda"]),
        (COMMAND, ["--python", sys.executable]),
        (["--target", "recorded"], ENTRY),
        (["--target", "recorded"], ["--binary", real_library]),
        (["--target", "tensorrt"], ["--device", "cpu"]),
        (["--target", "onnxruntime==1.32.0"], ["--binary", real_library]),
        (["--target", "onnxruntime==1.32.0"], ["--python", sys.executable]),
        (["--device", "cuda"], ["--binary", real_library]),
    ]:
        named = option[1].partition("=")[0] if option[0] == "--set" else option[0]
        assert_refused(run("check", sine, *target, *option), named)
    assert run("check", sine, "--target", "onnxruntime", *ADAPTER, *ENTRY).returncode == 0


def test_a_tunable_of_another_strategy_is_refused(tmp_path):
    generate = ["generate", "--cases", 1, "--out", tmp_path / "cases"]
    assert_refused(run(*generate, "--set", "binning=false"), "nnsmith")
    assert_refused(run(*generate, "--strategy", "lemon", "--set", "motif_chance=1"), "jostle")
    assert_refused(run(*generate, "--set", "corpus_chance=1"), "--corpus")
    assert run(*generate, "--strategy", "lemon", "--set", "saved_chance=0").returncode == 0


def test_an_adapter_gets_the_options_that_it_takes(tmp_path, sine):
    adapter = write_adapter(
        tmp_path / "mine.py", 'assert (threads, session) == (2, {"session.disable_prepacking": "1"})'
    )
    adapter.write_text(adapter.read_text().replace("optimize=True", "threads, session"))
    assert run("check", sine, "--target", adapter, *ENTRY, "--set", "threads=2").returncode == 0


@pytest.mark.slow
def test_cuda_gets_its_options_and_a_finding_says_where_it_ran(tmp_path, sine, two_gpus):
    (tmp_path / "sitecustomize.py").write_text(FALLS_BACK)
    options = ["--python", sys.executable, *ENTRY, "--set", "threads=2", "--device"]
    assert_refused(run("check", sine, *options, "cuda:2", env=two_gpus), "no such GPU")
    place = "Sin ran on the CPU, and nothing on CUDA"
    (line,) = lines_of(run("check", "--json", sine, *options, "cuda:1", env=two_gpus))
    assert (line["verdict"], place in line["detail"]) == ("wrong-result", True)
    few = ["--ops", "Sin", "--nodes", 1, "--cases", 3, "--seed", 1, "--jobs", 1, "--out", tmp_path / "run"]
    finding = run_json("fuzz", "compiler", *few, *options, "cuda:1", env=two_gpus)["findings"][0]
    assert (place in finding["title"], record_of(finding)["placement"]) == (True, place)
    # What a finding was stored with is no demand on another target.
    assert lines_of(run("replay", "--json", finding["path"], *ADAPTER))[0]["verdict"] == "pass"


@pytest.mark.slow
def test_tensorrt_gets_its_gpu_and_the_wheels_cuda_runtime(tmp_path, sine, two_gpus):
    """Polygraphy and the CUDA runtime are the real ones. TensorRT's libraries are too large for a test."""
    wheels = downloads.packages("polygraphy==0.53.6", "nvidia-cuda-runtime~=13.0")
    two_gpus["PYTHONPATH"] += f":{wheels}"
    (tmp_path / "tensorrt.py").write_text(
        """import os
__version__ = "11.4.0"
class ILogger: pass
def Builder(logger):
    (cudart,) = {line.split()[-1] for line in open("/proc/self/maps") if "libcudart" in line}
    raise NotImplementedError(f"GPU {os.environ['CUDA_VISIBLE_DEVICES']} with {cudart}")
"""
    )
    options = ["--target", "tensorrt", "--python", sys.executable, "--device", "cuda:1"]
    for visible, gpu in [({}, "1"), ({"CUDA_VISIBLE_DEVICES": "5,3"}, "3")]:
        (line,) = lines_of(run("check", "--json", sine, *options, env=two_gpus | visible))
        assert f"GPU {gpu} with {wheels}/nvidia/cu13/lib/libcudart.so.13" in line["detail"]


@pytest.mark.slow
def test_tvm_is_also_run_with_its_defaults(tmp_path, sine):
    downloads.set_up("tvm")
    (tmp_path / "sitecustomize.py").write_text(
        """import sys
if "tvm" in sys.prefix:
    import tvm
    real = tvm.compile
    def compile(module, target, **options):
        level = tvm.transform.PassContext.current().opt_level
        is_default = not options and level == 2 and "opt-level" not in target.attrs
        assert not (is_default and "sin" in str(module)), "planted in the defaults"
        return real(module, target, **options)
    tvm.compile = compile
"""
    )
    result = run("check", "--json", sine, "--target", "tvm", env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert "planted in the defaults" in lines_of(result)[0]["detail"]
