"""What the commands say when something is probably not what the user meant."""

from pathlib import Path

import pytest

HEAD = "import asyncio\nfrom duetime import App\napp = App()\n"
JOB = "def job(): ...\n"


def problems(duetime, text, status=2, name="mine.py"):
    duetime.write(name, text)
    return duetime.json(f"check -s {name}", status=status)["problems"]


@pytest.mark.parametrize(
    "start",
    [
        "app.run(once=True)",
        "app.start()",
        "with app.running(): ...",
        "asyncio.run(app.aio.start())",
        "asyncio.run(app.running().__aenter__())",
    ],
)
def test_a_source_cannot_start_a_runner_as_it_loads(duetime, start):
    [problem] = problems(duetime, HEAD + start)
    assert (problem["file"], problem["line"]) == ("mine.py", 4)
    assert 'if __name__ == "__main__":' in problem["fix"]
    assert not Path("duetime.db").exists()


def test_stacked_schedules_are_told_to_take_names(duetime):
    [problem] = problems(duetime, HEAD + '@app.schedule("@daily")\n' * 2 + JOB)
    assert "name=" in problem["fix"]


def test_isolation_on_a_schedule_points_to_the_use_case(duetime):
    [problem] = problems(duetime, HEAD + '@app.schedule("@daily", isolation="process")\n' + JOB)
    assert "@app.use_case" in problem["fix"]


def test_check_warns_only_if_nothing_is_declared(duetime):
    [problem] = problems(duetime, HEAD, status=0)
    assert "no schedule and no use case" in problem["message"]
    assert problems(duetime, HEAD + "@app.use_case\n" + JOB, status=0) == []


@pytest.mark.parametrize(
    ("keys", "is_over"),
    [
        ('at="2020-01-01T00:00:00Z"', True),
        ('"@daily", until="2020-01-01"', True),
        ('"@daily", until="2020-01-01", enabled=False', False),
        ('"@daily", until="2999-01-01", stagger="1h"', False),
        ('"@daily", tz="target", scope="per_tenant", stagger="1h"', False),
        ('"@reboot"', False),
    ],
)
def test_check_warns_of_a_schedule_with_no_instant_left(duetime, keys, is_over):
    found = problems(duetime, f"{HEAD}@app.schedule({keys})\n{JOB}", status=0)
    assert ["no instant left" in each["message"] for each in found] == [True] * is_over


@pytest.mark.parametrize(
    ("inputs", "count"),
    [
        ('a: "fire.att", b: "720h", c: 5, d: "tenant.id"', 4),
        ('a: "fire.at", b: "1", c: 5 d: "2"', 1),
        ('a: "fire.at", b: "duration("1h")", c: 3, d: "4"', 1),
    ],
)
def test_a_slip_in_one_input_neither_hides_problems_nor_invents_them(duetime, inputs, count):
    duetime.write("work.py", "def job(a, b, c, d): ...")
    text = f'schedule S {{ every day bespoke "work:job" input {{ {inputs} }} }}'
    assert len(problems(duetime, text, name="s.sched")) == count


def test_a_slip_in_a_command_does_not_hide_its_retry(duetime):
    text = "command C { shell true\n retry { backoff never } }"
    assert [each["line"] for each in problems(duetime, text, name="s.sched")] == [1, 2]


def test_pause_warns_until_a_runner_has_used_the_database(duetime, jobs):
    duetime("schedules fire tidy")
    assert "wrong database" in duetime("schedules pause tidy").stderr
    duetime("run --once")
    assert duetime("schedules pause flaky").stderr == ""


def test_retiring_what_the_source_declares_says_that_it_comes_back(duetime, jobs):
    duetime("run --once")
    assert "will come back" in duetime("schedules retire tidy").stderr
    duetime("run --once")
    assert duetime.json("schedules show tidy")["deployed"]
    duetime.write("other.py", HEAD)
    assert duetime("schedules retire tidy -s other.py").stderr == ""


def test_a_backfill_counts_instants_by_zone(duetime, jobs):
    duetime("tenants add a --tz Asia/Tokyo")
    duetime("tenants add b")
    done = duetime("schedules backfill bill --from 2020-01-01T00:00:00Z --to 2020-01-03T00:00:00Z")
    assert "Queued 2 instants in each of 2 zones" in done.stdout


def test_a_backfill_tells_no_tenants_from_no_instants(duetime, jobs):
    backfill = "schedules backfill bill --from 2020-01-01T00:00:01Z --to "
    said = duetime(backfill + "2020-01-03T00:00:00Z").stdout
    assert "bill has no targets" in said
    assert "duetime tenants add" in said
    duetime("tenants add a")
    assert "bill has no instants" in duetime(backfill + "2020-01-01T00:00:02Z").stdout


def test_one_dead_letter_is_singular_in_the_ledger(duetime, jobs):
    duetime("schedules fire fragile", status=1)
    duetime("firings retry --schedule fragile")
    assert "1 dead letter of fragile" in duetime("ledger").stdout


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("schedules fire bill", 3, "duetime tenants add"),
        ("check -s jobs:nope", 2, "the variable that holds App()"),
        ("firings list --limit 0", 2, "x>=1."),
        (f"firings list --limit {10**30}", 0, "no firings"),
        ("ledger --db mysql://x", 2, "duetime: a mysql:// database"),
        ("ledger --db :memory:", 2, "duetime: the database must"),
    ],
)
def test_a_refusal_says_what_to_do(duetime, jobs, line, status, words):
    assert words.lower() in duetime(line, status=status).stderr.lower()


@pytest.mark.parametrize(
    ("content", "status", "words"),
    [
        ("Our list\ncustomer_id,timezone\n7,UTC", 2, "seen are 'customer_id', 'timezone'"),
        ("id,timezone_name\n6,UTC\n7,Asia/Tokyo", 2, "'timezone_name' holds zones"),
        ('{"id": 7, "tzname": "Asia/Tokyo"}', 2, "'tzname' holds zones"),
        ("id,tz,office\n7,UTC,Asia/Tokyo", 0, "Imported 1"),
        ("id,country,region\n7,Japan,Asia/Pacific", 0, "Imported 1"),
    ],
)
def test_an_import_does_not_lose_a_column_that_it_does_not_know(duetime, content, status, words):
    assert words in duetime("tenants import -", input=content, status=status).output
    assert len(duetime.json("tenants list")) == (status == 0)
