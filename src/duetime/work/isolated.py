"""Running a use case in child processes, which a timeout can kill and a segfault can only cost."""

import logging
import os
import signal
import socket
import subprocess
import sys
import time
from collections import deque
from collections.abc import Mapping
from contextlib import suppress

import msgspec

from duetime.errors import DuetimeError, Problem, StoreUnavailable
from duetime.model.fire import LiveFire
from duetime.model.hooks import Hook, Hooks
from duetime.model.kept import Kept
from duetime.model.verdicts import Fail, Skip, Snooze, Verdict
from duetime.model.work import Work, WorkFailed, WorkSkipped
from duetime.work import isolated_address
from duetime.work.function import FunctionWork
from duetime.work.isolated_address import Address, Unreachable, address_of
from duetime.work.isolated_wire import Channel, Message, describe_fire, describe_trace
from duetime.work.orm import loaded_orm
from duetime.work.payloads import encode_payload
from duetime.work.process_groups import describe_exit, kill_group, signal_group, start_group

_SECONDS_TO_IMPORT = 120
_SECONDS_TO_LEAVE, _SECONDS_FOR_LIFESPANS = 1, 10
_GLANCE = 0.1
"""Seconds between looks at whether a silent child is still alive."""
_UNFIT_FOR_MORE = ("claim_token_wanted", "no lifespan")
_BOOTSTRAP = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from duetime.engine.isolated_child import serve; serve(int(sys.argv[1]))"
)


class IsolatedWork(Work):
    """Each child makes one attempt at a time, and is kept for the next."""

    is_isolated = True

    def __init__(self, work: FunctionWork) -> None:
        self.name = work.name
        self.position = work.position
        self.run_as_sudo = work.run_as_sudo
        self.retry = work.retry
        self.timeout = work.timeout
        self.limit = work.limit
        self.keep_completed = work.keep_completed
        self.keep_finished = work.keep_finished
        self.keep_result, self.keep_logs = work.keep_result, work.keep_logs
        self.function = work.function
        self._hooks = Hooks()
        self._work = work
        self._idle: deque[_Child] = deque()

    def check_inputs(self, inputs: Mapping[str, object], *, is_whole: bool = True) -> list[Problem]:
        return self._work.check_inputs(inputs, is_whole=is_whole)

    def learn_hooks(self, hooks: Hooks) -> None:
        self._hooks = hooks

    def refusal(self) -> Problem | None:
        """Only a child that has imported the function proves that it can. It is kept for use."""
        try:
            self._idle.append(self._take(None))
        except Unreachable as error:
            return Problem(
                f"{self.name} cannot run in a child process: {error}", error.fix, self.position
            )
        return None

    def run(self, fire: LiveFire, inputs: Mapping[str, object]) -> None:
        request = {
            "fire": describe_fire(fire),
            "inputs": encode_payload(inputs, "input"),
            "trace": describe_trace(),
            "kept": msgspec.to_builtins(fire.kept),
            "level": logging.root.level,
        }
        try:
            child = self._take(fire)
        except Unreachable as error:
            raise WorkFailed(f"{self.name} could not start: {error}\n{error.fix}") from None
        outcome = None
        try:
            fire.on_cancel(child.interrupt)
            outcome = child.ask(request)
            while outcome is not None and outcome["is"] == "claim_token_wanted":
                outcome = child.ask(_claim_token_for(fire))
        finally:
            fire.on_cancel(None)
            if not outcome or outcome["is"] in _UNFIT_FOR_MORE or fire.cancelled:
                child.end(0 if fire.cancelled else _SECONDS_TO_LEAVE)
            else:
                self._idle.append(child)
        if outcome is None:
            ending = "was stopped" if fire.cancelled else child.ending
            raise WorkFailed(f"the process that ran {self.name} {ending}")
        if outcome["is"] == "no lifespan":
            raise WorkFailed(outcome["why"])
        fire.child_has_committed = outcome["has_committed"]
        fire.has_written_completion = outcome["has_written_completion"]
        fire.kept = msgspec.convert(outcome["kept"], Kept | None)
        if (raised := _error_in(outcome)) is not None:
            raise raised

    def close(self) -> None:
        children = []
        while child := self._reuse():
            child.hang_up()
            children.append(child)
        for child in children:
            child.end(_SECONDS_FOR_LIFESPANS if child.hooks.lifespans else _SECONDS_TO_LEAVE)

    def _reuse(self) -> "_Child | None":
        with suppress(IndexError):
            while child := self._idle.pop():
                if child.parent != os.getpid():
                    child.hang_up()
                elif child.alive and child.hooks == self._hooks:
                    return child
                else:
                    child.end(_SECONDS_TO_LEAVE)
        return None

    def _take(self, fire: LiveFire | None) -> "_Child":
        if child := self._reuse():
            return child
        if isolated_address.importing:
            raise Unreachable(
                "importing its module starts a runner, and each child imports that module",
                'Start the runner under if __name__ == "__main__":',
            )
        greeting = {
            "address": address_of(self.function),
            "name": self.name,
            "argv": sys.argv,
            "hooks": [list(map(_described, hooks)) for hooks in self._hooks],
            "orm": orm.describe() if (orm := loaded_orm()) else None,
        }
        child, reply = _Child(self._hooks), None
        try:
            if fire:
                fire.on_cancel(child.interrupt)
            reply = child.ask(greeting, time.monotonic() + _SECONDS_TO_IMPORT)
        finally:
            if fire:
                fire.on_cancel(None)
            if reply is None or reply["is"] != "ready":
                child.end(_SECONDS_TO_LEAVE)
        if reply is None or reply["is"] != "ready":
            raise Unreachable(
                reply["why"] if reply else f"the child {child.ending} while it imported the module",
                "A new interpreter must be able to import the module, within "
                f"{_SECONDS_TO_IMPORT} seconds and without starting a runner.",
            )
        return child


def _described(hook: Hook) -> tuple[Address, bool, bool]:
    try:
        return address_of(hook.function), hook.is_async, hook.takes_fire
    except Unreachable as error:
        name = getattr(hook.function, "__name__", "a hook")
        raise Unreachable(f"{name} must run there too, but {error}", error.fix) from None


def _error_in(outcome: Message) -> BaseException | None:
    """What the work raised in the child, made again on this side."""
    verdict: Verdict
    match outcome["is"]:
        case "unavailable":
            return StoreUnavailable(outcome["why"])
        case "skipped":
            return WorkSkipped(outcome["why"])
        case "failed":
            return WorkFailed(outcome["why"], **outcome["retry"])
        case "Fail":
            verdict = Fail()
        case "Skip":
            verdict = Skip()
        case "Snooze":
            verdict = Snooze(f"{outcome['delay']}us")
        case _:
            return None
    verdict.reason, verdict.traceback = outcome["why"], outcome["traceback"]
    return verdict


def _claim_token_for(fire: LiveFire) -> Message:
    try:
        return {"claim_token": fire.claim_token()}
    except DuetimeError as error:
        return {"why": str(error)}


class _Child:
    def __init__(self, hooks: Hooks) -> None:
        self.parent, self.hooks = os.getpid(), hooks
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = start_group(
                [sys.executable, "-u", "-c", _BOOTSTRAP, str(theirs.fileno()), *map(str, sys.path)],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
            )
        self._channel = Channel(ours)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    @property
    def ending(self) -> str:
        return describe_exit(self._process.returncode)

    def ask(self, message: Message, deadline: float = float("inf")) -> Message | None:
        """The child's answer, or None if it died first."""
        with suppress(OSError, EOFError):
            self._channel.send(message)
            while time.monotonic() < deadline:
                # A process that the child forked can hold the socket open after its death.
                alive = self.alive
                if (answer := self._channel.receive(_GLANCE)) is not None or not alive:
                    return answer
        return None

    def interrupt(self) -> None:
        signal_group(self._process, signal.SIGKILL)

    def hang_up(self) -> None:
        self._channel.close()

    def end(self, timeout: float) -> None:
        self.hang_up()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout)
        kill_group(self._process)
