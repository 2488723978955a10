"""`Timers` must agree with a plain list that is scanned for everything."""

from dataclasses import dataclass
from functools import partial
from unittest.mock import patch

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from duetime import Timers
from duetime.testing.manual_clock import ManualClock
from duetime.timers import TimerHandle, pending

TARGETS = ["a", 0, [], []]
some_target = st.sampled_from(TARGETS)
maybe_target = st.sampled_from([None, *TARGETS])
seconds = st.integers(0, 12).map(lambda halves: halves / 2)


@dataclass
class Entry:
    handle: TimerHandle
    kind: str
    due: float
    target: object
    fails: bool
    status: str = "pending"


class AgainstAList(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.clock = ManualClock(start=0)
        self.timers = Timers(clock=self.clock, max_threads=1, on_error=lambda *_: None)
        self.entries, self.ran = [], []

    def teardown(self):
        self.timers.destroy()

    def pending(self, target=None):
        entries = [entry for entry in self.entries if entry.status == "pending"]
        return [entry for entry in entries if target is None or entry.target is target]

    def cancelled(self, entries):
        for entry in entries:
            entry.status = "cancelled"
        return len(entries)

    def callback(self, index):
        self.ran.append(self.entries[index])
        if self.entries[index].fails:
            raise ValueError

    @rule(batch=st.lists(st.tuples(st.booleans(), seconds, maybe_target, st.booleans())))
    def schedule(self, batch):
        for is_unix, value, target, fails in batch:
            schedule = self.timers.schedule_at if is_unix else self.timers.schedule_after
            handle = schedule(value, partial(self.callback, len(self.entries)), target=target)
            kind, due = ("unix", value) if is_unix else ("runtime", self.clock.monotonic() + value)
            self.entries.append(Entry(handle, kind, due, target, fails))

    @rule(duration=seconds)
    def advance(self, duration):
        self.clock.advance(duration)

    @rule(time=seconds)
    def jump(self, time):
        self.clock.set(time)

    @precondition(lambda self: self.entries)
    @rule(index=st.integers(0, 100), by_id=st.booleans())
    def cancel(self, index, by_id):
        chosen = self.entries[index % len(self.entries)]
        expected = self.cancelled([entry for entry in self.pending() if entry is chosen])
        assert self.timers.cancel(chosen.handle.id if by_id else chosen.handle) == expected

    @rule(target_=some_target)
    def cancel_target(self, target_):
        assert self.timers.cancel_target(target_) == self.cancelled(self.pending(target_))

    @rule(when=seconds, target_=maybe_target)
    def cancel_at(self, when, target_):
        matches = [e for e in self.pending(target_) if (e.kind, e.due) == ("unix", when)]
        assert self.timers.cancel_at(when, target_) == self.cancelled(matches)

    @rule()
    def clear(self):
        assert self.timers.clear() == self.cancelled(self.pending())

    @rule()
    def step(self):
        now = {"unix": self.clock.time(), "runtime": self.clock.monotonic()}
        due = [entry for entry in self.pending() if entry.due <= now[entry.kind]]
        due.sort(key=lambda entry: entry.due)
        self.ran.clear()
        assert self.timers.step() == len(due)
        assert self.timers.wait_idle(20)
        for kind in now:
            assert [e for e in self.ran if e.kind == kind] == [e for e in due if e.kind == kind]
        for entry in due:
            entry.status = "failed" if entry.fails else "completed"

    @invariant()
    def statuses_and_counts_agree(self):
        assert [e.handle.status for e in self.entries] == [e.status for e in self.entries]
        for target in None, *TARGETS:
            assert self.timers.pending_count(target) == len(self.pending(target))


def test_timers_agree_with_a_naive_list():
    seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
    with patch.object(pending, "_STALE_ALLOWANCE", 0):  # So that short runs rebuild the heap.
        run_state_machine_as_test(AgainstAList, settings=seeded)
