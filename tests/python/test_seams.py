import subprocess
import sys

import pytest
from harness import ROOT


def lint(root, line):
    for name in ("src/library/front/front.cpp", "python/jostle/adapters/torch-compile.toml", "src/cli/a.cpp"):
        (root / name).parent.mkdir(parents=True)
        (root / name).write_text(line)
    return subprocess.run([sys.executable, ROOT / "tools" / "seams.py", root], capture_output=True, text=True)


@pytest.mark.parametrize(
    "line",
    [
        'if (name == "library")',
        "tests_library(run)",
        "LibraryFigures",
        "// For libraries.",
        "openTorchCompile()",
    ],
)
def test_a_name_in_generic_code_is_refused(tmp_path, line):
    result = lint(tmp_path, line)
    assert result.returncode == 1
    assert "src/cli/a.cpp:1" in result.stderr


def test_a_longer_word_is_no_name(tmp_path):
    assert lint(tmp_path, "// A librarian with a torch.").returncode == 0
