"""Schedules, their revisions, and what operators have done to them."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from duetime.cadence import Rule
from duetime.model.schedule import Schedule
from duetime.model.timeline import Pause, Term, Timeline, carried_over
from duetime.store.session import Queries, Row
from duetime.store.tables.renames import SUPERSEDED

parse_definition = lru_cache(maxsize=32_768)(Schedule.from_definition)


class ScheduleRow(Row):
    name: str
    revision: int | None
    definition: str | None
    enabled: int
    changed_at: int
    paused_at: int | None
    paused_by: str | None
    pause_reason: str | None
    retired_at: int | None
    pruned_through: int | None

    @property
    def in_force(self) -> Schedule | None:
        return parse_definition(self.definition).known_as(self.name) if self.definition else None

    def is_pruned(self, instant: int) -> bool:
        """Whether pruning has reached the instant. Some of its firings may be left."""
        return self.pruned_through is not None and instant <= self.pruned_through


class Succession(Row):
    """A schedule whose live runners call for another revision than the one in force."""

    name: str
    revision: int
    definition: str
    previous: int | None


_SELECT = """
    SELECT name, revision, (SELECT definition FROM duetime_revisions r WHERE r.id = s.revision),
           enabled, changed_at, paused_at, paused_by, pause_reason, retired_at, pruned_through
    FROM duetime_schedules s"""


class Schedules(Queries):
    def all(self) -> list[ScheduleRow]:
        return self._db.load(ScheduleRow, f"{_SELECT} ORDER BY name")

    def named(self, names: Iterable[str]) -> dict[str, ScheduleRow]:
        query = f"{_SELECT} WHERE name IN_TEXTS(:names)"
        return {row.name: row for row in self._db.load(ScheduleRow, query, names=list(names))}

    def get(self, name: str) -> ScheduleRow | None:
        return self.named([name]).get(name)

    def fanning_out_to(self, group: str) -> list[ScheduleRow]:
        query = f"{_SELECT} WHERE target_group = :group ORDER BY name"
        return self._db.load(ScheduleRow, query, group=group)

    def lock_revisions(self) -> None:
        """Take turns with everyone who enrols or removes a runner, or changes what is in force."""
        self._db.lock("revisions")

    def lock(self, names: Iterable[str], *, skip_locked: bool = False) -> dict[str, bool]:
        """Take turns with everyone who claims these schedules' firings, or switches them off.

        Returns, for each schedule that it locked, whether that is switched on.
        """
        rows = self._db.rows(
            f"""SELECT name, paused_at IS NULL AND enabled = 1 FROM duetime_schedules
                WHERE name IN_TEXTS(:names)
                ORDER BY name FOR UPDATE{" SKIP LOCKED" if skip_locked else ""}""",
            names=list(names),
        )
        return {name: bool(is_on) for name, is_on in rows}

    def definition(self, revision: int) -> Schedule:
        query = "SELECT definition FROM duetime_revisions WHERE id = :id"
        return parse_definition(self._db.value(query, id=revision))

    def has_revision(self, revision: int) -> bool:
        return bool(self._db.rows("SELECT 1 FROM duetime_revisions WHERE id = :id", id=revision))

    def latest_definition(self, name: str) -> Schedule | None:
        """The one in force or, failing that, any that is stored."""
        if (row := self.get(name)) and row.in_force:
            return row.in_force
        query = """SELECT definition FROM duetime_revisions WHERE schedule = :name
                   ORDER BY coalesce(first_seen, 0) DESC LIMIT 1"""
        return parse_definition(text) if (text := self._db.value(query, name=name)) else None

    def timeline(self, row: ScheduleRow, after: int) -> Timeline:
        """As much of the schedule's past as matters to instants later than `after`."""
        in_force = row.in_force
        if after >= row.changed_at and not (in_force and in_force.rule.has_business_days):
            return Timeline([Term(row.changed_at, row.revision, in_force)])
        terms = self._db.rows(
            """SELECT since, revision,
                      (SELECT definition FROM duetime_revisions r WHERE r.id = t.revision)
               FROM duetime_terms t WHERE schedule = :name ORDER BY since""",
            name=row.name,
        )
        pauses = self._db.rows(
            """SELECT began, ended, replayed FROM duetime_pauses
               WHERE schedule = :name AND ended > :after ORDER BY began""",
            name=row.name,
            after=after,
        )
        return Timeline(
            carried_over(
                Term(since, id, text and parse_definition(text).known_as(row.name))
                for since, id, text in terms
            ),
            [Pause(began, ended, bool(replayed)) for began, ended, replayed in pauses],
        )

    def rule_in_effect(self, schedule: Schedule) -> Rule:
        """Its own or, if the one in force differs only in its holidays, that with its past."""
        if schedule.rule.has_business_days and (row := self.get(schedule.name)) and row.in_force:
            stored = self.timeline(row, row.changed_at).terms[-1].schedule
            if stored and schedule.rule.taking_over(stored.rule, 0):
                return stored.rule
        return schedule.rule

    def unseen(self, revisions: Iterable[int]) -> set[int]:
        """Those of `revisions` that no runner has declared before."""
        wanted = list(revisions)
        query = """SELECT id FROM duetime_revisions
                   WHERE id IN_INTS(:ids) AND first_seen IS NOT NULL"""
        return set(wanted).difference(self._db.column(query, ids=wanted))

    def add_revisions(self, revisions: Sequence[tuple[int, str, str]], *, seen: bool) -> None:
        """Store (number, schedule, definition) triples. Only a runner's count as `seen`."""
        self.ensure([name for _, name, _ in revisions])
        # Later than its predecessors, whatever the clock has done.
        first_seen = """coalesce((SELECT max(first_seen) + 1 FROM duetime_revisions old
                        WHERE old.schedule = n.schedule AND first_seen >= NOW()), NOW())"""
        self._db.run(
            f"""INSERT INTO duetime_revisions
                SELECT id, schedule, definition, {first_seen if seen else "NULL"}
                FROM ROWS(:rows, id BIGINT, schedule TEXT, definition TEXT) n WHERE true
                ON CONFLICT (id) DO UPDATE
                SET first_seen = coalesce(duetime_revisions.first_seen, excluded.first_seen)""",
            rows=list(revisions),
        )

    def ensure(self, names: list[str]) -> None:
        self._db.run(
            f"""INSERT INTO duetime_schedules (name) SELECT name FROM ROWS(:rows, name TEXT) n
                WHERE name NOT IN ({SUPERSEDED}) ON CONFLICT DO NOTHING""",
            rows=[(name,) for name in sorted(names)],
        )

    def successions(self) -> list[Succession]:
        """Among the runners, the revision that was first seen most recently wins."""
        # Subqueries, not a join, which PostgreSQL makes quadratic while it takes both for empty.
        return self._db.load(
            Succession,
            f"""WITH declared AS (SELECT DISTINCT schedule, revision FROM duetime_declarations
                                 WHERE schedule NOT IN ({SUPERSEDED})),
               ranked AS (
                   SELECT schedule, revision,
                          (SELECT revision FROM duetime_schedules WHERE name = d.schedule) in_force,
                          row_number() OVER (PARTITION BY schedule ORDER BY (
                              SELECT first_seen FROM duetime_revisions WHERE id = d.revision
                          ) DESC) place
                   FROM declared d)
               SELECT schedule, revision,
                      (SELECT definition FROM duetime_revisions WHERE id = r.revision), in_force
               FROM ranked r WHERE place = 1 AND (in_force IS NULL OR in_force <> revision)""",
        )

    def begin_terms(self, terms: Sequence[tuple[str, int | None, str | None, int]]) -> None:
        """Put (name, revision, group, enabled) in force from now. No revision means retired."""
        rows = "ROWS(:rows, name TEXT, revision BIGINT, target_group TEXT, enabled SMALLINT) n"
        names = [name for name, *_ in terms]
        self._db.run(
            "DELETE FROM duetime_terms WHERE schedule IN_TEXTS(:names) AND since >= NOW()",
            names=names,
        )
        self._db.run(
            f"INSERT INTO duetime_terms SELECT name, NOW(), revision FROM {rows}", rows=list(terms)
        )
        self._db.run(
            f"""UPDATE duetime_schedules
                SET revision = n.revision, target_group = n.target_group, enabled = n.enabled,
                    changed_at = NOW(), retired_at = CASE WHEN n.revision IS NULL THEN NOW() END
                FROM {rows} WHERE duetime_schedules.name = n.name""",
            rows=list(terms),
        )

    def pause(self, name: str, actor: str, reason: str | None) -> None:
        self._db.run(
            """UPDATE duetime_schedules
               SET paused_at = NOW(), paused_by = :actor, pause_reason = :reason
               WHERE name = :name""",
            name=name,
            actor=actor,
            reason=reason,
        )

    def resume(self, name: str, *, replay: bool) -> None:
        self._db.run(
            """INSERT INTO duetime_pauses SELECT name, paused_at, NOW(), :replay
               FROM duetime_schedules WHERE name = :name AND paused_at < NOW()""",
            name=name,
            replay=int(replay),
        )
        self._db.run(
            """UPDATE duetime_schedules
               SET paused_at = NULL, paused_by = NULL, pause_reason = NULL, changed_at = NOW()
               WHERE name = :name""",
            name=name,
        )

    def forget_the_future(self, name: str) -> None:
        """Bring what a wrong clock dated in the future back to now."""
        for statement in (
            "DELETE FROM duetime_pauses WHERE schedule = :name AND began >= NOW()",
            "UPDATE duetime_pauses SET ended = NOW() WHERE schedule = :name AND ended > NOW()",
            """UPDATE duetime_schedules SET paused_at = NOW()
               WHERE name = :name AND paused_at > NOW()""",
        ):
            self._db.run(statement, name=name)
        row = self.get(name)
        if row and row.changed_at > self._db.now and (schedule := row.in_force):
            self.begin_terms([(name, row.revision, schedule.group, int(schedule.enabled))])
