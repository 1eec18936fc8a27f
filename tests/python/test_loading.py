import gc
import weakref

from jostle.workers.protocol import loading


class Ring:
    def __init__(self):
        self.next = self


def collects():
    ring = weakref.ref(Ring())
    _allocations = [[] for _ in range(20 * max(gc.get_threshold()[0], 1000))]
    return ring() is None


def test_garbage_waits_only_while_a_library_loads():
    with loading():
        assert not collects()
    assert collects()


def test_a_library_may_turn_the_collector_off():
    try:
        with loading():
            gc.disable()
        assert not collects()
    finally:
        gc.enable()
