"""A run learns what an adapter lacks from its refusals, and asks little before the first case."""

import os

from support import lines_of, run, run_json, write_adapter

# It lacks each operator whose name starts with one of these letters.
LACKING = "if any(name[0] in 'CGLMS' and name != 'Constant' for name in operators): raise NotImplementedError"
NOTE = (
    "size = sum(node.op_type != 'Constant' for node in model.graph.node)\n    "
    "print(size, __import__('zlib').crc32(model.SerializeToString()), "
    "file=open(os.environ['LOG'], 'a'))\n    "
)
BRIEF = ["--nodes", 4, "--seed", 1, "--jobs", 1, "--set", "reduce_attempts=0"]


def test_cases_come_at_once_and_the_cache_changes_none(tmp_path):
    adapter = write_adapter(tmp_path / "mine.py", NOTE + LACKING)
    models = []
    for name in ("first", "second"):
        log = tmp_path / f"{name}.log"
        options = ["--target", adapter, *BRIEF, "--cases", 30, "--json", "--out", tmp_path / name]
        (summary,) = lines_of(run("fuzz", "compiler", *options, env=os.environ | {"LOG": str(log)}))
        # Without learning, nine cases in ten are refused.
        assert summary["skipped"].get("unsupported", 0) <= 4
        models.append(log.read_text().splitlines())
    first, second = ([line for line in each if line.startswith("4 ")] for each in models)
    assert models[0].index(first[0]) < 60
    assert first == second
    assert len(models[1]) < len(models[0])


def test_a_target_that_stops_answering_teaches_nothing(tmp_path):
    late = "if os.path.exists(__file__ + '1'): raise NotImplementedError\n    "
    late += "if len(model.graph.node) > 3 and 'NIGHT' in os.environ: open(__file__ + '1', 'w')"
    options = ["fuzz", "compiler", "--target", write_adapter(tmp_path / "mine.py", late), *BRIEF]
    night = run(*options, "--cases", 20, "--json", "--out", tmp_path / "run", env=os.environ | {"NIGHT": ""})
    assert (night.returncode, lines_of(night)[0]["skipped"]["unsupported"] >= 19) == (4, True)


def test_what_only_the_new_build_lacks_is_still_drawn(tmp_path):
    refusal = "if 'Mul' in operators{}: raise NotImplementedError"
    old = refusal.format(" and any(each.type.tensor_type.elem_type == 1 for each in model.graph.output)")
    sides = ["--baseline", write_adapter(tmp_path / "old.py", old)]
    sides += ["--target", write_adapter(tmp_path / "new.py", refusal.format(""))]
    options = ["--seed", 1, "--jobs", 1, "--cases", 150, "--out", tmp_path / "run"]
    findings = run_json("fuzz", "compiler", *sides, *options)["findings"]
    assert any(each["title"].startswith("Mul is no longer supported") for each in findings)
