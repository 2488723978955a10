import pytest

from duetime.engine.running.allocation import Demand, Load, allocate

A, B, C = map(Demand, "abc")
QUICK = A._replace(firings_per_worker=20)
FAN, OTHER_FAN = Demand("fan", fans_out=True), Demand("other", fans_out=True)
LUA, MORE_LUA = Demand("lua", is_hosted=True), Demand("more", is_hosted=True)

CASES = {
    "nothing is ready": ([], Load(16), {}),
    "a lone queue gets every free worker": ([A], Load(16, busy=6), {"a": (10, 10)}),
    "a full pool claims nothing": ([A], Load(4, busy=4), {}),
    "queues share alike": ([A, B, C], Load(7), {"a": (2, 2), "b": (2, 2), "c": (2, 2)}),
    "the first in turn get scarce workers": ([B, C, A], Load(2), {"b": (1, 1), "c": (1, 1)}),
    "a fan-out leaves a quarter free": ([FAN], Load(16), {"fan": (12, 12)}),
    "fan-outs share their part": ([FAN, OTHER_FAN], Load(16), {"fan": (8, 8), "other": (4, 4)}),
    "a fan-out at its share blocks no other": ([FAN, A], Load(16, 12, 12), {"a": (2, 2)}),
    "a fan-out may have the only worker": ([FAN], Load(1), {"fan": (1, 1)}),
    "the host's room is shared": (
        [LUA, MORE_LUA],
        Load(9, 9, 0, 8),
        {"lua": (0, 4), "more": (0, 4)},
    ),
    "hosted work takes no worker": ([LUA, A], Load(1, 0, 0, 8), {"lua": (0, 4), "a": (1, 1)}),
    "a full host claims nothing": ([LUA], Load(9), {}),
    "quick work is claimed ahead": ([QUICK], Load(4), {"a": (4, 80)}),
    "and for those about to be free": ([QUICK._replace(finishing=3)], Load(4, 3), {"a": (1, 80)}),
    "serial work gets one worker": ([QUICK._replace(is_serial=True)], Load(4), {"a": (1, 20)}),
    "a batch is bounded": ([A._replace(firings_per_worker=9_000)], Load(4), {"a": (4, 1_000)}),
    "but never leaves a worker without": ([A], Load(800), {"a": (800, 800)}),
    "claiming waits for the recorder": ([A._replace(unrecorded=2_004), B], Load(4), {"b": (2, 2)}),
}


@pytest.mark.parametrize(("demands", "load", "grants"), CASES.values(), ids=CASES)
def test_workers_are_shared_out(demands, load, grants):
    assert allocate(demands, len(demands), load) == grants
