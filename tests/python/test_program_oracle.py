"""The oracle of program files, with faults planted in a stand-in for the compiler."""

import contextlib
import runpy
import textwrap

import pytest
import sympy
import torch
from harness import ROOT
from jostle.library.compiled.oracle import judge
from jostle.library.compiled.scripts import script_of
from jostle.library.compiled.source import Source, UnusableError
from jostle.library.compiled.tidying import outline_file, tidy
from jostle.library.compiled.tiers import is_plain_index
from torch.utils._sympy.functions import FloorDiv, ModularIndexing


def file_of(body, given="torch.arange(8.0), torch.ones(8)", top=""):
    body = textwrap.indent(body, "    ")
    return f"import torch\n{top}\ndef program(a, b):\n{body}\ndef inputs():\n    yield {given}\n"


def difference(right, wrong, **parts):
    """As if a compiler had turned the `right` body into the `wrong` one."""

    def miscompile(program):
        exec(f"def wrong(a, b):\n{textwrap.indent(wrong, '    ')}", program.__globals__, made := {})
        return made["wrong"]

    return judge(Source(file_of(right, **parts)), miscompile, lambda _: None)["difference"]


GRADIENTS = {"given": "torch.linspace(-2, 2, 8).requires_grad_(), torch.ones(8)"}


@pytest.mark.parametrize(
    ("right", "wrong", "parts", "verdict", "aspect"),
    [
        ("return a + b", "return a + b * 1.01", {}, "wrong-result", "result"),
        ("return 1e4 / (a + 0.1)", "return 1e4 / a.floor() / (a > 0)", {}, "wrong-result", "result"),
        ("return a + b", "return (a + b).double()", {}, "wrong-type", "result"),
        ("return a + b", "return (a + b)[None]", {}, "wrong-shape", "result"),
        ("return a, {'k': [1, 2]}", "return a, {'k': [1, 2.0]}", {}, "wrong-result", "result"),
        ("return a, {'k': 1, 'l': 2}", "return a, {'l': 2, 'k': 1}", {}, "wrong-result", "result"),
        ("b.add_(a)", "b.add(a)", {}, "wrong-result", "input"),
        ("return a.clone()", "return a[:]", {}, "wrong-result", "alias"),
        ("return a[1:]", "return a[1:].clone()", {}, "wrong-result", "alias"),
        ("log.append(1)", "pass", {"top": "log = []"}, "wrong-result", "state"),
        ("n(a.view(4, 2))", "pass", {"top": "n = torch.nn.BatchNorm1d(2)"}, "wrong-result", "state"),
        ("return a * a", "return a * a.detach()", GRADIENTS, "wrong-result", "gradient"),
        ("return a * 2", "return a.detach() * 2", GRADIENTS, "wrong-result", "gradient"),
        # Dead units are no kinks.
        (
            "return a.relu()",
            "return a.relu() + (a - a.detach()) * (a < 0)",
            GRADIENTS,
            "wrong-result",
            "gradient",
        ),
        ("return a", "raise AssertionError('oops')", {}, "error", "result"),
        # What is open excuses only itself.
        ("return torch.rand(8)", "return torch.rand(8).half()", {}, "wrong-type", "result"),
        ("return torch.rand(8), a", "return torch.rand(8) + 1, a + 1", {}, "wrong-result", "result"),
        (
            "return torch.cat([torch.rand(2), a])",
            "return torch.cat([b[:2], a + 1])",
            {},
            "wrong-result",
            "result",
        ),
        ("return (a * 40).to(torch.int8)", "return (a * 41).to(torch.int8)", {}, "wrong-result", "result"),
        ("return a.clone().resize_(64)", "return torch.zeros(64)", {}, "wrong-result", "result"),
        ("return a[:0].softmax(0)", "raise RuntimeError('overflow')", {}, "error", "result"),
        (
            "return torch.stack([torch.rand(8), a]).sum(1)",
            "return torch.stack([b, a + 1]).sum(1)",
            {},
            "wrong-result",
            "result",
        ),
        (
            "return a.clamp(min=5).topk(3).indices",
            "return torch.tensor([6, 7, 4])",
            {},
            "wrong-result",
            "result",
        ),
        (
            "return F.max_pool1d(a.clamp(min=3)[None], 2, return_indices=True)[1]",
            "return torch.tensor([[1, 3, 4, 7]])",
            {"top": "F = torch.nn.functional"},
            "wrong-result",
            "result",
        ),
        ("return a.numpy() * 2", "return a.numpy() * 2.01", {}, "wrong-result", "result"),
        ("return a.topk(2)", "return a.topk(2, largest=False)", {}, "wrong-result", "result"),
        ("return b.argmax()", "return b.argmax() + 1", {}, "wrong-result", "result"),
        ("return (a / 4 * 4).floor().half()", "return (a + 2).half()", {}, "wrong-result", "result"),
    ],
)
def test_a_planted_fault_is_seen(right, wrong, parts, verdict, aspect):
    found = difference(right, wrong, **parts)
    assert (found["verdict"], found["aspect"]) == (verdict, aspect)


@pytest.mark.parametrize(
    ("right", "other", "parts"),
    [
        ("return torch.cat([torch.rand(2), a])", "return torch.cat([b[:2], a])", {}),
        ("return torch.nn.functional.dropout(a, 0.01).sum()", "return a[1:-1].sum()", {}),
        ("return torch.rand(8) < 0.99", "return a < 0", {}),
        ("return torch.stack([torch.rand(8), a]).sum(1)", "return torch.stack([b * 3, a]).sum(1)", {}),
        ("return a.clamp(min=5).topk(3).indices", "return torch.tensor([7, 6, 4])", {}),
        (
            "return F.max_pool1d(a.clamp(min=3)[None], 2, return_indices=True)[1]",
            "return torch.tensor([[1, 3, 5, 7]])",
            {"top": "F = torch.nn.functional"},
        ),
        ("return a + 1, time.perf_counter()", "return a + 1, 1e9", {"top": "import time"}),
        (
            "c = (a * 1000.1).half().numpy()\nreturn c * 3.3 - c * 3",
            "c = (a * 1000.1).half()\nreturn (c * 0.3).numpy()",
            {},
        ),
        (
            "return torch.cond(b.sum() > 0, lambda c: (c * 3.3).sin(), lambda c: -c, [(a * 7.1).bfloat16()])",
            "return ((a * 7.1).bfloat16().float() * 3.3).sin().bfloat16()",
            {},
        ),
        ("c = torch.empty(8)\nc[:4] = 1\nreturn c", "return torch.cat([b[:4], a[4:]])", {}),
        ("return (a * 40).to(torch.int8)", "return (a * 40).clamp(max=127).to(torch.int8)", {}),
        ("return a.clone().resize_(64)", "return torch.cat([a, torch.full((56,), 7.0)])", {}),
        ("return a[:0].long().softmax(0)", "raise RuntimeError('overflow')", {}),
        (
            "return F.interpolate(a.byte().view(1, 1, 2, 4), 3, mode='bilinear')",
            "return a.new_ones(1, 1, 3, 3).byte()",
            {"top": "F = torch.nn.functional"},
        ),
        ("return b.topk(2).indices", "return torch.tensor([7, 3])", {}),
        ("b[torch.tensor([0, 0])] = a[2:4]", "b[0] = 2", {}),
        ("a.as_strided((2, 2), (1, 1)).add_(1)", "a[:3].add_(1)", {}),
        ("return (a / 49 * 49).floor()", "return (a * (1 / 49) * 49 - 1e-6 * a).floor()", {}),
        ("return ((a + 0.1).half() * 9).float()", "return (a + 0.1) * 9", {}),
        (
            "return 2 / n(torch.full_like(a[:4].view(2, 2), 1.2))",
            "return n(a[:4].view(2, 2)).abs() * torch.inf",
            {"top": "n = torch.nn.GroupNorm(1, 2).requires_grad_(False)"},
        ),
        ("return (a + 1e8 + 0.3) - 1e8", "return a + 0.3", {}),
        ("return (a - a[3].detach()).abs()", "c = a - a[3].detach()\nreturn c.where(c >= 0, -c)", GRADIENTS),
        ("return a", "raise RuntimeError('aot_autograd() does not yet handle this')", {}),
    ],
)
def test_what_pytorch_leaves_open_is_no_fault(right, other, parts):
    assert difference(right, other, **parts) is None


def test_a_program_whose_path_is_drawn_neither_fails_nor_passes():
    source = Source(file_of("return a * 2 if torch.rand(()) < 0.99 else 1"))
    report = judge(source, lambda _: lambda a, b: a, lambda _: None)
    assert (report["difference"], report["calls"], "cannot be judged" in report["problem"]) == (None, 0, True)


def test_a_file_that_compiles_its_own_program_is_compared_with_eager_mode():
    top = "wrong = lambda graph, _: lambda *args: [y + 1 for y in graph(*args)]"
    text = file_of("return a * b", top=top) + "program = torch.compile(program, backend=wrong)"
    assert (
        judge(Source(text), lambda program: program, lambda _: None)["difference"]["verdict"]
        == "wrong-result"
    )


def test_an_operator_that_compiles_for_itself_has_a_gradient_in_eager_mode(tmp_path):
    body = "return torch.cond(a.sum() < 1, lambda a: a * a, lambda a: a * 2, (a,))"
    assert difference(body, "return a * a", **GRADIENTS) is None
    fault = difference(body, "return a * a.detach()", **GRADIENTS)
    assert fault["aspect"] == "gradient"
    # A script's eager side is the same, also if the file has a use of its own.
    text = file_of(body, **GRADIENTS) + "program = torch.compile(program, backend='eager')"
    script = script_of(text, fault, None, "cpu", exports=False)
    (tmp_path / "repro.py").write_text(script.replace("(torch.compile)", "(lambda program: program)"))
    runpy.run_path(str(tmp_path / "repro.py"), run_name="__main__")


def test_a_gradient_that_the_referee_cannot_compute_is_not_judged():
    top = """class Shy(torch.autograd.Function):
    forward = staticmethod(lambda ctx, a: a * 2)
    @staticmethod
    def backward(ctx, grad):
        assert not torch._C._len_torch_dispatch_stack()
        return grad * 2"""
    source = Source(file_of("return Shy.apply(a)", top=top, **GRADIENTS))
    report = judge(source, lambda _: lambda a, b: a + a.detach(), lambda _: None)
    assert (report["difference"], report["calls"], "cannot be judged" in report["problem"]) == (None, 0, True)


def test_a_backward_node_must_be_there_but_may_be_any():
    assert difference("return (a * 2).grad_fn", "return (a + a).grad_fn", **GRADIENTS) is None
    assert difference("return (a * 2).grad_fn", "return None", **GRADIENTS)["verdict"] == "wrong-result"


def test_the_modules_beside_a_file_and_its_operators_are_made_afresh(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "beside.py").write_text(
        "import argparse, torch\nargparse.ArgumentParser().parse_args()\nnorm = torch.nn.BatchNorm1d(2)\n"
        "torch.library.define('beside::same', '(Tensor x) -> Tensor')\n"
        "torch.library.impl('beside::same', 'cpu')(torch.clone)"
    )
    text = file_of("return norm(torch.ops.beside.same(a).view(4, 2))", top="from beside import norm")
    report = judge(Source(text, str(tmp_path / "model.py")), lambda program: program, lambda _: None)
    assert (report["difference"], report["calls"], report["excused"]) == (None, 1, 0)


def test_a_draw_in_one_call_does_not_change_the_inputs_of_the_next():
    text = "import torch\nprogram = torch.neg\ndef inputs():\n    for _ in 'ab': yield (torch.randn(3),)"
    report = judge(Source(text), lambda program: lambda a: (torch.rand(9), program(a))[1], lambda _: None)
    assert (report["difference"], report["calls"], report["excused"]) == (None, 2, 0)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("import no_such_module", "does not import: ModuleNotFoundError"),
        ("import sys\nsys.exit(0)", "does not import: SystemExit"),
        ("def inputs(): yield ()", "no function `program`"),
        ("def program(): pass", "no function `inputs`"),
        ("def program(): pass\ndef inputs(): yield from ()", "yields nothing"),
        ("import torch\ndef program(a): pass\ndef inputs(): return (torch.ones(2),)", "must yield"),
        (file_of("return a.view(3)"), "call 1 raises in eager mode"),
        (file_of("return a", "torch.tensor(time.time_ns()), 1", "import time"), "differ each time"),
        (
            file_of("return a", "1, 1\n    yield torch.tensor(time.time_ns()), 1", "import time"),
            "differ each time",
        ),
    ],
)
def test_a_file_that_cannot_be_judged_says_why(text, cause):
    with pytest.raises(UnusableError, match=cause):
        judge(Source(text), lambda program: program, lambda _: None)


@pytest.mark.parametrize(
    "case", sorted((ROOT / "tests/cases/pytorch/innocent").iterdir()), ids=lambda each: each.name
)
def test_running_in_float64_is_no_fault(case):
    def widened(program):
        def call(*args):
            exact = program(*(x.double() for x in args))
            return torch.utils._pytree.tree_map(lambda y, like: y.to(like.dtype), exact, program(*args))

        return program if isinstance(program, torch.nn.Module) else call

    assert judge(Source((case / "program.py").read_text()), widened, lambda _: None)["difference"] is None


def test_tidying_makes_an_input_of_what_is_moved_and_drops_what_is_unused():
    text = """import math
import torch
def helper(): pass
def program(a, b):
    d = c
    e = b.cos()
    return d.exp()
def inputs():
    for n, k in [(3, 4)]:
        a = torch.ones(n)
        b = torch.ones(k)
        c = a.sin()
        yield a, b"""
    assert tidy(text, prunes=True).split("\n") == [
        *("import torch", "", "", "def program(c):", "    return c.exp()", "", "", "def inputs():"),
        *("    a = torch.ones(3)", "    c = a.sin()", "    yield (c,)"),
    ]


@pytest.mark.parametrize("call", ["a.pop()", "a.append(1)", "next(b)", "a.difference_update(b)"])
def test_tidying_keeps_an_unread_call_that_changes_something(call):
    tidied = tidy(file_of(f"c = {call}\nd = len(a)\nreturn a, b"), prunes=True)
    assert (call in tidied, "len(a)" in tidied) == (True, False)


def test_a_plain_index_is_one_that_simplifying_leaves_alone():
    x, y = sympy.symbols("x y", integer=True, nonnegative=True)
    plain = [3 * x - y + 1, 4 * FloorDiv(x + 1, 3) - FloorDiv(x, 3), ModularIndexing(2 * x + y, 3, 5) + 6 * y]
    assert [(is_plain_index(each), sympy.simplify(each)) for each in plain] == [
        (True, each) for each in plain
    ]
    assert not is_plain_index(x * (y + 1) - x * y)


def test_the_spellings_of_an_operation_are_one_feature():
    def features(body):
        return {
            word for each in outline_file(file_of(body), False)["statements"] for word in each["features"]
        }

    assert features("return a.T * b.half()") == features("return torch.mul(a.permute(0), b.to(a))")
    assert features("count = 1\nreturn a.count(count)") == {"count"}
    assert features("torch._foreach_add_([a], 2)") == features("torch._foreach_mul_([a], 2)")
    assert features("a.__len__ = lambda _: 1") == {"__len__", "a replaced special method"}
    assert features("a += b") == {"add_"}


def test_only_a_statement_after_a_call_is_a_change():
    def changes(text):
        return [
            "a change between calls" in each["features"] for each in outline_file(text, False)["statements"]
        ]

    text = file_of("return a * C.b", top="class C: b = 1")
    assert (any(changes(text)), sum(changes(text + "    C.b = 2\n    yield 1, 2"))) == (False, 1)


def off_by_one(program):
    return lambda *args: program(*args) + 1


def without_attributes(program):
    return lambda *args: (result := program(*args), vars(result).clear())[0]


def with_stale_defaults(program):
    stale = dict(program.__kwdefaults__)
    return lambda *args: program(*args, **stale)


@pytest.mark.parametrize(
    ("text", "miscompile"),
    [
        (file_of("return a", "torch.tensor(np.random.randn(2)), 0", "import numpy as np"), off_by_one),
        (file_of("return a * b", "torch.ones(2), random.random()", "import random"), off_by_one),
        (file_of("return a * b", "torch.ones(2), uniform(0, 1)", "from random import uniform"), off_by_one),
        ("import torch\ndef program(a): return a\ndef inputs(): yield torch.ones(3)", off_by_one),
        (file_of("c = C()\nc.a = 2\nreturn c", top="class C: pass"), without_attributes),
        (
            "import torch\ndef program(a, *, c=1): return a * c\ndef inputs():\n    for _ in range(2):\n"
            "        yield (torch.ones(1),)\n        program.__kwdefaults__['c'] = 4",
            with_stale_defaults,
        ),
    ],
)
def test_a_script_fails_with_the_fault_and_passes_without_it(tmp_path, monkeypatch, text, miscompile):
    fault = judge(Source(text), miscompile, lambda _: None)["difference"]
    (tmp_path / "repro.py").write_text(script_of(text, fault, None, "cpu", exports=False))
    monkeypatch.setattr(torch, "compile", lambda program: program)
    runpy.run_path(str(tmp_path / "repro.py"), run_name="__main__")
    monkeypatch.setattr(torch, "compile", miscompile)
    with pytest.raises(SystemExit, match="The results differ"):
        runpy.run_path(str(tmp_path / "repro.py"), run_name="__main__")


def test_a_kernel_that_fails_on_a_gpu_is_an_error_although_nothing_runs_after_it(monkeypatch):
    def fail(*_):
        raise RuntimeError("CUDA error: an illegal memory access was encountered")

    def miscompile(program):
        def launch(*args):
            monkeypatch.setattr(torch.cuda, "synchronize", fail)
            monkeypatch.setattr(torch, "ones", fail)
            return program(*args)

        return launch

    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "synchronize", lambda: None)
    monkeypatch.setattr("jostle.library.compiled.observing.own_randomness", contextlib.nullcontext)
    fault = judge(Source(file_of("return a + b")), miscompile, lambda _: None)["difference"]
    assert "illegal memory access" in fault["detail"]


def test_a_script_for_a_gpu_computes_as_the_run_did():
    text = file_of("return a + b")
    script = script_of(
        text, judge(Source(text), off_by_one, lambda _: None)["difference"], None, "cuda", False
    )
    assert "torch.set_default_device('cuda')\ntorch.backends.cudnn.allow_tf32 = False\n" in script
