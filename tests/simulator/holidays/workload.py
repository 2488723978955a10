"""Schedules that go by holidays, in processes that each have their own version of the data."""

from functools import cache
from unittest.mock import patch

from duetime import App
from duetime.cadence.business import published
from duetime.cadence.business.dates import dates_of
from tests.simulator.model.business_days import DAY, DUE_AT, HOUR, Counted, Moved, week_of
from tests.simulator.model.history import RECURRING, SECOND
from tests.simulator.model.holidays import CODE, Subject

TENANTS = {"east": "Asia/Tokyo", "west": "UTC"}
_POLICIES = ["skip", "next", "previous", "next_in_month"]


class HolidayWorkload:
    game = None

    def __init__(self, store, scheduler, random):
        self._store, self._scheduler, self._random = store, scheduler, random
        self.is_calm = False
        self.returned = set()
        """The ids of the firings whose work has ever got to its end."""
        self.closed_days = [frozenset()]
        """By version of the data."""
        self._installed = {}
        """By runner's process, its version."""
        first, second, local, recurring = map(self._choose, ["a", "b", "local", RECURRING])
        self._schedules = [first, second, local, recurring]
        self.names = [each.schedule for each in self._schedules]
        self.recurrences = [
            recurring._replace(target=f"r{n}", zone=self._zone(), cadence=self._cadence())
            for n in range(4)
        ]
        shares = [local._replace(target=id, zone=zone) for id, zone in TENANTS.items()]
        self.subjects = [first, second, *shares, *self.recurrences]

    def installed(self):
        """In place of the holidays package."""
        return patch.multiple(
            published,
            package_version=lambda: f"0.{self._version()}",
            published_dates=lambda _: _dates(self.closed_days[self._version()]),
        )

    def release_a_change(self):
        """It adds or removes one holiday, close to today. No week is closed throughout."""
        closed, today = self.closed_days[-1], self._scheduler.clock.now // DAY
        near = [day for day in range(today - 3, today + 5) if day in week_of(day)]
        removable = [day for day in near if day in closed]
        addable = [day for day in near if day not in closed and {*week_of(day)} - closed - {day}]
        day = self._random.choice(self._random.choice([d for d in (addable, removable) if d]))
        self.closed_days.append(closed ^ {day})

    def new_app(self):
        """Some runners start with data that is a version or two out of date."""
        if process := getattr(self._scheduler.current, "process", None):
            behind = self._random.choice([0, 0, 0, 1, 2])
            self._installed[process] = max(0, len(self.closed_days) - 1 - behind)
        app = App()
        app._context.swap_store(self._store)
        app._context.random = self._random
        for each in self._schedules:
            options = {
                "name": each.schedule,
                "doc": str(self._version()),
                "stagger": 0,
                "grace": each.grace / SECOND,
                "on_misfire": each.on_misfire,
                "on_overlap": "allow",
            }
            text, keys = declared(each)
            if each.schedule == RECURRING:
                app.schedule(scope="per_recurrence", **options)(self._work)
            elif each.schedule == "local":
                keys |= {"scope": "per_tenant", "tz": "target"}
                app.schedule(text, **keys, **options)(self._work)
            else:
                app.schedule(text, **keys, **options)(self._work)
        return app

    def _version(self):
        """Clients declared their schedules with the first, and put recurrences with the newest."""
        process = getattr(self._scheduler.current, "process", None)
        return self._installed.get(process, len(self.closed_days) - 1)

    def _choose(self, name):
        on_misfire = self._random.choice(["run_once", "skip", "run_all"])
        grace = self._random.choice([60 * SECOND, 20 * HOUR])
        return Subject(name, "", self._zone(), self._cadence(), on_misfire, grace)

    def _zone(self):
        return self._random.choice(list(DUE_AT))

    def _cadence(self):
        choice = self._random.choice
        if self._random.random() < 0.4:
            return Counted(choice([1, 2, 3, -1]))
        return Moved(choice([(1,), (3,), (5,), (2, 3), (2, 4, 6)]), choice(_POLICIES))

    def _work(self, fire, number=0):
        self._scheduler.sleep(0 if self.is_calm else self._random.choice([0, 0, 5 * SECOND]))
        mark = "%s" if self._store.location.is_postgres else "?"
        with fire.transaction() as db:
            db.execute(f"INSERT INTO effects VALUES ({mark})", [fire.id])
            self.returned.add(fire.id)


def declared(subject):
    """Its cadence's text, and the keys that go with it."""
    keys = {"tz": subject.zone, "holidays": CODE}
    match subject.cadence:
        case Counted(number):
            return f"every week on business day {number} at 09:00", keys
        case Moved(weekdays, policy):
            return f"0 9 * * {','.join(map(str, weekdays))}", keys | {"on_holiday": policy}


@cache
def _dates(closed):
    return dates_of(CODE, (2025, 2026), [(0, [5, 6])], dict.fromkeys(closed, "Founders' Day"), [])
