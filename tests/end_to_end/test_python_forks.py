"""What holds a job, inherited through `fork`."""

import gc
import multiprocessing
import threading

import jostle
import numpy as np
import pytest
from jostle import jobs
from support import model_of, wait_until, write_adapter

RIGHT = model_of("g (float[3] x) => (float[3] y) { y = Neg(x) }")
WRONG = model_of("g (float[3] x) => (float[3] y) { y = Sin(x) }")
SWAP = "if 'Sin' in operators: operators['Sin'].op_type = 'Cos'"


def forked(work):
    process = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    process.start()
    return process


def succeeds(process):
    process.join(120)
    return process.exitcode == 0


@pytest.mark.slow
def test_each_process_gets_its_own_verdicts(tmp_path):
    target = jostle.Target(str(write_adapter(tmp_path / "mine.py", SWAP)))

    def check(case):
        assert [target.check(case).failed for _ in range(10)] == [case is WRONG] * 10

    check(RIGHT)
    child = forked(lambda: check(WRONG))
    check(RIGHT)
    assert succeeds(child)


def test_a_child_neither_waits_for_nor_ends_a_call_of_its_parents(tmp_path):
    wait = f"while 'Abs' in operators and not os.path.exists('{tmp_path}/go'): open('{tmp_path}/busy', 'w')"
    adapter = write_adapter(tmp_path / "mine.py", wait + "; time.sleep(0.1)")
    targets = [jostle.Target(str(adapter), settings={"timeout_seconds": 300})]
    slow, verdicts = model_of("g (float[3] x) => (float[3] y) { y = Abs(x) }"), []
    thread = threading.Thread(target=lambda: verdicts.append(targets[0].check(slow).verdict))
    thread.start()
    wait_until((tmp_path / "busy").exists)

    def use():
        assert targets[0].check(RIGHT).verdict == "pass"

    try:
        assert succeeds(forked(use))
        assert succeeds(forked(targets[0].close))
    finally:
        (tmp_path / "go").touch()
        thread.join()
    assert verdicts == ["pass"]


def test_a_criterion_goes_on_from_the_same_state_in_each_process(monkeypatch):
    profile, first, second = np.random.default_rng(0).normal(size=(3, 20, 8))
    criteria = [jostle.Criterion("kmnc", profile=profile, k=50)]
    criteria[0].add(first)
    gain = criteria[0].probe(second)
    assert gain > 0

    def add():
        before = criteria[0].count
        criteria[0].add(second)
        assert criteria[0].count == before + gain

    def refused():
        with pytest.raises(jostle.JostleError, match="fork does not inherit"):
            criteria[0].probe(second)

    assert succeeds(forked(add))
    assert succeeds(forked(lambda: (criteria.clear(), gc.collect())))
    monkeypatch.setattr(jobs, "MOST_REMEMBERED_BYTES", 0)
    add()
    assert succeeds(forked(refused))
