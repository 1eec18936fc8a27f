"""Names and messages that look like markup, code or terminal commands stay text wherever they are shown."""

import csv
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import library_support
import onnx
import pytest
import shapes_example
from support import command, model_of, write_adapter

# Without a slash, so that it can be a file's name.
HOSTILE = '=1+1 <blink a="\'>``` """+str(open(\'owned\',\'w\'))+""" \x1b]0;x\x07\x1b[2J\x9b\r|\\'
CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Tags(HTMLParser):
    def handle_starttag(self, tag, attrs):
        assert tag not in ("blink", "script")


def quiet(*arguments, **options):
    """Runs a command, which must print no control character."""
    result = subprocess.run(command(*arguments), capture_output=True, **options)
    printed = (result.stdout + result.stderr).decode()
    assert not CONTROLS.search(printed), printed
    assert result.returncode in (0, 1, 2, 4), printed
    return printed


def assert_inert(folder, variables=None):
    quiet("report", folder)
    page = (folder / "report.html").read_text()
    assert "&#60;blink" in page
    Tags().feed(page)
    for plot in folder.rglob("*.svg"):
        assert not [each for each in ElementTree.parse(plot).iter() if "blink" in each.tag]
    for table in folder.rglob("*.csv"):
        assert not [
            cell
            for row in csv.reader(table.open(newline=""))
            for cell in row
            if re.match(r"[=+@\t\r]|-\D", cell)
        ]
    ElementTree.fromstring(quiet("report", folder, "--format", "junit"))
    assert not re.search(r"(?<!\\)<blink", quiet("report", folder, "--format", "markdown"))
    finding = min((folder / "findings").iterdir())
    text = (finding / "report.md").read_bytes().decode()
    assert not CONTROLS.search(text)
    assert not re.search(r"(?<!\\)<blink", re.sub(r"^(`{3,})\w*\n.*?^\1$", "", text, flags=re.S | re.M))
    result = subprocess.run(
        [sys.executable, "repro.py"], cwd=finding, env=variables, capture_output=True, text=True
    )
    assert result.returncode != 0
    assert "SyntaxError" not in result.stderr
    assert not list(folder.rglob("owned"))


@pytest.mark.slow
def test_in_a_compilers_name_version_and_errors(tmp_path):
    top = f"VERSION = {HOSTILE!r}"
    adapter = write_adapter(
        tmp_path / f"{HOSTILE}.py",
        f"if 'Sin' in operators and 'Abs' in operators: raise RuntimeError({HOSTILE!r})",
        top,
    )
    folder = tmp_path / HOSTILE
    assert "blink" in quiet(
        "fuzz",
        "compiler",
        "--target",
        adapter,
        "--ops",
        "Sin,Abs",
        "--cases",
        30,
        "--seed",
        1,
        "--jobs",
        1,
        "--out",
        folder,
    )
    assert_inert(folder)
    assert "blink" in quiet("replay", folder, "--target", adapter, "--target", "onnxruntime")
    case = min((folder / "findings").iterdir()) / "case"
    assert "blink" in quiet("reduce", case, "--target", adapter, "--out", folder / "small")


def test_in_an_operators_name(tmp_path):
    model = model_of("g (float[3] x) => (float[3] y) { y = Neg(x) }")
    model.graph.node[0].op_type = model.graph.node[0].name = HOSTILE
    onnx.save(model, tmp_path / f"{HOSTILE}.onnx")
    assert "blink" in quiet("check", tmp_path / f"{HOSTILE}.onnx")
    assert "blink" in quiet("reduce", tmp_path / f"{HOSTILE}.onnx", "--out", tmp_path / "small")


def test_in_a_models_name_labels_and_files(tmp_path):
    for label in shapes_example.IMAGES.iterdir():
        (tmp_path / "images" / (HOSTILE + label.name)).mkdir(parents=True)
        for image in label.iterdir():
            shutil.copy(image, tmp_path / "images" / (HOSTILE + label.name) / (HOSTILE + image.name))
    model = shutil.copy(shapes_example.MODEL, tmp_path / f"{HOSTILE}.onnx")
    folder = tmp_path / "run"
    assert "blink" in quiet(
        "fuzz", "model", model, "--data", tmp_path / "images", "--cases", 300, "--seed", 1, "--out", folder
    )
    quiet("report", folder, "--save-mutants", folder / "mutants")
    assert_inert(folder)
    quiet("replay", folder)


def test_in_a_librarys_program_and_last_words(tmp_path):
    (tmp_path / "loud.py").write_text(
        f'import os\n__version__ = {HOSTILE!r}\ndef shout(text):\n    """Fails."""\n'
        "    if text == __version__:\n        os.write(2, text.encode())\n        os.abort()\n"
    )
    programs = library_support.write_programs(
        tmp_path / "programs", f"import loud\nloud.shout({HOSTILE!r})\n"
    )
    variables = library_support.environment(tmp_path)
    options = ["--llm", "none", "--corpus", programs, "--cases", 5, "--jobs", 1, "--out", tmp_path / "run"]
    assert "1 finding" in quiet("fuzz", "library", "loud", *options, env=variables)
    assert_inert(tmp_path / "run", variables)
