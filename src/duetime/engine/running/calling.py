"""The one place where work is called, in a runner and in an isolated child alike."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from duetime.engine.event_loop import EventLoop
from duetime.model.fire import CURRENT_FIRE, LiveFire
from duetime.model.hooks import Hook
from duetime.model.work import Work
from duetime.work.hooks import opened
from duetime.work.keeping import keep_result, keeping_logs

KEEP_LOGS = Hook(keeping_logs, takes_fire=True)

Inputs = Callable[[], Mapping[str, object]]


class Caller:
    """Calls one work within some hooks, of which the first is the outermost."""

    def __init__(self, work: Work, hooks: Sequence[Hook], loop: EventLoop) -> None:
        self._work, self._hooks, self._loop = work, hooks, loop
        self._plain_hooks = [hook for hook in hooks if not hook.is_async]
        self._async_hooks = [hook for hook in hooks if hook.is_async]

    def call(self, fire: LiveFire, inputs: Inputs) -> None:
        CURRENT_FIRE.set(fire)
        self._call_within(self._plain_hooks, fire, inputs)

    async def call_async(self, fire: LiveFire, inputs: Inputs) -> None:
        CURRENT_FIRE.set(fire)
        await _await_within(self._hooks, fire, lambda: self._work.run(fire, inputs()))

    def _call_within(self, hooks: Sequence[Hook], fire: LiveFire, inputs: Inputs) -> None:
        if hooks:
            with opened(hooks[0], fire):
                self._call_within(hooks[1:], fire, inputs)
        elif (result := self._work.run(fire, inputs())) is None:
            pass
        elif inspect.isawaitable(result):  # As from a lambda.
            awaited = _await_within(self._async_hooks, fire, lambda: result)
            self._loop.finish(awaited, fire.on_cancel)
        else:
            _keep(fire, result)


async def _await_within(hooks: Sequence[Hook], fire: LiveFire, start: Callable[[], Any]) -> None:
    if not hooks:
        _keep(fire, await start())
    elif hooks[0].is_async:
        async with opened(hooks[0], fire):
            await _await_within(hooks[1:], fire, start)
    else:
        with opened(hooks[0], fire):
            await _await_within(hooks[1:], fire, start)


def _keep(fire: LiveFire, result: object) -> None:
    if result is not None and fire.kept and fire.kept.wants_result:
        keep_result(fire.kept, result)
