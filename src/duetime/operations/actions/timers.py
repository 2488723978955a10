"""Durable timers: checking them at the call, storing them, and their handles."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from copy import copy
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from duetime.durations import SECOND, parse_duration
from duetime.engine.log import log
from duetime.engine.running.tracing import current_trace
from duetime.errors import DefinitionError, UsageError
from duetime.model.declared import Model
from duetime.model.fire import CURRENT_FIRE, Fire
from duetime.model.identity import TIMER_QUEUE, Origin, TimerKey, parse_firing_id
from duetime.model.target import target_id
from duetime.model.work import Work
from duetime.operations.context import AppContext
from duetime.status import Status
from duetime.store.foreign import driver_connection
from duetime.store.tables.timers import NewTimer, TimerRow, order_of_keys
from duetime.times import Time, parse_time
from duetime.work.payloads import decode_payload, encode_input, encode_payload
from duetime.work.pydantic_models import PydanticModel

if TYPE_CHECKING:
    from duetime.store.transaction import Transaction

UseCase = str | Callable[..., object]
_AT_ONCE = 5_000


class TimerKeys(TypedDict, total=False):
    input: Mapping[str, object] | PydanticModel | None
    target: object
    key: object
    name: str | None
    metadata: object
    run_as_sudo: bool


class DurableHandle:
    """Inspects, cancels or moves one durable timer. `status` and the methods ask the database."""

    __slots__ = ("_row", "_timers")

    def __init__(self, timers: "DurableTimers", row: TimerRow | None) -> None:
        self._timers, self._row = timers, row

    @property
    def _stored(self) -> TimerRow:
        if self._row is None:
            raise UsageError("this timer is part of a batch that has not been written")
        return self._row

    @property
    def id(self) -> str:
        """The same as the work's `fire.id`. Keep it, to cancel the timer from anywhere."""
        return str(TimerKey(self._stored.seq, self._stored.nonce))

    @property
    def status(self) -> Status:
        """`cancelled` if the database has no such timer: not committed, rolled back or pruned."""
        return self._timers.status(self)

    @property
    def scheduled_time(self) -> float:
        """When it is due, in Unix seconds, as this handle last set or read it."""
        return self._stored.instant / SECOND

    @property
    def clock_kind(self) -> Literal["unix", "runtime"]:
        """Whether it was given a time or a delay. Both then follow the database's clock."""
        return "unix" if self._stored.origin == Origin.TIMER_AT else "runtime"

    @property
    def target(self) -> str | None:
        return self._stored.target or None

    @property
    def name(self) -> str | None:
        return self._stored.name

    @property
    def metadata(self) -> Any:
        return self._stored.metadata and decode_payload(self._stored.metadata)

    def is_pending(self) -> bool:
        return self.status is Status.PENDING

    def cancel(self, *, connection: object = None) -> bool:
        """True only if it was pending, in which case no further attempt starts."""
        return self._timers.cancel(self, connection)

    def reschedule(self, when: Time | timedelta, *, connection: object = None) -> bool:
        """Move it to a time, or to a timedelta or "10m" from now. True if it was pending."""
        return self._timers.reschedule(self, when, connection)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, DurableHandle) and (self is other or self.id == other.id)

    def __deepcopy__(self, _: object) -> "DurableHandle":
        """Of the same app. Django's tests copy whatever setUpTestData keeps."""
        return DurableHandle(self._timers, copy(self._row))

    def __hash__(self) -> int:
        return hash(self.id)

    def __repr__(self) -> str:
        return f"<Timer {self.id if self._row else 'in an unwritten batch'}>"


class DurableTimers:
    def __init__(self, context: AppContext) -> None:
        self._context = context
        self._model: Model | None = None
        self._use_cases: dict[object, Work] = {}

    def draft(
        self,
        origin: Origin,
        time: int,
        use_case: UseCase,
        *,
        input: Mapping[str, object] | PydanticModel | None = None,
        target: object = None,
        key: object = None,
        name: str | None = None,
        metadata: object = None,
        run_as_sudo: bool = False,
    ) -> NewTimer:
        """Check a timer as far as we can: a process that only schedules may not know the work."""
        work = self._find(use_case)
        payload = encode_input(input)
        if work:
            self._check(work, payload, run_as_sudo)
        return NewTimer(
            TIMER_QUEUE + (work.name.name if work else target_id(use_case, "a use case's name")),
            self._context.random.getrandbits(48),
            origin,
            time,
            "" if target is None else target_id(target, "a durable timer's target"),
            payload,
            int(bool(run_as_sudo)),
            None if key is None else target_id(key, "a timer's key"),
            None if name is None else target_id(name, "a timer's name"),
            None if metadata is None else encode_payload(metadata, "metadata"),
            current_trace(),
        )

    def add(
        self, timer: NewTimer, connection: object, follows: Fire | None = None
    ) -> DurableHandle:
        if follows is not None and (earlier := _timer_behind(follows)):
            with self._writing_many(connection, in_one_statement=False) as tx:
                row = tx.timers.add_following(timer, earlier, self._formers(timer))
        else:
            with self._writing(connection) as tx:
                row = tx.timers.add(timer, self._formers(timer))
            _warn_if_it_is_running_here(timer, row)
        self._nudge(row.instant)
        return DurableHandle(self, row)

    def add_many(
        self, timers: list[NewTimer], handles: list[DurableHandle], connection: object = None
    ) -> None:
        if not timers:
            return
        rows: list[TimerRow] = []
        pairs = sorted(zip(timers, handles, strict=True), key=lambda pair: order_of_keys(pair[0]))
        timers = [timer for timer, _ in pairs]
        with self._writing_many(connection, in_one_statement=len(timers) <= _AT_ONCE) as tx:
            held = self._held_under_former_names(tx, timers)
            timers = [timer for timer in timers if timer not in held] if held else timers
            for start in range(0, len(timers), _AT_ONCE):
                rows += tx.timers.add_many(timers[start : start + _AT_ONCE])
        if held:
            added = iter(rows)
            rows = [held.get(timer) or next(added) for timer, _ in pairs]
        for (timer, handle), row in zip(pairs, rows, strict=True):
            _warn_if_it_is_running_here(timer, row)
            handle._row = row
        self._nudge(min(row.instant for row in rows))

    def status(self, timer: DurableHandle | str) -> Status:
        if not (key := _key_of(timer)):
            raise UsageError(self._not_a_timer(timer))
        with self._context.store.peek(at_any_step=True) as tx:
            state = tx.timers.state(key) if tx else None
        return Status.CANCELLED if state is None else state.status

    def cancel(self, timer: DurableHandle | str, connection: object) -> bool:
        if not (key := self._key_or_warning(timer, "cancel")):
            return False
        with self._writing(connection) as tx:
            return tx.timers.cancel(key)

    def reschedule(
        self, timer: DurableHandle | str, when: Time | timedelta, connection: object
    ) -> bool:
        if not (key := self._key_or_warning(timer, "reschedule")):
            return False
        time, is_delay = _time_or_delay(when)
        with self._writing(connection) as tx:
            time += tx.now if is_delay else 0
            moved = tx.timers.reschedule(key, time)
        if moved and isinstance(timer, DurableHandle):
            timer._stored.instant, timer._stored.origin = time, Origin.TIMER_AT
        self._nudge(time)
        return moved

    def cancel_target(self, target: object, connection: object) -> int:
        whose = target_id(target, "a durable timer's target")
        with self._writing(connection) as tx:
            return tx.timers.cancel_target(whose)

    def cancel_at(self, when: Time, target: object, connection: object) -> int:
        time, whose = parse_time(when), None if target is None else target_id(target)
        with self._writing(connection) as tx:
            return tx.timers.cancel_at(time, whose)

    def pending_count(self, target: object) -> int:
        whose = None if target is None else target_id(target)
        with self._context.store.peek(at_any_step=True) as tx:
            return tx.timers.count_pending(whose) if tx else 0

    def open_store(self) -> None:
        """Do now the waiting that the first write would: to create the tables, or check them."""
        with self._context.store.read():
            pass

    @contextmanager
    def _writing_many(self, given: object, *, in_one_statement: bool) -> Iterator["Transaction"]:
        if given is None:
            with self._context.store.transaction() as tx:
                yield tx
            return
        with (
            self._context.store.within(driver_connection(given)) as tx,
            nullcontext() if in_one_statement else tx.all_or_nothing(),
        ):
            yield tx

    def _writing(self, connection: object) -> "AbstractContextManager[Transaction]":
        store = self._context.store
        return (
            store.statement() if connection is None else store.within(driver_connection(connection))
        )

    def _key_or_warning(self, timer: DurableHandle | str, call: str) -> TimerKey | None:
        """Callers rely on False here, and may pass an empty column for "no timer was set"."""
        key = _key_of(timer)
        if timer and not key:
            log.warning("%s did nothing: %s", call, self._not_a_timer(timer))
        return key

    def _not_a_timer(self, given: object) -> str:
        shown = f"{given!r:.200}"
        if isinstance(given, str) and parse_firing_id(given):
            return (
                f"{shown} is the id of a schedule's firing, not of a timer."
                " Use app.firing(id) or app.cancel_firing(id)."
            )
        if isinstance(given, str) and given in self._context.usable_model.schedules:
            return (
                f"{shown} is a schedule's name, not a timer's id."
                " Use app.why(name), app.firings(name) or app.pause(name)."
            )
        return (
            f"{shown} is not a durable timer's handle or id. An id comes from the handle, and looks"
            " like timer-42-9f3c61d07a55. To find a timer by its key, use app.firings(key=...)."
        )

    def _formers(self, timer: NewTimer) -> list[str]:
        """The queues of its use case's former names."""
        return self._model.timer_queues(timer.queue)[1:] if self._model else []

    def _held_under_former_names(
        self, tx: "Transaction", timers: list[NewTimer]
    ) -> dict[NewTimer, TimerRow]:
        if not (self._model and self._model.former_works):
            return {}
        holders = ((each, tx.timers.holder_among(each, self._formers(each))) for each in timers)
        return {timer: holder for timer, holder in holders if holder}

    def _nudge(self, ready_at: int) -> None:
        if runner := self._context.runner:
            runner.dispatcher.look_again(ready_at)

    def _find(self, use_case: UseCase) -> Work | None:
        model = self._context.usable_model
        if model is not self._model:
            works = [work for name, work in model.works.items() if name.kind == "use_case"]
            by_function = {getattr(work, "function", work): work for work in reversed(works)}
            self._use_cases = by_function | model.use_cases()
            self._model = model
        try:
            return self._use_cases[use_case]
        except (KeyError, TypeError):
            if isinstance(use_case, str):
                return None
        raise DefinitionError(
            f"{getattr(use_case, '__name__', use_case)!r} is not a use case of this app",
            "A durable timer outlives the process, so it needs a name: add @app.use_case.",
        )

    def _check(self, work: Work, payload: str | None, run_as_sudo: bool) -> None:
        name = work.name.name
        if work.run_as_sudo != bool(run_as_sudo):
            has, lacks = (name, "this timer") if work.run_as_sudo else ("this timer", name)
            raise DefinitionError(
                f"{has} has run_as_sudo, but {lacks} does not", "Say it on both, or on neither."
            )
        if problems := work.check_inputs(decode_payload(payload) if payload else {}):
            raise DefinitionError.of(problem._replace(position=None) for problem in problems)


def _timer_behind(fire: Fire) -> TimerKey | None:
    """None for a schedule's firing, which holds no key."""
    if not hasattr(fire, "attempt"):
        raise UsageError(
            f"follows takes the Fire of the work that is running, and not {type(fire).__name__}."
            " Give the work a parameter named fire, and pass follows=fire."
        )
    return _key_of(fire.id)


def _warn_if_it_is_running_here(wanted: NewTimer, got: TimerRow) -> None:
    if got.nonce == wanted.nonce or (fire := CURRENT_FIRE.get()) is None:
        return
    if _key_of(fire.id) == (got.seq, got.nonce):
        log.warning(
            "%s asked for a timer with its own key %r, which it holds until it ends, so no timer"
            " was set. To set the next one, pass follows=fire to app.schedule_at or"
            " app.schedule_after.",
            *(fire.id, wanted.key),
            extra={"firing": fire.id},
        )


def _time_or_delay(when: Time | timedelta) -> tuple[int, bool]:
    """Microseconds, and whether they count from now. A bare number is a time, even as text."""
    if isinstance(when, timedelta):
        return parse_duration(when), True
    try:
        return parse_time(when), False
    except UsageError as error:
        if isinstance(when, str):
            with suppress(DefinitionError):
                return parse_duration(when), True
        raise UsageError(f'{error} For a delay, give a timedelta or text such as "10m".') from None


def _key_of(timer: DurableHandle | str) -> TimerKey | None:
    if isinstance(timer, DurableHandle):
        return TimerKey(timer._stored.seq, timer._stored.nonce)
    key = parse_firing_id(str(timer))
    return key if isinstance(key, TimerKey) else None
