import pytest

from duetime.engine.running.pace import Pace, TimeSpent


@pytest.mark.parametrize(
    ("claim", "spent", "firings", "is_serial"),
    [
        pytest.param(0.001, TimeSpent(10), 1, False, id="slow work is not claimed ahead"),
        pytest.param(0.001, TimeSpent(0.039), 10, False, id="quick work is"),
        pytest.param(0.1, TimeSpent(0.79), 10, False, id="further when claims are slow"),
        pytest.param(9, TimeSpent(0.99), 10, False, id="but never beyond a second"),
        pytest.param(0.001, TimeSpent(0.539, 0.03, 0.5), 10, True, id="queueing is not work"),
        pytest.param(0.001, TimeSpent(1, 0.03, 0.5), 1, False, id="most is outside the lock"),
    ],
)
def test_how_much_is_claimed(claim, spent, firings, is_serial):
    pace = Pace()
    pace.note_claim(claim)
    pace.note_attempts("queue", 10, spent)
    assert (pace.firings_per_worker("queue"), pace.is_serial("queue")) == (firings, is_serial)
    pace.forget("queue")
    assert (pace.firings_per_worker("queue"), pace.is_serial("queue")) == (1, False)
