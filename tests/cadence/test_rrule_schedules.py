"""A rule in each place where a cadence goes."""

import pytest

from duetime import App, DefinitionError, Fire, Target
from duetime.cadence import load_zone
from duetime.cadence.rrule import parse_rrule
from duetime.operations.forecast.clock_effects import clock_effects
from duetime.operations.forecast.simulate import simulate
from duetime.operations.forecast.walker import Walker
from duetime.testing import Simulation
from duetime.times import parse_time

START = "2026-03-28T00:00:00Z"
YEAR = parse_time("2026-01-01T00:00:00Z"), parse_time("2027-01-01T00:00:00Z")
NIGHTLY = "FREQ=DAILY;BYHOUR=2;BYMINUTE=30"
PINNED = "DTSTART;TZID=Europe/Berlin:19960101T023000\nRRULE:FREQ=DAILY"
IN_BERLIN = ["28 01:30", "29 01:30", "30 00:30"]


@pytest.fixture(autouse=True)
def _no_database(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def app_with(cadence=None, **keys):
    app, fired = App(), {}

    @app.schedule(cadence, **keys)
    def job(fire: Fire):
        fired.setdefault(fire.target, []).append(f"{fire.at:%d %H:%M}")

    return app, fired


@pytest.mark.parametrize(
    "keys",
    [
        {"cadence": NIGHTLY, "tz": "Europe/Berlin"},
        {"rrule": NIGHTLY, "tz": "Europe/Berlin"},
        {"cadence": PINNED},
        {"rrule": PINNED, "tz": "Asia/Tokyo"},
    ],
)
def test_a_schedule_fires_by_its_rule(keys):
    app, fired = app_with(**keys)
    with Simulation(app, START) as sim:
        sim.advance("3d")
    assert list(fired.values()) == [IN_BERLIN]


def test_a_schedule_file_takes_the_lines_with_escapes_or_spaces(tmp_path):
    (tmp_path / "rules.sched").write_text(
        'schedule A { rrule "DTSTART:20260329T090000\\nRRULE:FREQ=DAILY;COUNT=1" use_case work }\n'
        'schedule B { rrule "DTSTART:20260329T100000 RRULE:FREQ=DAILY;COUNT=1" use_case work }\n'
    )
    app, fired = App(), []

    @app.use_case
    def work(fire: Fire):
        fired.append(f"{fire.at:%d %H:%M}")

    app.load(tmp_path / "rules.sched")
    with Simulation(app, START) as sim:
        sim.advance("3d")
    assert fired == ["29 09:00", "29 10:00"]


def test_a_floating_rule_follows_each_tenant():
    app, fired = app_with(NIGHTLY, scope="per_tenant", tz="target", stagger=0)
    with Simulation(app, START) as sim:
        app.tenants.add_many([Target("a", "Europe/Berlin"), Target("b", "Asia/Tokyo")])
        sim.advance("3d")
    assert fired == {"a": IN_BERLIN, "b": ["28 17:30", "29 17:30", "30 17:30"]}


def test_recurrences_take_rules_that_are_not_too_frequent():
    app, fired = app_with(scope="per_recurrence", min_interval="1h")
    with Simulation(app, START) as sim:
        app.recurrences.put("job", "floating", NIGHTLY, tz="Europe/Berlin")
        app.recurrences.put("job", "pinned", PINNED.replace("\n", "\r\n"))
        for text in ("FREQ=SECONDLY", f"{NIGHTLY}\nRDATE:20400101T023100"):
            with pytest.raises(DefinitionError, match="too often"):
                app.recurrences.put("job", "greedy", text)
        sim.advance("3d")
    assert fired == {"floating": IN_BERLIN, "pinned": IN_BERLIN}


def test_a_rule_is_not_combined_with_other_cadence_keys():
    app, _ = app_with(rrule=NIGHTLY, at="09:00")
    with pytest.raises(DefinitionError, match="at cannot be combined with rrule"):
        outlook_of(app)


def outlook_of(app):
    [outlook] = simulate(app._context, *YEAR).schedules
    return outlook


@pytest.mark.parametrize("keys", [{"rrule": NIGHTLY, "tz": "Europe/Berlin"}, {"rrule": PINNED}])
def test_simulate_tells_what_clock_changes_do(keys):
    outlook = outlook_of(app_with(**keys)[0])
    assert outlook.firings == 365
    assert [effect.message for effect in outlook.clock_changes] == [
        "2026-03-29 02:30 in Europe/Berlin does not exist, so it fires at 03:30",
        "2026-10-25 02:30 in Europe/Berlin comes twice, and it fires the first time only",
    ]


def test_a_year_of_seconds_is_counted_and_its_merged_hour_reported():
    rule, berlin = parse_rrule("FREQ=SECONDLY EXDATE:20260601"), load_zone("Europe/Berlin")
    assert Walker().count(rule, berlin, *YEAR) == 364 * 86_400 - 3600
    assert clock_effects(rule, berlin, *YEAR)[0].message.endswith("so it fires only once at 03:00")


def test_the_diff_of_a_deploy_shows_an_excluded_date():
    old, new = (app_with(text)[0]._context for text in (NIGHTLY, f"{NIGHTLY} EXDATE:20260102"))
    [change] = simulate(new, *YEAR, against=old.model.schedules).changes
    assert (change.added, change.moved, change.lost) == (0, 0, 1)
    assert f"{change.examples[0].old:%F %R}" == "2026-01-02 02:30"
