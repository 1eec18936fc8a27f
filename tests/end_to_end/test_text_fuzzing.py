"""`fuzz model` on texts and on their embeddings."""

import csv
import difflib
import html
import io
import json
import re
from pathlib import Path

import numpy as np
import pytest
from reviews_example import CLASSES, REVIEWS, ROWS, assert_real_texts, write_classifier
from shapes_example import IMAGES, MODEL, fuzz, outcome, refusal
from support import assert_refused, lines_of, record_of, run, run_json, run_script

CRITERIA = ["nc", "kmnc", "nbc", "snac", "tknc", "tknp", "cc", "lsc", "dsc", "mdsc", "cac", "nlc"]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return {
        kind: write_classifier(tmp_path_factory.mktemp(kind), kind) for kind in ("attention", "LSTM", "GRU")
    }


@pytest.fixture(scope="module")
def model(models):
    return models["attention"]


@pytest.fixture(scope="module")
def clean(model, tmp_path_factory):
    return fuzz(tmp_path_factory.mktemp("clean") / "run", model, REVIEWS)


def texts_of(finding):
    return [Path(finding["path"], name).read_text() for name in ("seed.txt", "mutant.txt")]


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


@pytest.mark.slow
def test_findings_are_real_and_within_the_budget(clean, model):
    assert clean["seeds"] == len(ROWS)
    assert clean["seeds_broken"] > 10
    assert_real_texts(clean, model)
    for finding in clean["findings"]:
        seed, mutant = (text.split() for text in texts_of(finding))
        changes = [
            each for each in difflib.SequenceMatcher(None, seed, mutant).get_opcodes() if each[0] != "equal"
        ]
        assert sum(max(j - i, n - m) for _, i, j, m, n in changes) <= max(len(seed) // 10, 1)
        diff = record_of(finding)["diff"]
        sides = [
            "".join(part["text"] for part in diff if part["state"] != state) for state in ("added", "removed")
        ]
        assert sides == texts_of(finding)


def test_a_finding_reproduces_and_replays(clean, models):
    folder = Path(clean["findings"][0]["path"])
    assert run_script(folder / "repro.py").returncode == 1
    assert re.search(r"\[-.+-\]", (folder / "report.md").read_text())
    assert {line["verdict"] for line in lines_of(run("replay", folder.parent, "--json"))} == {"wrong-result"}
    other = lines_of(run("replay", folder.parent, "--model", models["LSTM"], "--json"))
    assert "pass" in {line["verdict"] for line in other}
    assert "does not read texts" in run("replay", folder, "--model", MODEL).stderr


HEADED = [("text", "label"), *ROWS]
NUMBERED = [(text, CLASSES.index(label)) for text, label in ROWS]
FORMS = {
    "bom.csv": table(HEADED).encode("utf-8-sig"),
    "wide.tsv": table(HEADED, delimiter="\t").encode("utf-16"),
    "semicolons.csv": (
        "Reviews of 2026;\r\n;\r\n" + table(HEADED, delimiter=";").replace("\n", "\n;\r\n")
    ).encode(),
    "broken-lines.csv": table(
        [("Review", "SENTIMENT")] + [(t.replace(" ", "\n", 1), n.upper()) for t, n in ROWS]
    ).encode(),
    "no-header.tsv": table([(number, text) for text, number in NUMBERED], delimiter="\t").encode(),
    "more.csv": table(
        [("id", "label", "body", "stars")] + [(i, n, t, 1 + 4 * n) for i, (t, n) in enumerate(NUMBERED)]
    ).encode(),
    "lines.jsonl": "\n".join(
        json.dumps({"sentence": text, "label": number}) for text, number in NUMBERED
    ).encode(),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", FORMS)
def test_a_table_as_people_save_it(name, clean, model, tmp_path):
    (tmp_path / name).write_bytes(FORMS[name])
    assert outcome(fuzz(tmp_path / "run", model, tmp_path / name)) == outcome(clean)


def test_windows_1252(model, tmp_path):
    rows = [("text", "label")] + [
        (text.replace("'", "\u2019") + " \u2013 café", label) for text, label in ROWS
    ]
    results = []
    for encoding in ("utf-8", "cp1252"):
        (tmp_path / "reviews.csv").write_bytes(table(rows).encode(encoding))
        results.append(outcome(fuzz(tmp_path / encoding, model, tmp_path / "reviews.csv")))
    assert results[0] == results[1]


def test_a_folder_for_each_class_and_a_text_on_each_line(model, tmp_path):
    for number, (text, label) in enumerate(ROWS):
        for part in (f"test/{label[:3]}", "test/unsup", f"train/{label[:3]}"):
            (tmp_path / "imdb" / part).mkdir(parents=True, exist_ok=True)
            (tmp_path / "imdb" / part / f"{number}_7.txt").write_text(text)
    summary = fuzz(tmp_path / "folders", model, tmp_path / "imdb", "--criterion", "kmnc")
    assert (summary["seeds"], summary["accuracy"]) == (len(ROWS), 1)
    assert "training part" in summary["said"]
    (tmp_path / "plain.txt").write_text("\n".join(text for text, _ in ROWS))
    summary = fuzz(tmp_path / "lines", model, tmp_path / "plain.txt")
    assert (summary["seeds"], summary["accuracy"]) == (len(ROWS), None)


@pytest.mark.slow
def test_what_is_ambiguous_or_wrong_is_named(model, tmp_path):
    out, pairs = tmp_path / "run", tmp_path / "pairs.csv"
    pairs.write_text(
        table([("premise", "hypothesis", "label")] + [(text, text[::-1], label) for text, label in ROWS])
    )
    assert_refused(refusal(out, model, pairs), "premise, hypothesis", "--text-column")
    assert fuzz(tmp_path / "named", model, pairs, "--text-column", "premise")["accuracy"] == 1
    assert_refused(refusal(out, model, IMAGES), "reads texts")
    for options in (["--method", "dlfuzz"], ["--method", "tensorfuzz"]):
        assert_refused(refusal(out, model, REVIEWS, *options), "is for images")
    assert_refused(refusal(out, model, REVIEWS, "--preprocess", "unit"), "is for images")
    lone = tmp_path / "lone.onnx"
    lone.write_bytes(model.read_bytes())
    assert_refused(refusal(out, lone, REVIEWS), "--tokenizer")
    assert_refused(refusal(out, lone, REVIEWS, "--tokenizer", pairs), "not a tokenizer")
    assert fuzz(out, lone, REVIEWS, "--tokenizer", model.parent)["accuracy"] == 1


@pytest.mark.slow
def test_edits_stay_in_the_part_that_is_read(model, tmp_path):
    unread = " Nothing here is read: wonderful, terrible, dreadful, splendid." * 30
    (tmp_path / "long.txt").write_text("\n".join((text + " ") * 12 + unread for text, _ in ROWS))
    summary = fuzz(tmp_path / "run", model, tmp_path / "long.txt", "--set", "max_tokens=32", cases=1500)
    assert summary["findings"]
    for finding in summary["findings"]:
        seed, mutant = texts_of(finding)
        edits = record_of(finding)["edits"]
        assert mutant.endswith(unread[1:])
        assert len(edits) <= 3
        assert len(re.findall(r"\w+|\S", seed[: edits[-1]["end"]])) <= 32
        assert np.load(Path(finding["path"], "mutant.npy")).shape == (1, 32)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["attention", "LSTM", "GRU"])
def test_every_criterion_guides(kind, models, tmp_path):
    options = ["--cases", 256, "--repeats", 1, "--jobs", 1, "--seed", 1, "--out", tmp_path / "all"]
    criteria = CRITERIA if kind == "attention" else ["kmnc", "dsc", "cac", "nlc"]
    runs = run_json("compare", models[kind], "--data", REVIEWS, "--criterion", ",".join(criteria), *options)[
        "runs"
    ]
    for summary in (each for each in runs if each["name"] in criteria):
        assert summary["coverage"] > 0 or summary["name"] == "cac"
        assert_real_texts(summary, models[kind])


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["attention", "LSTM", "GRU"])
def test_neurons_do_not_depend_on_padding_or_the_engine(kind, models):
    measure = ["coverage", "neurons", models[kind], "--data", REVIEWS]
    native, runtime = (
        run_json(*measure, "--criterion", "nlc", "--set", f"engine={engine}")
        for engine in ("interpreter", "onnxruntime")
    )
    assert native["layers"] == runtime["layers"] == ([48, 8, 2] if kind == "attention" else [12] * 32 + [2])
    assert native["value"] == pytest.approx(runtime["value"], rel=1e-4)
    causal = ["--criterion", "cac", "--profile", REVIEWS, "--set", "k=2", "--set", "min_expected=1"]
    value = run_json(*measure, *causal)["value"]
    # A recurrent model has only 24 combinations, and the reviews reach them all.
    assert 0 < value < 1 if kind == "attention" else 0 < value <= 1


@pytest.mark.parametrize("source", ["table", "wordnet"])
def test_synonyms_come_from_a_table_or_wordnet(source, model, tmp_path):
    pairs = {"tedious": "wonderful", "clumsy": "clever", "creaks": "crackles"}
    (tmp_path / "table").write_text(
        "Word;Synonyms\n" + "\n".join(f"{a.title()};{b}" for a, b in pairs.items())
    )
    (tmp_path / "wordnet").mkdir()
    lines = [f"{word} a 2 1 & 2 1 {i:08} 00000099  " for i, pair in enumerate(pairs.items()) for word in pair]
    for part in ("adj", "adv", "noun", "verb"):
        (tmp_path / "wordnet" / f"index.{part}").write_text(
            "  1 licence\n" + "\n".join(lines if part == "adj" else [])
        )
    summary = fuzz(
        tmp_path / "run", model, REVIEWS, "--synonyms", tmp_path / source, "--set", "mutations=synonym"
    )
    edits = [edit for finding in summary["findings"] for edit in record_of(finding)["edits"]]
    assert edits
    assert all(
        {edit["before"].strip(".,"), edit["after"].strip(".,")} in map(set, pairs.items()) for edit in edits
    )


def test_a_run_resumes_and_two_models_disagree(models, tmp_path):
    first = fuzz(
        tmp_path / "run", models["LSTM"], REVIEWS, "--against", models["GRU"], "--criterion", "nlc", cases=100
    )
    second = run_json("fuzz", "model", "--resume", "--out", tmp_path / "run", "--cases", 400)
    assert {finding["kind"] for finding in second["findings"]} == {"disagreement"}
    assert second["seeds_broken"] > first["seeds_broken"]
    assert second["coverage"] >= first["coverage"]
    assert run_script(Path(second["findings"][0]["path"], "repro.py")).returncode == 1


def test_the_page_shows_diffs_as_text_and_mutants_are_read_back(model, tmp_path):
    (tmp_path / "marked.txt").write_text("\n".join(f"={text} <script>```</script>" for text, _ in ROWS))
    summary = fuzz(tmp_path / "run", model, tmp_path / "marked.txt", "--save-mutants", tmp_path / "set")
    page = Path(run("report", tmp_path / "run").stdout.strip()).read_text()
    assert "<script>" not in page
    for finding in summary["findings"]:
        diff = re.search(f'id="{finding["id"]}">.*?class="diff">(.*?)</div>', page, re.DOTALL)[1]
        assert html.unescape(re.sub("<del>.*?</del>|</?ins>", "", diff)) == texts_of(finding)[1]
    again = run_json("coverage", "neurons", model, "--data", tmp_path / "set")
    assert (again["inputs"], again["accuracy"]) == (summary["seeds_broken"], 0)


@pytest.mark.slow
@pytest.mark.parametrize("settings", [[], ["--set", "search=lsh", "--set", "projection=random"]])
def test_the_embedding_fuzzer(settings, model, tmp_path):
    summary = fuzz(tmp_path / "run", model, REVIEWS, "--method", "embedding", *settings, cases=600)
    assert summary["seeds"] == 10
    assert summary["coverage"] == summary["accepted"] > 0
    record = record_of(finding := summary["findings"][0])
    seed, mutant = (np.load(Path(finding["path"], name)) for name in ("seed.npy", "mutant.npy"))
    assert list(np.flatnonzero(seed != mutant)) == [edit["coordinate"] for edit in record["edits"]]
    assert run_script(Path(finding["path"], "repro.py")).returncode == 1
    for options in ([], ["--model", model]):
        assert lines_of(run("replay", finding["path"], "--json", *options))[0]["verdict"] == "wrong-result"
    resumed = run_json("fuzz", "model", "--resume", "--out", tmp_path / "run", "--cases", 900)
    assert resumed["coverage"] == resumed["accepted"] >= summary["accepted"]

    np.save(tmp_path / "vectors.npy", np.random.default_rng(1).uniform(-1, 1, (50, 16)))
    options = ["--method", "embedding", "--set", "laps=3", "--set", "k=4"]
    stored = fuzz(tmp_path / "stored", record["models"][0]["path"], tmp_path / "vectors.npy", *options)
    assert (stored["seeds"], stored["mutants"]) == (4, 12)
