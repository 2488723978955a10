"""What work runs within: one event loop, and the application's lifespans."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import Context, ContextVar
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

from duetime.engine import orm_care
from duetime.engine.event_loop import EventLoop, caught
from duetime.engine.log import log
from duetime.errors import NOTHING_WAS_RUN, UsageError
from duetime.model.hooks import Hook
from duetime.work.hooks import opened

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

_SECONDS_TO_LEAVE = 30

CURRENT_ENVIRONMENT: ContextVar["Environment | None"] = ContextVar(
    "duetime.environment", default=None
)
"""Set in a fire by hand and in a lifespan, so that neither enters the lifespans again."""


class Environment:
    """A runner shares it with each fire by hand in its process, and the last to go closes it."""

    def __init__(self, loop: "AbstractEventLoop | None" = None) -> None:
        self.loop = EventLoop(loop)
        self.state: dict[str, Any] = {}
        self.lifespans: Sequence[Hook] = ()
        self.on_failure: Callable[[BaseException], None] | None = None
        """Told of a lifespan that has ended before it was left."""
        self._users = 1
        self._lock = threading.Lock()
        self._keeper: threading.Thread | None = None
        self._is_leaving = threading.Event()

    def enter(self, lifespans: Sequence[Hook]) -> None:
        """If one raises, those before it are left, and then this raises the same."""
        if not lifespans:
            return
        entered: SimpleQueue[BaseException | None] = SimpleQueue()
        # One thread enters and leaves them all, since what they open may be tied to it.
        self._keeper = threading.Thread(
            target=Context().run, args=[self._keep, entered], name="duetime-lifespans", daemon=True
        )
        self.lifespans = lifespans
        self._keeper.start()
        if error := entered.get():
            raise error

    def join(self) -> bool:
        """Become one more user. False if it has closed, or this thread would hold up its loop."""
        with self._lock:
            if is_usable := self._users > 0 and not self.loop.is_current:
                self._users += 1
            return is_usable

    def leave(self) -> None:
        with self._lock:
            self._users -= 1
            if self._users:
                return
        self._is_leaving.set()
        if self._keeper:
            self._keeper.join(_SECONDS_TO_LEAVE)
            if self._keeper.is_alive():
                log.error("a lifespan has not ended in %ds, and is left behind", _SECONDS_TO_LEAVE)
        self.loop.close()

    def _keep(self, entered: SimpleQueue[BaseException | None]) -> None:
        CURRENT_ENVIRONMENT.set(self)
        with ExitStack() as stack:
            stack.callback(orm_care.end_thread)
            try:
                for hook in self.lifespans:
                    self.state |= _as_state(stack.enter_context(self._lifespan(hook)), hook)
            except BaseException as error:
                error.add_note(f"{NOTHING_WAS_RUN} {_name(hook)} failed.")
                self._is_leaving.set()
                stack.close()
                return entered.put(error)
            entered.put(None)
            self._is_leaving.wait()
        return None

    @contextmanager
    def _lifespan(self, hook: Hook) -> Iterator[object]:
        """One that fails as it is left does not keep the others from being left."""
        stack = ExitStack()
        manager = self._on_the_loop(opened(hook)) if hook.is_async else opened(hook)
        yield stack.enter_context(manager)
        try:
            stack.close()
        except BaseException:
            log.exception("the lifespan %s failed as it was left", _name(hook))

    @contextmanager
    def _on_the_loop(self, manager: Any) -> Iterator[object]:
        """One task enters and leaves it, as a task group or a cancel scope requires."""
        import asyncio

        async def hold(entered: asyncio.Future[object], leaving: asyncio.Event) -> None:
            async with manager as value:
                entered.set_result(value)
                await leaving.wait()

        async def enter() -> tuple[object, asyncio.Task[Any], asyncio.Event]:
            entered, leaving = asyncio.Future[object](), asyncio.Event()
            holder = asyncio.create_task(caught(hold(entered, leaving)))
            either: list[asyncio.Future[Any]] = [entered, holder]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if not entered.done():
                raise holder.result()[1] or AssertionError
            holder.add_done_callback(self._note_if_early)
            return entered.result(), holder, leaving

        async def leave() -> None:
            leaving.set()
            if error := (await holder)[1]:
                raise error

        value, holder, leaving = self.loop.finish(enter())
        yield value
        if not holder.done():
            self.loop.finish(leave())

    def _note_if_early(self, holder: Any) -> None:
        """As when a task of its task group fails, or the host closes its loop."""
        if not self._is_leaving.is_set() and not holder.cancelled():
            error = holder.result()[1]
            if self.on_failure:
                self.on_failure(error)
            else:
                log.error("a lifespan has ended before its work", exc_info=error)


def _as_state(value: object, hook: Hook) -> Mapping[str, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise UsageError(
            f"the lifespan {_name(hook)} yielded a {type(value).__name__}."
            ' Yield a dict for fire.state, such as {"pool": pool}, or nothing.'
        )
    return value or {}


def _name(hook: Hook) -> str:
    return getattr(hook.function, "__name__", type(hook.function).__name__)
