"""The retentions that runners have declared, so that each queue's is known to all of them."""

from collections.abc import Iterable, Mapping

import msgspec

from duetime.model.retention import OwnRetention, Retention, own_retention
from duetime.store.indexes import IS_SCHEDULED
from duetime.store.session import Queries
from duetime.store.tables.metadata import Metadata
from duetime.store.tables.schedules import parse_definition

_FACT = "retention"

# A schedule with no revision in force has been retired, or was only ever fired by hand.
_LATEST_REVISION = f"""coalesce(
    s.revision,
    (SELECT revision FROM duetime_terms WHERE schedule = s.name AND revision IS NOT NULL
     ORDER BY since DESC LIMIT 1),
    (SELECT revision FROM duetime_firings WHERE lane = s.name AND {IS_SCHEDULED}
     ORDER BY slot DESC LIMIT 1))"""


class _Declared(msgspec.Struct):
    app: Retention | None = None
    timers: dict[str, OwnRetention] = {}


class StoredRetention(Queries):
    def declare(self, runner: int, app: Retention, timers: Mapping[str, OwnRetention]) -> None:
        """Other timer queues keep what they have. The caller holds the lock on revisions."""
        merged = {**self._declared().timers, **timers}
        own = {queue: each for queue, each in merged.items() if each != OwnRetention()}
        Metadata(self._db).set(_FACT, msgspec.to_builtins(_Declared(app, own)))
        its_own = {queue: each for queue, each in timers.items() if queue in own}
        Metadata(self._db).set_for_runner(_FACT, runner, its_own)

    def of_the_app(self) -> Retention | None:
        """That of the runner which enrolled last."""
        return self._declared().app

    def own(self, queues: Iterable[str] | None = None) -> dict[str, OwnRetention]:
        """By queue, for those that have one. Of the schedules, only `queues` need be read."""
        which = "" if queues is None else "WHERE name IN_TEXTS(:names)"
        definitions = self._db.rows(
            f"""SELECT name, definition FROM (
                    SELECT name,
                           (SELECT definition FROM duetime_revisions WHERE id = {_LATEST_REVISION})
                           AS definition
                    FROM duetime_schedules s {which}) latest
                WHERE definition LIKE '%"keep_%'""",
            names=list(queues or ()),
        )
        own = {name: own_retention(parse_definition(text)) for name, text in definitions}
        return self._declared().timers | self._longest_of_the_runners() | own

    def _longest_of_the_runners(self) -> dict[str, OwnRetention]:
        """So that one start of an older source cannot have history pruned that others keep."""
        longest: dict[str, OwnRetention] = {}
        for declared in Metadata(self._db).by_runner(_FACT).values():
            for queue, own in msgspec.convert(declared, dict[str, OwnRetention]).items():
                longest[queue] = own.or_longer(longest.get(queue, own))
        return longest

    def _declared(self) -> _Declared:
        return msgspec.convert(Metadata(self._db).get(_FACT) or {}, _Declared)
