"""What surrounds the command: its version, completion, and the package's recipe."""

import os
import re
import subprocess

import pytest
from harness import PROGRAMS, ROOT
from support import run


def test_the_version_names_the_build_and_the_targets():
    own, *targets = run("--version").stdout.splitlines()
    assert re.fullmatch(r"jostle [\d.]+ \(build [0-9a-f]{12}\)", own)
    assert "onnxruntime 1.26.0" in targets


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("re", "reduce replay report"),
        ("fuzz ''", "compiler library model"),
        ("fuzz library t", "torch tensorflow"),
        ("fuzz model m.onnx --cl", "--cluster --classes"),
        ("report --format j", "junit json"),
        ("check --python ''", ""),
    ],
)
def test_bash_completes(typed, expected):
    script = f"source <(jostle completion bash); COMP_WORDS=(jostle {typed}); "
    script += 'COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _jostle; echo "${COMPREPLY[@]}"'
    variables = os.environ | {"PATH": f"{PROGRAMS}:{os.environ['PATH']}"}
    assert subprocess.check_output(["bash", "-c", script], env=variables, text=True).strip() == expected


@pytest.mark.parametrize(
    ("words", "option"),
    [("fuzz compiler", "--strategy"), ("fuzz model", "--method"), ("fuzz model", "--criterion")],
)
def test_completion_offers_the_values_that_the_help_lists(words, option):
    help_text = re.search(rf"{option} NAME(.*?)\n +--", run(*words.split(), "--help").stdout, re.S)[1]
    listed = re.findall(r"(\w+)(?= \(default\)|,|\s+or\s|\s*$)", help_text)
    assert run("complete", *words.split(), option, "").stdout.split() == listed


def test_the_recipe_has_the_versions_of_the_environment():
    def pins(path):
        """As name, version and build, which the two files spell differently."""
        lines = re.findall(r"^ *- ([\w.-]+(?:=| ==| (?=\d))[^#\n]+)", (ROOT / path).read_text(), re.M)
        return {tuple(re.split(r"[= ]+", line.replace(".*", "").strip())) for line in lines}

    assert len(pins("packaging/recipe.yaml")) > 30
    assert pins("packaging/recipe.yaml") <= pins("environment.yml")
