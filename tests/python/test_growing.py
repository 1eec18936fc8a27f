"""The side of a growing program that runs its steps. What it says must follow from the request alone."""

import json
import subprocess
import sys
from pathlib import Path

import jostle
import pytest
import torch
from jostle.library.compiled.growing import Growth

HARVEST = "import json; from jostle.library.compiled.harvest import harvest; print(json.dumps(harvest()))"


def last_value(growth, *codes):
    steps = [{"definitions": "", "inputs": "", "code": code, "change": ""} for code in codes]
    request = {"calls": ["import torch"], "names": ["t"], "allows_nan": True, "is_probe": False}
    answer = growth.answer(request | {"steps": steps})
    return growth.calls[0]["t"] if answer else None


def test_what_a_step_draws_does_not_depend_on_steps_that_failed():
    used, first, drawn = Growth(), "t = torch.ones(5)", "t = torch.rand_like(t)"
    last_value(used, first)
    assert last_value(used, first, "t = torch.rand(3).view(2)") is None
    assert torch.equal(last_value(used, first, drawn), last_value(Growth(), first, drawn))


def test_a_step_that_fails_leaves_no_write_behind():
    growth, first = Growth(), "t = torch.ones(1)"
    last_value(growth, first)
    assert last_value(growth, first, "t.add_(1)\nt.view(2)") is None
    assert last_value(growth, first, "t = t * 2").item() == 2


def test_a_step_does_not_see_what_freed_memory_held():
    def after(leftover):
        code = f"torch.full((5000,), {leftover}, dtype=torch.int8); t = torch.empty(5000, dtype=torch.int8)"
        return set(last_value(Growth(), code).tolist())

    assert after(1) == after(2) != {0}


@pytest.mark.slow
def test_two_processes_harvest_the_same_rules(monkeypatch):
    """Some samples of the database draw on Python's and NumPy's generators."""
    monkeypatch.setenv("PYTHONHASHSEED", "0")  # As in every runner.
    folder = Path(jostle.__file__).parent.parent
    first, second = (
        json.loads(subprocess.check_output([sys.executable, "-c", HARVEST], cwd=folder).splitlines()[-1])
        for _ in range(2)
    )
    assert len(first) > 500
    assert first == second
