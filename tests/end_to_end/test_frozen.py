"""What users commit or parse: finding ids, the fields of JSON, and the names of options.

tests/frozen.toml has the values. More may be added, but one that changes or goes needs an upgrade step.
"""

import json
import re
import shutil
import tomllib

import library_support
import pytest
from harness import NO_FEEDBACK, ROOT
from reviews_example import REVIEWS
from shapes_example import IMAGES, MODEL, NSGEN
from support import CASES, lines_of, record_of, run, run_json

FROZEN = tomllib.loads((ROOT / "tests" / "frozen.toml").read_text())
ALONE = ["--jobs", 1, "--seed", 1]


@pytest.fixture(scope="module")
def runs(tmp_path_factory, reader):
    """The summary of a short run of each kind."""
    folder = tmp_path_factory.mktemp("frozen")

    def starting_with(cases, ids):
        # A run's first cases are those that were kept.
        kept = shutil.copytree(CASES / cases, folder / f"kept-{cases}" / "onnxruntime")
        # Two of the ids are one cause, and so are told apart only for a user who has accepted them.
        known = folder / f"{cases}.toml"
        known.write_text("".join(f'[[finding]]\nid = "{each}"\n' for each in FROZEN["ids"][ids].split()))
        return ["--keep-corpus", kept.parent, "--cases", len(list(kept.iterdir())), "--known", known]

    def fuzz(name, *arguments):
        return run_json("fuzz", *arguments, *ALONE, "--out", folder / name)

    return {
        "bugs": fuzz("bugs", "compiler", *starting_with("bugs", "bugs"), *NO_FEEDBACK),
        "compiler": fuzz("compiler", "compiler", *starting_with("frozen", "compiler"), *NO_FEEDBACK),
        "library": library_support.fuzz_planted_faults(folder / "library"),
        "images": fuzz("images", "model", MODEL, "--data", IMAGES, *NSGEN, "--cases", 800),
        "texts": fuzz("texts", "model", reader, "--data", REVIEWS, "--cases", 300),
    }


def missing(frozen, present):
    return sorted(set(frozen.split()) - set(present))


@pytest.mark.slow
@pytest.mark.parametrize("name", FROZEN["ids"])
def test_findings_keep_their_ids(runs, name):
    assert not missing(FROZEN["ids"][name], (finding["id"] for finding in runs[name]["findings"]))


@pytest.mark.parametrize("name", FROZEN["summary"])
def test_summaries_keep_their_fields(runs, name):
    assert not missing(FROZEN["summary"][name], runs[name])
    assert not missing(FROZEN["fields"]["finding"], runs[name]["findings"][0])


@pytest.mark.parametrize("name", FROZEN["record"])
def test_records_keep_their_fields(runs, name):
    record = record_of(runs[name]["findings"][0])
    assert record["format"] == 1
    assert not missing(FROZEN["record"][name], record)


def test_other_commands_keep_their_fields(runs):
    case = CASES / "bugs" / "prelu-infinity"
    folder = runs["bugs"]["findings"][0]["path"] + "/../.."
    report = json.loads(run("report", folder, "--format", "json").stdout)
    printed = {
        "check": lines_of(run("check", case, "--json"))[0],
        "replay": lines_of(run("replay", runs["bugs"]["findings"][0]["path"], "--json"))[0],
        "doctor": run_json("doctor"),
        "coverage-code": run_json("coverage", "code", case),
        "coverage-neurons": run_json("coverage", "neurons", MODEL, "--data", IMAGES),
        "report": report,
        "reported-run": report["runs"][0],
        "target": record_of(runs["bugs"]["findings"][0])["target"],
    }
    assert not {name: lost for name in printed if (lost := missing(FROZEN["fields"][name], printed[name]))}


@pytest.mark.parametrize("command", FROZEN["options"])
def test_commands_keep_their_options(command):
    assert not missing(FROZEN["options"][command], run("complete", *command.split(), "--").stdout.split())


def test_settings_keep_their_keys():
    _, *sections = re.split(r"^For (\w+).*$", run("doctor", "--settings").stdout, flags=re.MULTILINE)
    listed = {
        name: re.findall(r"^\S+", text, flags=re.MULTILINE)
        for name, text in zip(sections[::2], sections[1::2], strict=True)
    }
    assert not {
        name: lost for name, keys in FROZEN["settings"].items() if (lost := missing(keys, listed[name]))
    }
