"""The real llama-server on a tiny model, and servers that imitate the others or misbehave."""

import json
import socket
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import gguf
import numpy as np
import pytest
from library_support import environment, fuzz, settings, summary_of
from support import assert_refused, run

SMALL = settings(seed_samples=3, fills=3, seed_tokens=12, fill_tokens=8)
SEED = "import planted\nx = np.ones(3)\ny = planted.scale(x)\nprint(y)\n"
KEY = "sk-very-secret"


def write_tiny_model(path, with_infill):
    """Random weights over bytes, which mostly end their text soon."""
    special = ["<unk>", "<s>", "</s>"] + (
        ["<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"] if with_infill else []
    )
    tokens = special + [f"<0x{byte:02X}>" for byte in range(256)] + ["▁"]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(4096)
    writer.add_embedding_length(32)
    writer.add_block_count(1)
    writer.add_feed_forward_length(32)
    writer.add_head_count(2)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("llama")
    writer.add_token_list(tokens)
    kinds = gguf.TokenType
    writer.add_token_types([kinds.CONTROL] * len(special) + [kinds.BYTE] * 256 + [kinds.NORMAL])
    noise = np.random.default_rng(0)
    output = np.zeros((len(tokens), 32))
    output[[2, *(len(special) + ord(letter) for letter in "123x")]] = 0.5
    tensors = {"token_embd": 1 + noise.random(output.shape), "output": output}
    tensors |= {name: np.ones(32) for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm")}
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        tensors[f"blk.0.{name}"] = noise.normal(0, 0.01, (32, 32))
    for name, values in tensors.items():
        writer.add_tensor(f"{name}.weight", values.astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def replies_in(folder):
    return [
        json.loads(path.read_text()) for path in (folder / "replies").iterdir() if path.name != "server.json"
    ]


@pytest.mark.slow
@pytest.mark.parametrize("with_infill", [True, False])
def test_llama_server_is_started_asked_and_stopped_and_its_replies_replay(tmp_path, with_infill):
    model = write_tiny_model(tmp_path / "tiny.gguf", with_infill)
    given = [
        "--api",
        "scale",
        "--cases",
        150,
        *settings(seed_samples=11, fills=11, seed_tokens=12, fill_tokens=8),
    ]
    summary = summary_of(fuzz(tmp_path / "run", *given, llm=model))
    assert summary["filler"].startswith("tiny.gguf on llama.cpp")
    assert ("only the text before" in summary["filler"]) != with_infill
    assert summary["origins"]["model"]["drafts"] >= 11
    assert summary["model_turns"] > 8
    assert summary["model_failures"] == 0
    assert sum(each["valid"] for name, each in summary["origins"].items() if "argument" in name) > 0
    batches = [each["completions"] for each in replies_in(tmp_path / "run") if len(each["completions"]) == 11]
    assert all(len({each["text"] for each in batch}) > 3 for batch in batches)
    assert {each["hit_limit"] for batch in batches for each in batch} == {True, False}
    assert (
        str(model) not in subprocess.run(["ps", "-eww", "-o", "args"], capture_output=True, text=True).stdout
    )

    model.unlink()
    again = summary_of(fuzz(tmp_path / "again", *given, llm=tmp_path / "run"))
    assert (again["origins"], again["model_failures"]) == (summary["origins"], 0)


@pytest.mark.slow
def test_a_prompt_past_the_real_servers_context_is_named(tmp_path):
    model = write_tiny_model(tmp_path / "tiny.gguf", True)
    (tmp_path / "wide.py").write_text(
        f"def f({', '.join(f'argument_{index}=0' for index in range(200))}):\n    return 1"
    )
    result = fuzz(tmp_path / "run", "--cases", 3, *SMALL, name="wide", llm=model, folder=tmp_path)
    assert "does not fit in the model's context" in result.stderr
    assert summary_of(result)["apis_covered"] == 1


def test_a_file_that_is_no_model_is_refused(tmp_path):
    (tmp_path / "bad.gguf").write_text("not a model")
    assert_refused(fuzz(tmp_path / "run", llm=tmp_path / "bad.gguf"), "bad.gguf: llama-server cannot load it")
    assert_refused(fuzz(tmp_path / "run", llm="gpt-9"), "qwen2.5-coder-1.5b")
    assert not (tmp_path / "run").exists()


@pytest.fixture
def serve():
    """Starts a server from its pages and a function for posts. It gives the URL and a list of the posts."""
    servers = []

    def start(pages, answer=None):
        posts = []

        class Handler(BaseHTTPRequestHandler):
            def reply(self, status, body):
                data = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(status)
                self.send_header("Content-Length", str(len(data)))
                self.end_headers()
                self.wfile.write(data * (self.command != "HEAD"))

            def do_GET(self):
                self.reply(*((200, pages[self.path]) if self.path in pages else (404, {})))

            def do_HEAD(self):
                self.do_GET()

            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                posts.append(body | {"path": self.path, "key": self.headers["Authorization"]})
                self.reply(*answer(body, len(posts)))

            def log_message(self, *_):
                pass

        servers.append(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=servers[-1].serve_forever).start()
        return f"http://127.0.0.1:{servers[-1].server_port}", posts

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def openai_pages(*names):
    return {"/v1/models": {"data": [{"id": name} for name in names]}}


def choices(body, text):
    return 200, {"choices": [{"text": text, "finish_reason": "stop"}] * body["n"]}


def test_an_openai_server_gets_a_built_prompt_and_a_key_that_is_kept_nowhere(tmp_path, serve):
    def answer(body, count):
        if count == 2:
            return 400, {"error": {"message": f"Bad request for {KEY}"}}
        return choices(
            body,
            SEED
            if "Task 3" in body["prompt"]
            else "factor"
            if ", <|fim_suffix|>=None" in body["prompt"]
            else f"{count}.5",
        )

    url, posts = serve(openai_pages("Qwen/Qwen2.5-Coder-1.5B"), answer)
    given = settings(seeds="model", operators="keyword")
    result = fuzz(
        tmp_path / "run",
        "--api",
        "scale",
        "--cases",
        30,
        *SMALL,
        *given,
        llm=url + "/v1/",
        JOSTLE_LLM_KEY=KEY,
    )
    assert summary_of(result)["origins"]["keyword"]["valid"] > 0
    task = '"""\nTask 1: Import planted 1.0\nTask 2: Generate input data\n'
    task += 'Task 3: Call the API planted.scale(x, factor=2.0)\n"""\n'
    assert (
        posts[0].items()
        >= {"prompt": task, "temperature": 0.4, "top_p": 0.95, "n": 3, "max_tokens": 12}.items()
    )
    assert "<|fim_prefix|>x = np.ones(3)\ny = planted.scale(x, factor=<|fim_suffix|>)\n<|fim_middle|>" in [
        each["prompt"] for each in posts
    ]
    assert all(each["key"] == f"Bearer {KEY}" and "suffix" not in each and "seed" in each for each in posts)
    assert "Bad request for ***" in result.stderr
    stored = b"".join(path.read_bytes() for path in (tmp_path / "run").rglob("*") if path.is_file())
    assert KEY.encode() not in stored + (result.stdout + result.stderr).encode()
    refusal = fuzz(tmp_path / "other", llm=url.replace("//", f"//me:{KEY}@"))
    assert_refused(refusal, "JOSTLE_LLM_KEY")
    assert KEY not in refusal.stderr


@pytest.mark.parametrize("host", ["llm.invalid", "127.0.0.1.invalid:80", "LOCALHOST.invalid"])
def test_the_key_is_not_sent_to_another_host_over_plain_http(tmp_path, serve, host):
    """A request would go to this proxy, which would answer it."""
    proxy, posts = serve({f"http://{host}/v1/models": {"data": [{"id": "any"}]}})
    variables = {"http_proxy": proxy, "no_proxy": "", "NO_PROXY": "", "JOSTLE_LLM_KEY": KEY}
    assert_refused(fuzz(tmp_path / "run", llm=f"http://{host}", **variables), "JOSTLE_LLM_KEY", "https://")
    assert posts == []


def test_the_key_of_a_server_on_this_machine_passes_no_proxy(tmp_path, serve):
    proxy, _ = serve({})
    url, posts = serve(openai_pages("any"), lambda body, _: choices(body, SEED))
    variables = {"http_proxy": proxy, "no_proxy": "", "NO_PROXY": "", "JOSTLE_LLM_KEY": KEY}
    url = url.replace("127.0.0.1", "LocalHost")
    summary_of(fuzz(tmp_path / "run", "--api", "scale", "--cases", 1, *SMALL, llm=url, **variables))
    assert posts[0]["key"] == f"Bearer {KEY}"


@pytest.mark.parametrize("inserts", [True, False])
def test_ollama_gets_one_request_for_each_sample(tmp_path, serve, inserts):
    def answer(body, _):
        if "suffix" in body and not inserts:
            return 400, {"error": "coder does not support insert"}
        return 200, {"response": SEED if "Task 3" in body["prompt"] else "z = y + 1\n", "done_reason": "stop"}

    url, posts = serve({"/api/tags": {"models": [{"name": "coder"}]}}, answer)
    given = settings(seeds="model", operators="suffix")
    summary = summary_of(fuzz(tmp_path / "run", "--api", "scale", "--cases", 20, *SMALL, *given, llm=url))
    assert summary["origins"]["suffix"]["valid"] > 0
    seeds = [each["options"]["seed"] for each in posts[1:4]]
    assert seeds == [seeds[0], seeds[0] + 1, seeds[0] + 2]
    assert all(each["path"] == "/api/generate" and each["raw"] == (not each.get("suffix")) for each in posts)
    assert any("suffix" in each for each in posts[1:]) == inserts


def slow(body, _):
    time.sleep(1)
    return choices(body, SEED)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (slow, "no answer in 0.3 s"),
        (lambda *_: (503, {"error": "the queue is full"}), "status 503: the queue is full"),
        (lambda *_: (401, {}), "refuses the key"),
        (lambda *_: (200, b"<html>"), "not JSON"),
        (lambda *_: (200, {"choices": [{"text": 7}]}), "lacks the fields"),
        (lambda *_: (200, {"choices": []}), "no completion"),
        (lambda body, _: choices(body, ""), "every completion was empty"),
        (lambda body, _: choices(body, "Lorem ipsum dolor, sit amet"), "Is it a code model?"),
    ],
)
def test_a_server_that_misbehaves_is_named_and_the_run_goes_on(tmp_path, serve, answer, words):
    url, _ = serve(openai_pages("any"), answer)
    given = settings(llm_seconds=0.3, llm_retries=0, seed_samples=50, timeout_seconds=1)
    result = fuzz(tmp_path / "run", "--api", "scale", "--cases", 60, *given, llm=url)
    assert words in result.stderr
    assert summary_of(result)["apis_covered"] == 1


def test_a_request_is_tried_again(tmp_path, serve):
    url, posts = serve(
        openai_pages("any"), lambda body, count: (500, {}) if count < 3 else choices(body, SEED)
    )
    summary = summary_of(fuzz(tmp_path / "run", "--api", "scale", "--cases", 1, *SMALL, llm=url))
    assert (summary["origins"]["model"]["valid"], summary["model_failures"]) == (1, 0)
    assert posts[0] == posts[1] == posts[2]


def test_a_server_that_cannot_be_used_is_refused_at_the_start(tmp_path, serve):
    assert_refused(fuzz(tmp_path / "run", llm=serve(openai_pages("a", "b"))[0]), "llm_model=NAME: a, b")
    assert_refused(fuzz(tmp_path / "run", llm=serve({})[0]), "not as llama.cpp")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert_refused(fuzz(tmp_path / "run", llm=f"http://127.0.0.1:{closed.getsockname()[1]}"), "connect")
    assert not (tmp_path / "run").exists()


def test_a_model_that_setup_fetched_is_the_default(tmp_path, serve):
    model = write_tiny_model(tmp_path / "tiny.gguf", True).read_bytes() + bytes(3_000_000)
    hub, _ = serve(
        {"/ggml-org/Qwen2.5-Coder-1.5B-Q8_0-GGUF/resolve/main/qwen2.5-coder-1.5b-q8_0.gguf": model}
    )
    variables = {"HF_ENDPOINT": hub, "JOSTLE_CACHE": str(tmp_path / "cache")}
    missing = run("setup", "llm", "qwen2.5-coder-7b", env=environment(**variables))
    assert missing.returncode == 3
    assert "404" in missing.stderr
    assert "with the built-in filler" in fuzz(tmp_path / "before", "--cases", 1, llm=None, **variables).stderr
    assert "qwen2.5-coder-1.5b (3 MB)" in run("setup", "llm", env=environment(**variables)).stderr
    assert (
        "with qwen2.5-coder-1.5b-q8_0.gguf on llama.cpp"
        in fuzz(tmp_path / "after", "--cases", 1, *SMALL, llm=None, **variables).stderr
    )
